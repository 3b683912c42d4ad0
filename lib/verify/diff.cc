// FindGraphDifference decides whether the graphs differ. To say where, a second walk pairs nodes
// from the inputs on, and finds its way again after a node that was added, removed or replaced.
#include "onnxmend/diff.h"

#include <map>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/escaping.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "lib/ir/exceptions.h"
#include "lib/ir/storage.h"
#include "lib/ops/catalog.h"
#include "lib/verify/compare.h"
#include "lib/verify/graph_difference.h"
#include "onnxmend/weights.h"

namespace onnxmend {
namespace model_diff {
namespace {

constexpr size_t kMostListed = 10;
// Anything smaller is a setting of its node.
constexpr int64_t kSmallestWeight = 9;

using Table = std::vector<std::pair<std::string, std::string>>;
using Sentences = std::vector<std::string>;

std::string Spelt(const Declaration& declaration) {
  const DeclaredType& type = declaration.type;
  // The IR does not model maps and the like.
  if (type.dtype == DType::kUnknown && declaration.encoded_type)
    return fmt::format("type {}", absl::BytesToHexString(std::string(*declaration.encoded_type)));
  Sentences sizes;
  for (const auto& size : type.shape.value_or(std::vector<DeclaredType::Size>())) {
    const auto* number = std::get_if<int64_t>(&size);
    const auto* name = std::get_if<std::string>(&size);
    sizes.push_back(number ? std::to_string(*number) : name ? *name : "?");
  }
  return fmt::format("{}{}{}{}", type.optional ? "optional " : "",
                     type.kind == ValueKind::kSequence ? "sequence of " : "", Name(type.dtype),
                     type.shape ? fmt::format("[{}]", fmt::join(sizes, ", ")) : "");
}

void CompareTables(const Table& a, const Table& b, std::string_view lacking, Sentences& lines) {
  std::map<std::string, std::pair<std::string_view, std::string_view>> both;
  for (const auto& [key, value] : a) both[key] = {value, lacking};
  for (const auto& [key, value] : b)
    both.try_emplace(key, lacking, "").first->second.second = value;
  for (const auto& [key, values] : both) {
    if (values.first != values.second)
      lines.push_back(fmt::format("{}: {} -> {}", key, values.first, values.second));
  }
}

Table InterfaceOf(Graph graph) {
  Table table;
  for (Value input : graph.inputs()) {
    if (!IsWeight(*input.impl()) && input.impl()->declaration)
      table.emplace_back(fmt::format("input '{}'", input.name()),
                         Spelt(*input.impl()->declaration));
  }
  for (int i = 0; i < std::ssize(graph.impl()->outputs); ++i)
    table.emplace_back(fmt::format("output '{}'", graph.output_name(i)),
                       Spelt(*graph.impl()->outputs[i]));
  return table;
}

Table OpsetsOf(const Model& model) {
  Table table = {{"IR version", std::to_string(model.ir_version())}};
  for (const OpsetImport& import : model.impl().imports)
    table.emplace_back(IsDefaultDomain(import.domain) ? "ai.onnx" : import.domain,
                       std::to_string(import.version));
  return table;
}

Table OperatorsOf(Graph graph) {
  std::map<std::string, int64_t> counts;
  for (Node node : graph.AllNodes()) {
    if (!node.Is("Constant")) ++counts[OperatorKey(node)];
  }
  Table table;
  for (const auto& [name, count] : counts) table.emplace_back(name, std::to_string(count));
  return table;
}

std::optional<Tensor> Stored(Value value) {
  if (!value) return std::nullopt;
  return value.producer().Is("Constant") ? value.constant() : value.initializer();
}

Table WeightsOf(Graph graph) {
  std::map<std::string_view, std::pair<int64_t, int64_t>> totals;
  absl::flat_hash_set<Value> seen;
  for (Node node : graph.AllNodes()) {
    for (Value input : node.inputs()) {
      const std::optional<Tensor> weight = Stored(input);
      if (!weight || weight->size() < kSmallestWeight || !seen.insert(input).second) continue;
      ++totals[Name(weight->dtype())].first;
      totals[Name(weight->dtype())].second += ByteSize(*weight);
    }
  }
  Table table;
  for (const auto& [dtype, total] : totals)
    table.emplace_back(dtype, fmt::format("{} with {} bytes", total.first, total.second));
  return table;
}

class Aligner {
 public:
  explicit Aligner(ModelDiff& diff) : diff_(diff) {}

