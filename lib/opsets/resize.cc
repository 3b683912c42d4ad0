// Upsample (opsets 7 to 9), and Resize, which replaced it and then changed four times.
#include <algorithm>
#include <cmath>

#include "lib/opsets/adapters.h"

namespace onnxmend {
namespace {

constexpr const char* kCoordinates = "coordinate_transformation_mode";

using Scales = std::vector<double>;

bool IsGiven(Value input) { return input && input.shape() != Shape{0}; }

Value ScalesConstant(Builder& b, const Scales& scales) {
  return b.Constant(Tensor::FromFloats(DType::kFloat32, {std::ssize(scales)}, scales));
}

Value ResizeAsymmetric(Builder& b, Value x, Value scales, const std::string& mode,
                       const char* rounding) {
  return b.Op("Resize", {x, Value(), scales},
              {{"mode", mode}, {kCoordinates, "asymmetric"}, {"nearest_mode", rounding}});
}

Outcome UpsampleUp9(Node node, Builder& b) {
  const std::vector<float> scales = node.Get<std::vector<float>>("scales").value();
  node.SetInput(1, ScalesConstant(b, {scales.begin(), scales.end()}));
  node.RemoveAttribute("scales");
  return Updated();
}

Outcome UpsampleDown9(Node node, Builder& /*unused*/) {
  Require(node.input(1).constant().has_value(), "older opsets need its scales as a constant");
  const Scales scales = node.input(1).constant()->floats();
  node.SetAttribute({"scales", std::vector<float>(scales.begin(), scales.end())});
  node.SetInputs({node.input(0)});
  return Updated();
}

// Its scales are at least 1, where Resize-10 rounds down. A later form can say so outright.
Outcome UpsampleToResize(Node node, Builder& b) {
  const std::string mode = node.GetString("mode", "nearest");
  if (b.options().opset == 10)
    return b.OpAt(10, 1, "Resize", {node.input(0), node.input(1)}, {{"mode", mode}});
  return ResizeAsymmetric(b, node.input(0), node.input(1), mode, "floor");
}

Outcome ResizeDown10(Node node, Builder& b) {
  const std::optional<Tensor>& scales = node.input(1).constant();
  Require(scales && std::ranges::all_of(scales->floats(), [](double s) { return s >= 1; }),
          "before opset 10 it can only enlarge, and its scales are not known to be at least 1");
  return b.OpAt(9, 1, "Upsample", {node.input(0), node.input(1)}, node.attributes());
}

// Resize-10 has asymmetric coordinates. Its nearest mode rounds down along an axis that grows, and
// up along one that shrinks.
Outcome ResizeUp11(Node node, Builder& b) {
  const std::string mode = node.GetString("mode", "nearest");
  auto resize = [&](Value x, Value scales, const char* rounding) {
    const bool is_idle = scales.constant() && std::ranges::all_of(scales.constant()->floats(),
                                                                  [](double s) { return s == 1; });
    return is_idle ? x : ResizeAsymmetric(b, x, scales, mode, rounding);
  };
  if (mode != "nearest") return resize(node.input(0), node.input(1), "floor");
  const Value shrunk = resize(node.input(0), b.Min(node.input(1), 1), "ceil");
  return resize(shrunk, b.Max(node.input(1), 1), "floor");
}

Scales ConstantScales(Node node) {
  if (!IsGiven(node.input(3))) {
    Require(node.input(2).constant().has_value(), "its scales are not constant");
    return node.input(2).constant()->floats();
  }
  Scales scales;
  for (size_t i = 0; Dim from : DimsOf(node.input(0))) {
    const Dim to = DimsOf(node.output()).at(i++);
    if (from == to) {
      scales.push_back(1);
      continue;
    }
    Require(from.constant() > 0 && to.constant(), "opset 10 takes scales, and not sizes");
    const auto size = static_cast<float>(*from.constant());
    const float scale = static_cast<float>(*to.constant()) / size;
    Require(static_cast<int64_t>(size * scale) == *to.constant(), "no scale gives its sizes");
    scales.push_back(scale);
  }
  return scales;
}

bool PicksAsResize10Does(Node node, double scale) {
  const std::string coordinates = node.GetString(kCoordinates, "half_pixel");
  const std::string rounding = node.GetString("nearest_mode", "round_prefer_floor");
  if (coordinates == "asymmetric") return scale == 1 || rounding == (scale > 1 ? "floor" : "ceil");
  // Both repeat each element.
  return (coordinates == "half_pixel" || coordinates == "pytorch_half_pixel") &&
         rounding.starts_with("round") && scale == std::floor(scale);
}

Outcome ResizeDown11(Node node, Builder& b) {
  const std::string mode = node.GetString("mode", "nearest");
  Value scales = node.input(2);
  if (mode == "nearest" || IsGiven(node.input(3))) scales = ScalesConstant(b, ConstantScales(node));
  if (mode == "nearest") {
    Require(std::ranges::all_of(scales.constant()->floats(),
                                [&](double scale) { return PicksAsResize10Does(node, scale); }),
            "opset 10 picks the nearest element in another way");
  } else {
    Require(mode == "linear" && node.GetString(kCoordinates, "") == "asymmetric",
            "opset 10 interpolates only linearly, in asymmetric coordinates");
  }
  return b.OpAt(10, 1, "Resize", {node.input(0), scales}, {{"mode", mode}});
}

Outcome ResizeUp13(Node node, Builder& /*unused*/) {
  const std::string coordinates = node.GetString(kCoordinates, "");
  if (coordinates == "tf_half_pixel_for_nn") {
    // Its coordinates are half a pixel further, so rounding them down is rounding those.
    Require(node.GetString("mode", "nearest") == "nearest" &&
                node.GetString("nearest_mode", "") == "floor",
            "opset 13 has no tf_half_pixel_for_nn");
    node.SetAttribute({kCoordinates, "half_pixel"});
    node.SetAttribute({"nearest_mode", "round_prefer_ceil"});
  }
  if (coordinates != "tf_crop_and_resize") node.SetInput(1, {});
  if (IsGiven(node.input(3)) && !IsGiven(node.input(2))) node.SetInput(2, {});
  return Updated();
}

Outcome ResizeDown13(Node node, Builder& b) {
  for (const int i : {1, 2}) {
    if (!node.input(i)) node.SetInput(i, b.Cast(Ints(), DType::kFloat32));
  }
  return Updated();
}

Outcome ResizeDown18(Node node, Builder& b) {
  const Value x = node.input(0);
  Require(node.GetInt("antialias", 0) == 0 || node.GetString("mode", "nearest") == "nearest",
          "older opsets have no antialiasing");
  Require(
      !IsGiven(node.input(3)) || node.GetString("keep_aspect_ratio_policy", "stretch") == "stretch",
      "older opsets cannot keep the aspect ratio");
  Values inputs = node.inputs();
  if (const Ints axes = node.GetInts("axes"); !axes.empty()) {
    const Ints ones(RankOf(x), 1);
    Ints whole(RankOf(x), 0);
    whole.insert(whole.end(), ones.begin(), ones.end());
    for (int i = 1; i < node.num_inputs(); ++i) {
      if (!IsGiven(inputs[i])) continue;
      const Value defaults = i == 3 ? b.ShapeOf(x) : b.CastLike(i == 1 ? whole : ones, inputs[i]);
      inputs[i] = SpreadOverAxes(b, inputs[i], defaults, x, axes, i == 1 ? 2 : 1);
    }
  }
  node.SetInputs(inputs);
  for (const char* name : {"antialias", "axes", "keep_aspect_ratio_policy"})
    node.RemoveAttribute(name);
  return Updated();
}

Outcome ResizeDown19(Node node, Builder& /*unused*/) {
  if (node.GetString(kCoordinates, "") != "half_pixel_symmetric") return NoMatch();
  // It differs from half_pixel only by what rounding the output's size cuts off.
  const std::optional<Tensor>& scales = node.input(2).constant();
  const bool is_whole = IsGiven(node.input(3))
                            ? node.GetString("keep_aspect_ratio_policy", "stretch") == "stretch"
                            : scales && std::ranges::all_of(scales->floats(), [](double scale) {
                                return scale == std::floor(scale);
                              });
  Require(is_whole, "older opsets have no half_pixel_symmetric");
  node.SetAttribute({kCoordinates, "half_pixel"});
  return NoMatch();
}

}  // namespace

void AddResizeAdapters(Adapters& adapters) {
  adapters.Add({"Upsample"}, 9, UpsampleUp9, UpsampleDown9);
  adapters.successor.Add({"Upsample"}, 10, UpsampleToResize);
  adapters.down.Add({"Resize"}, 10, ResizeDown10);
  adapters.Add({"Resize"}, 11, ResizeUp11, ResizeDown11);
  adapters.Add({"Resize"}, 13, ResizeUp13, ResizeDown13);
  adapters.down.Add({"Resize"}, 18, ResizeDown18);
  adapters.down.Add({"Resize"}, 19, ResizeDown19);
}

}  // namespace onnxmend
