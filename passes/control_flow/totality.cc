#include "passes/control_flow/totality.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "onnxmend/builder.h"
#include "onnxmend/hypothesis.h"
#include "onnxmend/operators.h"

namespace onnxmend::control_flow {
namespace {

struct Operation {
  Node node;
  std::vector<Facts> inputs;
  Shape result;

  const Shape& shape(int input) const { return inputs.at(input).shape.value(); }
  bool IsEmpty(int input) const { return Product(shape(input)) == 0; }
};

bool BroadcastsTo(const Shape& part, const Shape& whole) {
  return part.size() <= whole.size() && std::equal(part.rbegin(), part.rend(), whole.rbegin(),
                                                   [](Dim a, Dim b) { return a == 1 || a == b; });
}

bool Elementwise(const Operation& op) {
  const bool may_trap = (op.node.Is("Div") || op.node.Is("Mod")) && !IsFloat(op.inputs[0].dtype);
  const std::optional<Ints> divisors = may_trap ? op.node.input(1).ints() : std::nullopt;
  if (may_trap && Product(op.result) != 0 && (!divisors || std::ranges::count(*divisors, 0) > 0))
    return false;
  return std::ranges::all_of(op.inputs, [&](const Facts& input) {
    return !input.shape || BroadcastsTo(*input.shape, op.result);
  });
}

bool ConstantArguments(const Operation& op) {
  return std::ranges::all_of(op.inputs.begin() + 1, op.inputs.end(),
                             [](const Facts& input) { return !input.shape || input.constant; });
}

bool Slice(const Operation& op) {
  return std::ranges::all_of(op.inputs.begin() + std::min<int64_t>(3, std::ssize(op.inputs)),
                             op.inputs.end(),
                             [](const Facts& input) { return !input.shape || input.constant; });
}

bool Squeeze(const Operation& op) {
  auto ones = [](const Shape& shape) { return std::ranges::count(shape, Dim(1)); };
  return ConstantArguments(op) &&
         ones(op.shape(0)) - ones(op.result) == std::ssize(op.shape(0)) - std::ssize(op.result);
}

bool Reshape(const Operation& op) {
  const auto& sizes = op.inputs.at(1).elements;
  if (!sizes || Product(op.shape(0)) != Product(op.result)) return false;
  const bool has_open_size = std::ranges::count(*sizes, Dim(-1)) > 0;
  for (size_t i = 0; i < sizes->size(); ++i) {
    if ((*sizes)[i] == -1 || Proven(AtLeast(op.result[i], 1))) continue;
    const bool zero_is_safe = op.node.GetInt("allowzero", 0) != 0 ||
                              (i < op.shape(0).size() && op.shape(0)[i] == op.result[i]);
    if (has_open_size || !zero_is_safe) return false;
  }
  return true;
}

bool Concat(const Operation& op) {
  const int64_t rank = std::ssize(op.result);
  const int64_t axis = (op.node.GetInt("axis", 0) + rank) % rank;
  return std::ranges::all_of(op.inputs, [&](const Facts& input) {
    Shape shape = input.shape.value();
    if (std::ssize(shape) == rank) shape[axis] = op.result[axis];
    return shape == op.result;
  });
}

bool Gather(const Operation& op) {
  if (op.IsEmpty(1)) return true;
  const int64_t rank = std::ssize(op.shape(0));
  const Dim size = op.shape(0).at((op.node.GetInt("axis", 0) + rank) % rank);
  const auto& indices = op.inputs[1].elements;
  return indices && std::ranges::all_of(*indices, [&](Dim i) {
           return Proven(AtLeast(i, -size)) && Proven(AtLeast(size - 1, i));
         });
}

bool SizesAreSafe(const Operation& op) {
  const auto& sizes = op.inputs.back().elements;
  return sizes && std::ranges::all_of(*sizes, [](Dim size) { return Proven(AtLeast(size, 0)); }) &&
         (op.inputs.size() == 1 ||
          (BroadcastsTo(op.shape(0), op.result) && BroadcastsTo(*sizes, op.result)));
}

// Only some runtimes reduce an empty tensor, and not all of those along a negative axis.
bool Reduce(const Operation& op) {
  const std::optional<Ints> axes = op.node.GetIntsOrInput("axes", 1);
  if (!axes) return false;
  if (axes->empty()) return true;
  return Proven(AtLeast(Product(op.shape(0)), 1)) || std::ranges::all_of(*axes, [&](int64_t axis) {
           return axis >= 0 && Proven(AtLeast(op.shape(0).at(axis), 1));
         });
}

bool MatMul(const Operation& op) {
  return op.shape(1).size() == 2 && op.shape(0).back() == op.shape(1)[0];
}

bool Gemm(const Operation& op) {
  return op.shape(0).size() == 2 &&
         op.shape(0)[op.node.GetInt("transA", 0) != 0 ? 0 : 1] ==
             op.shape(1)[op.node.GetInt("transB", 0) != 0 ? 1 : 0] &&
         (!op.node.input(2) || BroadcastsTo(op.shape(2), op.result));
}

bool Suppress(const Operation& op) {
  const std::optional<double> threshold = op.node.input(3) ? op.node.input(3).number() : 0.0;
  return op.shape(0) == Shape{op.shape(1)[0], op.shape(1)[2], 4} && threshold >= 0.0 &&
         threshold <= 1.0;
}

bool PoolsNoBoxes(const Operation& op) {
  return op.shape(1) == Shape{0, 4} && op.shape(2) == Shape{0};
}

bool Always(const Operation& /*unused*/) { return true; }

using Test = bool (*)(const Operation&);

Test FindTest(Node node) {
  static const auto* const tests = new absl::flat_hash_map<std::string_view, Test>{
      {"Concat", Concat},
      {"Constant", Always},
      {"ConstantOfShape", SizesAreSafe},
      {"Expand", SizesAreSafe},
      {"Flatten", Always},
      {"Gather", Gather},
      {"GatherND", [](const Operation& op) { return op.IsEmpty(1); }},
      {"Gemm", Gemm},
      {"LogSoftmax", Always},
      {"MatMul", MatMul},
      {"NonMaxSuppression", Suppress},
      {"NonZero", Always},
      {"ReduceMax", Reduce},
      {"ReduceMean", Reduce},
      {"ReduceMin", Reduce},
      {"ReduceProd", Reduce},
      {"ReduceSum", Reduce},
      {"Reshape", Reshape},
      {"RoiAlign", PoolsNoBoxes},
      {"Shape", Always},
      {"Size", Always},
      {"Slice", Slice},
      {"Softmax", Always},
      {"Squeeze", Squeeze},
      {"Transpose", Always},
      {"Unsqueeze", ConstantArguments}};
  if (HasTrait(node, OpTrait::kElementwise)) return Elementwise;
  auto found = tests->find(node.op_type());
  return found == tests->end() || !node.domain().empty() ? nullptr : found->second;
}

}  // namespace

bool IsSureToRun(Node node, const Hypothesis& facts) {
  const Test test = FindTest(node);
  const std::optional<Shape> result = facts.Of(node.output()).shape;
  if (!test || !result || !node.schema() || FindSignatureError(node, *node.schema())) return false;
  Operation operation{node, {}, *result};
  for (Value input : node.inputs()) {
    if (!operation.inputs.emplace_back(facts.Of(input)).shape && input) return false;
  }
  return test(operation);
}

}  // namespace onnxmend::control_flow
