// Builds the nodes of a replacement, so that a lowering reads like its formula:
//
//   Value below = (b.Op("Exp", {x * input_scale}) - 1) * alpha;
//   return b.Where(x > 0, x, below) * scale;
//
// Each value has its facts as soon as it is built, and one that turns out constant is a constant.
// Operators are written as of opset 17, and adapted to the model's opset afterwards.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <fmt/format.h>

#include "onnxmend/decline.h"
#include "onnxmend/ir.h"
#include "onnxmend/operators.h"
#include "onnxmend/options.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// These decline if the answer is not known.
DType TypeOf(Value value);
int64_t RankOf(Value value);
const Shape& DimsOf(Value value);
// Counts a negative axis from the end.
int64_t AxisOf(Value value, int64_t axis);

// from, from + 1, ..., to - 1
Ints Iota(int64_t from, int64_t to);

// A value, or a literal that becomes a constant of whatever type its place calls for.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Value value = {}) : data(value) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Operand(T number) : data(static_cast<int64_t>(number)) {}
  Operand(std::floating_point auto number) : data(static_cast<double>(number)) {}
  Operand(Ints list) : data(std::move(list)) {}
  // NOLINTEND(google-explicit-constructor)
  // Explicit, since `x == y`, `!x` and `x && y` are about handles, and build no node.
  explicit Operand(bool truth) : data(truth) {}
  Operand(const char*) = delete;

  // Internal.
  std::variant<Value, bool, int64_t, double, Ints> data;
};

using Operands = std::vector<Operand>;
using Values = std::vector<Value>;

// The type that operands are computed in, by PyTorch's rules: within floats, or within integers, a
// tensor with axes outranks a scalar tensor, which outranks a number. Exporters write Python's
// numbers as int64 and double scalars, so those constants count as numbers.
DType CommonType(const Operands& operands);

struct Patch;

class Builder {
 public:
  static constexpr int kOpset = 17;

  const Options& options() const;
  const Target& target() const { return options().target; }
  // Replaces the pattern's description in the report, for this rewrite.
  void Describe(std::string description);

  // Any standard operator. A literal takes the type of the values that share its type variable; a
  // null value omits an input. Declines if the node would be invalid.
  Value Op(std::string_view op_type, const Operands& inputs, Attributes attributes = {});
  Values MultiOp(int outputs, std::string_view op_type, const Operands& inputs,
                 Attributes attributes = {});
  // The same as of another opset, and with the types unchecked. This one also builds the operators
  // of ONNX Runtime, as in OpAt(1, 1, "com.microsoft::Gelu", {x}).
  Values OpAt(int opset, int outputs, std::string_view op_type, const Operands& inputs,
              Attributes attributes = {});

  Value Constant(const Tensor& tensor);
  // What `make` gives for a constant. All who ask with the same `recipe` get one value, so a weight
  // that several nodes share stays one.
  Value ConstantFrom(Value constant, std::string_view recipe,
                     const std::function<Tensor(const Tensor&)>& make);
  // Values and literals alike. Builds nothing if the type is right already.
  Value Cast(const Operand& x, DType dtype);
  Value CastLike(const Operand& x, Value like) { return Cast(x, TypeOf(like)); }
  // Casts all to their CommonType.
  Values Promote(const Operands& operands);

  // Sizes are int64: a vector, a vector of the axes in [start, end), and two scalars.
  Value ShapeOf(Value x);
  Value ShapeOf(Value x, int64_t start, int64_t end = INT64_MAX);
  Value SizeOf(Value x, int64_t axis);
  Value CountOf(Value x);
  // Joins integer scalars and vectors into one int64 vector.
  Value Vector(const Operands& parts);
  // Computes expressions as an int64 vector, from the model's inputs and from the sizes and
  // elements of `sources` and of what they are computed from. Null if those don't suffice.
  Value Materialize(const std::vector<Dim>& dims, const Values& sources);

