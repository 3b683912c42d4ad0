// The builder's shorthands for sizes and for moving elements.
#include <algorithm>
#include <numeric>

#include "onnxmend/builder.h"

namespace onnxmend {
namespace {

// Whether ONNX's reading of 0 as "copy this axis" could make a difference.
bool MayCopyAnAxis(Value x, Value shape) {
  const std::optional<std::vector<Dim>>& sizes = shape.facts().elements;
  if (!sizes) return true;
  for (size_t i = 0; i < sizes->size(); ++i) {
    const bool copy_is_same = x.shape() && i < x.shape()->size() && (*x.shape())[i] == (*sizes)[i];
    if (!copy_is_same && !Proven(!Equal((*sizes)[i], 0))) return true;
  }
  return false;
}

}  // namespace

DType TypeOf(Value value) {
  Require(static_cast<bool>(value), "an operand is missing");
  Require(value.dtype() != DType::kUnknown, DeclineKind::kNotInferred,
          "the type of '{}' is not known", value.name());
  return value.dtype();
}

const Shape& DimsOf(Value value) {
  Require(static_cast<bool>(value), "an operand is missing");
  Require(value.rank().has_value(), DeclineKind::kNotInferred, "the rank of '{}' is not known",
          value.name());
  return *value.shape();
}

int64_t RankOf(Value value) { return std::ssize(DimsOf(value)); }

int64_t AxisOf(Value value, int64_t axis) {
  const int64_t rank = RankOf(value);
  Require(axis >= -rank && axis < rank, "a tensor of rank {} has no axis {}", rank, axis);
  return axis < 0 ? axis + rank : axis;
}

Ints Iota(int64_t from, int64_t to) {
  constexpr uint64_t kLongest = 1 << 22;
  const uint64_t count = to > from ? static_cast<uint64_t>(to) - from : 0;
  Require(count <= kLongest, "it would need a table of {} numbers", count);
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), from);
  return numbers;
}

Value Builder::ShapeOf(Value x) { return Op("Shape", {x}); }
Value Builder::ShapeOf(Value x, int64_t start, int64_t end) {
  return Slice(ShapeOf(x), 0, start, end);
}
Value Builder::CountOf(Value x) { return Op("Size", {x}); }

Value Builder::SizeOf(Value x, int64_t axis) {
  return Gather(ShapeOf(x), x.rank() ? AxisOf(x, axis) : axis, 0);
}

Value Builder::Vector(const Operands& parts) {
  Operands pieces;
  for (const Operand& part : parts) {
    Value piece = Cast(part, DType::kInt64);
    if (RankOf(piece) == 0) piece = Unsqueeze(piece, {0});
    const std::optional<Ints> numbers = piece.ints();
    auto* run = pieces.empty() ? nullptr : std::get_if<Ints>(&pieces.back().data);
    if (numbers && run) {
      run->insert(run->end(), numbers->begin(), numbers->end());
    } else if (!numbers || !numbers->empty()) {
      pieces.push_back(numbers ? Operand(*numbers) : piece);
    }
  }
  return pieces.empty() ? Cast(Ints(), DType::kInt64) : Concat(pieces, 0);
}

Value Builder::Reshape(Value x, const Operands& sizes) {
  const Value shape = Vector(sizes);
  if (x.shape() && x.shape() == shape.facts().elements) return x;
  if (!MayCopyAnAxis(x, shape)) return Op("Reshape", {x, shape});
  return Op("Reshape", {x, shape}, {{"allowzero", 1}});
}

Value Builder::Expand(Value x, const Operands& sizes) {
  const Value expanded = Op("Expand", {x, Vector(sizes)});
  return x.shape() && x.shape() == expanded.shape() ? x : expanded;
}

Value Builder::Full(const Operands& sizes, const Operand& fill, DType dtype) {
  const Value value = Cast(fill, dtype);
  if (!value.constant() || value.constant()->size() != 1 || dtype == DType::kBFloat16) {
    return Expand(value, sizes);
  }
  return Op("ConstantOfShape", {Vector(sizes)}, {{"value", value.constant()->Reshaped({1})}});
}

Value Builder::Arange(const Operand& count) {
  return Op("Range", {0, Cast(count, DType::kInt64), 1});
}

Value Builder::Squeeze(Value x, const Ints& axes) {
  return axes.empty() ? x : Op("Squeeze", {x, axes});
}

Value Builder::Unsqueeze(Value x, const Ints& axes) {
  return axes.empty() ? x : Op("Unsqueeze", {x, axes});
}

Value Builder::Transpose(Value x, const Ints& perm) {
  return perm == Iota(0, std::ssize(perm)) ? x : Op("Transpose", {x}, {{"perm", perm}});
}

Value Builder::MoveAxis(Value x, int64_t from, int64_t to) {
  Ints perm = Iota(0, RankOf(x));
  perm.erase(perm.begin() + AxisOf(x, from));
  perm.insert(perm.begin() + AxisOf(x, to), AxisOf(x, from));
  return Transpose(x, perm);
}

Value Builder::Concat(const Operands& parts, int64_t axis) {
  if (parts.size() == 1) return Promote(parts).front();
  return Op("Concat", parts, {{"axis", axis}});
}

Value Builder::Gather(Value x, const Operand& indices, int64_t axis) {
  return Op("Gather", {x, indices}, {{"axis", axis}});
}

Value Builder::Slice(Value x, int64_t axis, const Operand& start, const Operand& end,
                     int64_t step) {
  Operands inputs = {x, Vector({start}), Vector({end}), Ints{x.rank() ? AxisOf(x, axis) : axis}};
  if (step != 1) inputs.emplace_back(Ints{step});
  const Value sliced = Op("Slice", inputs);
  return step == 1 && x.shape() && x.shape() == sliced.shape() ? x : sliced;
}

Value Builder::Reduce(std::string_view op_type, Value x, const Ints& axes, bool keep_axes) {
  Attributes attributes = {{"keepdims", keep_axes}};
  if (axes.empty()) return Op(op_type, {x}, std::move(attributes));
  // ONNX Runtime ignores a negative axis when the tensor is empty.
  Ints counted = axes;
  for (int64_t& axis : counted) axis = x.rank() ? AxisOf(x, axis) : axis;
  if (op_type == "ReduceSum") return Op(op_type, {x, counted}, std::move(attributes));
  attributes.emplace_back("axes", counted);
  return Op(op_type, {x}, std::move(attributes));
}

}  // namespace onnxmend
