// The conversion to sizes that do not depend on data, and the model's interface after it.
#include "onnxmend/fixed_size.h"
#include "passes/decompose/decompositions.h"
#include "passes/fixed_size/padder.h"
#include "passes/passes.h"

namespace onnxmend {
namespace fixed_size {
namespace {

const Rules& AllRules() {
  static const Rules* const rules = [] {
    auto* all = new Rules;
    for (auto add : {AddControlFlow, AddIndexing, AddLayers, AddLayout, AddReductions, AddReshapes,
                     AddSources, AddWindows})
      add(*all);
    return all;
  }();
  return *rules;
}

Values SplitWhole(Builder& /*b*/, Value value, Value /*like*/) {
  Require(!IsSizedByData(value), "'{}' has no fixed size", value.name());
  Values parts(value.rank() ? RankOf(value) + 1 : 1);
  parts[0] = value;
  return parts;
}

// A Pad, since a count may exceed the buffer's length.
Value Unpadded(Builder& b, const Values& parts, Ledger& ledger) {
  const int64_t rank = std::ssize(parts) - 1;
  Operands amounts(2 * rank, 0);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (parts[axis + 1]) amounts[rank + axis] = parts[axis + 1] - b.SizeOf(parts[0], axis);
  }
  const Value joined = b.Op("Pad", {parts[0], b.Vector(amounts)});
  joined.producer().SetDocString(std::string(kUnpadsNote));
  ledger.joins.insert(joined.producer());
  return joined;
}

bool HasName(Graph graph, std::string_view name) {
  for (int i = 0; i < graph.num_outputs(); ++i) {
    if (graph.output_name(i) == name) return true;
  }
  return std::ranges::count(graph.inputs(), name, &Value::name) > 0;
}

class Converter {
 public:
  Converter(Graph main, const Options& options)
      : main_(main), ledger_(main, options.bounds), shapes_(main.outputs().size()) {}

  absl::StatusOr<bool> Run(PassContext& context) {
    auto join = [this](Builder& b, const Values& parts, Value /*like*/) {
      return Unpadded(b, parts, ledger_);
    };
    auto rewrite = [this](Node node, ConversionBuilder& b) { return Rewrite(node, b); };
    return context.Convert({IsSizedByData, SplitWhole, join, {{{}, "node padded", rewrite}}});
  }

 private:
  Outcome Rewrite(Node node, ConversionBuilder& b) {
    Padder p(node, b, ledger_);
    if (ledger_.has_bounds() && !has_flag_) return AddFlag(b);
    if (ledger_.joins.contains(node)) return node.graph() == main_ ? Expose(p) : NoMatch();
    const Values inputs = node.Is("Loop") ? node.GetGraph("body").inputs() : node.inputs();
    if (!node.Is("NonZero") && std::ranges::none_of(inputs, IsSizedByData) &&
        std::ranges::none_of(node.outputs(), IsSizedByData)) {
      for (Value output : node.outputs()) ledger_.Meet(output);
      return NoMatch();
    }
    Require(node.schema() && !FindSignatureError(node, *node.schema()),
            "it is not known what it does with padding");
    const auto rule = AllRules().find(node.op_type());
    Outcome outcome = rule != AllRules().end()                ? rule->second(p)
                      : HasTrait(node, OpTrait::kElementwise) ? Elementwise(p)
                                                              : NoMatch();
    if (outcome.kind == Outcome::Kind::kNoMatch) {
      for (Value input : node.inputs()) p.Of(input);
      outcome = decompose::Decompose(node, b);
    }
    Require(outcome.kind != Outcome::Kind::kNoMatch, "there is no padded form of this {}",
            node.op_type());
    p.RaiseFlags();
    return outcome;
  }

  Outcome AddFlag(Builder& b) {
    has_flag_ = true;
    main_.InsertOutput(static_cast<int>(shapes_.size()), std::string(kBoundExceeded),
                       b.Cast(Operand(false), DType::kBool));
    b.Describe(fmt::format("output '{}' added", kBoundExceeded));
    return Updated();
  }

  // Gives the model the buffer and its true shape in place of an output.
  Outcome Expose(Padder& p) {
    const Value joined = p.node.output();
    if (!joined.is_output()) return NoMatch();
    const Values outputs = main_.outputs();
    const int index = static_cast<int>(std::ranges::find(outputs, joined) - outputs.begin());
    const Padded x = p.Of(joined);
    const Values counts = p.Counts(x);
    const Value shape = p.b.Vector({counts.begin(), counts.end()});
    const Value buffer = p.Masked(x, 0);

    main_.SetOutput(index, buffer);
    DeclaredType type = main_.output_type(index);
    type.shape = Describe(buffer.facts()).shape;
    main_.DeclareOutput(index, std::move(type));
    const auto place =
        std::ssize(shapes_) + std::count(shapes_.begin(), shapes_.begin() + index, true);
    main_.InsertOutput(static_cast<int>(place),
                       fmt::format("{}{}", main_.output_name(index), kTrueShapeSuffix), shape);
    shapes_[index] = true;
    p.b.Describe("output given its true shape");
    return Updated();
  }

  Graph main_;
  Ledger ledger_;
  // For each of the original outputs, whether one for its shape has been added.
  std::vector<bool> shapes_;
  bool has_flag_ = false;
};

absl::Status CheckNamesAreFree(Graph main, const Options& options) {
  std::vector<std::string> names;
  if (!options.bounds.empty()) names.emplace_back(kBoundExceeded);
  for (int i = 0; Value output : main.outputs()) {
    if (IsSizedByData(output))
      names.push_back(fmt::format("{}{}", main.output_name(i), kTrueShapeSuffix));
    ++i;
  }
  for (const std::string& name : names) {
    if (!HasName(main, name)) continue;
    return absl::InvalidArgumentError(fmt::format(
        "--fixed-size would add the output '{}', but the model has that name; rename it", name));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Run(PassContext& context) {
  if (!context.options().fixed_size) return false;
  const Graph main = context.model().graph();
  if (absl::Status status = CheckNamesAreFree(main, context.options()); !status.ok()) return status;
  absl::StatusOr<bool> changed = context.Apply(
      {{{"Scatter", "ScatterElements"}, "scatter of whole rows made a ScatterND", ScatterRows}});
  if (!changed.ok()) return changed;
  try {
    absl::StatusOr<bool> converted = Converter(main, context.options()).Run(context);
    return converted.ok() ? *converted || *changed : converted;
  } catch (const std::invalid_argument& fault) {
    return absl::InvalidArgumentError(fault.what());
  }
}

}  // namespace
}  // namespace fixed_size

Pass FixSizes() {
  return {.name = "fix-sizes",
          .summary = "Pads each value whose size depends on data to a bound, under --fixed-size.",
          .run = fixed_size::Run,
          .stage = Pass::Stage::kConvert,
          .repairs = {{{rules::kDataDependentSize}}}};
}

}  // namespace onnxmend
