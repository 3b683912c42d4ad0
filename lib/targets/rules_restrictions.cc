// Operators that a target has, but not with every attribute, type or shape.
#include <algorithm>
#include <cctype>
#include <map>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "lib/targets/rules.h"

namespace onnxmend {
namespace {

Detail LargeK(Node node, const RuleContext& context) {
  const int64_t most = context.target.LimitOf(TargetLimit::kTopK).value_or(INT64_MAX);
  const double k = node.input(1).number().value_or(static_cast<double>(node.GetInt("k", 0)));
  return DetailIf(k > static_cast<double>(most),
                  fmt::format("its K is {}, and one of at most {} changes results", k, most));
}

Detail AsksForNoOrder(Node node) {
  return DetailIf(node.GetInt("sorted", 1) == 0, "it asks for no order");
}

Detail MoreIndicesThanData(Node node) {
  const Value data = node.input(0);
  const Value indices = node.input(1);
  if (node.GetString("reduction", "none") != "none" || !data.rank() ||
      data.rank() != indices.rank()) {
    return std::nullopt;
  }
  for (int axis = 0; axis < data.rank(); ++axis) {
    const std::optional<int64_t> room = (*data.shape())[axis].constant();
    if (room && (*indices.shape())[axis].constant() > room)
      return fmt::format("on axis {}, it has more indices than data", axis);
  }
  return std::nullopt;
}

Detail MayLackRoom(Node node) {
  const int64_t axis = node.GetInt("axis", 0);
  const std::optional<Dim> room = SizeAlong(node.input(0), axis);
  const std::optional<Dim> count = SizeAlong(node.input(1), axis);
  return DetailIf(room && count && !Proven(AtLeast(*room, *count)),
                  fmt::format("on axis {}, it may have more indices than data", axis));
}

Detail ResizeCoordinates(Node node) {
  const std::string mode = node.GetString("coordinate_transformation_mode", "");
  return DetailIf(mode == "tf_crop_and_resize" || mode == "half_pixel_symmetric",
                  "its coordinates are " + mode);
}

Detail Antialiased(Node node) {
  return DetailIf(node.GetInt("antialias", 0) != 0, "it filters with antialias");
}

Detail KeepsAspect(Node node) {
  const std::string policy = node.GetString("keep_aspect_ratio_policy", "stretch");
  return DetailIf(policy != "stretch", "its aspect ratio policy is " + policy);
}

Detail InterpolatesOuterAxis(Node node) {
  const std::string mode = node.GetString("mode", "nearest");
  const Value x = node.input(0);
  if (mode == "nearest" || !x.rank() || x.rank() != node.output().rank()) return std::nullopt;
  const int inner = mode == "cubic" ? 2 : 3;
  const std::optional<Tensor>& scales = node.input(node.opset() < 11 ? 1 : 2).constant();
  const bool has_scales =
      scales && scales->is_numeric() && scales->size() == x.rank() && !node.FindAttribute("axes");
  for (int axis = 0; axis < *x.rank() - inner; ++axis) {
    if (has_scales ? scales->FloatAt(axis) != 1
                   : Proven(!Equal((*x.shape())[axis], (*node.output().shape())[axis]))) {
      return fmt::format("it scales axis {}, but {} works on the last {}", axis, mode, inner);
    }
  }
  return std::nullopt;
}

Detail Wraps(Node node) {
  return DetailIf(node.GetString("mode", "") == "wrap", "its mode is wrap");
}

Detail Volumetric(Node node) {
  return DetailIf(node.input(0).rank().value_or(4) != 4, "its input does not have four axes");
}

Detail EinsumFeatures(Node node, const RuleContext& context) {
  const std::string equation = absl::StrReplaceAll(node.GetString("equation", ""), {{" ", ""}});
  if (std::ranges::any_of(equation, [](unsigned char c) { return std::isupper(c) != 0; }))
    return "it has upper-case labels";
  if (context.target.Has(TargetTrait::kEinsumWithoutEllipsis) &&
      equation.find('.') != std::string::npos)
    return "it has an ellipsis";
  if (!context.target.Has(TargetTrait::kEinsumWithoutDiagonals)) return std::nullopt;

  const std::vector<std::string> terms =
      absl::StrSplit(equation.substr(0, equation.find('-')), ',');
  std::map<char, Dim> sizes;
  for (int i = 0; i < std::ssize(terms); ++i) {
    const std::string& term = terms[i];
    const Shape shape = node.input(i).shape().value_or(Shape());
    for (size_t k = 0; k < term.size(); ++k) {
      if (term[k] == '.') continue;
      if (term.find(term[k]) != k) return fmt::format("it takes the diagonal of '{}'", term[k]);
      const size_t axis = term.find('.') < k ? shape.size() - (term.size() - k) : k;
      if (axis >= shape.size()) continue;
      const Dim other = sizes.try_emplace(term[k], shape[axis]).first->second;
      if (other != shape[axis] && (other == 1 || shape[axis] == 1))
        return fmt::format("it broadcasts '{}'", term[k]);
    }
  }
  return std::nullopt;
}

Detail IntegerPower(Node node) {
  if (IsInteger(node.input(0).dtype())) return "its base is an integer";
  return DetailIf(IsInteger(node.input(1).dtype()), "its exponent is an integer");
}

template <typename T>
bool HalvesDiffer(Node node, std::string_view name) {
  const std::vector<T> list = node.Get<std::vector<T>>(name).value_or(std::vector<T>());
  const auto middle = list.begin() + std::ssize(list) / 2;
  return !std::equal(list.begin(), middle, middle, list.end());
}

Detail UnevenDirections(Node node) {
  return DetailIf(node.GetString("direction", "") == "bidirectional" &&
                      (HalvesDiffer<std::string>(node, "activations") ||
                       HalvesDiffer<float>(node, "activation_alpha") ||
                       HalvesDiffer<float>(node, "activation_beta")),
                  "its two directions have different activations");
}

Detail CoupledGates(Node node) {
  return DetailIf(node.GetInt("input_forget", 0) != 0, "it couples its input and forget gates");
}

Detail HasStatistics(Node node) {
  return DetailIf(node.output(1) || node.output(2), "it also returns its statistics");
}

Detail Trains(Node node) {
  const bool trains = node.Is("Dropout") ? node.input(2).number() == 1.0
                                         : node.GetInt("training_mode", 0) != 0 || node.output(1);
  return DetailIf(trains, "it is in training mode; call eval() before exporting");
}

Detail NeedsStaticSize(Node node) {
  const Value x = node.input(0);
  if (!x.rank() || x.static_shape()) return std::nullopt;
  if (node.Is("EyeLike")) return "its input's shape is not static";
  const int64_t axis = node.GetInt("axis", node.opset() < 13 ? 1 : -1);
  if (axis < -*x.rank() || axis >= x.rank()) return std::nullopt;
  // Before opset 13, it joins this axis and all after it.
  const auto first = x.shape()->begin() + (axis < 0 ? axis + *x.rank() : axis);
  return DetailIf(!Product({first, node.opset() < 13 ? x.shape()->end() : first + 1}).constant(),
                  "the length of its axis is not static");
}

Detail ExoticConstant(Node node) {
  for (const std::string_view name : {"sparse_value", "value_string", "value_strings"}) {
    if (node.FindAttribute(name)) return fmt::format("it has a {}", name);
  }
  return std::nullopt;
}

// What the release that brought the operator leaves out.
Detail PartlySupported(Node node, const RuleContext& context) {
  if (!context.target.Supports(node.op_type())) return std::nullopt;
  const Value x = node.input(0);
  if (node.Is("Attention")) {
    const bool has_window =
        node.GetInt("left_window_size", -1) >= 0 || node.GetInt("right_window_size", -1) >= 0;
    const bool has_cache = node.input(4) || node.input(5) || node.input(6);
    const bool has_extras = node.output(1) || node.output(2) || node.output(3);
    return DetailIf(x.rank().value_or(4) != 4 || has_window || has_cache || has_extras ||
                        node.GetFloat("softcap", 0) != 0 || node.FindAttribute("softmax_precision"),
                    "it needs four axes, and no window, cache, softcap or softmax precision");
  }
  if (node.Is("DeformConv")) {
    return DetailIf(x.rank() > 4 || HalvesDiffer<int64_t>(node, "pads"),
                    "it needs one or two spatial axes, and symmetric pads");
  }
  const bool is_complex = x.rank() == 3 && x.shape()->back() == 2;
  return DetailIf(is_complex || (x.dtype() != DType::kUnknown && x.dtype() != DType::kFloat32),
                  "it needs a real signal of floats");
}

Detail ScatterReduces(Node node) {
  const std::optional<std::string> reduction = node.Get<std::string>("reduction");
  return DetailIf(reduction.has_value(),
                  fmt::format("its reduction is '{}'", reduction.value_or("")));
}

}  // namespace

RuleDefs RestrictionRules() {
  using enum Severity;
  return {
      {rules::kResizeCoordinates,
       "Resize in coordinates that the target lacks",
       {"Resize"},
       ResizeCoordinates},
      {rules::kResizeAntialias, "Resize with antialiasing", {"Resize"}, Antialiased},
      {rules::kResizeAspect, "Resize that keeps the aspect ratio", {"Resize"}, KeepsAspect},
      {rules::kResizeOuterAxes,
       "Resize that interpolates an outer axis",
       {"Resize", "Upsample"},
       InterpolatesOuterAxis},
      {"large-k", "TopK of too many", {"TopK"}, LargeK, kRefused},
      {rules::kUnsortedTopK, "TopK that is not sorted", {"TopK"}, AsksForNoOrder},
      {rules::kScatterExtent,
       "scatter with more indices than data",
       {"Scatter", "ScatterElements"},
       MoreIndicesThanData},
      {rules::kScatterRoom,
       "scatter that may have more indices than data",
       {"Scatter", "ScatterElements"},
       MayLackRoom},
      {rules::kIgnoredReduction,
       "scatter whose reduction is ignored",
       {"ScatterElements", "ScatterND"},
       ScatterReduces},
      {rules::kRefusedReduction, "ScatterND with a reduction", {"ScatterND"}, ScatterReduces},
      {rules::kWrapPadding, "Pad that wraps around", {"Pad"}, Wraps},
      {rules::kGridSampleRank, "GridSample of a volume", {"GridSample"}, Volumetric},
      {rules::kEinsumEquation,
       "Einsum whose equation the target cannot read",
       {"Einsum"},
       EinsumFeatures},
      {rules::kIntegerPower, "Pow of integers", {"Pow"}, IntegerPower},
      {rules::kRecurrentActivations,
       "recurrent layer whose directions differ",
       {"GRU", "LSTM", "RNN"},
       UnevenDirections},
      {rules::kCoupledGates, "LSTM with input_forget", {"LSTM"}, CoupledGates},
      {rules::kNormalizationOutputs,
       "LayerNormalization with further outputs",
       {"LayerNormalization"},
       HasStatistics},
      {rules::kTrainingMode,
       "operator in training mode",
       {"BatchNormalization", "Dropout"},
       Trains},
      {rules::kStaticSize,
       "EyeLike or Hardmax of a dynamic size",
       {"EyeLike", "Hardmax"},
       NeedsStaticSize},
      {"exotic-constant", "Constant that is sparse or a string", {"Constant"}, ExoticConstant},
      {rules::kPartlySupported,
       "Attention, DeformConv or STFT in a form that the target lacks",
       {"Attention", "DeformConv", "STFT"},
       PartlySupported},
  };
}

}  // namespace onnxmend
