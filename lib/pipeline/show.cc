#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/ir/exceptions.h"
#include "lib/rewrite/findings.h"
#include "lib/rewrite/pass_manager.h"
#include "onnxmend/analysis.h"
#include "onnxmend/mend.h"

namespace onnxmend {
namespace {

constexpr int64_t kMostShown = 8;

// The nodes to show, and what is wrong with them.
struct Selection {
  std::optional<absl::flat_hash_set<Node>> nodes;
  absl::flat_hash_map<const Origin*, std::vector<std::string>> blockers;

  bool Has(Node node) const { return !nodes || nodes->contains(node); }
  std::vector<std::string> BlockersOf(Node node) const {
    auto found = blockers.find(node.impl()->origin.get());
    return found == blockers.end() ? std::vector<std::string>() : found->second;
  }
};

absl::flat_hash_set<Node> Neighbourhood(Node centre, int radius) {
  absl::flat_hash_set<Node> reached = {centre};
  // Upstream and downstream apart, or every node that shares an input would join.
  for (const bool upstream : {true, false}) {
    std::vector<Node> frontier = {centre};
    for (int step = 0; step < radius && !frontier.empty(); ++step) {
      std::vector<Node> next;
      auto reach = [&](Node node) {
        if (node && reached.insert(node).second) next.push_back(node);
      };
      for (Node node : frontier) {
        for (Value value : upstream ? node.inputs() : Values()) reach(value.producer());
        for (Value value : upstream ? CapturedValues(node) : Values()) reach(value.producer());
        for (Value value : upstream ? Values() : node.outputs()) {
          for (Use use : value.uses()) reach(use.node);
        }
      }
      frontier = std::move(next);
    }
  }
  for (Graph subgraph : centre.subgraphs()) {
    for (Node inner : subgraph.AllNodes()) reached.insert(inner);
  }
  for (Node node : std::vector(reached.begin(), reached.end())) {
    while ((node = node.graph().parent())) reached.insert(node);
  }
  return reached;
}

bool IsShownInline(Value value) {
  return value.is_literal() && value.constant() && value.constant()->is_numeric() &&
         value.constant()->size() <= kMostShown && !value.is_output();
}

std::string Mention(Value value) {
  if (!value) return "_";
  if (!IsShownInline(value)) return std::string(value.name());
  const Tensor& tensor = *value.constant();
  const std::string numbers = IsFloat(tensor.dtype())
                                  ? fmt::format("{:g}", fmt::join(tensor.floats(), ", "))
                                  : fmt::format("{}", fmt::join(tensor.ints(), ", "));
  return tensor.shape().empty() ? numbers : "[" + numbers + "]";
}

std::string TypeAndElements(Value value) {
  const auto& elements = value.facts().elements;
  auto is_telling = [](Dim element) {
    return element.constant() || !element.ToString().starts_with('?');
  };
  const bool show =
      elements && std::ssize(*elements) <= kMostShown && std::ranges::any_of(*elements, is_telling);
  return ToString(value.facts()) + (show ? " is " + ToString(*elements) : "");
}

template <typename Describe>
std::string Joined(const Values& values, Describe describe) {
  std::vector<std::string> parts;
  for (Value value : values) parts.push_back(describe(value));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string Settings(Node node) {
  std::vector<std::string> parts;
  for (const Attribute& attribute : node.attributes()) {
    auto add = [&](const auto& value) {
      parts.push_back(fmt::format("{}={}", attribute.name(), value));
    };
    if (const auto* number = attribute.get<int64_t>()) add(*number);
    if (const auto* number = attribute.get<float>()) add(*number);
    if (const auto* text = attribute.get<std::string>(); text && !text->empty()) add(*text);
    if (const auto* list = attribute.get<Ints>()) add(*list);
  }
  return parts.empty() ? "" : fmt::format("<{}>", fmt::join(parts, ", "));
}

void WriteText(Graph graph, std::string_view label, const Selection& selection, int indent,
               std::string& out) {
  auto line = [&](int depth, const std::string& text) {
    out += std::string(2 * static_cast<size_t>(indent + depth), ' ') + Printable(text) + '\n';
  };
  auto typed = [](Value value) {
    return fmt::format("{}: {}", value.name(), ToString(value.facts()));
  };
  Values inputs = graph.inputs();
  std::erase_if(inputs, [](Value input) { return input.initializer().has_value(); });
  line(0, fmt::format("{}({}) {{", label, Joined(inputs, typed)));
  for (Node node : graph.nodes()) {
    if (!selection.Has(node) || (node.Is("Constant") && IsShownInline(node.output()))) continue;
    line(1, fmt::format("{} = {}{}({}) : {}", Joined(node.outputs(), Mention), node.op_type(),
                        Settings(node), Joined(node.inputs(), Mention),
                        Joined(node.outputs(), TypeAndElements)));
    for (const std::string& blocker : selection.BlockersOf(node)) line(2, "^ " + blocker);
    for (const Attribute& attribute : node.attributes()) {
      const auto* subgraph = attribute.get<Graph>();
      if (subgraph && (!selection.nodes || std::ranges::any_of(subgraph->nodes(), [&](Node n) {
            return selection.Has(n);
          }))) {
        WriteText(*subgraph, attribute.name(), selection, indent + 2, out);
      }
    }
  }
  line(0, fmt::format("}} -> {}", Joined(graph.outputs(), typed)));
}

class DotWriter {
 public:
  explicit DotWriter(const Selection& selection) : selection_(selection) {}

  std::string Write(Graph graph) {
    WriteGraph(graph);
    for (Value output : graph.outputs()) {
      if (!selection_.Has(output.producer())) continue;
      const std::string id = fmt::format("out{}", next_id_++);
      text_ +=
          fmt::format("{} [shape=oval, label={}];\n", id, Quoted({std::string(output.name())}));
      Edge(output, id);
    }
    return "digraph model {\nnode [shape=box, fontname=Helvetica];\nedge [fontname=Helvetica, "
           "fontsize=10];\n" +
           text_ + edges_ + "}\n";
  }

 private:
  static std::string Quoted(std::vector<std::string> lines) {
    for (std::string& line : lines)
      line = absl::StrReplaceAll(Printable(line), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
    return fmt::format("\"{}\"", fmt::join(lines, "\\n"));
  }

  void Edge(Value from, const std::string& to, std::string_view style = "solid") {
    if (from.is_input() && !from.initializer() && !ids_.contains(from)) {
      edges_ +=
          fmt::format("{} [shape=oval, label={}];\n", ids_[from] = fmt::format("in{}", next_id_++),
                      Quoted({std::string(from.name())}));
    }
    if (!ids_.contains(from)) return;
    edges_ += fmt::format("{} -> {} [style={}, label={}];\n", ids_[from], to, style,
                          Quoted({" " + TypeAndElements(from)}));
  }

  void WriteGraph(Graph graph) {
    for (Node node : graph.nodes()) {
      if (!selection_.Has(node) || node.Is("Constant")) continue;
      const std::string id = fmt::format("n{}", next_id_++);
      for (const Attribute& attribute : node.attributes()) {
        if (!attribute.get<Graph>()) continue;
        text_ += fmt::format("subgraph cluster{} {{\nlabel={};\n", next_id_++,
                             Quoted({attribute.name()}));
        WriteGraph(*attribute.get<Graph>());
        text_ += "}\n";
        for (Value result : attribute.get<Graph>()->outputs()) Edge(result, id, "dashed");
      }
      std::vector<std::string> lines = selection_.BlockersOf(node);
      const std::string_view look =
          lines.empty() ? "" : ", style=filled, fillcolor=mistyrose, color=red";
      lines.insert(lines.begin(), {std::string(node.op_type()), std::string(node.name())});
      text_ += fmt::format("{} [label={}{}];\n", id, Quoted(lines), look);
      for (Value input : node.inputs()) Edge(input, id);
      for (Value output : node.outputs()) {
        if (output) ids_[output] = id;
      }
    }
  }

  const Selection& selection_;
  absl::flat_hash_map<Value, std::string> ids_;
  int next_id_ = 0;
  std::string text_;
  std::string edges_;
};

absl::StatusOr<std::string> Render(const Model& model, const ShowOptions& what,
                                   const Options& options, const Registry& registry) {
  Selection selection;
  if (!what.around.empty()) {
    const std::vector<Node> nodes = model.graph().AllNodes();
    auto centre = std::ranges::find(nodes, what.around, &Node::name);
    if (centre == nodes.end()) {
      centre = std::ranges::find_if(nodes, [&](Node node) {
        return std::ranges::count(node.outputs(), what.around, &Value::name) > 0;
      });
    }
    if (centre == nodes.end())
      return absl::NotFoundError(fmt::format("no node or value is named '{}'", what.around));
    selection.nodes = Neighbourhood(*centre, what.radius);
  }
  for (const auto& [finding, origin, next_step] :
       Trace(model, options, RuleSet::kAboutTheModel, registry.rule_defs())) {
    if (finding.is_blocker())
      selection.blockers[origin].push_back(
          fmt::format("{}: {}", Name(finding.severity), finding.detail));
  }
  if (what.dot) return DotWriter(selection).Write(model.graph());
  std::string text;
  WriteText(model.graph(), "graph", selection, 0, text);
  return text;
}

}  // namespace

absl::StatusOr<std::string> Show(const Model& model, const ShowOptions& what,
                                 const Options& options, const Registry& registry) {
  return WithoutExceptions([&] {
    const std::optional<Model> defined = WithOperatorsOf(registry, model);
    return Render(defined ? *defined : model, what, options, registry);
  });
}

}  // namespace onnxmend
