#include "lib/opsets/convert.h"

#include <algorithm>

#include <fmt/format.h>

#include "lib/ir/storage.h"
#include "lib/opsets/adapters.h"
#include "onnxmend/schema.h"

namespace onnxmend {
namespace {

// Older opsets broadcast by attribute, and no runtime in use reads them.
constexpr int kOldestOpset = 7;

Adapters FindAdapters(std::string_view op_type, int version) {
  static const AdapterTable* const table = [] {
    auto* adapters = new AdapterTable;
    AddArgumentAdapters(*adapters);
    AddMeaningAdapters(*adapters);
    return adapters;
  }();
  auto found = table->find({op_type, version});
  return found == table->end() ? Adapters() : found->second;
}

bool IsStandard(Node node) { return node.domain().empty() && node.schema(); }

// Only what the far side adds counts: an ill-typed node may cross as it is.
void RequireTypesFit(Node node, const Schema& to, int opset) {
  const std::optional<std::string> error = FindTypeError(node, to);
  Require(!error || FindTypeError(node, *node.schema()), "at opset {} {}", opset,
          error.value_or(""));
}

void CrossAsItIs(Node node, const Schema& to, int opset) {
  std::vector<std::string> defaulted;
  for (const Attribute& attribute : node.attributes()) {
    if (to.FindAttribute(attribute.name())) continue;
    const Schema::AttributeSpec* spec = node.schema()->FindAttribute(attribute.name());
    Require(spec && spec->default_value == attribute.data(), "at opset {} it has no attribute '{}'",
            opset, attribute.name());
    defaulted.push_back(attribute.name());
  }
  Values inputs = node.inputs();
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  RequireTypesFit(node, to, opset);
  // Neither edit changes what the node means where it is.
  for (const std::string& name : defaulted) node.RemoveAttribute(name);
  if (std::ssize(inputs) != node.num_inputs()) node.SetInputs(inputs);
  const std::optional<std::string> error = FindSignatureError(node, to);
  Require(!error, "at opset {} {}", opset, error.value_or(""));
}

Outcome Cross(Node node, Builder& b, Adapter adapter, int opset) {
  Require(node.impl()->well_formed, "it does not fit its schema");
  const Schema* to = FindSchema(node.op_type(), opset);
  Outcome outcome = adapter ? adapter(node, b) : NoMatch();
  if (outcome.kind == Outcome::Kind::kReplaced) return outcome;
  if (outcome.kind == Outcome::Kind::kNoMatch) {
    if (!to || to->deprecated) {
      Require(node.schema()->has_definition, "opset {} has no {}", opset, node.op_type());
      return b.InlineDefinition(node);
    }
    CrossAsItIs(node, *to, opset);
  }
  node.SetOpset(opset);
  return Updated();
}

Outcome StepDown(Node node, Builder& b, int goal) {
  const int version = node.schema()->since_version;
  if (version <= goal) return NoMatch();
  const Schema* older = FindSchema(node.op_type(), version - 1);
  if (version == 11 && older) CountAxesFromFront(node);
  // An adapter may move inputs about, so only the data's type is compared beforehand.
  const Adapter adapter = FindAdapters(node.op_type(), version).down;
  const DType dtype = node.input(0).dtype();
  if (adapter && older && dtype != DType::kUnknown && node.schema()->input(0)->Allows(dtype)) {
    Require(older->input(0)->Allows(dtype), "at opset {} it does not take {}", version - 1,
            Name(dtype));
  }
  return Cross(node, b, adapter, version - 1);
}

Outcome StepUp(Node node, Builder& b, int goal) {
  const Schema* next = FindSchema(node.op_type(), goal);
  if (node.opset() >= goal || next == node.schema()) return NoMatch();
  while (FindSchema(node.op_type(), next->since_version - 1) != node.schema()) {
    next = FindSchema(node.op_type(), next->since_version - 1);
  }
  Require(next->since_version > kOldestOpset, "opsets before {} are not converted", kOldestOpset);
  return Cross(node, b, FindAdapters(node.op_type(), next->since_version).up, next->since_version);
}

absl::StatusOr<bool> StepAll(PassContext& context, Outcome (*step)(Node, Builder&, int), int goal) {
  return context.Apply({{{}, "", [=](Node node, Builder& b) -> Outcome {
                           if (node.callee()) return b.InlineDefinition(node);
                           return IsStandard(node) ? step(node, b, goal) : NoMatch();
                         }}});
}

bool IsAt(Node node, int opset) {
  return !IsStandard(node) || node.opset() == opset ||
         FindSchema(node.op_type(), opset) == node.schema();
}

// The lowest opset, from `wanted` on, that every node exists in as it is.
int LowestFitting(const std::vector<Node>& nodes, int wanted) {
  for (Node node : nodes) {
    if (IsStandard(node)) wanted = std::max(wanted, node.schema()->since_version);
  }
  return wanted;
}

void Stamp(Model& model, const std::vector<Node>& nodes, int opset) {
  for (Node node : nodes) {
    // The schema is the same, so nothing needs inferring again.
    if (IsStandard(node)) node.impl()->opset = opset;
  }
  std::vector<OpsetImport>& imports = model.impl().imports;
  if (model.opset() == 0) imports.emplace_back();
  for (OpsetImport& import : imports) {
    if (IsDefaultDomain(import.domain)) import.version = opset;
  }
}

}  // namespace

absl::StatusOr<bool> ConvertToOpset(PassContext& context, int wanted) {
  Model& model = context.model();
  std::vector<Node> nodes = model.graph().AllNodes();
  const bool all_fit = std::ranges::all_of(nodes, [&](Node node) { return IsAt(node, wanted); });
  if (all_fit && wanted == model.opset()) {
    if (wanted != 0) Stamp(model, nodes, wanted);
    return false;
  }

  // What one step builds is in the builder's opset, and may need steps the other way.
  int goal = std::max(wanted, kOldestOpset);
  bool changed = false;
  for (bool moving = true; moving;) {
    const absl::StatusOr<bool> down = StepAll(context, StepDown, goal);
    if (!down.ok()) return down.status();
    goal = LowestFitting(model.graph().AllNodes(), goal);
    const absl::StatusOr<bool> up = StepAll(context, StepUp, goal);
    if (!up.ok()) return up.status();
    changed = changed || *down || *up;
    moving = *up;
  }

  nodes = model.graph().AllNodes();
  for (Node node : nodes) {
    if (IsAt(node, goal)) continue;
    return absl::FailedPreconditionError(
        fmt::format("the model needs opset {}, but {} '{}' cannot be converted: {}", goal,
                    node.op_type(), node.name(), node.impl()->decline_reason));
  }
  if (goal != model.opset())
    context.Record(fmt::format("opset changed from {} to {}", model.opset(), goal));
  Stamp(model, nodes, goal);
  return changed;
}

}  // namespace onnxmend
