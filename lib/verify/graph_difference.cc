// Walks two graphs back from their outputs, pairing each value with its counterpart.
#include "lib/verify/graph_difference.h"

#include <algorithm>
#include <cmath>

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "onnxmend/operators.h"
#include "onnxmend/verify.h"

namespace onnxmend {
namespace {

using Difference = std::optional<std::string>;

// An attribute that is left out has its default.
const Attribute::Data* Setting(Node node, const std::string& name) {
  if (const Attribute* attribute = node.FindAttribute(name)) return &attribute->data();
  if (const Function* callee = FindFunction(*node.impl())) {
    const auto found = std::ranges::find(callee->defaults, name, &Attribute::name);
    return found == callee->defaults.end() ? nullptr : &found->data();
  }
  const Schema::AttributeSpec* spec = node.schema() ? node.schema()->FindAttribute(name) : nullptr;
  return spec && spec->default_value ? &*spec->default_value : nullptr;
}

// NaN is NaN here.
bool AreSame(const Attribute::Data& a, const Attribute::Data& b) {
  auto same = [](float x, float y) { return x == y || (std::isnan(x) && std::isnan(y)); };
  if (a.index() != b.index()) return false;
  if (const auto* number = std::get_if<float>(&a)) return same(*number, std::get<float>(b));
  const auto* list = std::get_if<std::vector<float>>(&a);
  return list ? std::ranges::equal(*list, std::get<std::vector<float>>(b), same) : a == b;
}

// The bytes of an attribute that the IR does not read.
std::string_view Encoded(Node node, const std::string& name) {
  const Attribute* attribute = node.FindAttribute(name);
  if (!attribute || !attribute->get<Attribute::Opaque>()) return {};
  return AttributeEncoding::Of(*attribute);
}

int64_t CountOperations(Graph graph) {
  return std::ranges::count_if(graph.AllNodes(), [](Node node) { return !node.Is("Constant"); });
}

class Matcher {
 public:
  Difference Run(Graph actual, Graph expected) {
    Difference difference = Pair(actual, expected, "the graph");
    while (!difference && !pending_.empty()) {
      const auto [a, b] = pending_.back();
      pending_.pop_back();
      difference = Compare(a, b);
    }
    if (difference || CountOperations(actual) == CountOperations(expected)) return difference;
    return fmt::format("the graph has {} nodes, not {}: some lead to no output",
                       CountOperations(actual), CountOperations(expected));
  }

 private:
  Difference Pair(Graph a, Graph b, const std::string& place) {
    const Values inputs = a.inputs();
    const Values outputs = a.outputs();
    const Values their_inputs = b.inputs();
    const Values their_outputs = b.outputs();
    if (inputs.size() != their_inputs.size() || outputs.size() != their_outputs.size()) {
      return fmt::format("{} has {} inputs and {} outputs, not {} and {}", place, inputs.size(),
                         outputs.size(), their_inputs.size(), their_outputs.size());
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].initializer() != their_inputs[i].initializer())
        return fmt::format("{} has another initializer", Label(inputs[i]));
      inputs_[inputs[i]] = their_inputs[i];
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!Pair(outputs[i], their_outputs[i])) {
        return fmt::format("output {} of {} is {}, not {}", i, place, Label(outputs[i]),
                           Label(their_outputs[i]));
      }
    }
    return std::nullopt;
  }

  bool Pair(Value a, Value b) {
    if (!a || !b) return !a && !b;
    if (a.is_input() || b.is_input()) return inputs_.contains(a) && inputs_.at(a) == b;
    if (a.is_literal() && b.is_literal() && a.constant()) return a.constant() == b.constant();
    const Node x = a.producer();
    const Node y = b.producer();
    if (!x && !y && !a.initializer() && !b.initializer())
      return a.name() == b.name() && a.graph().impl()->encoded == b.graph().impl()->encoded;
    if (!x || !y) return !x && !y && a.initializer() == b.initializer();
    if (a.index() != b.index() || x.op_type() != y.op_type() || x.domain() != y.domain())
      return false;
    const auto [theirs, is_new] = counterparts_.try_emplace(x, y);
    if (is_new) pending_.emplace_back(x, y);
    return theirs->second == y && origins_.try_emplace(y, x).first->second == x;
  }

  Difference Compare(Node a, Node b) {
    if (a.num_outputs() != b.num_outputs())
      return fmt::format("{} has {} outputs, not {}", Label(a), a.num_outputs(), b.num_outputs());
    if (!a.callee() != !b.callee())
      return fmt::format("{} calls a function in only one of the models", Label(a));
    if (a.schema() != b.schema() || (!a.schema() && a.opset() != b.opset()))
      return fmt::format("{} is of opset {}, not {}", Label(a), a.opset(), b.opset());
    if (a.callee()) {
      if (Difference difference = Pair(a.callee(), b.callee(), Label(a))) return difference;
    }
    for (int i = 0; i < std::max(a.num_inputs(), b.num_inputs()); ++i) {
      if (Pair(a.input(i), b.input(i))) continue;
      return fmt::format("input {} of {} is {}, not {}", i, Label(a), Label(a.input(i)),
                         Label(b.input(i)));
    }
    auto place = [&](const std::string& name) {
      return fmt::format("the attribute '{}' of {}", name, Label(a));
    };
    if (const std::optional<std::string> name = FindOtherAttribute(a, b)) {
      return place(*name) + (!Setting(a, *name)   ? " is missing"
                             : !Setting(b, *name) ? " is not expected"
                                                  : " has another value");
    }
    for (const Attribute& attribute : a.attributes()) {
      const Graph* graph = attribute.get<Graph>();
      if (Difference difference =
              graph ? Pair(*graph, b.GetGraph(attribute.name()), place(attribute.name()))
                    : std::nullopt)
        return difference;
    }
    return std::nullopt;
  }

  absl::flat_hash_map<Value, Value> inputs_;
  absl::flat_hash_map<Node, Node> counterparts_;
  absl::flat_hash_map<Node, Node> origins_;
  std::vector<std::pair<Node, Node>> pending_;
};

}  // namespace

std::string Label(Node node) {
  return fmt::format("{} '{}'", node.op_type(),
                     node.name().empty() ? node.output().name() : node.name());
}

std::string Label(Value value) {
  if (!value) return "nothing";
  if (value.is_literal() && value.number())
    return fmt::format("the constant {} {}", Name(value.dtype()), *value.number());
  if (value.is_literal()) return fmt::format("the constant '{}'", value.name());
  if (value.producer())
    return fmt::format("output {} of {}", value.index(), Label(value.producer()));
  return fmt::format("the input '{}'", value.name());
}

std::optional<std::string> FindOtherAttribute(Node a, Node b) {
  for (Node node : {a, b}) {
    Attributes attributes = node.attributes();
    if (const Function* callee = FindFunction(*node.impl()))
      attributes.insert(attributes.end(), callee->defaults.begin(), callee->defaults.end());
    for (const Attribute& attribute : attributes) {
      const std::string& name = attribute.name();
      if (a.GetGraph(name) && b.GetGraph(name)) continue;
      const Attribute::Data* ours = Setting(a, name);
      const Attribute::Data* theirs = Setting(b, name);
      if (!ours || !theirs || !AreSame(*ours, *theirs) || Encoded(a, name) != Encoded(b, name))
        return name;
    }
  }
  return std::nullopt;
}

std::optional<std::string> FindGraphDifference(const Model& actual, const Model& expected) {
  const Difference difference = Matcher().Run(actual.graph(), expected.graph());
  return difference ? Difference(Printable(*difference)) : std::nullopt;
}

}  // namespace onnxmend
