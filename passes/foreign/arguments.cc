#include "passes/foreign/arguments.h"

#include <algorithm>
#include <array>
#include <functional>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

namespace onnxmend {
namespace {

using Kind = Parameter::Type;
using Slot = Binding::Slot;

// By the numbers of PyTorch's ScalarType.
constexpr auto kScalarTypes = [] {
  using enum DType;
  return std::array{kUint8,   kInt8,    kInt16,   kInt32, kInt64,   kFloat16, kFloat32, kFloat64,
                    kUnknown, kUnknown, kUnknown, kBool,  kUnknown, kUnknown, kUnknown, kBFloat16};
}();

bool IsPrim(Node node, std::string_view op_type) {
  return node.op_type() == op_type &&
         (node.domain() == "prim" || node.domain() == "org.pytorch.prim");
}

bool IsList(Node node) { return node.Is("SequenceConstruct") || IsPrim(node, "ListConstruct"); }

bool IsBookkeeping(const std::string& attribute) {
  return attribute == "operator" || attribute == "overload_name" || attribute == "_outputs";
}

// Some exporters spell this one in two ways.
const Attribute* FindAttribute(Node node, const std::string& name) {
  const Attribute* found = node.FindAttribute(name);
  return found || name != "cudnn_enabled" ? found : node.FindAttribute("cudnn_enable");
}

std::optional<Tensor> ToLiteral(const Attribute& attribute) {
  if (const auto* tensor = attribute.get<Tensor>()) return *tensor;
  if (const auto* i = attribute.get<int64_t>()) return Tensor::FromInts(DType::kInt64, {}, {*i});
  if (const auto* f = attribute.get<float>()) return Tensor::FromFloats(DType::kFloat64, {}, {*f});
  if (const auto* text = attribute.get<std::string>()) return Tensor::FromStrings({}, {*text});
  if (const auto* list = attribute.get<std::vector<float>>()) {
    return Tensor::FromFloats(DType::kFloat64, {std::ssize(*list)}, {list->begin(), list->end()});
  }
  // An empty list of integers is written as an empty list of tensors.
  const Ints list = attribute.get<Ints>() ? *attribute.get<Ints>() : Ints();
  return Tensor::FromInts(DType::kInt64, {std::ssize(list)}, list);
}

std::optional<Tensor> ParseDefault(const std::string& text) {
  if (text == "None") return std::nullopt;
  if (text == "True" || text == "False")
    return Tensor::FromInts(DType::kBool, {}, {text == "True" ? 1 : 0});
  if (text.starts_with('\'')) return Tensor::FromStrings({}, {text.substr(1, text.size() - 2)});
  const std::vector<std::string> items =
      absl::StrSplit(text, absl::ByAnyChar("[], "), absl::SkipEmpty());
  const Ints shape = text.starts_with('[') ? Ints{std::ssize(items)} : Ints();
  if (text.find_first_of(".e") == std::string::npos) {
    Ints numbers;
    for (const std::string& item : items) numbers.push_back(std::stoll(item));
    return Tensor::FromInts(DType::kInt64, shape, numbers);
  }
  std::vector<double> numbers;
  for (const std::string& item : items) numbers.push_back(std::stod(item));
  return Tensor::FromFloats(DType::kFloat64, shape, numbers);
}

// What is not known is given the benefit of the doubt: a lowering declines when it needs to know.
bool TypeFits(const Parameter& parameter, DType dtype, std::optional<int> rank, bool is_item) {
  if (parameter.type == Kind::kAny) return true;
  if (parameter.type == Kind::kString) return dtype == DType::kString;
  if (dtype == DType::kString) return false;
  if (parameter.type == Kind::kTensor) return true;
  if ((parameter.type == Kind::kInt || parameter.type == Kind::kBool) && IsFloat(dtype))
    return false;
  if (!rank) return true;
  if (!parameter.is_list) return rank == 0;
  return rank == 1 || (rank == 0 && (is_item || parameter.repeat > 0));
}

// Tracing leaves two kinds of integer lists as floats: empty ones, and sizes that were scaled and
// then rounded down.
bool IsIntListInFloats(const Parameter& parameter, Value value, bool is_item) {
  if (parameter.type != Kind::kInt || !parameter.is_list || !IsFloat(value.dtype())) return false;
  return value.shape() == Shape{0} ||
         (parameter.name.ends_with("size") && value.rank() == (is_item ? 0 : 1));
}

Slot FromInput(const Parameter& parameter, Value input) {
  const Node producer = input.producer();
  if (!input) return {&parameter};
  if (IsList(producer)) return {&parameter, producer.inputs(), std::nullopt, true};
  // Strings and empty lists come as Constants that the standard does not allow; None, without a
  // value.
  if ((producer.Is("Constant") && !input.constant()) || IsPrim(producer, "Constant")) {
    const Attribute* value = producer.FindAttribute("value");
    return {&parameter, {}, value ? ToLiteral(*value) : std::nullopt};
  }
  return {&parameter, {input}};
}

bool Fits(const Slot& slot) {
  const Parameter& parameter = *slot.parameter;
  if (slot.literal) {
    const auto rank = static_cast<int>(slot.literal->shape().size());
    return TypeFits(parameter, slot.literal->dtype(), rank, false);
  }
  if (parameter.type == Kind::kAny) return true;
  if (slot.is_items ? !parameter.is_list : slot.values.empty() && !parameter.optional) return false;
  return std::ranges::all_of(slot.values, [&](Value value) {
    if (!value) return parameter.optional;
    if (IsIntListInFloats(parameter, value, slot.is_items)) return true;
    return value.facts().kind != ValueKind::kSequence &&
           TypeFits(parameter, value.dtype(), value.rank(), slot.is_items);
  });
}

const Slot& Find(const Binding& binding, std::string_view name) {
  auto found = std::ranges::find_if(binding.slots,
                                    [&](const Slot& slot) { return slot.parameter->name == name; });
  if (found == binding.slots.end())
    throw std::logic_error("its signature has no " + std::string(name));
  return *found;
}

Tensor ConstantOf(const Binding& binding, std::string_view name) {
  const Arguments arguments(binding);
  Require(arguments.Has(name), "its argument '{}' is None", name);
  const Slot& slot = Find(binding, name);
  if (slot.literal && slot.parameter->repeat == 0) return *slot.literal;
  const Value value = arguments[name];
  Require(value.constant() || !value.initializer(), DeclineKind::kAdvised,
          "a caller may override its argument '{}'; --assume frozen-weights says that none will",
          name);
  Require(value.constant().has_value(), "its argument '{}' is not a constant", name);
  return *value.constant();
}

}  // namespace

int64_t ScalarTypeNumber(DType dtype) {
  const int64_t number = std::ranges::find(kScalarTypes, dtype) - kScalarTypes.begin();
  Require(number < std::ssize(kScalarTypes), "{} is none of PyTorch's usual types", Name(dtype));
  return number;
}

std::optional<Version> TorchVersionOf(const Model& model) {
  const std::vector<std::string> parts = absl::StrSplit(std::string(model.producer_version()), '.');
  Version version;
  const bool is_known = model.producer_name() == "pytorch" && parts.size() >= 2 &&
                        absl::SimpleAtoi(parts[0], &version.major) &&
                        absl::SimpleAtoi(parts[1], &version.minor);
  return is_known ? std::optional(version) : std::nullopt;
}

std::optional<Binding> Bind(Node node, const Signature& signature, Builder& b,
                            std::optional<Version> torch) {
  const std::vector<Parameter>& parameters = signature.parameters;
  const auto named = std::ranges::count_if(
      parameters, [&](const Parameter& p) { return FindAttribute(node, p.name); });
  if (named != std::ranges::count_if(node.attributes(),
                                     [](const Attribute& a) { return !IsBookkeeping(a.name()); })) {
    return std::nullopt;
  }

  // Outside ATen, a node that has settings as attributes has none as inputs.
  const bool only_tensors = named > 0 && !signature.name.starts_with("aten::");
  auto takes_an_input = [&](const Parameter& p) {
    return !FindAttribute(node, p.name) && (p.type == Kind::kTensor || !only_tensors);
  };

  Binding binding{node, &b, torch};
  const Values inputs = node.inputs();
  auto next = inputs.begin();
  for (const Parameter& parameter : parameters) {
    Slot slot{&parameter};
    if (const Attribute* attribute = FindAttribute(node, parameter.name)) {
      slot.literal = ToLiteral(*attribute);
    } else if (next == inputs.end() || !takes_an_input(parameter)) {
      if (!parameter.default_text) return std::nullopt;
      slot.literal = ParseDefault(*parameter.default_text);
      binding.slots.push_back(std::move(slot));
      continue;
    } else if (parameter.type == Kind::kTensor && parameter.is_list && !IsList(next->producer())) {
      // A flattened list takes the inputs that the other parameters leave.
      const int64_t count = std::clamp<int64_t>(
          std::ssize(inputs) - (std::ranges::count_if(parameters, takes_an_input) - 1), 1,
          inputs.end() - next);
      slot = {&parameter, Values(next, next + count), std::nullopt, true};
      next += count;
    } else {
      slot = FromInput(parameter, *next++);
    }
    if (!Fits(slot)) return std::nullopt;
    binding.slots.push_back(std::move(slot));
  }
  const bool is_complete =
      only_tensors ? std::all_of(next, inputs.end(), std::logical_not()) : next == inputs.end();
  return is_complete ? std::optional(std::move(binding)) : std::nullopt;
}

Node Arguments::node() const { return binding_.node; }

bool Arguments::PredatesTorch(Version release) const {
  return binding_.torch && *binding_.torch < release;
}

bool Arguments::Has(std::string_view name) const {
  const Slot& slot = Find(binding_, name);
  return slot.literal || slot.is_items || !slot.values.empty();
}

Value Arguments::operator[](std::string_view name) const {
  if (!Has(name)) return {};
  Builder& b = *binding_.builder;
  const Slot& slot = Find(binding_, name);
  if (slot.is_items && slot.parameter->type == Kind::kFloat) {
    Operands items;
    for (Value item : slot.values)
      items.emplace_back(b.Reshape(b.Cast(item, DType::kFloat64), {1}));
    return b.Concat(items, 0);
  }
  if (slot.is_items) return b.Vector({slot.values.begin(), slot.values.end()});
  Value value = slot.literal ? b.Constant(*slot.literal) : slot.values.front();
  if (IsIntListInFloats(*slot.parameter, value, false)) value = b.Cast(value, DType::kInt64);
  const bool is_single = value.rank() == 0 || value.shape() == Shape{1};
  return slot.parameter->repeat > 0 && is_single ? b.Expand(value, {slot.parameter->repeat})
                                                 : value;
}

Values Arguments::Tensors(std::string_view name) const {
  Values tensors = Find(binding_, name).values;
  for (Value& tensor : tensors) {
    if (IsPrim(tensor.producer(), "Constant") && tensor.producer().attributes().empty())
      tensor = {};
  }
  return tensors;
}

int64_t Arguments::Int(std::string_view name) const { return ConstantOf(binding_, name).IntAt(0); }
double Arguments::Float(std::string_view name) const {
  return ConstantOf(binding_, name).FloatAt(0);
}
std::string Arguments::String(std::string_view name) const {
  return ConstantOf(binding_, name).strings().at(0);
}
Ints Arguments::IntList(std::string_view name) const {
  return Has(name) ? ConstantOf(binding_, name).ints() : Ints();
}

std::vector<double> Arguments::FloatList(std::string_view name) const {
  return Has(name) ? ConstantOf(binding_, name).floats() : std::vector<double>();
}

DType Arguments::Type(std::string_view name, DType otherwise) const {
  using enum DType;
  if (!Has(name)) return otherwise;
  const int64_t number = Int(name);
  const DType dtype =
      number >= 0 && number < std::ssize(kScalarTypes) ? kScalarTypes.at(number) : kUnknown;
  Require(dtype != kUnknown, "its argument '{}' is a complex or quantized type", name);
  return dtype;
}

}  // namespace onnxmend
