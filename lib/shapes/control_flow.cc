// Inference through subgraphs.
#include <algorithm>

#include "lib/shapes/bounds.h"
#include "lib/shapes/declared.h"
#include "lib/shapes/inference.h"

namespace onnxmend {
namespace {

// Each level of nested Loops multiplies the rounds, so deeper ones start with nothing assumed.
constexpr int kDeepestOptimism = 3;
// A carried value that changes its type costs a second round even so. Deeper Loops get only one.
constexpr int kDeepestRetry = 8;

// `merge` combines two sizes, lengths or presences.
template <typename MergeDims>
Facts Merge(const Facts& a, const Facts& b, MergeDims merge) {
  if (a.kind != b.kind) return {};
  Facts merged{.kind = a.kind, .dtype = a.dtype == b.dtype ? a.dtype : DType::kUnknown};
  if (a.has_element || b.has_element) {
    merged.has_element = merge(a.has_element.value_or(1), b.has_element.value_or(1));
  }
  if (a.length && b.length) merged.length = merge(*a.length, *b.length);
  // An empty sequence or Optional says nothing about its content.
  auto is_empty = [](const Facts& x) { return x.length == Dim(0) || x.has_element == Dim(0); };
  if (is_empty(a) != is_empty(b)) {
    merged.shape = (is_empty(a) ? b : a).shape;
    if (merged.shape)
      std::ranges::transform(*merged.shape, merged.shape->begin(),
                             [&](Dim d) { return merge(d, d); });
  } else if (a.shape && b.shape && a.shape->size() == b.shape->size()) {
    merged.shape.emplace(a.shape->size());
    std::ranges::transform(*a.shape, *b.shape, merged.shape->begin(), merge);
  }
  return merged;
}

Facts MergeBranches(const Facts& a, const Facts& b, std::optional<Dim> condition, int depth) {
  const Substitution in_then(condition ? std::vector{*condition} : std::vector<Dim>());
  const Substitution in_else(condition ? std::vector{!*condition} : std::vector<Dim>());
  auto choose = [&](Dim x, Dim y) -> std::optional<Dim> {
    if (std::max(TraitsOf(x).depth, TraitsOf(y).depth) > depth) return std::nullopt;
    if (x == y || in_then(y) == x) return y;
    if (in_else(x) == y) return x;
    return condition ? std::optional(Select(*condition, x, y)) : std::nullopt;
  };
  Facts merged = Merge(a, b, [&](Dim x, Dim y) {
    return x == kAnySize || y == kAnySize ? kAnySize : choose(x, y).value_or(kAnySize);
  });
  if (!a.elements || !b.elements || a.shape != b.shape || a.dtype != b.dtype) return merged;
  std::vector<Dim> elements;
  for (size_t i = 0; i < a.elements->size(); ++i) {
    const std::optional<Dim> element = choose((*a.elements)[i], (*b.elements)[i]);
    if (!element) return merged;
    elements.push_back(*element);
  }
  merged.elements = std::move(elements);
  return merged;
}

Facts Widen(const Facts& a, const Facts& b) {
  return Merge(a, b, [](Dim x, Dim y) { return x == y ? x : kAnySize; });
}

// What `facts` from inside a body say outside it, for any iteration.
Facts Escape(const Facts& facts, int depth) {
  return Merge(facts, facts, [&](Dim x, Dim) { return TraitsOf(x).depth > depth ? kAnySize : x; });
}

Facts Stack(const Facts& item, Dim count, int64_t axis, int depth) {
  Facts stacked = Escape(item, depth);
  if (!stacked.shape) return stacked;
  // After no iteration, runtimes know only the sizes that are numbers.
  for (Dim& size : *stacked.shape) {
    if (!size.constant() && !ProvenAtLeast(count, 1)) size = kAnySize;
  }
  const int64_t rank = std::ssize(*stacked.shape) + 1;
  if (axis < -rank || axis >= rank) return {};
  stacked.shape->insert(stacked.shape->begin() + Site::Axis(axis, rank), count);
  return stacked;
}

Facts Scalar(DType dtype) { return {.kind = ValueKind::kTensor, .dtype = dtype, .shape = Shape()}; }

void MarkAllStale(GraphImpl& graph) {
  for (Node node : Graph(&graph).AllNodes()) MarkStale(*node.impl());
}

}  // namespace

Inference::Outcome Inference::Enter(Graph subgraph, std::optional<Dim> condition) {
  GraphImpl& graph = *subgraph.impl();
  const std::vector<Dim> outer_conditions = conditions_;
  const Substitution outer_substitution = substitution_;
  if (condition) Assume(*condition);
  if (mode_ != Mode::kHypothesis) {
    if (graph.conditions != conditions_) MarkAllStale(graph);
    graph.conditions = conditions_;
    for (ValueImpl* input : graph.inputs) input->has_facts = true;
  }

  Outcome outcome{.failure = VisitGraph(graph)};
  for (const NodeImpl::Input& output : graph.end->inputs) {
    outcome.outputs.push_back(Read(output.value));
  }
  conditions_ = outer_conditions;
  substitution_ = outer_substitution;
  return outcome;
}

std::string Inference::InferIf(Node node, std::vector<Facts>& outputs) {
  const std::optional<Dim> condition = TruthOf(Read(node.input(0).impl()));
  const Outcome then = Enter(node.GetGraph("then_branch"), condition);
  const Outcome otherwise =
      Enter(node.GetGraph("else_branch"), condition ? std::optional(!*condition) : std::nullopt);
  if (then.outputs.size() != outputs.size() || otherwise.outputs.size() != outputs.size()) {
    node.impl()->well_formed = false;
    return "";
  }

  const bool then_runs = condition != Dim(0) && then.failure.empty();
  const bool else_runs = condition != Dim(1) && otherwise.failure.empty();
  if (mode_ != Mode::kHypothesis) {
    node.impl()->decided = then_runs == else_runs ? std::nullopt : std::optional(then_runs);
  }
  if (!then_runs && !else_runs) return (condition == Dim(0) ? otherwise : then).failure;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (then_runs && else_runs) {
      outputs[i] = MergeBranches(then.outputs[i], otherwise.outputs[i], condition,
                                 node.graph().impl()->depth);
    } else {
      outputs[i] = (then_runs ? then : otherwise).outputs[i];
    }
  }
  return "";
}