  void Walk(Graph a, Graph b) {
    auto free_inputs = [](Graph graph) {
      Values inputs = graph.inputs();
      std::erase_if(inputs, [](Value input) { return input.initializer().has_value(); });
      return inputs;
    };
    const Values ours = free_inputs(a);
    const Values theirs = free_inputs(b);
    for (size_t i = 0; i < ours.size(); ++i) {
      const auto named =
          a.parent() ? theirs.end() : std::ranges::find(theirs, ours[i].name(), &Value::name);
      if (named != theirs.end() || i < theirs.size())
        twins_[ours[i]] = named != theirs.end() ? *named : theirs[i];
    }
    std::vector<Node> sources = b.nodes();
    std::erase_if(sources,
                  [](Node node) { return node.Is("Constant") || FirstVariable(node) >= 0; });
    for (Node node : a.nodes()) {
      if (!node.Is("Constant")) Align(node, b, sources);
    }
  }

 private:
  static int FirstVariable(Node node) {
    for (int i = 0; i < node.num_inputs(); ++i) {
      if (node.input(i) && !Stored(node.input(i))) return i;
    }
    return -1;
  }

  std::vector<Node> Readers(Value value, Graph graph) const {
    std::vector<Node> readers;
    for (const Use use : value.uses()) {
      if (use.node.graph() == graph && !taken_.contains(use.node)) readers.push_back(use.node);
    }
    return readers;
  }

  // How many of its inputs and attributes differ; a wrong edge counts for more than a constant.
  int Distance(Node a, Node b) const {
    int distance = OperatorKey(a) == OperatorKey(b) ? 0 : kOtherOperator;
    for (int i = 0; i < std::max(a.num_inputs(), b.num_inputs()); ++i) {
      const auto twin = twins_.find(a.input(i));
      const std::optional<Tensor> ours = Stored(a.input(i));
      const std::optional<Tensor> theirs = Stored(b.input(i));
      if (ours && theirs) {
        distance += Fingerprint(*ours) == Fingerprint(*theirs) ? 0
                    : ours->shape() == theirs->shape()         ? 1
                                                               : 2;
      } else if (twin != twins_.end() ? twin->second != b.input(i)
                                      : !a.input(i) != !b.input(i) || ours || theirs) {
        distance += 8;
      }
    }
    return distance + (FindOtherAttribute(a, b) ? 4 : 0);
  }

  Node Nearest(Node node, const std::vector<Node>& candidates) const {
    Node nearest;
    int least = INT32_MAX;
    for (Node candidate : candidates) {
      const int distance = taken_.contains(candidate) ? INT32_MAX : Distance(node, candidate);
      if (distance < least) std::tie(nearest, least) = std::pair(candidate, distance);
      if (least == 0) break;
    }
    return nearest;
  }

  void Align(Node node, Graph graph, const std::vector<Node>& sources) {
    const int first = FirstVariable(node);
    if (first >= 0 && !twins_.contains(node.input(first))) return;
    const std::vector<Node> candidates =
        first < 0 ? sources : Readers(twins_.at(node.input(first)), graph);
    const Node nearest = Nearest(node, candidates);
    auto is_like = [&](Node other) { return other && OperatorKey(other) == OperatorKey(node); };
    if (is_like(nearest)) return Pair(node, nearest);
    for (Node added : first < 0 ? std::vector<Node>() : candidates) {
      const Node later = Nearest(node, Readers(added.output(), graph));
      if (!is_like(later)) continue;
      Note(fmt::format("the second model has {} before {}", Label(added), Label(later)));
      taken_.insert(added);
      twins_[node.input(first)] = added.output();
      return Pair(node, later);
    }
    auto goes_on = [&](Use use) { return OperatorKey(use.node) == OperatorKey(nearest); };
    if (!nearest || std::ranges::any_of(node.output().uses(), goes_on)) {
      Note(fmt::format("only the first model has {}", Label(node)));
      // A copy, since the insertion may move the table.
      const Value twin = first >= 0 ? twins_.at(node.input(first)) : Value();
      if (first >= 0) twins_[node.output()] = twin;
      return;
    }
    Note(fmt::format("{} -> {}", Label(node), Label(nearest)));
    Link(node, nearest);
  }

  void Link(Node a, Node b) {
    taken_.insert(b);
    for (int i = 0; i < a.num_outputs(); ++i) {
      if (a.output(i) && b.output(i)) twins_[a.output(i)] = b.output(i);
    }
  }

