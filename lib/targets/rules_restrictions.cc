// Operators that a target has, but not with every attribute, type or shape.
#include <algorithm>
#include <cctype>
#include <map>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "lib/targets/runtime_rules.h"

namespace onnxmend {
namespace {

constexpr int kLargestK = 3840;

Detail LargeK(Node node, const Survey& /*unused*/) {
  const double k = node.input(1).number().value_or(static_cast<double>(node.GetInt("k", 0)));
  return DetailIf(k > kLargestK, fmt::format("its K is {}, and a smaller one changes results", k));
}

Detail AsksForNoOrder(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetInt("sorted", 1) == 0, "it asks for no order");
}

Detail MoreIndicesThanData(Node node, const Survey& /*unused*/) {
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

Detail ResizeCoordinates(Node node, const Survey& /*unused*/) {
  const std::string mode = node.GetString("coordinate_transformation_mode", "");
  return DetailIf(mode == "tf_crop_and_resize" || mode == "half_pixel_symmetric",
                  "its coordinates are " + mode);
}

Detail Antialiased(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetInt("antialias", 0) != 0, "it filters with antialias");
}

Detail KeepsAspect(Node node, const Survey& /*unused*/) {
  const std::string policy = node.GetString("keep_aspect_ratio_policy", "stretch");
  return DetailIf(policy != "stretch", "its aspect ratio policy is " + policy);
}

Detail InterpolatesOuterAxis(Node node, const Survey& /*unused*/) {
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

Detail Wraps(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetString("mode", "") == "wrap", "its mode is wrap");
}

Detail Volumetric(Node node, const Survey& /*unused*/) {
  return DetailIf(node.input(0).rank().value_or(4) != 4, "its input does not have four axes");
}

Detail EinsumFeatures(Node node, const Survey& survey) {
  const std::string equation = absl::StrReplaceAll(node.GetString("equation", ""), {{" ", ""}});
  if (std::ranges::any_of(equation, [](unsigned char c) { return std::isupper(c) != 0; }))
    return "it has upper-case labels";
  if (survey.target.IsTensorRTBefore({10, 0}) && equation.find('.') != std::string::npos)
    return "it has an ellipsis";
  if (!survey.target.IsTensorRTBefore({10, 12})) return std::nullopt;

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

Detail IntegerPower(Node node, const Survey& survey) {
  if (IsInteger(node.input(0).dtype())) return "its base is an integer";
  return DetailIf(IsInteger(node.input(1).dtype()) && survey.target.IsTensorRTBefore({10, 8}),
                  "its exponent is an integer");
}

template <typename T>
bool HalvesDiffer(Node node, std::string_view name) {
  const std::vector<T> list = node.Get<std::vector<T>>(name).value_or(std::vector<T>());
  const auto middle = list.begin() + std::ssize(list) / 2;
  return !std::equal(list.begin(), middle, middle, list.end());
}

Detail UnevenDirections(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetString("direction", "") == "bidirectional" &&
                      (HalvesDiffer<std::string>(node, "activations") ||
                       HalvesDiffer<float>(node, "activation_alpha") ||
                       HalvesDiffer<float>(node, "activation_beta")),
                  "its two directions have different activations");
}

Detail CoupledGates(Node node, const Survey& /*unused*/) {
  return DetailIf(node.GetInt("input_forget", 0) != 0, "it couples its input and forget gates");
}

Detail HasStatistics(Node node, const Survey& /*unused*/) {
  return DetailIf(node.output(1) || node.output(2), "it also returns its statistics");
}

Detail Trains(Node node, const Survey& /*unused*/) {
  const bool trains = node.Is("Dropout") ? node.input(2).number() == 1.0
                                         : node.GetInt("training_mode", 0) != 0 || node.output(1);
  return DetailIf(trains, "it is in training mode; call eval() before exporting");
}

Detail NeedsStaticSize(Node node, const Survey& /*unused*/) {
  const Value x = node.input(0);
  if (!x.rank() || x.static_shape()) return std::nullopt;
  if (node.Is("EyeLike")) return "its input's shape is not static";
  const int64_t axis = node.GetInt("axis", node.opset() < 13 ? 1 : -1);
  if (axis < -*x.rank() || axis >= x.rank()) return std::nullopt;
  return DetailIf(!(*x.shape())[axis < 0 ? axis + *x.rank() : axis].constant(),
                  "the length of its axis is not static");
}

Detail ExoticConstant(Node node, const Survey& /*unused*/) {
  for (const std::string_view name : {"sparse_value", "value_string", "value_strings"}) {
    if (node.FindAttribute(name)) return fmt::format("it has a {}", name);
  }
  return std::nullopt;
}

// What the release that brought the operator leaves out.
Detail PartlySupported(Node node, const Survey& survey) {
  if (!survey.target.Supports(node.op_type())) return std::nullopt;
  const Value x = node.input(0);
  if (node.Is("Attention")) {
    return DetailIf(x.rank().value_or(4) != 4 || node.input(4) || node.input(5) || node.output(1) ||
                        node.output(2) || node.output(3) || node.GetFloat("softcap", 0) != 0 ||
                        node.FindAttribute("softmax_precision"),
                    "it needs four axes, and no cache, softcap or softmax precision");
  }
  if (node.Is("DeformConv")) {
    return DetailIf(x.rank() > 4 || HalvesDiffer<int64_t>(node, "pads"),
                    "it needs one or two spatial axes, and symmetric pads");
  }
  const bool is_complex = x.rank() == 3 && x.shape()->back() == 2;
  return DetailIf(is_complex || (x.dtype() != DType::kUnknown && x.dtype() != DType::kFloat32),
                  "it needs a real signal of floats");
}

void Add(Rules& rules, std::string_view id, std::string_view title,
         std::vector<std::string_view> op_types, Detail (*check)(Node, const Survey&),
         std::initializer_list<Reaction> reactions) {
  AddRule(rules, {.id = id, .title = title, .op_types = std::move(op_types), .check_node = check},
          reactions);
}

void AddResizeRules(Rules& rules) {
  Add(rules, "resize-coordinates", "Resize in coordinates that the target lacks", {"Resize"},
      ResizeCoordinates,
      {ParserRefuses("TensorRT only supports half_pixel, pytorch_half_pixel, tf_half_pixel_for_nn, "
                     "asymmetric and align_corners transformation modes"),
       OpenVINORefuses("this type of coordinate transformation mode is not supported")});
  Add(rules, "resize-antialias", "Resize with antialiasing", {"Resize"}, Antialiased,
      {ParserRefuses("Antialiasing is not supported currently"), OpenVINOMisreads()});
  Add(rules, "resize-aspect", "Resize that keeps the aspect ratio", {"Resize"}, KeepsAspect,
      {ParserRefuses("Only `stretch` is supported currently as `keep_aspect_ratio_policy`"),
       OpenVINOMisreads()});
  Add(rules, "resize-outer-axes", "Resize that interpolates an outer axis", {"Resize", "Upsample"},
      InterpolatesOuterAxis,
      {ParserRefuses("only supports linear resizing on the outermost 3 dimensions")});
}

}  // namespace

