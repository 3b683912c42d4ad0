#include "lib/shapes/site.h"

#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "lib/ops/libonnx.h"
#include "lib/shapes/bounds.h"
#include "lib/shapes/declared.h"
#include "lib/shapes/elements.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

ShapeRule FindRule(std::string_view op_type) {
  static const RuleTable* const rules = [] {
    auto* table = new RuleTable;
    AddElementwiseRules(*table);
    AddLayoutRules(*table);
    AddIndexingRules(*table);
    AddNetworkRules(*table);
    AddSequenceRules(*table);
    AddWindowRules(*table);
    return table;
  }();
  auto found = rules->find(op_type);
  return found == rules->end() ? nullptr : found->second;
}

// Unknown where the inputs' types clash, since the Casts that repair that decide the result's type.
DType ImpliedType(const Site& site, const Schema& schema, const Schema::Parameter& output) {
  if (output.dtypes.size() == 1) return output.dtypes.front();
  DType implied = DType::kUnknown;
  for (int i = 0; i < std::ssize(site.inputs); ++i) {
    if (!site.Has(i) || schema.input(i)->type_variable != output.type_variable) continue;
    const DType dtype = site.inputs[i]->dtype;
    if (dtype == DType::kUnknown || (implied != DType::kUnknown && implied != dtype)) return {};
    const Schema::Parameter* newest = schema.newest->input(i);
    if (!schema.input(i)->Allows(dtype) && !(newest && newest->Allows(dtype))) return {};
    implied = dtype;
  }
  return implied;
}

void AskLibonnx(Site& site) {
  std::vector<DeclaredType> types;
  types.reserve(site.inputs.size());
  for (const Facts* input : site.inputs)
    types.push_back(input ? ToDeclared(*input) : DeclaredType());
  const std::vector<DeclaredType> inferred = InferWithLibonnx(site.node, types);
  for (size_t i = 0; i < inferred.size(); ++i) {
    if (inferred[i].kind != ValueKind::kUnknown) site.outputs[i] = FromDeclared(inferred[i]);
  }
}

// What `evaluate` gives is trusted only if it has the types and shapes that were inferred.
void EvaluateDefined(Site& site, const OpDef& definition) {
  constexpr int64_t kMostEvaluated = 4096;
  std::vector<std::optional<Tensor>> inputs;
  for (const Facts* input : site.inputs) {
    if (input && (!input->constant || input->constant->size() > kMostEvaluated)) return;
    inputs.push_back(input ? input->constant : std::nullopt);
  }
  const std::vector<Tensor> results = definition.evaluate(site.node, inputs);
  for (size_t i = 0; i < std::min(results.size(), site.outputs.size()); ++i) {
    Facts& output = site.outputs[i];
    if (output.dtype == results[i].dtype() && output.static_shape() == results[i].shape())
      output = FromConstant(results[i]);
  }
}

void InferDefined(Site& site, const OpDef& definition) {
  if (ShapeInference inference(site); definition.infer) {
    definition.infer(inference);
  } else if (HasTrait(site.node, OpTrait::kElementwise)) {
    Shape shape;
    for (int i = 0; i < std::ssize(site.inputs); ++i) {
      if (site.Has(i)) shape = Site::Broadcast(shape, site.shape(i));
    }
    site.SetAllShapes(shape);
  }
  if (definition.evaluate && !HasTrait(site.node, OpTrait::kRandom))
    EvaluateDefined(site, definition);
}

}  // namespace

Node ShapeInference::node() const { return site_.node; }
bool ShapeInference::Has(int input) const { return site_.Has(input); }
const Facts& ShapeInference::input(int index) const { return site_.in(index); }
const Shape& ShapeInference::shape(int input) const { return site_.shape(input); }
void ShapeInference::SetShape(Shape shape, int output) { site_.SetShape(std::move(shape), output); }

void ShapeInference::SetType(DType dtype, int output) {
  if (output < std::ssize(site_.outputs)) site_.outputs[output].dtype = dtype;
}

void ShapeInference::InferLike(std::string_view op_type, const std::vector<int>& inputs) {
  const ShapeRule rule = FindRule(op_type);
  if (!rule) throw std::invalid_argument(fmt::format("there is no shape function for {}", op_type));
  Site like{site_.node, site_.pool, {}, site_.outputs};
  for (const int i : inputs) like.inputs.push_back(&site_.in(i));
  rule(like);
  for (int i = 0; i < std::ssize(like.outputs); ++i) site_.outputs[i].shape = like.outputs[i].shape;
}

const Facts& Site::in(int input) const {
  if (!Has(input)) throw NotEnoughKnown();
  return *inputs[input];
}

const Shape& Site::shape(int input) const {
  const Facts& facts = in(input);
  if (facts.kind != ValueKind::kTensor || !facts.shape) throw NotEnoughKnown();
  return *facts.shape;
}

