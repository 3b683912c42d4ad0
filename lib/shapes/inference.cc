#include "lib/shapes/inference.h"

#include <algorithm>

#include <fmt/format.h>

#include "lib/ir/clone.h"
#include "lib/ir/tensor_impl.h"
#include "lib/ops/catalog.h"
#include "lib/shapes/declared.h"
#include "lib/shapes/dependence.h"
#include "lib/shapes/elements.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

// Integer tensors up to this size get a symbol for each unknown element.
constexpr int64_t kMaxUnknownElements = 24;
// Beyond this a shape counts as unknown: each Gather of a chain can double the rank.
constexpr size_t kMaxRank = 64;
// Likewise a size. No axis is this long, and sums of sizes stay far from overflow.
constexpr int64_t kMaxSize = int64_t{1} << 48;
// The budget of a model's expressions.
constexpr int64_t kTermsOfAnyModel = 200'000;
constexpr int64_t kTermsPerNode = 8;
// Slots of a value's symbols; those of its axes start at zero.
constexpr int kLengthSlot = -1;
constexpr int kPresenceSlot = -2;
constexpr int kFirstElementSlot = -3;

// Gives a symbol to all that is unknown, so that later uses of it are known to agree.
void NameUnknowns(Facts& facts, const ValueImpl& value) {
  DimPool& pool = AnalysisOf(*value.graph->model).pool;
  auto symbol = [&](int slot, Interval range) {
    return pool.Symbol({.owner = value.id,
                        .slot = slot,
                        .range = range,
                        .depth = value.graph->depth,
                        .from_data = value.elements_from_data});
  };
  if (facts.shape && facts.shape->size() > kMaxRank) {
    facts.shape.reset();
    facts.elements.reset();
    facts.constant.reset();
  }
  if (facts.has_element == Dim(kAnySize)) facts.has_element = symbol(kPresenceSlot, {0, 1});
  if (facts.kind == ValueKind::kSequence && facts.length.value_or(kAnySize) == kAnySize) {
    facts.length = symbol(kLengthSlot, {0, kLargestSize});
  }
  if (facts.kind != ValueKind::kTensor || !facts.shape) return;
  for (int axis = 0; Dim& size : *facts.shape) {
    if (const int64_t number = size.constant().value_or(0); number < 0 || number > kMaxSize) {
      size = UnknownSize(pool, value, axis, {});
    }
    ++axis;
  }
  ReconcileElements(facts);
  if (facts.elements || facts.constant || facts.has_element) return;
  if (facts.dtype != DType::kBool && (!IsInteger(facts.dtype) || facts.dtype == DType::kUint64))
    return;
  const std::optional<Ints> shape = facts.static_shape();
  const int64_t count = shape ? CountElements(*shape).value_or(kInfinity) : kInfinity;
  if (count > kMaxUnknownElements) return;
  facts.elements.emplace();
  for (int i = 0; i < count; ++i) {
    facts.elements->push_back(symbol(kFirstElementSlot - i, ExactRange(facts.dtype)));
  }
}

void InferModelInputs(ModelImpl& model) {
  Analysis& analysis = AnalysisOf(model);
  const absl::flat_hash_set<std::string> ambiguous = FindAmbiguousNames(*model.graph);
  analysis.pool.input_sizes.clear();
  for (ValueImpl* input : model.graph->inputs) {
    if (IsWeight(*input)) continue;
    const DeclaredType& type = Value(input).declared_type();
    Facts facts = FromDeclared(type);
    for (int axis = 0;
         type.kind == ValueKind::kTensor && type.shape && axis < std::ssize(*type.shape); ++axis) {
      if ((*facts.shape)[axis] != kAnySize) continue;
      SymbolSpec spec{.owner = input->id, .slot = axis, .from_data = false};
      spec.name = fmt::format("{}[{}]", input->name, axis);
      const auto* name = std::get_if<std::string>(&(*type.shape)[axis]);
      if (!name || ambiguous.contains(*name)) {
        (*facts.shape)[axis] = analysis.pool.Symbol(spec);
        continue;
      }
      spec = {.owner = -std::ssize(analysis.named_sizes),
              .from_data = false,
              .anonymous = false,
              .name = *name};
      auto [entry, is_new] = analysis.named_sizes.try_emplace(*name);
      if (is_new) entry->second = analysis.pool.Symbol(spec);
      (*facts.shape)[axis] = entry->second;
    }
    input->sizes_from_data = false;
    SetFacts(*input, std::move(facts));
    // The default of an input need not have the declared size.
    if (input->initializer || !Value(input).rank() || input->facts.has_element) continue;
    for (Dim size : *input->facts.shape) {
      if (size.expr()) analysis.pool.input_sizes.try_emplace(size.expr(), input);
    }
  }
}

