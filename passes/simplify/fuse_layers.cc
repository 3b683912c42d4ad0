// What a Conv or a Gemm can do in passing.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "onnxmend/operators.h"
#include "onnxmend/weights.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

using Numbers = std::vector<double>;

// y = x * scale + shift, channel by channel.
struct Affine {
  Numbers scale;
  Numbers shift;
};

bool IsOnlyFor(Value value, Node reader) {
  return value.use_count() == 1 && value.graph() == reader.graph();
}

// The number of output channels, if the value comes from a convolution whose weights can be
// changed. Narrower floats could overflow where the two steps did not.
std::optional<int64_t> FusableChannels(Value value, Node reader) {
  const Node conv = value.producer();
  const bool is_transposed = conv.Is("ConvTranspose");
  if (!(conv.Is("Conv") || is_transposed) || !IsOnlyFor(value, reader)) return std::nullopt;
  if (!conv.schema() || FindSignatureError(conv, *conv.schema())) return std::nullopt;
  const std::optional<Tensor>& weight = conv.input(1).constant();
  if (!weight || weight->dtype() != DType::kFloat32 || weight->shape().size() < 3 ||
      weight->size() == 0 || (is_transposed && conv.GetInt("group", 1) != 1)) {
    return std::nullopt;
  }
  const int64_t channels = weight->shape()[is_transposed ? 1 : 0];
  const std::optional<Tensor>& bias = conv.input(2).constant();
  if (conv.input(2) && (!bias || bias->size() != channels)) return std::nullopt;
  return channels;
}

Tensor ScaleChannels(const Tensor& weight, int64_t axis, const Numbers& scale) {
  const Ints& shape = weight.shape();
  int64_t run = 1;
  for (size_t i = axis + 1; i < shape.size(); ++i) run *= shape[i];
  return Derive(weight, DType::kFloat32, shape, [scale, run](std::string_view bytes) {
    std::string scaled(bytes.size(), '\0');
    std::vector<float> row(run);
    const size_t row_bytes = run * sizeof(float);
    for (size_t i = 0; i * row_bytes < bytes.size(); ++i) {
      std::memcpy(row.data(), bytes.data() + i * row_bytes, row_bytes);
      const double factor = scale[i % scale.size()];
      for (float& element : row) element = static_cast<float>(element * factor);
      std::memcpy(scaled.data() + i * row_bytes, row.data(), row_bytes);
    }
    return scaled;
  });
}

// Small enough that no product overflows, and not NaN.
bool AreTame(const Numbers& numbers) {
  return std::ranges::all_of(numbers, [](double number) { return std::abs(number) < 1e6; });
}

bool MayScale(Value weight) {
  // A shared weight, or a view of one, would be in the file twice.
  if (!weight.is_literal() || weight.use_count() > 1) return false;
  const Tensor& tensor = *weight.constant();
  if (ByteSize(tensor) < kSmallestDerived) return AreTame(tensor.floats());
  // It is not read, but after four tame factors only a weight above 1e14 overflows.
  return ByteSize(tensor) <= kLargestDerived && TimesDerived(tensor) < 4;
}

Outcome FuseIntoConv(Node conv, const Affine& affine, Builder& b) {
  if (!AreTame(affine.scale) || !AreTame(affine.shift)) return NoMatch();
  const size_t channels = affine.scale.size();
  Value weight = conv.input(1);
  if (affine.scale != Numbers(channels, 1)) {
    if (!MayScale(weight)) return NoMatch();
    weight = b.Constant(ScaleChannels(*weight.constant(), conv.Is("Conv") ? 0 : 1, affine.scale));
  }
  Numbers bias = conv.input(2) ? conv.input(2).constant()->floats() : Numbers(channels, 0);
  for (size_t i = 0; i < channels; ++i) bias[i] = bias[i] * affine.scale[i] + affine.shift[i];
  const Value bias_value =
      bias == Numbers(channels, 0)
          ? Value()
          : b.Constant(Tensor::FromFloats(DType::kFloat32, {std::ssize(bias)}, bias));
  return b.OpAt(conv.opset(), 1, conv.op_type(), {conv.input(0), weight, bias_value},
                conv.attributes());
}

Outcome NormalizationIntoConv(Node node, Builder& b) {
  const std::optional<int64_t> channels = FusableChannels(node.input(0), node);
  const bool trains =
      node.opset() < 7 || node.num_outputs() > 1 || node.GetInt("training_mode", 0) != 0;
  if (!channels || trains || node.GetInt("spatial", 1) == 0) return NoMatch();
  std::vector<Numbers> parameters;
  for (int i = 1; i <= 4; ++i) {
    const std::optional<Tensor>& tensor = node.input(i).constant();
    if (!tensor || tensor->size() != *channels) return NoMatch();
    parameters.push_back(tensor->floats());
  }
  Affine affine = {parameters[0], parameters[1]};
  for (int64_t i = 0; i < *channels; ++i) {
    affine.scale[i] /= std::sqrt(parameters[3][i] + node.GetFloat("epsilon", 1e-5F));
    affine.shift[i] -= parameters[2][i] * affine.scale[i];
  }
  return FuseIntoConv(node.input(0).producer(), affine, b);
}

