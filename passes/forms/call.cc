#include "passes/forms/forms.h"

namespace onnxmend::forms {

Call::Call(Node node, Builder& b)
    : node_(node), b_(b), inputs_(node.inputs()), attributes_(node.attributes()) {
  Require(node.schema() && node.domain().empty() && !FindSignatureError(node, *node.schema()),
          "it is no standard node");
}

Value& Call::operator[](int input) {
  if (input >= std::ssize(inputs_)) inputs_.resize(input + 1);
  return inputs_[input];
}

int Call::InputNamed(std::string_view name) const {
  const std::vector<Schema::Parameter>& parameters = node_.schema()->inputs;
  const auto found = std::ranges::find(parameters, name, &Schema::Parameter::name);
  return found == parameters.end() ? -1 : static_cast<int>(found - parameters.begin());
}

bool Call::Takes(std::string_view name) const {
  return InputNamed(name) >= 0 || node_.schema()->FindAttribute(name);
}

std::optional<Ints> Call::Get(std::string_view name) const {
  if (const int input = InputNamed(name); input >= 0) return node_.input(input).ints();
  const Attribute* given = node_.FindAttribute(name);
  const Schema::AttributeSpec* spec = node_.schema()->FindAttribute(name);
  if (!given && !(spec && spec->default_value)) return std::nullopt;
  const Attribute::Data& data = given ? given->data() : *spec->default_value;
  const auto* number = std::get_if<int64_t>(&data);
  return number ? Ints{*number} : std::get<Ints>(data);
}

Call& Call::Set(std::string_view name, const Ints& numbers) {
  if (const int input = InputNamed(name); input >= 0) {
    const Value old = node_.input(input);
    const DType dtype = old                 ? TypeOf(old)
                        : node_.Is("Slice") ? TypeOf(node_.input(1))
                                            : DType::kInt64;
    (*this)[input] = old.rank() == 0 ? b_.Cast(numbers.at(0), dtype) : b_.Cast(numbers, dtype);
    return *this;
  }
  const Schema::AttributeSpec* spec = node_.schema()->FindAttribute(name);
  Require(spec != nullptr, "its version has no {}", name);
  const bool is_list = spec->data_index == Attribute::Data(Ints()).index();
  return Set(is_list ? Attribute(std::string(name), numbers)
                     : Attribute(std::string(name), numbers.at(0)));
}

Call& Call::Set(Attribute attribute) {
  Remove(attribute.name());
  attributes_.push_back(std::move(attribute));
  return *this;
}

Call& Call::Remove(std::string_view name) {
  if (const int input = InputNamed(name); input >= 0) (*this)[input] = {};
  std::erase_if(attributes_, [&](const Attribute& each) { return each.name() == name; });
  return *this;
}

Values Call::Build() {
  Values results = b_.OpAt(node_.opset(), node_.num_outputs(), node_.op_type(),
                           {inputs_.begin(), inputs_.end()}, attributes_);
  if (results[0].producer() && node_.doc_string().starts_with("onnxmend:"))
    results[0].producer().SetDocString(std::string(node_.doc_string()));
  return results;
}

std::string_view AxisArgument(Node node) {
  if (IsReduction(node)) return "axes";
  // Before opset 13 these join the axis with all after it.
  if (IsOneOf(node, {"Hardmax", "LogSoftmax", "Softmax"})) return node.opset() < 13 ? "" : "axis";
  return IsOneOf(node,
                 {"ArgMax", "ArgMin", "Concat", "CumProd", "CumSum", "Gather", "GatherElements",
                  "LogCumSumExp", "LpNormalization", "Scatter", "ScatterElements", "Split", "TopK"})
             ? "axis"
             : "";
}

std::optional<Ints> AxesOf(Node node, Builder& b) {
  const std::string_view name = AxisArgument(node);
  if (name.empty() || !node.input(0).rank()) return std::nullopt;
  std::optional<Ints> axes = Call(node, b).Get(name);
  if (IsReduction(node) && (axes ? axes->empty() : !node.input(1))) {
    if (node.GetInt("noop_with_empty_axes", 0) != 0) return std::nullopt;
    return Iota(0, RankOf(node.input(0)));
  }
  if (axes)
    std::ranges::transform(*axes, axes->begin(),
                           [&](int64_t a) { return AxisOf(node.input(0), a); });
  return axes;
}

int InputsAlongAxes(Node node) {
  const bool are_all = IsOneOf(node, {"Concat", "GatherElements", "Scatter", "ScatterElements"});
  return are_all ? node.num_inputs() : 1;
}

}  // namespace onnxmend::forms
