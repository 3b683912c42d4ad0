// What most tests need: a model from text, the passes, and ONNX Runtime as the oracle.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include "onnxmend/testing.h"

namespace onnxmend::testing {

// `graph` is ONNX text without the header. The ATen domains are imported, as are those in
// `imports`, which is text such as R"("mmcv": 1)".
Model Parse(int opset, std::string_view graph, std::string_view imports = "");

Options For(std::string_view target, Options options = {});

struct Mended {
  Model model;
  Report report;

  // Nodes of this type, in subgraphs too.
  int Count(std::string_view op_type) const;
  // The findings of this rule.
  std::vector<Finding> Findings(std::string_view rule) const;
  // True if a blocker is left whose reason holds this text.
  bool Declined(std::string_view reason) const;
};

// Mends a copy, checking the IR after each pass. Unless blockers are left, the result must also
// pass ONNX's checker, and a second run must change nothing.
Mended MendCopy(const Model& model, Options options = {});
// The same, and requires that no blocker is left.
Mended Repair(const Model& model, const Options& options = {});

// The value of this name, in any graph.
Value Named(const Model& model, std::string_view name);
// The first node of this type.
Node FirstOf(const Model& model, std::string_view op_type);

Tensor Floats(Ints shape, const std::vector<double>& values);
Tensor Int64s(Ints shape, const Ints& values);
Tensor Bools(Ints shape, const Ints& values);

// "1, -3, 2": seeded numbers for a model's text, whole ones from `low` to `high`, times `step`.
std::string RandomList(int64_t count, int low, int high, double step = 1, unsigned seed = 1);

using Feeds = std::map<std::string, Tensor>;
using Sizes = std::map<std::string, int64_t>;

// Seeded inputs, with the named dimensions from `sizes`: floats in [-2, 2), integers in [0, 3).
// Inputs in `given` are taken as they are.
Feeds RandomFeeds(const Model& model, const Sizes& sizes, Feeds given = {}, unsigned seed = 1);

enum class Optimizer : uint8_t { kOff, kOn };

// In ONNX Runtime. The first fails the test where the second gives nothing.
std::vector<Tensor> Run(const Model& model, const Feeds& feeds,
                        Optimizer optimizer = Optimizer::kOff);
std::optional<std::vector<Tensor>> TryRun(const Model& model, const Feeds& feeds,
                                          Optimizer optimizer = Optimizer::kOff);

// Same type and shape; floats within the tolerance, absolute plus relative.
void CheckClose(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);
// With the optimizer off and on.
void CheckOutputs(const Model& model, const Feeds& feeds, const std::vector<Tensor>& expected,
                  double tolerance = 1e-5);
// Both models run, and agree, at each of the sizes.
void CheckSameOutputs(const Model& expected, const Model& actual, const std::vector<Sizes>& sizes,
                      const Feeds& given = {}, double tolerance = 1e-5);

// What ONNX's checker has against the model, or nothing.
std::string CheckerComplaint(const Model& model);

}  // namespace onnxmend::testing