// The constant's element for each channel, if it varies along no other axis and adds none.
std::optional<Numbers> PerChannel(Value operand, int64_t rank, int64_t channels) {
  const std::optional<Tensor>& tensor = operand.constant();
  if (!tensor || tensor->dtype() != DType::kFloat32) return std::nullopt;
  const int64_t missing = rank - std::ssize(tensor->shape());
  if (missing < 0) return std::nullopt;
  if (tensor->size() == 1) return Numbers(channels, tensor->FloatAt(0));
  if (missing > 1 || tensor->size() != channels || tensor->shape()[1 - missing] != channels)
    return std::nullopt;
  return tensor->floats();
}

Outcome ArithmeticIntoConv(Node node, Builder& b) {
  const bool commutes = node.Is("Add") || node.Is("Mul");
  const int side = commutes && node.input(0).constant() ? 1 : 0;
  const Node conv = node.input(side).producer();
  const std::optional<int64_t> channels = FusableChannels(node.input(side), node);
  if (!channels || node.opset() < 7) return NoMatch();
  const Value operand = node.input(1 - side);
  std::optional<Numbers> numbers = PerChannel(operand, RankOf(conv.input(1)), *channels);
  if (!numbers) return NoMatch();
  for (double& number : *numbers)
    number = node.Is("Sub") ? -number : node.Is("Div") ? 1 / number : number;
  if (node.Is("Mul") || node.Is("Div"))
    return FuseIntoConv(conv, {*numbers, Numbers(*channels, 0)}, b);
  // A bias in place of one number would make the file larger.
  const bool replaces_bias = conv.input(2) && conv.input(2).use_count() == 1;
  if (!replaces_bias && operand.constant()->size() < *channels) return NoMatch();
  return FuseIntoConv(conv, {Numbers(*channels, 1), *numbers}, b);
}

bool AbsorbPad(Node conv) {
  const Node pad = conv.input(0).producer();
  if (!pad.Is("Pad") || pad.opset() < 2 || pad.input(3) ||
      pad.GetString("mode", "constant") != "constant" ||
      conv.GetString("auto_pad", "NOTSET") != "NOTSET") {
    return false;
  }
  const std::optional<Ints> amounts = pad.GetIntsOrInput("pads", 1);
  const std::optional<double> fill =
      pad.input(2) ? pad.input(2).number() : pad.GetFloat("value", 0);
  const int64_t rank = conv.input(1).rank().value_or(0);
  Ints pads = conv.GetInts("pads", Ints(std::max<int64_t>(2 * rank - 4, 0)));
  if (fill != 0 || !amounts || rank < 3 || std::ssize(*amounts) != 2 * rank ||
      std::ssize(pads) != 2 * rank - 4)
    return false;
  auto own = pads.begin();
  for (int64_t i = 0; i < 2 * rank; ++i) {
    const int64_t amount = (*amounts)[i];
    const bool is_spatial = i % rank >= 2;
    if (amount < 0 || amount > INT32_MAX || (!is_spatial && amount != 0)) return false;
    if (is_spatial && __builtin_add_overflow(*own, amount, &*own)) return false;
    own += is_spatial ? 1 : 0;
  }
  conv.SetInput(0, pad.input(0));
  conv.SetAttribute({"pads", pads});
  return true;
}

Outcome PadIntoConv(Node conv, Builder& /*unused*/) {
  if (!AbsorbPad(conv)) return NoMatch();
  while (AbsorbPad(conv)) continue;
  return Updated();
}

Outcome BiasIntoGemm(Node node, Builder& b) {
  const int side = node.input(0).constant() ? 1 : 0;
  const Value product = node.input(side);
  const Node matmul = product.producer();
  const Value bias = node.input(1 - side);
  if (!matmul.Is("MatMul") || !b.target().Supports("Gemm") || !IsOnlyFor(product, node) ||
      node.opset() < 7 || !bias.constant() || !matmul.input(1).constant() ||
      matmul.input(0).rank() != 2 || matmul.input(1).rank() != 2 ||
      product.shape() != node.output().shape() ||
      (product.dtype() != DType::kFloat32 && product.dtype() != DType::kFloat16)) {
    return NoMatch();
  }
  return b.Op("Gemm", {matmul.input(0), matmul.input(1), bias});
}

Outcome TransposeIntoGemm(Node gemm, Builder& /*unused*/) {
  for (const int i : {0, 1}) {
    const Node transpose = gemm.input(i).producer();
    if (!transpose.Is("Transpose") || transpose.GetInts("perm", {1, 0}) != Ints{1, 0}) continue;
    if (i == 0 && gemm.opset() >= 29 && gemm.input(0).rank() != 2) continue;
    const std::string flag = i == 0 ? "transA" : "transB";
    gemm.SetInput(i, transpose.input(0));
    gemm.SetAttribute({flag, gemm.GetInt(flag, 0) == 0});
    return Updated();
  }
  return NoMatch();
}

}  // namespace

Pass FuseLayers() {
  return PatternPass(
      "fuse-layers",
      "Moves Pad, BatchNormalization and constant arithmetic into Conv, and makes MatMul and Add a "
      "Gemm.",
      {{{"BatchNormalization"}, "BatchNormalization fused into Conv", NormalizationIntoConv},
       {{"Add", "Div", "Mul", "Sub"}, "constant arithmetic fused into Conv", ArithmeticIntoConv},
       {{"Conv"}, "Pad fused into Conv", PadIntoConv},
       {{"Add"}, "MatMul and Add fused into Gemm", BiasIntoGemm},
       {{"Gemm"}, "Transpose fused into Gemm", TransposeIntoGemm}});
}

}  // namespace onnxmend