  void Pair(Node a, Node b) {
    Link(a, b);
    if (const std::optional<std::string> name = FindOtherAttribute(a, b))
      Note(fmt::format("{} has another '{}' than {}", Label(a), *name, Label(b)));
    for (int i = 0; i < std::max(a.num_inputs(), b.num_inputs()); ++i) {
      const std::optional<Tensor> ours = Stored(a.input(i));
      const std::optional<Tensor> theirs = Stored(b.input(i));
      const auto twin = twins_.find(a.input(i));
      if (ours && theirs && ours->size() >= kSmallestWeight) {
        CompareWeights(a.input(i), *ours, *theirs);
      } else if (ours || theirs         ? ours != theirs
                 : twin != twins_.end() ? twin->second != b.input(i)
                                        : !a.input(i) != !b.input(i)) {
        Note(fmt::format("input {} of {}: {} -> {}", i, Label(a), Label(a.input(i)),
                         Label(b.input(i))));
      }
    }
    for (const Attribute& attribute : a.attributes()) {
      if (const Graph other = b.GetGraph(attribute.name()); other && attribute.get<Graph>())
        Walk(*attribute.get<Graph>(), other);
    }
  }

  void CompareWeights(Value value, const Tensor& ours, const Tensor& theirs) {
    if (diff_.weights.size() >= kMostListed || !compared_.insert(value).second || ours == theirs)
      return;
    const Comparison comparison = CompareTensors({ours}, {theirs}, {});
    diff_.weights.push_back(
        fmt::format("'{}': {}", value.name(),
                    comparison.difference.empty() ? "other bits" : comparison.difference));
  }

  void Note(std::string place) {
    if (diff_.places.size() < kMostListed) diff_.places.push_back(std::move(place));
  }

  static constexpr int kOtherOperator = 1 << 20;

  ModelDiff& diff_;
  absl::flat_hash_map<Value, Value> twins_;
  absl::flat_hash_set<Node> taken_;
  absl::flat_hash_set<Value> compared_;
};

ModelDiff Compare(const Model& a, const Model& b) {
  ModelDiff diff;
  const Table ours = InterfaceOf(a.graph());
  const Table theirs = InterfaceOf(b.graph());
  CompareTables(ours, theirs, "none", diff.interface);
  if (diff.interface.empty() && ours != theirs)
    diff.interface.emplace_back("the order has changed");
  CompareTables(OpsetsOf(a), OpsetsOf(b), "none", diff.opsets);
  CompareTables(OperatorsOf(a.graph()), OperatorsOf(b.graph()), "0", diff.operators);
  const std::optional<std::string> difference = FindGraphDifference(a, b);
  if (!difference) return diff;
  CompareTables(WeightsOf(a.graph()), WeightsOf(b.graph()), "none", diff.weights);
  Aligner(diff).Walk(a.graph(), b.graph());
  if (diff.places.empty() && diff.weights.empty()) diff.places.push_back(*difference);
  return diff;
}

std::array<std::pair<const char*, const Sentences*>, 5> Sections(const ModelDiff& diff) {
  return {{{"interface", &diff.interface},
           {"opsets", &diff.opsets},
           {"operators", &diff.operators},
           {"weights", &diff.weights},
           {"places", &diff.places}}};
}

}  // namespace
}  // namespace model_diff

bool ModelDiff::is_same() const {
  return std::ranges::all_of(model_diff::Sections(*this),
                             [](const auto& each) { return each.second->empty(); });
}

std::string ModelDiff::ToText() const {
  std::string text;
  for (const auto& [title, lines] : model_diff::Sections(*this)) {
    if (!lines->empty()) text += fmt::format("{}:\n", title);
    for (const std::string& line : *lines) text += fmt::format("  {}\n", Printable(line));
  }
  return text;
}

std::string ModelDiff::ToJson() const {
  using Json = nlohmann::ordered_json;
  Json json = {{"format", 1}, {"same", is_same()}};
  for (const auto& [title, lines] : model_diff::Sections(*this)) json[title] = *lines;
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

absl::StatusOr<ModelDiff> Diff(const Model& a, const Model& b) {
  return WithoutExceptions(
      [&]() -> absl::StatusOr<ModelDiff> { return model_diff::Compare(a, b); });
}

}  // namespace onnxmend
