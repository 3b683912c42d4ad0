#include <algorithm>

#include "onnxmend/analysis.h"
#include "onnxmend/definitions.h"
#include "onnxmend/registry.h"
#include "passes/foreign/in_place.h"
#include "passes/foreign/lowerings.h"
#include "passes/passes.h"

namespace onnxmend {
namespace {

std::string DescribeArguments(Node node) {
  std::string text;
  for (Value input : node.inputs()) {
    text += (text.empty() ? "" : ", ") + (input ? ToString(input.facts()) : "None");
  }
  for (const Attribute& attribute : node.attributes()) {
    if (attribute.name() != "operator" && attribute.name() != "overload_name")
      text += (text.empty() ? "" : ", ") + attribute.name() + "=...";
  }
  return text;
}

bool IsObscure(Value value) {
  return value && value.facts().kind != ValueKind::kSequence &&
         (value.dtype() == DType::kUnknown || !value.rank());
}

// The user knows more than we do in three ways.
[[noreturn]] void DeclineWithAdvice(Node node, const Options& options, std::string_view problem) {
  const bool hides_types = !options.Assumes("declared-shapes") && !node.output().uses().empty();
  Decline(DeclineKind::kAdvised,
          "{}; supply a definition with --define FILE, or leave it to a plugin with --keep {}{}",
          problem, QualifiedName(node),
          hides_types ? "; --assume declared-shapes trusts the file's shapes for its outputs" : "");
}

DType DeclaredElementType(Value value) {
  const std::vector<int> places = value.output_positions();
  return (places.empty() ? value.declared_type() : value.graph().output_type(places[0])).dtype;
}

// A plugin's int32 indices are often int64 in the stand-in that the exporter traced, and the file
// was typed by that.
void MatchIndexTypes(Builder& b, Node node, Values& results) {
  auto is_index = [](DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; };
  for (int i = 0; i < std::min<int64_t>(node.num_outputs(), std::ssize(results)); ++i) {
    const DType declared = DeclaredElementType(node.output(i));
    if (is_index(declared) && is_index(results[i].dtype()))
      results[i] = b.Cast(results[i], declared);
  }
}

// Adds what to do next to a reason that does not say.
Outcome LowerOrAdvise(const Overload& overload, Builder& b, const Arguments& arguments) {
  try {
    return overload.lower(b, arguments);
  } catch (const Declined& declined) {
    const std::string_view reason = declined.what();
    if (declined.kind() == DeclineKind::kAdvised) throw;
    const Node node = arguments.node();
    Require(declined.kind() != DeclineKind::kNotInferred ||
                std::ranges::none_of(node.inputs(), IsObscure),
            DeclineKind::kAdvised, "{}; repair what computes it first{}", reason,
            b.options().Assumes("declared-shapes")
                ? ", or declare its type and shape in the file"
                : ", or let --assume declared-shapes trust the file's shapes");
    DeclineWithAdvice(node, b.options(), reason);
  }
}

// What is found out about the model before anything is lowered.
struct Overview {
  std::optional<Version> torch;
  absl::flat_hash_map<Node, std::string> visible_writes;
  // The registry's.
  Lowerings added;
};

// The user's go first.
std::vector<const Overload*> FindOverloads(const std::string& name, const Lowerings& added) {
  std::vector<const Overload*> overloads;
  for (const Lowerings* table : {&added, &BuiltinLowerings()}) {
    const auto found = table->all().find(name);
    if (found == table->all().end()) continue;
    for (const Overload& overload : found->second) overloads.push_back(&overload);
  }
  return overloads;
}

// An operator that works in place gives a result of its first operand's type.
Outcome AsWrittenInPlace(Builder& b, Node node, Outcome outcome) {
  if (!outcome.values.empty()) outcome.values[0] = b.CastLike(outcome.values[0], node.input(0));
  return outcome;
}

Outcome LowerNode(Node node, Builder& b, const Definitions& definitions, const Overview& overview) {
  if (node.is_standard() || node.callee() || b.options().Keeps(node)) return NoMatch();
  const std::string name = QualifiedName(node);
  const std::string shown = name.substr(name.starts_with("::") ? 2 : 0);
  if (std::optional<Values> results = definitions.Inline(b, node, name)) {
    b.Describe(shown + " replaced by its definition");
    return *std::move(results);
  }
  if (b.target().Runs(node) && !b.options().Avoids(node) && !overview.added.all().contains(name))
    return NoMatch();
  Require(name != "aten::Placeholder",
          "the exporter lost the operands of {}; export again at opset 11 or later",
          node.GetString("name", "this node"));
  if (const auto write = overview.visible_writes.find(node); write != overview.visible_writes.end())
    Decline("{}", write->second);
  const PureForm pure = PureFormOf(name);
  const std::vector<const Overload*> overloads = FindOverloads(pure.name, overview.added);
  if (overloads.empty())
    DeclineWithAdvice(node, b.options(), fmt::format("no lowering for {} is known", shown));
  for (const Overload* overload : overloads) {
    if (const std::optional<Binding> binding = Bind(node, overload->signature, b, overview.torch)) {
      b.Describe(shown + " lowered");
      Outcome outcome = LowerOrAdvise(*overload, b, Arguments(*binding));
      if (!name.starts_with("aten::") && !name.starts_with("prim::"))
        MatchIndexTypes(b, node, outcome.values);
      return pure.is_in_place ? AsWrittenInPlace(b, node, outcome) : outcome;
    }
  }
  DeclineWithAdvice(node, b.options(),
                    fmt::format("its arguments ({}) do not fit {}", DescribeArguments(node),
                                overloads.front()->signature.text));
}

// Users may decline by a std::logic_error, which from this pass would count as a bug of ours.
Lower AsUsersLowering(Lower lower) {
  return [lower = std::move(lower)](Builder& b, const Arguments& arguments) {
    try {
      return lower(b, arguments);
    } catch (const std::logic_error& error) {
      Decline("its operands do not fit together ({})", error.what());
    }
  };
}

absl::StatusOr<bool> LowerAll(PassContext& context) {
  for (const std::string& name : context.options().keep) {
    if (name.find("::") != std::string::npos && !name.ends_with("::")) continue;
    return absl::InvalidArgumentError(
        fmt::format("--keep takes DOMAIN::OP, or ::OP for the default domain, and not '{}'", name));
  }
  const absl::StatusOr<Definitions> definitions = Definitions::Load(context.options().define);
  if (!definitions.ok()) return definitions.status();
  Overview overview = {TorchVersionOf(context.model()), FindVisibleWrites(context.model().graph())};
  for (const Lowering& lowering : context.registry().lowerings())
    overview.added.Add(lowering.signature, AsUsersLowering(lowering.lower));
  return context.Apply({{{}, "", [&](Node node, Builder& b) {
                           return LowerNode(node, b, *definitions, overview);
                         }}});
}

}  // namespace

void Lowerings::Add(std::string_view signature, Lower lower, std::string limits) {
  Signature parsed = ParseSignature(signature);
  std::vector<Overload>& overloads = table_[parsed.name];
  overloads.push_back({std::move(parsed), std::move(lower), std::move(limits)});
}

void Lowerings::AddAlias(const std::string& name, const std::string& original) {
  const auto found = table_.find(original);
  if (found == table_.end()) return;
  for (const Overload& overload : found->second) {
    const std::string& text = overload.signature.text;
    Add(name + text.substr(text.find('(')), overload.lower, overload.limits);
  }
}

const Lowerings& BuiltinLowerings() {
  static const Lowerings* const lowerings = [] {
    auto* table = new Lowerings;
    AddAtenLowerings(*table);
    AddCustomLowerings(*table);
    return table;
  }();
  return *lowerings;
}

Pass LowerForeign() {
  return {"lower-foreign", "Replaces ATen fallbacks and known custom operators by standard ones.",
          LowerAll};
}

}  // namespace onnxmend
