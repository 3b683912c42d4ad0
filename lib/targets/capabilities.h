// What is known about the targets beyond Target's own answers: kernels by type, releases and rules.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/schema/schema.h"
#include "onnxmend/ir.h"
#include "onnxmend/options.h"
#include "onnxmend/report.h"
#include "onnxmend/target.h"

namespace onnxmend {

int64_t MaxIrVersion(const Target& target);
bool TakesFunctions(const Target& target);
// False if the operator is known not to be allowed in the computation of a size.
bool CanComputeShapeWith(const Target& target, std::string_view op_type);
// What the two branches of an If must agree in, beyond their types.
bool NeedsEqualBranchRanks(const Target& target);
bool NeedsEqualBranchShapes(const Target& target);

// Element types by the schema's type variable, such as {"T": float}.
using TypeBinding = std::map<std::string_view, DType>;

// Of a standard node's inputs and outputs, as far as they are known.
TypeBinding TypesOf(Node node);

// The CPU kernels of one release of ONNX Runtime, for ONNX's own domain.
class Kernels {
 public:
  explicit Kernels(Version release);

  // False if another release's table stands in: the nearest older one, or else the oldest.
  bool is_tabulated() const;
  // Counts float16 as present where float is, since ONNX Runtime casts that by itself. With no
  // types, it asks whether this version of the operator has any kernel.
  bool Has(const Schema& schema, const TypeBinding& types = {}) const;
  // Whether ONNX Runtime, lacking a kernel, runs the operator's definition instead.
  bool Expands(Node node) const;
  // Whether the node is left without a kernel, unless it is expanded.
  bool Lack(Node node) const;

 private:
  Version release_;
  int table_;
};

// Oldest first, for each runtime.
std::vector<Target> KnownReleases();

struct RuleInfo {
  std::string_view id;
  std::string_view title;
  Severity severity = Severity::kRefused;
  // What the runtime prints, where that is known.
  std::string_view message;
  std::string_view source;
  // "tensorrt 8.6-10.8, openvino"
  std::string targets;
};

// Those of one target, or all. Runtimes that take one fault differently each have an entry.
std::vector<RuleInfo> KnownRules(const std::optional<Target>& target = std::nullopt);

// The releases and rules, as Markdown tables.
std::string DescribeTargets(const std::optional<Target>& target = std::nullopt);

// Whether the target's rule of this name finds fault with the node, be it only as a warning. By
// this, a repair shares its condition with the rule. Not for the rules about shape tensors.
bool BreaksRule(Node node, std::string_view id, const Model& model, const Options& options);

}  // namespace onnxmend