// Under `--assume declared-shapes`, for the outputs of an unknown operator.
Facts TrustDeclaration(ValueImpl& value) {
  DeclaredType type = Value(&value).declared_type();
  for (auto [reader, index] : value.readers) {
    if (reader == reader->graph->end && !type.shape) type = reader->graph->outputs[index]->type;
  }
  Facts facts = FromDeclared(type);
  const auto& named = AnalysisOf(*value.graph->model).named_sizes;
  for (size_t i = 0; type.shape && i < type.shape->size(); ++i) {
    const auto* name = std::get_if<std::string>(&(*type.shape)[i]);
    if (name && named.contains(*name)) (*facts.shape)[i] = named.at(*name);
  }
  return facts;
}

// Apart, so that asking for known facts costs next to nothing.
[[gnu::noinline]] const Facts& FindFacts(ValueImpl* value) {
  static const Facts kNothing;
  if (!value) return kNothing;
  ModelImpl& model = *value->graph->model;
  if (IsWeight(*value)) {
    value->facts = FromConstant(*value->initializer);
  } else if (value->is_input && value->graph == model.graph) {
    InferModelInputs(model);
  } else if (value->producer || value->is_input) {
    Refresh(model);
  }
  value->has_facts = true;
  return value->facts;
}

}  // namespace

Analysis& AnalysisOf(ModelImpl& model) {
  if (!model.analysis) model.analysis = std::make_shared<Analysis>();
  model.analysis->pool.budget = kTermsOfAnyModel + kTermsPerNode * std::ssize(model.nodes);
  return *model.analysis;
}

void ForgetFacts(ModelImpl& model) {
  Refresh(model);
  if (AnalysisOf(model).pool.has_only_symbols()) return;
  std::shared_ptr<Analysis> previous = std::move(model.analysis);
  AnalysisOf(model).previous = std::move(previous);
  for (ValueImpl& value : model.values) {
    value.facts = {};
    value.has_facts = false;
  }
  for (NodeImpl& node : model.nodes) {
    node.stale = true;
    node.decided.reset();
    if (node.extras) node.extras->failure.clear();
  }
  for (GraphImpl& graph : model.graphs) {
    graph.stale = true;
    graph.conditions.clear();
  }
}

void SetFacts(ValueImpl& value, Facts facts) {
  NameUnknowns(facts, value);
  if (value.has_facts && value.facts == facts) return;
  value.facts = std::move(facts);
  value.has_facts = true;
  MarkReadersStale(value);
}

const Facts& Value::facts() const {
  return impl_ && impl_->has_facts ? impl_->facts : FindFacts(impl_);
}

std::optional<Dim> TruthOf(const Facts& condition) {
  if (!condition.elements || condition.elements->size() != 1) return std::nullopt;
  const Dim element = condition.elements->front();
  return condition.dtype == DType::kBool ? element : !Equal(element, 0);
}

void Refresh(ModelImpl& model) {
  if (model.graph->stale) Inference(*model.graph, Inference::Mode::kReal).VisitGraph(*model.graph);
}

void Refresh(NodeImpl& node) {
  if (node.stale) Inference(*node.graph, Inference::Mode::kReal).Visit(node);
}

void RefreshTentative(NodeImpl& node) {
  Inference(*node.graph, Inference::Mode::kTentative).Visit(node);
}

Inference::Inference(GraphImpl& graph, Mode mode)
    : model_(*graph.model),
      mode_(mode),
      conditions_(graph.conditions),
      substitution_(conditions_) {}

void Inference::Assume(Dim condition) {
  if (condition.constant()) return;
  conditions_.push_back(condition);
  substitution_ = Substitution(conditions_);
}

const Facts& Inference::Stored(ValueImpl& value) const {
  if (auto found = supposed_.find(&value); found != supposed_.end()) return found->second;
  // The walk has passed every producer, so only the graph's own sources may still lack facts.
  const bool is_source = value.initializer || (value.is_input && value.graph == model_.graph);
  return is_source ? Value(&value).facts() : value.facts;
}

Facts Inference::Read(ValueImpl* value) const {
  if (!value) return {};
  Facts facts = substitution_(Stored(*value));
  ReconcileElements(facts);
  return facts;
}

void Inference::Store(ValueImpl& value, Facts facts) {
  if (mode_ != Mode::kHypothesis) return SetFacts(value, std::move(facts));
  NameUnknowns(facts, value);
  supposed_[&value] = std::move(facts);
}

