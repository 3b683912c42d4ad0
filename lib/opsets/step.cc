#include "lib/opsets/step.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>

#include "lib/ir/storage.h"
#include "lib/opsets/adapters.h"
#include "lib/opsets/convert.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

const Adapters& AllAdapters() {
  static const Adapters* const all = [] {
    auto* adapters = new Adapters;
    AddArgumentAdapters(*adapters);
    AddMeaningAdapters(*adapters);
    AddQuantizationAdapters(*adapters);
    AddResizeAdapters(*adapters);
    AddRecentAdapters(*adapters);
    AddLegacyAdapters(*adapters);
    AddLastResorts(*adapters);
    return adapters;
  }();
  return *all;
}

// A malformed node has no meaning to keep, and is reported whatever the opset.
bool IsConvertible(Node node) {
  return node.domain().empty() && node.schema() && node.impl()->well_formed;
}

void CrossAsItIs(Node node, const Schema& to, int opset) {
  std::vector<std::string> defaulted;
  for (const Attribute& attribute : node.attributes()) {
    const Schema::AttributeSpec* spec = node.schema()->FindAttribute(attribute.name());
    if (!spec || to.FindAttribute(attribute.name())) continue;
    Require(spec->default_value == attribute.data(), "at opset {} it has no attribute '{}'", opset,
            attribute.name());
    defaulted.push_back(attribute.name());
  }
  // Only what the far side adds counts: an ill-typed node may cross as it is.
  const std::optional<std::string> type_error = FindTypeError(node, to);
  Require(!type_error || FindTypeError(node, *node.schema()), "at opset {} {}", opset,
          type_error.value_or(""));

  for (const std::string& name : defaulted) node.RemoveAttribute(name);
  Values inputs = node.inputs();
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  if (std::ssize(inputs) != node.num_inputs()) node.SetInputs(inputs);
  const std::optional<std::string> error = FindSignatureError(node, to);
  Require(!error, "at opset {} {}", opset, error.value_or(""));
}

Outcome Cross(Node node, Builder& b, Adapter adapter, int opset) {
  // What an adapter built is discarded if the step fails, so the node must not go on reading it.
  absl::Cleanup undo = [node, inputs = node.inputs(), attributes = node.attributes()] {
    node.impl()->attributes = attributes;
    node.SetInputs(inputs);
  };
  Outcome outcome = adapter ? adapter(node, b) : NoMatch();
  if (outcome.kind == Outcome::Kind::kReplaced) return outcome;
  if (outcome.kind == Outcome::Kind::kNoMatch) {
    const Schema* to = FindSchema(node.op_type(), opset);
    if (!to) {
      Require(node.schema()->has_definition, "opset {} has no {}", opset, node.op_type());
      return b.InlineDefinition(node);
    }
    CrossAsItIs(node, *to, opset);
  } else if (const DType dtype = node.input(0).dtype();
             node.schema()->input(0) && node.schema()->input(0)->Allows(dtype)) {
    // An adapter may move inputs about, so only the data's type is compared.
    Require(FindSchema(node.op_type(), opset)->input(0)->Allows(dtype),
            "at opset {} it does not take {}", opset, Name(dtype));
  }
  std::move(undo).Cancel();
  node.SetOpset(opset);
  return Updated();
}

Outcome StepDownPlainly(Node node, Builder& b, int version) {
  const Schema* older = FindSchema(node.op_type(), version - 1);
  if (version == 11 && older) CountAxesFromFront(node);
  return Cross(node, b, AllAdapters().down.Find(node.op_type(), version), version - 1);
}

// Most operators took it up long after Cast did.
bool IsBarredByBFloat16(Node node) {
  const Schema* older = FindSchema(node.op_type(), node.schema()->since_version - 1);
  return node.input(0).dtype() == DType::kBFloat16 && older && older->input(0) &&
         !older->input(0)->Allows(DType::kBFloat16) && !node.Is("Cast") && node.subgraphs().empty();
}

Outcome StepDown(Node node, Builder& b) {
  const int version = node.schema()->since_version;
  Require(version > kOldestOpset, "opsets before {} are not written", kOldestOpset);
  try {
    return StepDownPlainly(node, b, version);
  } catch (const Declined&) {
    if (version <= b.options().highest_opset()) throw;
    if (const Adapter adapter = AllAdapters().last_resort.Find(node.op_type(), version))
      return adapter(node, b);
    if (IsBarredByBFloat16(node)) return InFloat(node, b);
    if (!node.schema()->has_definition) throw;
    return b.InlineDefinition(node);
  }
}

Outcome StepUp(Node node, Builder& b) {
  int version = node.opset() + 1;
  while (FindSchema(node.op_type(), version) == node.schema()) ++version;
  Require(version >= kOldestOpset, "its form of opset {} is too old", node.opset());
  return Cross(node, b, AllAdapters().up.Find(node.op_type(), version), version);
}

}  // namespace

bool IsAt(Node node, int opset) {
  if (!IsConvertible(node)) return true;
  return !node.schema()->deprecated && FindSchema(node.op_type(), opset) == node.schema();
}

Outcome StepTowards(Node node, Builder& b, int goal) {
  if (node.callee()) return b.InlineDefinition(node);
  if (IsAt(node, goal)) return NoMatch();
  const Schema& schema = *node.schema();
  if (schema.deprecated) {
    const Adapter successor = AllAdapters().successor.Find(node.op_type(), schema.since_version);
    Require(successor != nullptr, "the standard has withdrawn this version of it");
    return successor(node, b);
  }
  return schema.since_version > goal ? StepDown(node, b) : StepUp(node, b);
}

Outcome StepTowardsItsTypes(Node node, Builder& b) {
  if (!IsConvertible(node) || !FindTypeError(node, *node.schema())) return NoMatch();
  for (int opset = node.opset() + 1; opset <= kNewestOpset; ++opset) {
    if (FindTypeError(node, *FindSchema(node.op_type(), opset))) continue;
    const bool can_return = AllAdapters().last_resort.Find(node.op_type(), opset) != nullptr;
    return opset <= b.options().highest_opset() || can_return ? StepTowards(node, b, opset)
                                                              : NoMatch();
  }
  return NoMatch();
}

}  // namespace onnxmend