std::vector<Facts> Inference::Iterate(Graph body, std::vector<Facts>& carried, int first_input,
                                      int first_output) {
  const std::vector<ValueImpl*>& inputs = body.impl()->inputs;
  auto forget_sizes = [](const Facts& x) { return Merge(x, x, [](Dim, Dim) { return kAnySize; }); };
  const bool may_retry = body.impl()->depth <= kDeepestRetry;
  for (Facts& facts : carried) {
    if (!may_retry && facts.has_element) facts = {};
    facts = body.impl()->depth > kDeepestOptimism ? Facts{facts.kind, facts.dtype}
                                                  : Widen(facts, facts);
  }
  for (int round = 0;; ++round) {
    for (size_t i = 0; i < carried.size(); ++i) Store(*inputs[first_input + i], carried[i]);
    const auto [outputs, failure] = Enter(body);
    has_met_misfit_ |= !failure.empty();
    bool stable = true;
    for (size_t i = 0; i < carried.size(); ++i) {
      const Facts result = Escape(outputs[first_output + i], body.impl()->depth - 1);
      Facts widened = Widen(carried[i], result);
      // The body's own type may be unknown only because its input's shape is.
      if (result.dtype == DType::kUnknown) widened = {carried[i].kind, carried[i].dtype};
      if (round >= 3 && widened != carried[i])
        widened = round < 6 ? forget_sizes(widened) : Facts();
      stable = stable && widened == carried[i];
      carried[i] = std::move(widened);
    }
    if (stable || !may_retry) return outputs;
    // A change that goes from one carried value to the next would take a round for each.
    for (Facts& facts : carried) {
      if (round == 5) facts = forget_sizes(facts);
      if (round == 9) facts = facts.has_element ? Facts() : Facts{facts.kind, facts.dtype};
      if (round == 13) facts = {};
    }
  }
}

