// Versions in which the same node came to compute something else.
#include <algorithm>

#include "lib/opsets/adapters.h"

namespace onnxmend {
namespace {

// Before opset 13, Softmax and its kin flatten their input at `axis`.
bool IsLastAxis(Node node, int64_t axis) {
  return axis == -1 || (node.input(0).rank() && axis == *node.input(0).rank() - 1);
}

Outcome SoftmaxUp(Node node, Builder& b) {
  const int64_t axis = node.GetInt("axis", 1);
  if (IsLastAxis(node, axis)) {
    node.SetAttribute({"axis", axis});
    return Updated();
  }
  const Value x = node.input(0);
  const Value rows = b.Op(node.op_type(), {b.Op("Flatten", {x}, {{"axis", axis}})}, {{"axis", 1}});
  return b.Op("Reshape", {rows, b.ShapeOf(x)});
}

Outcome SoftmaxDown(Node node, Builder& b) {
  const int64_t axis = node.GetInt("axis", -1);
  if (IsLastAxis(node, axis)) {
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

Outcome UpsampleUp9(Node node, Builder& b) {
  const std::vector<float> scales = node.Get<std::vector<float>>("scales").value();
  node.SetInput(1, b.Constant(Tensor::FromFloats(DType::kFloat32, {std::ssize(scales)},
                                                 {scales.begin(), scales.end()})));
  node.RemoveAttribute("scales");
  return Updated();
}

Outcome UpsampleUp10(Node node, Builder& b) {
  // Its scales are at least 1, where Resize-10 rounds down.
  return b.Op("Resize", {node.input(0), Value(), node.input(1)},
              {{"mode", node.GetString("mode", "nearest")},
               {"coordinate_transformation_mode", "asymmetric"},
               {"nearest_mode", "floor"}});
}

// Resize-10 has asymmetric coordinates. Its nearest mode rounds down along an axis that grows, and
// up along one that shrinks.
Outcome ResizeUp11(Node node, Builder& b) {
  const std::string mode = node.GetString("mode", "nearest");
  auto resize = [&](Value x, Value scales, const char* rounding) {
    if (scales.constant() &&
        std::ranges::all_of(scales.constant()->floats(), [](double s) { return s == 1; }))
      return x;
    return b.Op("Resize", {x, Value(), scales},
                {{"mode", mode},
                 {"coordinate_transformation_mode", "asymmetric"},
                 {"nearest_mode", rounding}});
  };
  if (mode != "nearest") return resize(node.input(0), node.input(1), "floor");
  const Value shrunk = resize(node.input(0), b.Min(node.input(1), 1), "ceil");
  return resize(shrunk, b.Max(node.input(1), 1), "floor");
}

Outcome ResizeDown11(Node node, Builder& b) {
  const std::string mode = node.GetString("mode", "nearest");
  const std::optional<Tensor>& scales = node.input(2).constant();
  const bool grows =
      scales && std::ranges::all_of(scales->floats(), [](double s) { return s >= 1; });
  const bool rounds_alike = grows && node.GetString("nearest_mode", "") == "floor";
  Require(!node.input(3) && node.GetString("coordinate_transformation_mode", "") == "asymmetric" &&
              (mode == "linear" || (mode == "nearest" && rounds_alike)),
          "opset 10 cannot resize in this way");
  return b.OpAt(10, 1, "Resize", {node.input(0), node.input(2)}, {{"mode", mode}});
}

Outcome ResizeUp13(Node node, Builder& /*unused*/) {
  const std::string coordinates = node.GetString("coordinate_transformation_mode", "");
  Require(coordinates != "tf_half_pixel_for_nn", "opset 13 has no tf_half_pixel_for_nn");
  if (coordinates != "tf_crop_and_resize") node.SetInput(1, {});
  if (node.input(3) && node.input(2).shape() == Shape{0}) node.SetInput(2, {});
  return Updated();
}

Outcome ResizeDown13(Node node, Builder& b) {
  for (const int i : {1, 2}) {
    if (!node.input(i)) node.SetInput(i, b.Cast(Ints(), DType::kFloat32));
  }
  return Updated();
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

Outcome NotCovered(Node node, Builder& /*unused*/) {
  Decline("this version of {} is not converted", node.op_type());
}

Outcome InferenceOnly(Node node, Builder& /*unused*/) {
  Require(node.num_outputs() == 1, "its training outputs changed between opsets");
  return NoMatch();
}

}  // namespace

void AddMeaningAdapters(AdapterTable& table) {
  AddAdapters(table, {"Hardmax", "LogSoftmax", "Softmax"}, 13, {SoftmaxUp, SoftmaxDown});
  AddAdapters(table, {"Max", "Mean", "Min", "Sum"}, 8, {.down = RefuseBroadcast});
  AddAdapters(table, {"ScatterElements", "ScatterND"}, 18, {.down = [](Node n, Builder&) {
                return RefuseValue(n, "reduction", {"min", "max"});
              }});
  table[{"BatchNormalization", 14}] = {InferenceOnly, InferenceOnly};
  table[{"DFT", 20}] = {NotCovered, NotCovered};
  table[{"GridSample", 20}] = {GridSampleUp, GridSampleDown};
  table[{"GroupNormalization", 21}] = {
      NotCovered, [](Node n, Builder& b) -> Outcome { return b.InlineDefinition(n); }};
  table[{"OneHot", 11}] = {.down = NotCovered};
  table[{"Pad", 19}] = {.down = [](Node n, Builder&) { return RefuseValue(n, "mode", {"wrap"}); }};
  table[{"Range", 11}] = {.down = NotCovered};
  table[{"Resize", 11}] = {ResizeUp11, ResizeDown11};
  table[{"Resize", 13}] = {ResizeUp13, ResizeDown13};
  table[{"Resize", 19}] = {.down = [](Node n, Builder&) {
    return RefuseValue(n, "coordinate_transformation_mode", {"half_pixel_symmetric"});
  }};
  table[{"RoiAlign", 16}] = {RoiAlignUp, RoiAlignDown};
  table[{"Scan", 9}] = {NotCovered, NotCovered};
  table[{"Upsample", 9}] = {UpsampleUp9, NotCovered};
  table[{"Upsample", 10}] = {.up = UpsampleUp10};
}

}  // namespace onnxmend
