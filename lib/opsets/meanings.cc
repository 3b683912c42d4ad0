// Versions in which the same node came to compute something else.
#include <algorithm>

#include "lib/opsets/adapters.h"
#include "onnxmend/analysis.h"
#include "onnxmend/hypothesis.h"
#include "onnxmend/operators.h"
#include "onnxmend/roi_align_notes.h"

namespace onnxmend {
namespace {

// Before opset 13, Softmax and its kin flatten their input at `axis`.
bool FlatteningIsIdle(Value x, int64_t axis) {
  if (axis == -1 || !x.rank()) return axis == -1;
  return Product({DimsOf(x).begin() + AxisOf(x, axis) + 1, DimsOf(x).end()}) == 1;
}

Outcome SoftmaxUp(Node node, Builder& b) {
  const int64_t axis = node.GetInt("axis", 1);
  if (FlatteningIsIdle(node.input(0), axis)) {
    node.SetAttribute({"axis", axis});
    return Updated();
  }
  const Value x = node.input(0);
  const Value rows = b.Op(node.op_type(), {b.Op("Flatten", {x}, {{"axis", axis}})}, {{"axis", 1}});
  return b.Reshape(rows, {b.ShapeOf(x)});
}

Outcome SoftmaxDown(Node node, Builder& b) {
  const int64_t axis = node.GetInt("axis", -1);
  if (FlatteningIsIdle(node.input(0), axis)) {
    node.SetAttribute({"axis", axis});
    return Updated();
  }
  return b.MoveAxis(b.Op(node.op_type(), {b.MoveAxis(node.input(0), axis, -1)}), -1, axis);
}

Outcome RoiAlignUp(Node node, Builder& /*unused*/) {
  node.SetAttribute({"coordinate_transformation_mode", "output_half_pixel"});
  return Updated();
}

// Shifting the boxes is no substitute: the old form also widens those smaller than a cell.
Outcome RoiAlignDown(Node node, Builder& /*unused*/) {
  Require(node.GetString("coordinate_transformation_mode", "half_pixel") == "output_half_pixel",
          "aligned RoiAlign needs opset 16");
  node.RemoveAttribute("coordinate_transformation_mode");
  if (node.doc_string() != kPartOfAligned) node.SetDocString(std::string(kMeantUnaligned));
  return Updated();
}

Outcome RenameMode(Node node, std::string_view old_prefix, std::string_view new_prefix) {
  const std::string mode = node.GetString("mode", "nearest");
  if (mode != "nearest" && mode.starts_with(old_prefix)) {
    node.SetAttribute({"mode", std::string(new_prefix) + mode.substr(old_prefix.size())});
  }
  return Updated();
}

Outcome GridSampleUp(Node node, Builder& /*unused*/) { return RenameMode(node, "bi", ""); }

Outcome GridSampleDown(Node node, Builder& /*unused*/) {
  Require(RankOf(node.input(0)) == 4, "before opset 20 it takes only images");
  return RenameMode(node, "", "bi");
}

// For versions that added a value to a string attribute.
Outcome RefuseValue(Node node, std::string_view name,
                    std::initializer_list<std::string_view> values) {
  const std::string value = node.GetString(name, "");
  Require(std::ranges::count(values, value) == 0, "older opsets have no {} '{}'", name, value);
  return NoMatch();
}

Outcome RefuseBroadcast(Node node, Builder& /*unused*/) {
  for (Value input : node.inputs()) {
    Require(DimsOf(input) == DimsOf(node.output()), "before opset 8 it does not broadcast");
  }
  return NoMatch();
}

Outcome InferenceOnly(Node node, Builder& /*unused*/) {
  Require(node.num_outputs() == 1, "its training outputs changed between opsets");
  return NoMatch();
}

// The mask was of the data's type, and became boolean.
Outcome WithoutMask(Node node, Builder& /*unused*/) {
  Require(node.output(1).use_count() == 0, "its mask has another type from opset 10 on");
  return node.output(1) ? Outcome(node.input(0)) : NoMatch();
}

// The builder leaves the attribute out where a size of 0 would copy a 0.
Outcome ReshapeDown(Node node, Builder& b) {
  if (node.GetInt("allowzero", 0) == 0) return NoMatch();
  const std::optional<std::vector<Dim>>& sizes = node.input(1).facts().elements;
  // Beside a -1 there may be no 0.
  if (sizes && std::ranges::count(*sizes, Dim(-1)) > 0)
    return b.Op("Reshape", {node.input(0), node.input(1)});
  const Value reshaped = b.Reshape(node.input(0), {node.input(1)});
  Require(reshaped == node.input(0) || reshaped.producer().GetInt("allowzero", 0) == 0,
          "one of its sizes may be 0, which older opsets read as a copy of the input's");
  return reshaped;
}

// Before opset 11 there are no negative indices, and one beyond the depth selects nothing.
Outcome OneHotDown(Node node, Builder& b) {
  const Value indices = b.Cast(node.input(0), DType::kInt64);
  const Value depth = b.Reshape(b.Cast(node.input(1), DType::kInt64), {});
  const Value wrapped = b.Where(indices < 0, indices + depth, indices);
  node.SetInput(0, b.Where(wrapped < 0, depth, wrapped));
  return Updated();
}

// Their definitions are worth a newer opset to avoid. Range's is a Loop, which is of no use to a
// shape, and the normalizations' take the variance as a difference of squares, which cancels.
Outcome AvoidDefinition(Node node, Builder& /*unused*/) {
  Decline("opset {} has no {}", node.schema()->since_version - 1, node.op_type());
}

Outcome Rename(Node node, Builder& b, std::string_view op_type, int opset) {
  const Values inputs = node.inputs();
  return b.OpAt(opset, 1, op_type, {inputs.begin(), inputs.end()}, node.attributes());
}

Outcome ScatterElementsDown(Node node, Builder& b) {
  CountAxesFromFront(node);
  return Rename(node, b, "Scatter", 10);
}

// Its scale and bias were for each group, and are now for each channel.
Outcome GroupNormalizationUp(Node node, Builder& b) {
  const Value x = node.input(0);
  const int64_t groups = node.GetInt("num_groups", 1);
  auto repeat = [&](Value v) {
    return b.Reshape(b.Expand(b.Unsqueeze(v, {1}), {groups, b.SizeOf(x, 1) / groups}), {-1});
  };
  Attributes attributes = node.attributes();
  if (TypeOf(x) == DType::kFloat64) attributes.emplace_back("stash_type", DType::kFloat64);
  return b.OpAt(21, 1, node.op_type(), {x, repeat(node.input(1)), repeat(node.input(2))},
                attributes);
}

// From opset 24 on, a mask that is shorter than the keys is padded.
Outcome AttentionDown(Node node, Builder& b) {
  const Value mask = node.input(3);
  if (!mask) return NoMatch();
  auto length = [](Value keys) { return DimsOf(keys).at(AxisOf(keys, -2)); };
  const Dim keys = length(node.input(1)) + (node.input(4) ? length(node.input(4)) : 0);
  if (DimsOf(mask).at(AxisOf(mask, -1)) == keys) return NoMatch();
  return b.InlineDefinition(node);
}

Outcome IfDown11(Node node, Builder& /*unused*/) {
  Require(CompareBranches(node) == Agreement::kEqualShapes,
          "before opset 11 its branches must give equal shapes");
  return NoMatch();
}

Outcome ScanDown11(Node node, Builder& /*unused*/) {
  auto count_from_front = [&](const char* name, const Values& values) {
    Ints axes = node.GetInts(name);
    for (size_t i = 0; i < axes.size(); ++i) {
      if (axes[i] < 0) axes[i] = AxisOf(values.at(values.size() - axes.size() + i), axes[i]);
    }
    if (!axes.empty()) node.SetAttribute({name, axes});
  };
  count_from_front("scan_input_axes", node.inputs());
  count_from_front("scan_output_axes", node.outputs());
  return NoMatch();
}

Outcome RefuseScan8(Node /*unused*/, Builder& /*unused*/) {
  Decline("at opset 8 it runs over a batch, and later it does not");
}

Outcome RefuseOptionals(Node node, Builder& /*unused*/) {
  for (Value output : node.outputs())
    Require(!output.facts().has_element, "before opset 16 it gives no Optional");
  return NoMatch();
}

// From opset 18 on, these two also take what is not an Optional.
Outcome OptionalDown(Node node, Builder& b) {
  const Value x = node.input(0);
  if (x.facts().has_element) return NoMatch();
  Require(!x || x.facts().kind != ValueKind::kUnknown, "its input is not known to be an Optional");
  return node.Is("OptionalGetElement") ? x : b.Cast(Operand(static_cast<bool>(x)), DType::kBool);
}

}  // namespace

void AddMeaningAdapters(Adapters& adapters) {
  adapters.Add({"BatchNormalization"}, 14, InferenceOnly, InferenceOnly);
  adapters.Add({"Dropout"}, 10, WithoutMask, WithoutMask);
  adapters.Add({"GridSample"}, 20, GridSampleUp, GridSampleDown);
  adapters.Add({"Hardmax", "LogSoftmax", "Softmax"}, 13, SoftmaxUp, SoftmaxDown);
  adapters.Add({"RoiAlign"}, 16, RoiAlignUp, RoiAlignDown);
  adapters.Add({"Scan"}, 9, RefuseScan8, RefuseScan8);

  adapters.down.Add({"Attention"}, 24, AttentionDown);
  adapters.down.Add({"Identity", "If", "Loop"}, 16, RefuseOptionals);
  adapters.down.Add({"If"}, 11, IfDown11);
  adapters.down.Add({"LayerNormalization"}, 17, AvoidDefinition);
  adapters.down.Add({"Max", "Mean", "Min", "Sum"}, 8, RefuseBroadcast);
  adapters.down.Add({"OneHot"}, 11, OneHotDown);
  adapters.down.Add({"OptionalGetElement", "OptionalHasElement"}, 18, OptionalDown);
  adapters.down.Add({"Pad"}, 19, [](Node n, Builder&) { return RefuseValue(n, "mode", {"wrap"}); });
  adapters.down.Add({"Range"}, 11, AvoidDefinition);
  adapters.down.Add({"Reshape"}, 14, ReshapeDown);
  adapters.down.Add({"Scan"}, 11, ScanDown11);
  adapters.down.Add({"ScatterElements"}, 11, ScatterElementsDown);
  adapters.down.Add({"ScatterElements", "ScatterND"}, 18,
                    [](Node n, Builder&) { return RefuseValue(n, "reduction", {"min", "max"}); });

  adapters.successor.Add({"GroupNormalization"}, 18, GroupNormalizationUp);
  adapters.successor.Add({"Scatter"}, 11,
                         [](Node n, Builder& b) { return Rename(n, b, "ScatterElements", 11); });
  // An ONNX library from before the withdrawal crosses this version like any other.
  adapters.Add({"GroupNormalization"}, 21, GroupNormalizationUp, AvoidDefinition);
}

}  // namespace onnxmend