void Inference::InferLoop(Node node, std::vector<Facts>& outputs) {
  const Graph body = node.GetGraph("body");
  const std::vector<ValueImpl*>& inputs = body.impl()->inputs;
  const size_t count = std::max(node.num_inputs() - 2, 0);
  if (inputs.size() != count + 2 || body.outputs().size() != outputs.size() + 1 ||
      outputs.size() < count) {
    node.impl()->well_formed = false;
    Enter(body);
    return;
  }
  DimPool& pool = AnalysisOf(model_).pool;
  const Facts limit = Read(node.input(0).impl());
  std::optional<Dim> trips;
  if (limit.elements && limit.elements->size() == 1) trips = Max(limit.elements->front(), 0);

  // The counter and the condition are scalars, or vectors of one if the body says so.
  for (const int i : {0, 1}) {
    Facts facts = Scalar(i == 0 ? DType::kInt64 : DType::kBool);
    const auto& declared = Value(inputs[i]).declared_type().shape;
    const bool is_given_vector = i == 1 && Read(node.input(1).impl()).shape == Shape{1};
    if (declared ? !declared->empty() : is_given_vector) facts.shape = {{1}};
    const std::optional<Dim> last = trips ? std::optional(*trips - 1) : std::nullopt;
    if (i == 0) facts.elements = {{UnknownSize(pool, *inputs[0], 1, last)}};
    Store(*inputs[i], std::move(facts));
  }
  std::vector<Facts> carried;
  for (int i = 2; i < node.num_inputs(); ++i) carried.push_back(Read(node.input(i).impl()));
  const std::vector<Facts> results = Iterate(body, carried, 2, 1);
  std::ranges::copy(carried, outputs.begin());
  if (outputs.size() == count) return;

  const bool starts = !node.input(1) || TruthOf(Read(node.input(1).impl())) == Dim(1);
  const bool goes_on =
      TruthOf(results[0]) == Dim(1) || TruthOf(results[0]) == TruthOf(Read(inputs[1]));
  if (!trips || !starts || !goes_on) {
    const Value first = node.output(static_cast<int>(count));
    trips = first ? UnknownSize(pool, *first.impl(), 0, trips) : kAnySize;
  }
  for (size_t i = count; i < outputs.size(); ++i) {
    outputs[i] = Stack(results[i + 1], *trips, 0, node.graph().impl()->depth);
  }
}

void Inference::InferScan(Node node, std::vector<Facts>& outputs) {
  const Graph body = node.GetGraph("body");
  const std::vector<ValueImpl*>& inputs = body.impl()->inputs;
  const int64_t states =
      node.num_inputs() - std::clamp<int64_t>(node.GetInt("num_scan_inputs", 0), 0, INT32_MAX);
  if (node.opset() < 9 || states < 0 || std::ssize(inputs) != node.num_inputs() ||
      body.outputs().size() != outputs.size() || std::ssize(outputs) < states) {
    for (size_t i = 0; i < outputs.size() && std::cmp_less(i, body.num_outputs()); ++i) {
      outputs[i] = {ValueKind::kTensor, body.output_type(static_cast<int>(i)).dtype};
    }
    Enter(body);
    return;
  }
  auto axis_of = [&](std::string_view attribute, int64_t index) {
    const Ints axes = node.GetInts(attribute);
    return index < std::ssize(axes) ? axes[index] : 0;
  };
  std::vector<Facts> carried;
  Dim steps = kAnySize;
  for (int i = 0; i < node.num_inputs(); ++i) {
    Facts facts = Read(node.input(i).impl());
    if (i < states) {
      carried.push_back(std::move(facts));
      continue;
    }
    Facts slice{facts.kind, facts.dtype};
    const int64_t axis = axis_of("scan_input_axes", i - states);
    if (facts.shape && axis >= -std::ssize(*facts.shape) && axis < std::ssize(*facts.shape)) {
      const auto scanned = facts.shape->begin() + Site::Axis(axis, std::ssize(*facts.shape));
      steps = *scanned;
      facts.shape->erase(scanned);
      slice.shape = facts.shape;
    }
    Store(*inputs[i], std::move(slice));
  }
  const std::vector<Facts> results = Iterate(body, carried, 0, 0);
  std::ranges::copy(carried, outputs.begin());
  for (int64_t i = states; i < std::ssize(outputs); ++i) {
    outputs[i] = Stack(results[i], steps, axis_of("scan_output_axes", i - states),
                       node.graph().impl()->depth);
  }
}

void Inference::InferSequenceMap(Node node, std::vector<Facts>& outputs) {
  const Graph body = node.GetGraph("body");
  const std::vector<ValueImpl*>& inputs = body.impl()->inputs;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Facts facts = Read(node.input(i).impl());
    Store(*inputs[i], {ValueKind::kTensor, facts.dtype, facts.shape});
  }
  const std::vector<Facts> results = Enter(body).outputs;
  for (size_t i = 0; i < std::min(outputs.size(), results.size()); ++i) {
    outputs[i] = Escape(results[i], node.graph().impl()->depth);
    outputs[i].kind = ValueKind::kSequence;
    outputs[i].length = Read(node.input(0).impl()).length;
  }
}

}  // namespace onnxmend
