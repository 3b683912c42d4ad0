#include "lib/profiles/subjects.h"

#include "lib/ir/words.h"
#include "lib/ops/catalog.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

constexpr std::string_view kRankSuffix = ".rank";
// Larger constants are weights, not settings.
constexpr int64_t kMostEntries = 64;

Entries OfInput(Value input, std::string_view name, bool wants_numbers) {
  if (!input) return {};
  const std::optional<Tensor>& tensor = input.constant();
  if (wants_numbers) {
    const bool is_setting = tensor && tensor->is_numeric() && tensor->size() <= kMostEntries;
    // An index that may count from the end is taken to.
    if (!is_setting && name == "indices") return {{}, {RangeOf(input).lowest < 0 ? -1.0 : 0.0}};
    return {{}, is_setting ? tensor->floats() : std::vector<double>()};
  }
  if (input.is_literal()) return {{"literal"}};
  if (tensor) return {{"folded"}};
  return input.follows_from_input_shapes() ? Entries{{"computed"}} : Entries{{"computed", "data"}};
}

Entries OfAttribute(Node node, const Schema& schema, std::string_view name) {
  const Attribute* given = node.FindAttribute(name);
  const Schema::AttributeSpec* spec = schema.FindAttribute(name);
  if (!given && !(spec && spec->default_value)) return {};
  const Attribute::Data& data = given ? given->data() : *spec->default_value;
  if (const auto* text = std::get_if<std::string>(&data)) return {{*text}};
  if (const auto* texts = std::get_if<std::vector<std::string>>(&data)) return {*texts};
  if (const auto* number = std::get_if<int64_t>(&data)) return {{}, {static_cast<double>(*number)}};
  if (const auto* number = std::get_if<float>(&data)) return {{}, {*number}};
  if (const auto* list = std::get_if<Ints>(&data)) return {{}, {list->begin(), list->end()}};
  const auto* list = std::get_if<std::vector<float>>(&data);
  return list ? Entries{{}, {list->begin(), list->end()}} : Entries();
}

Entries OfRank(Value value) {
  return value.rank() ? Entries{{}, {static_cast<double>(*value.rank())}} : Entries();
}

std::vector<double> AxesOf(Node node, const Schema& schema) {
  std::vector<double> axes = EntriesOf(node, schema, "axis", true).numbers;
  return axes.empty() ? EntriesOf(node, schema, "axes", true).numbers : axes;
}

// Any free size might be 0, but few models are run so. One that depends on data often is.
Entries KindsOfShape(Node node, const Schema& schema) {
  Entries kinds = {{node.input(0).static_shape() ? "static" : "dynamic"}};
  const int rank = node.input(0).rank().value_or(0);
  for (int axis = 0; axis < rank; ++axis) {
    if (!MayVanish((*node.input(0).shape())[axis])) continue;
    const std::vector<double> axes = AxesOf(node, schema);
    const bool is_along =
        std::ranges::count(axes, axis) + std::ranges::count(axes, axis - rank) > 0 ||
        (axes.empty() && schema.op_type.starts_with("Reduce"));
    kinds.words.emplace_back(is_along ? "empty-along" : "empty");
  }
  return kinds;
}

Entries PlacesOfAxes(Node node, const Schema& schema) {
  const std::optional<int> rank = node.input(0).rank();
  Entries places;
  for (const double axis : rank ? AxesOf(node, schema) : std::vector<double>()) {
    const bool is_last = axis == -1 || axis == *rank - 1;
    places.words.emplace_back(is_last ? "last" : axis == 0 || axis == -*rank ? "first" : "inner");
  }
  return places;
}

// A size that is not known to be 1 counts as the result's.
Entries Stretched(Node node) {
  const std::optional<Shape>& whole = node.output().shape();
  Entries kinds;
  for (int i = 0; whole && i < node.num_inputs(); ++i) {
    const Shape shape = node.input(i).shape().value_or(Shape());
    auto fills = [](Dim own, Dim size) { return own != 1 || size == 1; };
    if (!shape.empty() &&
        !std::equal(shape.begin(), shape.end(), whole->begin(), whole->end(), fills))
      kinds.words.emplace_back(i == 0 ? "first" : "other");
  }
  if (whole && kinds.words.empty()) kinds.words.emplace_back("none");
  return kinds;
}

bool AreAmong(const std::vector<std::string>& words, std::string_view choices) {
  const std::vector<std::string_view> known = Pieces(choices, " ");
  return std::ranges::all_of(words, [&](const auto& w) { return std::ranges::count(known, w); });
}

}  // namespace

int InputNamed(const Schema& schema, std::string_view name) {
  const auto found = std::ranges::find(schema.inputs, name, &Schema::Parameter::name);
  return found == schema.inputs.end() ? -1 : static_cast<int>(found - schema.inputs.begin());
}

Entries EntriesOf(Node node, const Schema& schema, std::string_view subject, bool wants_numbers) {
  auto counted = [](int count) { return Entries{{}, {static_cast<double>(count)}}; };
  if (subject == "operator") return {{OperatorKey(node)}};
  if (subject == "opset") return counted(node.opset());
  if (subject == "rank") return OfRank(node.input(0));
  if (subject == "shapes") return KindsOfShape(node, schema);
  if (subject == "along") return PlacesOfAxes(node, schema);
  if (subject == "broadcast") return Stretched(node);
  if (subject == "last-input")
    return {{node.num_inputs() > 0 && !node.input(node.num_inputs() - 1) ? "unnamed" : "named"}};
  if (subject == "operands") return counted(node.num_inputs());
  if (subject == "results") return counted(node.num_outputs());
  if (subject.ends_with(kRankSuffix)) {
    subject.remove_suffix(kRankSuffix.size());
    return OfRank(node.input(InputNamed(schema, subject)));
  }
  const int input = InputNamed(schema, subject);
  return input < 0 ? OfAttribute(node, schema, subject)
                   : OfInput(node.input(input), subject, wants_numbers);
}

std::optional<bool> IsAbsent(Node node, const Schema& schema, std::string_view subject) {
  if (const int input = InputNamed(schema, subject); input >= 0) return !node.input(input);
  return schema.FindAttribute(subject) ? std::optional(!node.FindAttribute(subject)) : std::nullopt;
}

bool CanBe(const Schema& schema, std::string_view subject, const std::vector<std::string>& words,
           bool are_numbers) {
  if (subject == "operator") return true;
  if (AreAmong({std::string(subject)}, "opset rank operands results")) return are_numbers;
  if (subject == "shapes") return AreAmong(words, "static dynamic empty empty-along");
  if (subject == "last-input") return AreAmong(words, "named unnamed");
  if (subject == "along") return AreAmong(words, "first inner last");
  if (subject == "broadcast") return AreAmong(words, "none first other");
  if (subject.ends_with(kRankSuffix)) {
    subject.remove_suffix(kRankSuffix.size());
    return are_numbers && InputNamed(schema, subject) >= 0;
  }
  if (InputNamed(schema, subject) >= 0)
    return are_numbers || AreAmong(words, "absent literal folded computed data");
  const Schema::AttributeSpec* spec = schema.FindAttribute(subject);
  return spec && (are_numbers || AreAmong(words, "absent") ||
                  spec->data_index == Attribute::Data(std::string()).index() ||
                  spec->data_index == Attribute::Data(std::vector<std::string>()).index());
}

}  // namespace onnxmend
