// The conversion between float32 and the 16-bit floats. A value's one part is itself in the new
// type.
#include "onnxmend/conversion.h"
#include "onnxmend/weights.h"
#include "passes/passes.h"
#include "passes/precision/plan.h"

namespace onnxmend {
namespace precision {
namespace {

struct Heading {
  const char* rule;
  const char* title;
};

// By Cause.
constexpr std::array<Heading, 6> kHeadings = {{
    {"float32-asked", "kept in float32 as asked"},
    {"float32-exact", "kept in float32 for exact sizes, indices or coordinates"},
    {"float32-range", "kept in float32 for numbers that 16 bits cannot hold"},
    {"float32-sum", "kept in float32 for a sum that can overflow"},
    {"float32-quantized", "kept in float32 beside quantized values"},
    {"float32-target", "kept in float32 for the target"},
}};

class Converter {
 public:
  Converter(PassContext& context, DType to, Plan plan)
      : context_(context), to_(to), plan_(std::move(plan)) {}

  absl::StatusOr<bool> Run() {
    const std::string moved = fmt::format("node moved to {}", Name(to_));
    absl::StatusOr<bool> changed = context_.Convert(
        {[this](Value value) { return Changes(value); },
         [this](Builder& b, Value value, Value /*like*/) { return Values{InNewType(b, value)}; },
         [](Builder& b, const Values& parts, Value like) { return b.CastLike(parts[0], like); },
         {{{"If", "Loop"}, moved, [this](Node node, auto& b) { return Carry(node, b); }},
          {{"Cast"}, "", [this](Node node, auto& b) { return SkipOldType(node, b); }},
          {{}, moved, [this](Node node, auto& b) { return Move(node, b); }}}});
    for (Node node : context_.model().graph().AllNodes()) {
      const auto kept = plan_.kept.find(FirstResult(node).name());
      if (kept == plan_.kept.end() || node.Is("Cast")) continue;
      const Heading& heading = kHeadings.at(static_cast<size_t>(kept->second.cause));
      context_.Warn(node, heading.rule, heading.title, kept->second.detail);
    }
    return changed;
  }

 private:
  bool narrows() const { return to_ != DType::kFloat32; }

  bool IsOld(Value value) const {
    return value.facts().kind == ValueKind::kTensor && !value.facts().has_element &&
           IsFloat(value.dtype()) && BitWidth(value.dtype()) == (narrows() ? 32 : 16);
  }

  // What has no name was made for an edge that the plan leaves wide.
  bool Changes(Value value) const {
    return IsOld(value) &&
           (!narrows() || (!value.name().empty() && !plan_.wide.contains(value.name())));
  }

  Outcome Carry(Node node, ConversionBuilder& b) const {
    if (node.Is("If")) return b.CarryParts(node);
    // What a trip hands on takes the type of the state, and only what it stacks has its own.
    Values deciding = node.GetGraph("body").inputs();
    const Values results = node.GetGraph("body").outputs();
    deciding.insert(deciding.end(), results.begin() + node.num_inputs() - 1, results.end());
    return std::ranges::any_of(deciding, [&](Value v) { return Changes(v); }) ? b.CarryParts(node)
                                                                              : NoMatch();
  }

  bool IsThereInNewType(Value value) const {
    return value.producer().Is("Cast") && value.producer().input(0).dtype() == to_;
  }

  Value InNewType(Builder& b, Value value) const {
    const Node maker = value.producer();
    const DType from = maker.Is("Cast") ? maker.input(0).dtype() : DType::kUnknown;
    if (from == to_ || from == DType::kBool || (!narrows() && from != DType::kUnknown))
      return b.Cast(maker.input(0), to_);
    if (maker.Is("ConstantOfShape") && to_ != DType::kBFloat16) {
      const std::optional<Tensor> fill = maker.Get<Tensor>("value");
      return b.Full({maker.input(0)}, fill ? fill->FloatAt(0) : 0.0, to_);
    }
    // A weight that is still needed as it is would be in the file twice.
    auto stays = [&](Use use) { return plan_.kept.contains(FirstResult(use.node).name()); };
    if (!value.is_literal() || !value.constant() ||
        (ByteSize(*value.constant()) >= kSmallestDerived &&
         std::ranges::any_of(value.uses(), stays)))
      return b.Cast(value, to_);
    return b.ConstantFrom(value, Name(to_), [&](const Tensor& t) { return DeriveCast(t, to_); });
  }