void AddRestrictionRules(Rules& rules) {
  AddResizeRules(rules);
  Add(rules, "large-k", "TopK of more than 3840", {"TopK"}, LargeK,
      {{OnTensorRT, kHeader, "K exceeds the maximum value allowed (3840)"}});
  Add(rules, "unsorted-top-k", "TopK that is not sorted", {"TopK"}, AsksForNoOrder,
      {{OnTensorRT, kOperatorList}});
  Add(rules, "scatter-extent", "scatter with more indices than data",
      {"Scatter", "ScatterElements"}, MoreIndicesThanData,
      {ParserRefuses("Indices dimensions must be less than data dimensions")});
  Add(rules, "wrap-padding", "Pad that wraps around", {"Pad"}, Wraps,
      {{OnTensorRTBefore<10, 0>, kParser}, OpenVINORefuses("Unsupported padding mode: [wrap]")});
  Add(rules, "grid-sample-rank", "GridSample of a volume", {"GridSample"}, Volumetric,
      {{OnTensorRTBefore<11, 2>, kOperatorList},
       OpenVINORefuses("The supported shape of the input data tensor is 4D")});
  Add(rules, "einsum-equation", "Einsum whose equation the target cannot read", {"Einsum"},
      EinsumFeatures, {ParserRefuses("Invalid character(s) in Einsum equation")});
  Add(rules, "integer-power", "Pow of integers", {"Pow"}, IntegerPower,
      {{OnTensorRTBefore<10, 12>, "onnx-tensorrt, docs/Changelog.md"}});
  Add(rules, "recurrent-activations", "recurrent layer whose directions differ",
      {"GRU", "LSTM", "RNN"}, UnevenDirections,
      {ParserRefuses("does not currently support cases where activations for the reverse pass")});
  Add(rules, "coupled-gates", "LSTM with input_forget", {"LSTM"}, CoupledGates,
      {ParserRefuses("Coupled input/forget is unsupported in the LSTM converter")});
  Add(rules, "normalization-outputs", "LayerNormalization with further outputs",
      {"LayerNormalization"}, HasStatistics,
      {ParserRefuses("doesn't support mode than 1 outputs for LayerNormalization nodes"),
       UntilFixed(
           OpenVINORefuses("LayerNormalization expects 1 output tensor to be used in a model"))});
  Add(rules, "training-mode", "operator in training mode", {"BatchNormalization", "Dropout"},
      Trains,
      {ParserRefuses("does not support training_mode == 1 in BatchNormalization"),
       UntilFixed(OpenVINORefuses("Training mode of BatchNormalization is not supported"))});
  Add(rules, "static-size", "EyeLike or Hardmax of a dynamic size", {"EyeLike", "Hardmax"},
      NeedsStaticSize, {{OnTensorRT, kOperatorList}});
  Add(rules, "exotic-constant", "Constant that is sparse or a string", {"Constant"}, ExoticConstant,
      {ParserRefuses(
          "does not support the sparse_value, value_string and value_strings attributes")});
  Add(rules, "partly-supported", "Attention, DeformConv or STFT in a form that the target lacks",
      {"Attention", "DeformConv", "STFT"}, PartlySupported,
      {{OnTensorRTFrom<10, 1>, kOperatorList,
        "Setting softcap is not supported in TensorRT Attention", Severity::kRefused,
        OnTensorRTBefore<10, 16>}});
}

}  // namespace onnxmend
