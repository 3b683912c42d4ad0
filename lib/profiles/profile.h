// One release of one runtime, as its profile describes it. docs/adding-a-runtime.md has the format.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "lib/profiles/condition.h"
#include "onnxmend/report.h"
#include "onnxmend/target.h"

namespace onnxmend {

// What one line says.
struct Fact {
  TargetSupport support = TargetSupport::kWorks;
  // Of its findings.
  Severity severity = Severity::kRefused;
  Condition condition;
  std::string message;
  std::string source;
  // "acme.profile:12"
  std::string place;
};

// A fact about a range of an operator's versions.
struct OperatorFact {
  int first = 0;
  int last = INT32_MAX;
  std::shared_ptr<const Fact> fact;

  bool Covers(const Schema* schema) const {
    return !schema || (first <= schema->since_version && schema->since_version <= last);
  }
};

// By OperatorKey, or by the wildcards "*" and "DOMAIN::*".
using OperatorFacts = absl::flat_hash_map<std::string, std::vector<OperatorFact>>;

// By the type's number.
using TypeFacts = std::array<std::shared_ptr<const Fact>, 64>;

struct Profile {
  std::string name;
  // The release whose profile this is, if the one asked for has none.
  std::string stand_in;
  Runtime runtime = Runtime::kOther;
  Version version;
  // If not, what it states is only warned of.
  bool confirmed = true;
  int min_opset = 0;
  int max_opset = 0;
  int64_t max_ir_version = INT64_MAX;
  // The minor release of ONNX Runtime whose signatures its com.microsoft operators have.
  int contributed = INT32_MAX;
  std::map<TargetLimit, int64_t> limits;
  std::set<TargetTrait> traits;
  TypeFacts types;
  // Of the types at the model's interface, where they fare worse than inside it.
  TypeFacts inputs;
  TypeFacts outputs;
  OperatorFacts operators;
  OperatorFacts kernels;
  std::map<std::string, std::shared_ptr<const Fact>, std::less<>> rules;

  const Fact* Of(DType dtype) const { return types.at(static_cast<size_t>(dtype)).get(); }
  // Null if the rule is not named.
  const Fact* OfRule(std::string_view id) const;
  // The lines about this version of an operator, the last first, and then those of its wildcard.
  void VisitLines(std::string_view key, const Schema* schema,
                  absl::FunctionRef<bool(const OperatorFact&)> goes_on) const;
  // Whether Against() is empty for every node of this version of a standard operator.
  bool TakesAll(const Schema& schema) const;
  // Those that say that the node does not work. `types` and `version` stand in for its own.
  std::vector<const Fact*> Against(Node node, const TypeBinding* types = nullptr,
                                   const Schema* version = nullptr) const;
};

// Its text begins with the file and the line.
struct ProfileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Target::Parse, which also knows the runtimes of these texts.
absl::StatusOr<Target> FindTarget(std::string_view text, const std::vector<std::string>& profiles);

// Oldest first, for each built-in runtime.
std::vector<Target> KnownReleases();

}  // namespace onnxmend
