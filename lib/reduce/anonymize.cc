// Keeps what a runtime looks at: operators, attributes, types, sizes and small integer settings.
#include <random>
#include <set>

#include "lib/ir/storage.h"
#include "lib/reduce/cutter.h"

namespace onnxmend::reduce {
namespace {

// Integers up to this many are sizes, axes or pads. As few floats are scales or bounds.
constexpr int64_t kLongestSetting = 16;
constexpr int64_t kLongestFloatSetting = 1;

// A tensor also carries the fields that it was read with, so even one that stays is made anew.
Tensor Scrambled(const Tensor& tensor, bool is_setting, std::mt19937& engine) {
  if (tensor.dtype() == DType::kString)
    return Tensor::FromStrings(tensor.shape(), std::vector<std::string>(tensor.size(), "text"));
  std::string bytes(tensor.bytes());
  const int64_t most = tensor.dtype() == DType::kInt64 || tensor.dtype() == DType::kInt32
                           ? kLongestSetting
                           : kLongestFloatSetting;
  if (is_setting || tensor.size() <= most)
    return Tensor::FromBytes(tensor.dtype(), tensor.shape(), bytes);
  if (!tensor.is_numeric())
    return Tensor::FromBytes(tensor.dtype(), tensor.shape(), std::string(bytes.size(), '\x11'));
  // Within the old range, so that indices stay valid and variances positive.
  std::vector<double> numbers = tensor.floats();
  std::erase_if(numbers, [](double number) { return !std::isfinite(number); });
  const auto [low, high] =
      numbers.empty() ? std::ranges::minmax_result<double>{0, 1} : std::ranges::minmax(numbers);
  const bool is_float = IsFloat(tensor.dtype());
  std::uniform_real_distribution<double> draw(is_float ? (low < 0 ? -1 : 0.5) : low,
                                              is_float ? 1 : high);
  numbers.resize(tensor.size());
  for (double& number : numbers) number = is_float ? draw(engine) : std::round(draw(engine));
  return Tensor::FromFloats(tensor.dtype(), tensor.shape(), numbers);
}

class Anonymizer {
 public:
  void Visit(GraphImpl& graph) {
    graph.name = "graph";
    graph.encoded.clear();
    graph.value_info.clear();
    for (ValueImpl* input : graph.inputs) {
      Rename(*input);
      if (input->declaration) Strip(*input->declaration);
    }
    for (ValueImpl* weight : graph.initializers) {
      if (!weight->is_input) Rename(*weight);
      weight->initializer = Scrambled(*weight->initializer, IsScales(Value(weight)), engine_);
    }
    for (Node node : Graph(&graph).nodes()) Visit(*node.impl());
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      Strip(*graph.outputs[i]);
      graph.outputs[i]->name = graph.end->inputs[i].value->name;
    }
  }

  bool Uses(const std::string& domain) const {
    return IsDefaultDomain(domain) || domains_.contains(domain);
  }

 private:
  static bool IsScales(Value value) {
    return std::ranges::any_of(value.uses(), [](Use use) {
      return use.index > 0 && (use.node.Is("Resize") || use.node.Is("Upsample"));
    });
  }

  void Rename(ValueImpl& value) { value.name = fmt::format("v{}", count_++); }

  void Strip(Declaration& declaration) {
    declaration.name.clear();
    declaration.encoded.clear();
    if (declaration.type.dtype != DType::kUnknown) declaration.encoded_type.reset();
    for (size_t i = 0; declaration.type.shape && i < declaration.type.shape->size(); ++i) {
      if (auto* name = std::get_if<std::string>(&(*declaration.type.shape)[i]))
        *name = sizes_.try_emplace(*name, fmt::format("d{}", sizes_.size())).first->second;
    }
  }

  void Visit(NodeImpl& node) {
    node.name = fmt::format("n{}", count_++);
    node.origin = std::make_shared<Origin>();
    EditExtras(node).doc_string.clear();
    if (Node(&node).Is("Constant")) node.attributes = {{"value", *Node(&node).output().constant()}};
    domains_.emplace(Node(&node).domain());
    for (Attribute& attribute : node.attributes) {
      Attribute::Data data = attribute.data();
      if (const auto* subgraph = attribute.get<Graph>()) Visit(*subgraph->impl());
      if (const auto* tensor = attribute.get<Tensor>())
        data = Scrambled(*tensor, IsScales(Node(&node).output()), engine_);
      attribute = Attribute(attribute.name(), std::move(data));
    }
    for (ValueImpl* output : node.outputs) {
      if (output) Rename(*output);
    }
  }

  std::mt19937 engine_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed)
  std::map<std::string, std::string> sizes_;
  std::set<std::string> domains_;
  int count_ = 0;
};

}  // namespace

std::optional<std::string> FindSecret(const Model& model) {
  if (model.has_functions()) return "local functions; inline them first, as onnx.inliner does";
  for (Node node : model.graph().AllNodes()) {
    auto is_data = [&](const Attribute& attribute) {
      const auto* reals = attribute.get<std::vector<float>>();
      return attribute.get<Attribute::Opaque>() || (reals && std::ssize(*reals) > kLongestSetting);
    };
    const bool holds_data = node.Is("Constant")
                                ? !node.output().constant()
                                : node.domain() == "ai.onnx.ml" || node.Is("TfIdfVectorizer") ||
                                      node.Is("StringNormalizer") || node.Is("RegexFullMatch") ||
                                      std::ranges::any_of(node.attributes(), is_data);
    if (holds_data)
      return fmt::format("the attributes of a {}, which are its data; cut it off first",
                         node.op_type());
  }
  return std::nullopt;
}

Model Anonymized(const Model& model, std::map<std::string, Tensor>* inputs) {
  Model copy = model.Clone();
  copy.impl().encoded.clear();
  Anonymizer anonymizer;
  anonymizer.Visit(*copy.impl().graph);
  std::erase_if(copy.impl().imports,
                [&](const OpsetImport& import) { return !anonymizer.Uses(import.domain); });
  std::map<std::string, Tensor> renamed;
  const Values before = model.graph().inputs();
  for (size_t i = 0; inputs && i < before.size(); ++i) {
    if (auto fed = inputs->extract(std::string(before[i].name())))
      renamed.emplace(copy.graph().input(i).name(), fed.mapped());
  }
  if (inputs) *inputs = std::move(renamed);
  return copy;
}

}  // namespace onnxmend::reduce