std::string Inference::Visit(NodeImpl& node) {
  const bool is_real = mode_ != Mode::kHypothesis;
  if (is_real && !node.stale) return ExtrasOf(node).failure;
  std::vector<Facts> outputs(node.outputs.size());
  node.is_known_well_typed = false;
  node.may_learn_more = node.may_learn_more && !is_real;
  // A shape function may name an unknown size, while a subgraph must be inferred first.
  if (is_real) TraceDependence(node);
  std::string failure = Infer(node, outputs);
  if (is_real && (node.op_type == "If" || node.op_type == "Loop")) TraceDependence(node);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i]) Store(*node.outputs[i], std::move(outputs[i]));
  }
  if (is_real) {
    if (node.extras || !failure.empty()) EditExtras(node).failure = failure;
    node.stale = false;
  }
  return failure;
}

std::string Inference::VisitGraph(GraphImpl& graph) {
  std::string failure;
  for (NodeImpl* node = graph.first; node != graph.end; node = node->next) {
    Prefetch(*node->next);
    const std::string reason = Visit(*node);
    if (failure.empty() && !reason.empty()) failure = node->op_type + " cannot run: " + reason;
  }
  if (mode_ != Mode::kHypothesis) graph.stale = false;
  return failure;
}

std::string Inference::Infer(NodeImpl& impl, std::vector<Facts>& outputs) {
  const Node node(&impl);
  impl.well_formed = node.schema() && !FindSignatureError(node, *node.schema());
  if (!impl.well_formed) {
    for (Graph subgraph : node.subgraphs()) Enter(subgraph);
    if (const Function* callee = FindFunction(impl)) return InferCall(impl, *callee, outputs);
    const bool is_defined = !node.schema() && SignatureOf(node) && FitsItsSignature(node);
    const std::string failure = is_defined ? InferPlain(impl, outputs) : "";
    for (size_t i = 0; model_.trust_declared_shapes && i < outputs.size(); ++i) {
      if (!impl.outputs[i] || (outputs[i].shape && outputs[i].dtype != DType::kUnknown)) continue;
      const Facts declared = TrustDeclaration(*impl.outputs[i]);
      if (declared.kind != ValueKind::kUnknown) outputs[i] = declared;
    }
    return failure;
  }
  if (node.Is("If")) return InferIf(node, outputs);
  if (node.Is("Loop")) return InferLoop(node, outputs), "";
  if (node.Is("Scan")) return InferScan(node, outputs), "";
  if (node.Is("SequenceMap")) return InferSequenceMap(node, outputs), "";
  for (const Attribute& attribute : impl.attributes) {
    if (const auto* subgraph = attribute.get<Graph>()) Enter(*subgraph);
  }
  return InferPlain(impl, outputs);
}

std::string Inference::InferPlain(NodeImpl& impl, std::vector<Facts>& outputs) {
  Site site{Node(&impl), AnalysisOf(model_).pool, {}, std::move(outputs)};
  site.always_runs = mode_ == Mode::kReal && impl.graph == model_.graph;
  std::vector<Facts> substituted;
  if (!substitution_.empty()) substituted.reserve(impl.inputs.size());
  site.inputs.reserve(impl.inputs.size());
  for (const auto& [value, unused] : impl.inputs) {
    if (!value || substitution_.empty()) {
      site.inputs.push_back(value ? &Stored(*value) : nullptr);
    } else {
      site.inputs.push_back(&substituted.emplace_back(Read(value)));
    }
  }
  std::string failure = ApplyRules(site);
  outputs = std::move(site.outputs);
  has_met_misfit_ |= site.is_ill_shaped;
  if (mode_ == Mode::kTentative) impl.may_learn_more = site.wanted_to_learn;
  return failure;
}

// Infers a scratch copy of the body, since its attributes may depend on the call.
std::string Inference::InferCall(NodeImpl& node, const Function& callee,
                                 std::vector<Facts>& outputs) {
  GraphImpl& scratch = *NewGraph(model_, node.graph->depth);
  scratch.conditions = conditions_;
  std::vector<Value> arguments;
  for (const auto& [value, unused] : node.inputs) {
    arguments.emplace_back(value ? NewValue(scratch) : nullptr);
    if (value) SetFacts(*arguments.back().impl(), Read(value));
  }
  Cloner cloner;
  cloner.BindAttributes(node.attributes, callee.defaults);
  const std::vector<Value> results = cloner.Inline(*callee.body, arguments, *scratch.end);
  Inference inner(scratch, Mode::kTentative);
  std::string failure = inner.VisitGraph(scratch);
  for (size_t i = 0; i < std::min(outputs.size(), results.size()); ++i) {
    outputs[i] = inner.Read(results[i].impl());
  }
  return failure;
}

}  // namespace onnxmend
