// From opset 6 to 7, which brought NumPy's broadcasting. There is no way back.
#include "lib/opsets/adapters.h"

namespace onnxmend {
namespace {

// Lines the first axis of `operand` up with `axis` of `x`.
Value AlignedAt(Builder& b, Value operand, Value x, int64_t axis) {
  return b.Unsqueeze(operand, Iota(RankOf(operand), RankOf(x) - AxisOf(x, axis)));
}

Outcome BinaryUp(Node node, Builder& b) {
  const std::optional<int64_t> axis = node.Get<int64_t>("axis");
  if (axis && node.GetInt("broadcast", 0) != 0)
    node.SetInput(1, AlignedAt(b, node.input(1), node.input(0), *axis));
  node.RemoveAttribute("axis");
  node.RemoveAttribute("broadcast");
  return Updated();
}

// A list of slopes was one for each channel.
Outcome PReluUp(Node node, Builder& b) {
  if (RankOf(node.input(1)) == 1 && RankOf(node.input(0)) > 2)
    node.SetInput(1, AlignedAt(b, node.input(1), node.input(0), 1));
  return Updated();
}

Outcome TestModeUp(Node node, Builder& /*unused*/) {
  Require(node.GetInt("is_test", 0) != 0 && node.num_outputs() == 1, "it is in training mode");
  node.RemoveAttribute("is_test");
  return Updated();
}

Outcome RecurrentUp(Node node, Builder& /*unused*/) {
  Decline("the formula of {} changed in opset 7", node.op_type());
}

}  // namespace

void AddLegacyAdapters(Adapters& adapters) {
  adapters.up.Add(
      {"Add", "And", "Div", "Equal", "Gemm", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"},
      7, BinaryUp);
  adapters.up.Add({"BatchNormalization", "Dropout"}, 7, TestModeUp);
  adapters.up.Add({"GRU", "LSTM", "RNN"}, 7, RecurrentUp);
  adapters.up.Add({"PRelu"}, 7, PReluUp);
}

}  // namespace onnxmend