const std::vector<Dim>& Site::elements(int input) const {
  if (!in(input).elements) throw NotEnoughKnown();
  return *in(input).elements;
}

int64_t Site::length(int input) const {
  const std::optional<int64_t> count = Product(shape(input)).constant();
  if (!count || *count < 0 || *count > kMaxElements) throw NotEnoughKnown();
  return *count;
}

Dim Site::ScalarOr(int input, Dim otherwise) const {
  const bool known = Has(input) && in(input).elements && in(input).elements->size() == 1;
  return known ? in(input).elements->front() : otherwise;
}

std::optional<Ints> Site::List(std::string_view attribute, int input) const {
  if (!Has(input)) return node.GetInts(attribute);
  const std::optional<Tensor>& tensor = in(input).constant;
  return tensor && tensor->is_numeric() ? std::optional(tensor->ints()) : std::nullopt;
}

std::vector<Dim> Site::SymbolicList(std::string_view attribute, int input) const {
  const std::optional<Ints> list = List(attribute, input);
  return list ? std::vector<Dim>(list->begin(), list->end()) : elements(input);
}

void Site::Require(bool condition, std::string_view reason) {
  if (!condition) throw CannotRun{std::string(reason)};
}

void Site::RequireRank(int input, int64_t low, int64_t high) const {
  if (!Has(input) || !in(input).shape || (rank(input) >= low && rank(input) <= high)) return;
  throw CannotRun{fmt::format("input {} cannot have rank {}", input, rank(input))};
}

int64_t Site::Axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    throw CannotRun{fmt::format("rank {} has no axis {}", rank, axis)};
  }
  return axis < 0 ? axis + rank : axis;
}

Dim Site::Same(Dim a, Dim b) {
  if (a != b && Equal(a, b) == 0) {
    throw CannotRun{fmt::format("sizes {} and {} differ", a.ToString(), b.ToString())};
  }
  auto cost = [](Dim dim) { return std::pair(TraitsOf(dim).from_data, TraitsOf(dim).weight); };
  return cost(b) < cost(a) ? b : a;
}

Shape Site::Broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return Broadcast(b, a);
  Shape result = a;
  for (size_t i = 0, at = a.size() - b.size(); i < b.size(); ++i, ++at) {
    if (a[at].constant() && b[i].constant() && a[at] != 1 && b[i] != 1) Same(a[at], b[i]);
    result[at] = onnxmend::Broadcast(a[at], b[i]);
  }
  return result;
}

Dim Site::Size(Dim size, int64_t least) {
  if (ProvenAtLeast(size, least)) return size;
  if (UpperBound(size) < least) throw CannotRun{"an axis would have size " + size.ToString()};
  wanted_to_learn = true;
  if (!always_runs) return Max(size, least);
  LearnAtLeast(size, least);
  return size;
}

Dim Site::Unknown(int64_t axis, std::optional<Dim> at_most) {
  if (!node.output()) throw NotEnoughKnown();
  return UnknownSize(pool, *node.output().impl(), axis, at_most);
}

void Site::SetShape(Shape shape, int output) {
  if (output < std::ssize(outputs)) outputs[output].shape = std::move(shape);
}

void Site::SetAllShapes(const Shape& shape) {
  for (Facts& output : outputs) output.shape = shape;
}

void AddRule(RuleTable& table, std::initializer_list<std::string_view> op_types, ShapeRule rule) {
  for (std::string_view op_type : op_types) table[op_type] = rule;
}

std::string ApplyRules(Site& site) {
  const Schema& schema = *SignatureOf(site.node);
  for (int i = 0; i < std::ssize(site.outputs); ++i) {
    const Schema::Parameter& parameter = *schema.output(i);
    if (parameter.takes_tensor != parameter.takes_sequence) {
      site.outputs[i].kind = parameter.takes_tensor ? ValueKind::kTensor : ValueKind::kSequence;
    }
    site.outputs[i].dtype = ImpliedType(site, schema, parameter);
  }
  try {
    if (!site.node.schema()) return InferDefined(site, *schema.definition), "";
    const ShapeRule rule = site.node.domain().empty() ? FindRule(site.node.op_type()) : nullptr;
    (rule ? rule : AskLibonnx)(site);
    InferElements(site);
  } catch (const CannotRun& failure) {
    for (Facts& output : site.outputs) output = {.kind = output.kind, .dtype = output.dtype};
    return failure.reason;
  } catch (const NotEnoughKnown&) {  // NOLINT(bugprone-empty-catch): what it has set stands
  } catch (const Declined&) {        // NOLINT(bugprone-empty-catch): likewise
  } catch (const std::out_of_range&) {
    // Shape functions read the file's lists with at(), and this one is too short for the rank.
    for (Facts& output : site.outputs) output = {.kind = output.kind, .dtype = output.dtype};
  } catch (const std::bad_optional_access&) {  // NOLINT(bugprone-empty-catch): as NotEnoughKnown
  }
  return "";
}

}  // namespace onnxmend