  // Where these take a list of sizes, it is joined by Vector.
  // As in PyTorch, 0 is an empty axis and not a copy.
  Value Reshape(Value x, const Operands& sizes);
  Value Expand(Value x, const Operands& sizes);
  Value Full(const Operands& sizes, const Operand& fill, DType dtype);
  // 0, 1, ..., count - 1, as int64.
  Value Arange(const Operand& count);
  // With no axes these two change nothing.
  Value Squeeze(Value x, const Ints& axes);
  Value Unsqueeze(Value x, const Ints& axes);
  Value Transpose(Value x, const Ints& perm);
  Value MoveAxis(Value x, int64_t from, int64_t to);
  Value Concat(const Operands& parts, int64_t axis);
  Value Gather(Value x, const Operand& indices, int64_t axis);
  Value Slice(Value x, int64_t axis, const Operand& start, const Operand& end, int64_t step = 1);
  // `op_type` is "ReduceSum" or the like. No axes means all.
  Value Reduce(std::string_view op_type, Value x, const Ints& axes, bool keep_axes = false);

  // These promote, as the operators below do.
  Value Where(Value condition, const Operand& if_true, const Operand& if_false);
  Value Min(const Operand& a, const Operand& b);
  Value Max(const Operand& a, const Operand& b);
  // Named, since == compares handles.
  Value Equal(const Operand& a, const Operand& b);

  Values If(Value condition, const std::function<Values()>& then,
            const std::function<Values()>& otherwise);
  // Runs `body` `trips` times. It gets the counter and the carried values, and returns the next
  // carried values, of the same shapes, and after them any values to be stacked.
  Values Loop(const Operand& trips, const Values& initial,
              const std::function<Values(Value, const Values&)>& body);

  // The node's operator and attributes on other inputs, which may be of wider types.
  Values Recompute(Node node, const Values& inputs);
  // The node's results, computed in these types and cast back.
  Values ComputeIn(Node node, const TypeBinding& types);

  // Has the model's boolean output of this name be true in every run in which `condition`, a
  // scalar, is ever true. The output must exist. This edits the model, so do not decline
  // afterwards.
  void RaiseFlag(std::string_view output, Value condition);

  // Pairs of a value and the one to read instead.
  using Replacements = std::vector<std::pair<Value, Value>>;
  // Copies a node with its subgraphs, and returns the copy.
  Node Clone(Node node, const Replacements& replacements = {});
  // Copies the nodes of a subgraph, and returns its outputs.
  Values Inline(Graph graph, const Values& arguments = {});
  // The same for the local function that the node calls, or else for the standard's definition of
  // its operator.
  Values InlineDefinition(Node node);

  // Internal.
  explicit Builder(Patch& patch) : patch_(patch) {}
  Patch& patch() const { return patch_; }

 private:
  Patch& patch_;
};

// Internal.
template <typename A, typename B>
concept ValueOperands = (std::same_as<A, Value> || std::same_as<B, Value>) &&
                        std::convertible_to<A, Operand> && std::convertible_to<B, Operand>;
Value BuildBinary(std::string_view op_type, const Operand& a, const Operand& b);

// Inside a pattern, these build nodes. `/` is ONNX's Div, which truncates integers.
// clang-format off
template <class A, class B> requires ValueOperands<A, B> Value operator+(A a, B b) { return BuildBinary("Add", a, b); }
template <class A, class B> requires ValueOperands<A, B> Value operator-(A a, B b) { return BuildBinary("Sub", a, b); }
template <class A, class B> requires ValueOperands<A, B> Value operator*(A a, B b) { return BuildBinary("Mul", a, b); }
template <class A, class B> requires ValueOperands<A, B> Value operator/(A a, B b) { return BuildBinary("Div", a, b); }
template <class A, class B> requires ValueOperands<A, B> Value operator<(A a, B b) { return BuildBinary("Less", a, b); }
template <class A, class B> requires ValueOperands<A, B> Value operator>(A a, B b) { return BuildBinary("Greater", a, b); }
template <class A, class B> requires ValueOperands<A, B> Value operator<=(A a, B b) { return BuildBinary("LessOrEqual", a, b); }
template <class A, class B> requires ValueOperands<A, B> Value operator>=(A a, B b) { return BuildBinary("GreaterOrEqual", a, b); }
// clang-format on
Value operator-(Value x);
// On booleans. `!` asks whether a handle is null.
Value operator&(Value a, Value b);
Value operator|(Value a, Value b);
Value operator~(Value x);

}  // namespace onnxmend
#pragma GCC visibility pop