  Outcome SkipOldType(Node cast, Builder& b) const {
    const Value x = cast.input(0);
    if (!IsOld(x) || (!IsThereInNewType(x) && (!x.is_literal() || narrows()))) return NoMatch();
    return b.CastLike(InNewType(b, x), cast.output());
  }

  // It looks at attributes, bits or containers, where the type is part of the meaning.
  static bool IsTiedToItsTypes(Node node) {
    auto is_container = [](Value value) {
      return value && (value.facts().kind != ValueKind::kTensor || value.facts().has_element);
    };
    return !node.subgraphs().empty() || node.Is("BitCast") || node.Is("Cast") ||
           node.FindAttribute("dtype") || node.GetInt("output_dtype", 0) != 0 ||
           std::ranges::any_of(node.inputs(), is_container) ||
           std::ranges::any_of(node.outputs(), is_container);
  }

  std::optional<std::string> FindObjection(Node node, Node copy) const {
    if (FindTypeError(copy, *SignatureOf(copy)))
      return fmt::format("{} takes no {} at opset {}", node.op_type(), Name(to_), node.opset());
    for (const Violation& violation : context_.Violations(copy)) {
      if (!context_.Violates(node, RuleId(violation.rule->id))) return violation.detail;
    }
    return std::nullopt;
  }

  Outcome Move(Node node, ConversionBuilder& b) {
    const Schema* schema = SignatureOf(node);
    const std::string key(FirstResult(node).name());
    if (!schema || plan_.kept.contains(key) || plan_.wide.contains(key) ||
        FindSignatureError(node, *schema) || FindTypeError(node, *schema) || IsTiedToItsTypes(node))
      return NoMatch();
    Values moved;
    for (int i = 0; i < node.num_inputs(); ++i) {
      const bool is_setting = narrows() && i > 0 && (node.Is("Resize") || node.Is("Upsample"));
      if (IsOld(node.input(i)) && !is_setting) moved.push_back(node.input(i));
    }
    auto is_ready = [&](Value value) { return IsThereInNewType(value); };
    const bool gains = !narrows() || !OnlyFollows(node) || std::ranges::any_of(moved, is_ready) ||
                       (IsOld(node.output()) && std::ranges::all_of(moved, &Value::is_literal));
    if (moved.empty() || !gains) return NoMatch();

    Builder::Replacements replacements;
    for (Value input : moved) replacements.emplace_back(input, b.PartsOf(input)[0]);
    const Node copy = b.Clone(node, replacements);
    if (const auto objection = narrows() ? FindObjection(node, copy) : std::nullopt) {
      plan_.kept.try_emplace(key, Reason{Cause::kTarget, *objection});
      return NoMatch();
    }
    Values results = copy.outputs();
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (results[i].dtype() != node.output(i).dtype())
        results[i] = b.Join({results[i]}, node.output(i));
    }
    return results;
  }

  PassContext& context_;
  DType to_;
  Plan plan_;
};

absl::StatusOr<bool> Run(PassContext& context) {
  const Options& options = context.options();
  if (options.precision == Precision::kAsItIs) return false;
  if (options.precision == Precision::kFloat32)
    return Converter(context, DType::kFloat32, {}).Run();
  const Graph main = context.model().graph();
  int unnamed = 0;
  for (Node node : main.AllNodes()) {
    Values values = node.outputs();
    for (Graph subgraph : node.subgraphs())
      std::ranges::copy(subgraph.inputs(), std::back_inserter(values));
    for (Value value : values) {
      if (value && value.name().empty())
        value.SetName(fmt::format("{}_value_{}", node.op_type(), unnamed++));
    }
  }
  const bool is_half = options.precision == Precision::kFloat16;
  const absl::StatusOr<Peaks> peaks =
      is_half && options.measure_peaks ? options.measure_peaks(context.model()) : Peaks();
  if (!peaks.ok()) return peaks.status();
  context.Record("value's range measured", std::ssize(*peaks));
  if (!peaks->empty()) {
    auto holds_graphs = [](Node node) { return !node.subgraphs().empty(); };
    context.Record("If or Loop whose inside was not measured",
                   std::ranges::count_if(main.nodes(), holds_graphs));
  }
  return Converter(context, is_half ? DType::kFloat16 : DType::kBFloat16,
                   PlanNarrowing(main, options, *peaks))
      .Run();
}

}  // namespace
}  // namespace precision

Pass ConvertPrecision() {
  return {.name = "convert-precision",
          .summary = "Computes in another float type, under --float16, --bfloat16 or --float32.",
          .run = precision::Run,
          .stage = Pass::Stage::kConvert};
}

}  // namespace onnxmend
