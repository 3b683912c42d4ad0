// Products, normalization, recurrence, attention, losses and signals.
#include <algorithm>
#include <map>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "lib/shapes/site.h"

namespace onnxmend {
namespace {

void MatMul(Site& s) {
  const int second = s.node.Is("QLinearMatMul") ? 3 : 1;
  if (!s.in(0).shape || !s.in(second).shape) return;
  const Shape& a = s.shape(0);
  const Shape& b = s.shape(second);
  Site::Require(!a.empty() && !b.empty(), "an input is a scalar");
  Site::Same(a.back(), b[b.size() > 1 ? b.size() - 2 : 0]);
  auto batch = [](const Shape& x) { return Shape(x.begin(), x.end() - (x.size() > 1 ? 2 : 1)); };
  Shape shape = Site::Broadcast(batch(a), batch(b));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  s.SetShape(std::move(shape));
}

void Gemm(Site& s) {
  if (s.node.opset() >= 29 && s.rank() != 2) {
    s.RequireRank(0, 1, kInfinity);
    s.RequireRank(1, 2, 2);
    Shape shape = s.shape();
    if (s.rank() > 1 && s.node.GetInt("transA", 0) != 0) shape[s.rank() - 2] = shape.back();
    shape.back() = s.shape(1)[s.node.GetInt("transB", 0) != 0 ? 0 : 1];
    return s.SetShape(std::move(shape));
  }
  auto outer = [&](int input, std::string_view flag) -> Dim {
    s.RequireRank(input, 2, 2);
    if (!s.in(input).shape) return kAnySize;
    return s.shape(input)[s.node.GetInt(flag, 0) != 0 ? 1 - input : input];
  };
  s.SetShape({outer(0, "transA"), outer(1, "transB")});
}

void Einsum(Site& s) {
  const std::string equation =
      absl::StrReplaceAll(s.node.GetString("equation", ""), {{" ", ""}, {"...", "."}});
  const std::vector<std::string> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string> operands = absl::StrSplit(sides.at(0), ',');
  std::map<char, Shape> sizes;
  for (int i = 0; i < std::ssize(operands); ++i) {
    const int64_t spread = s.rank(i) - std::ssize(operands[i]) + 1;
    const int64_t dots = std::ranges::count(operands[i], '.');
    Site::Require(dots == 1 ? spread >= 0 : dots == 0 && spread == 1, "its equation does not fit");
    auto next = s.shape(i).begin();
    for (const char label : operands[i]) {
      const auto end = next + (label == '.' ? spread : 1);
      sizes[label] = Site::Broadcast(sizes[label], Shape(next, end));
      next = end;
    }
  }
  std::string result = sides.size() > 1 ? sides[1] : "";
  for (const auto& [label, unused] : sizes) {
    if (sides.size() == 1 && (label == '.' || std::ranges::count(sides[0], label) == 1)) {
      result += label;
    }
  }
  Shape shape;
  for (const char label : result)
    shape.insert(shape.end(), sizes[label].begin(), sizes[label].end());
  s.SetShape(std::move(shape));
}

void Det(Site& s) {
  s.RequireRank(0, 2, kInfinity);
  s.SetShape({s.shape().begin(), s.shape().end() - 2});
}

void BatchNormalization(Site& s) {
  for (Facts& output : s.outputs) output.shape = s.in(3).shape;
  s.outputs[0].shape = s.in(0).shape;
}

void LayerNormalization(Site& s) {
  for (size_t i = 1; i < s.outputs.size(); ++i) {
    s.outputs[i].dtype = ToDType(s.node.GetInt("stash_type", 1));
  }
  Shape statistics = s.shape();
  std::fill(statistics.begin() + Site::Axis(s.node.GetInt("axis", -1), s.rank()), statistics.end(),
            1);
  s.SetAllShapes(statistics);
  s.SetShape(s.shape());
}

void DynamicQuantize(Site& s) {
  s.SetAllShapes({});
  s.outputs[0].shape = s.in(0).shape;
}

void Recurrent(Site& s) {
  for (const int input : {0, 5, 6}) s.RequireRank(input, 3, 3);
  const Shape x = s.in(0).shape.value_or(Shape(3, kAnySize));
  const Dim directions = s.node.GetString("direction", "") == "bidirectional" ? 2 : 1;
  const Dim hidden = s.in(2).shape ? s.shape(2).at(2) : kAnySize;
  if (s.node.GetInt("layout", 0) == 0) {
    s.SetAllShapes({directions, x[1], hidden});
    s.SetShape({x[0], directions, x[1], hidden});
  } else {
    s.SetAllShapes({x[0], directions, hidden});
    s.SetShape({x[0], x[1], directions, hidden});
  }
}

void Attention(Site& s) {
  // As [batch, heads, length, width].
  auto split = [&](int input, std::string_view heads_name) -> Shape {
    s.RequireRank(input, 3, 4);
    const Shape& x = s.shape(input);
    const Dim heads = s.Size(s.node.GetInt(heads_name, 1), 1);
    return x.size() == 4 ? x : Shape{x[0], heads, x[1], FloorDiv(x[2], heads)};
  };
  const Shape q = split(0, "q_num_heads");
  const Shape k = split(1, "kv_num_heads");
  const Shape v = split(2, "kv_num_heads");
  s.SetShape(s.rank() == 4 ? Shape{q[0], q[1], q[2], v[3]} : Shape{q[0], q[2], q[1] * v[3]});
  const Dim total = k[2] + (s.Has(4) ? s.shape(4).at(2) : 0);
  s.SetShape({k[0], k[1], total, k[3]}, 1);
  s.SetShape({v[0], v[1], total, v[3]}, 2);
  s.SetShape({q[0], q[1], q[2], total}, 3);
}

void LinearAttention(Site& s) {
  for (size_t i = 1; i < s.outputs.size(); ++i) s.outputs[i].dtype = s.in(s.Has(3) ? 3 : 0).dtype;
  for (const int input : {0, 1, 2}) s.RequireRank(input, 3, 3);
  const Dim of_keys = s.Size(s.node.GetInt("kv_num_heads", 0), 1);
  const Dim heads = Max(of_keys, s.node.GetInt("v_num_heads", 0));
  const Shape& q = s.shape();
  const Dim key_width = FloorDiv(s.shape(1)[2], of_keys);
  const Dim width = FloorDiv(s.shape(2)[2], heads);
  s.SetShape({q[0], q[1], Max(heads, s.node.GetInt("q_num_heads", 0)) * width});
  s.SetShape({q[0], heads, key_width, width}, 1);
  s.SetShape({q[0], q[1], heads, key_width, width}, 2);
}

void CausalConv(Site& s) {
  for (const int input : {0, 1}) s.RequireRank(input, 3, 3);
  s.SetShape(s.shape());
  const Dim history = s.Size((s.shape(1)[2] - 1) * s.node.GetInt("dilation", 1));
  s.SetShape({s.shape()[0], s.shape()[1], history}, 1);
}

void GroupedMatMul(Site& s) {
  s.RequireRank(1, 3, 3);
  s.RequireRank(2, 2, 2);
  s.SetShape({s.shape(2)[0], s.shape(2)[1], s.shape(1)[s.node.GetInt("transB", 0) != 0 ? 1 : 2]});
}

void Packing(Site& s) {
  const bool packs = s.node.Is("Pack");
  if (packs) s.outputs[0].dtype = ToDType(s.node.GetInt("output_type", 2));
  Shape shape = s.shape();
  shape[Site::Axis(s.node.GetInt("axis", -1), s.rank())] =
      !packs && s.in(1).elements ? s.Size(s.ScalarOr(1, 0)) : kAnySize;
  s.SetShape(std::move(shape));
}

void DequantizePacked(Site& s) {
  s.outputs[0].dtype = ToDType(s.node.GetInt("output_dtype", 1));
  Shape shape;
  for (const int64_t size : s.node.GetInts("shape")) shape.push_back(s.Size(size));
  s.SetShape(std::move(shape));
}

void Loss(Site& s) {
  const bool per_sample = s.node.GetString("reduction", "mean") == "none";
  s.SetShape(per_sample ? s.shape(1) : Shape());
  s.SetShape(s.shape(0), 1);
}

Dim Bins(const Site& s, Dim length, int64_t default_onesided) {
  const bool onesided = s.node.GetInt("onesided", default_onesided) != 0;
  return onesided ? FloorDiv(length, 2) + 1 : length;
}

void Dft(Site& s) {
  s.RequireRank(0, 2, kInfinity);
  Shape shape(s.rank(), kAnySize);
  const bool to_real = s.node.GetInt("inverse", 0) != 0 && s.node.GetInt("onesided", 0) != 0;
  shape.back() = to_real ? 1 : 2;
  s.SetShape(shape);
  const Dim stated =
      s.Has(2) ? s.elements(2).at(0) : s.node.GetInt("axis", s.node.opset() < 20 ? 1 : -2);
  if (!stated.constant()) return;
  const int64_t axis = Site::Axis(*stated.constant(), s.rank());
  std::copy(s.shape().begin(), s.shape().end() - 1, shape.begin());
  const Dim natural = to_real ? (shape[axis] - 1) * 2 : shape[axis];
  const Dim length = s.Size(s.Has(1) ? s.elements(1).at(0) : natural);
  shape[axis] = to_real ? length : Bins(s, length, 0);
  s.SetShape(std::move(shape));
}

void Stft(Site& s) {
  s.SetShape({kAnySize, kAnySize, kAnySize, 2});
  const Dim frame = s.Size(s.Has(3) ? s.elements(3).at(0) : s.shape(2).at(0));
  const Dim frames = s.Size(FloorDiv(s.shape().at(1) - frame, s.elements(1).at(0)) + 1);
  s.SetShape({s.shape().at(0), frames, Bins(s, frame, 1), 2});
}

void MelWeightMatrix(Site& s) {
  s.outputs[0].dtype = ToDType(s.node.GetInt("output_datatype", 1));
  s.SetShape({kAnySize, kAnySize});
  s.SetShape({s.Size(FloorDiv(s.elements(1).at(0), 2) + 1), s.Size(s.elements(0).at(0))});
}

}  // namespace

void AddNetworkRules(RuleTable& table) {
  AddRule(table, {"MatMul", "MatMulInteger", "QLinearMatMul"}, MatMul);
  AddRule(table, {"GRU", "LSTM", "RNN"}, Recurrent);
  AddRule(table, {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, Loss);
  table["Attention"] = Attention;
  table["BatchNormalization"] = BatchNormalization;
  AddRule(table, {"Pack", "Unpack"}, Packing);
  table["CausalConvWithState"] = CausalConv;
  table["DequantizePacked"] = DequantizePacked;
  table["GroupedMatMul"] = GroupedMatMul;
  table["LinearAttention"] = LinearAttention;
  table["DFT"] = Dft;
  table["Det"] = Det;
  table["DynamicQuantizeLinear"] = DynamicQuantize;
  table["Einsum"] = Einsum;
  table["Gemm"] = Gemm;
  table["LayerNormalization"] = LayerNormalization;
  table["MelWeightMatrix"] = MelWeightMatrix;
  table["STFT"] = Stft;
}

}  // namespace onnxmend
