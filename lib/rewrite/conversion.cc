// The driver of conversions. An If or a Loop is rebuilt around a copy of its subgraphs, which is
// converted before the node's own results are chosen: they may depend on what comes out inside.
#include "onnxmend/conversion.h"

#include "lib/rewrite/driver.h"
#include "lib/rewrite/pass_manager.h"
#include "lib/rewrite/patch.h"
#include "lib/shapes/inference.h"
#include "onnxmend/analysis.h"

namespace onnxmend {

struct ConversionRun {
  const ValueConversion& conversion;
  Patterns patterns;
  absl::flat_hash_map<Value, Values> parts_of_joins;
};

namespace {

bool IsApart(const Ints& apart, int index) { return std::ranges::count(apart, index) > 0; }

// The tensors that stand for `value`, which flows into `like`, across the edge of a subgraph.
Values Flatten(ConversionBuilder& b, const ConversionRun& run, Value value, Value like) {
  if (!run.conversion.changes(like)) return {value};
  return run.parts_of_joins.contains(value) && value.facts().kind == ValueKind::kTensor
             ? b.PartsOf(value)
             : run.conversion.split(b, value, like);
}

// The reverse, for the `count` tensors from `next` on.
Value Restore(ConversionBuilder& b, const ConversionRun& run, Value like, size_t count,
              Values::const_iterator& next) {
  const auto first = std::exchange(next, next + static_cast<int64_t>(count));
  return run.conversion.changes(like) ? b.Join({first, next}, like) : *first;
}

Graph ConvertedCopy(ConversionBuilder& b, ConversionRun& run, Graph old,
                    const std::vector<Facts>& inputs,
                    const std::function<Values(const Values&)>& arguments) {
  const Graph copy =
      BuildSubgraph(b.patch(), std::string(old.name()), inputs,
                    [&](const Values& given) { return b.Inline(old, arguments(given)); });
  // Until it has its own, so that rules do not take it for the main graph.
  copy.impl()->parent = old.impl()->parent;
  auto on_bug = [](Node /*node*/, std::string_view what) {
    Decline(DeclineKind::kBug, "{}", what);
  };
  const absl::StatusOr<bool> walked = ApplyPatterns(
      *copy.impl(), {b.options(), run.patterns, WalkOrder::kHoldersOrNothing, nullptr, on_bug});
  if (!walked.ok()) throw std::runtime_error(std::string(walked.status().message()));
  return copy;
}

void Append(Values& list, const Values& more) { list.insert(list.end(), more.begin(), more.end()); }

}  // namespace

Values ConversionBuilder::PartsOf(Value value) {
  const auto found = run_.parts_of_joins.find(value);
  // A later rewrite may have replaced a part.
  auto is_gone = [](Value part) { return part && part.impl()->erased; };
  if (found != run_.parts_of_joins.end() && std::ranges::none_of(found->second, is_gone))
    return found->second;
  return run_.conversion.split(*this, value, value);
}

Value ConversionBuilder::Join(const Values& parts, Value like) {
  const Value joined = run_.conversion.join(*this, parts, like);
  if (joined.producer() && patch().IsNew(*joined.impl())) run_.parts_of_joins[joined] = parts;
  return joined;
}

Values ConversionBuilder::ConvertIf(
    Node node, const Ints& apart,
    const std::function<Values(const Values& own, const Values& other)>& yield) {
  auto copy = [&](std::string_view name) {
    return ConvertedCopy(*this, run_, node.GetGraph(name), {},
                         [](const Values&) { return Values(); });
  };
  const std::array<Graph, 2> branches = {copy("then_branch"), copy("else_branch")};
  const std::array<Values, 2> results = {branches[0].outputs(), branches[1].outputs()};
  auto is_carried = [&](int i) { return node.output(i).use_count() > 0 && !IsApart(apart, i); };
  std::vector<size_t> counts(node.num_outputs());
  std::array<Values, 2> outputs;
  for (const size_t side : {0, 1}) {
    outputs[side] = BuildAtEnd(patch(), *branches[side].impl(), [&] {
      Values tensors;
      for (int i = 0; i < node.num_outputs(); ++i) {
        if (!is_carried(i)) continue;
        const Values parts = Flatten(*this, run_, results[side][i], node.output(i));
        Require(side == 0 || counts[i] == parts.size(), "its branches yield different forms");
        counts[i] = parts.size();
        Append(tensors, parts);
      }
      if (yield) Append(tensors, yield(results[side], results[1 - side]));
      return tensors;
    });
  }
  Require(outputs[0].size() == outputs[1].size(), "its branches yield different forms");
  for (const size_t side : {0, 1}) SetOutputs(*branches[side].impl(), outputs[side]);

  const Values tensors =
      outputs[0].empty() ? Values()
                         : OpAt(kOpset, static_cast<int>(outputs[0].size()), "If", {node.input(0)},
                                {{"then_branch", branches[0]}, {"else_branch", branches[1]}});
  Values replacements;
  auto next = tensors.begin();
  for (int i = 0; i < node.num_outputs(); ++i)
    replacements.push_back(is_carried(i) ? Restore(*this, run_, node.output(i), counts[i], next)
                                         : Value());
  replacements.insert(replacements.end(), next, tensors.end());
  return replacements;
}

Values ConversionBuilder::ConvertLoop(
    Node loop, const Ints& apart, const Values& restarts,
    const std::function<Values(Graph body, const Values& carried)>& yield, Value limit) {
  const Graph old = loop.GetGraph("body");
  const Values likes = old.inputs();
  const int carried = loop.num_inputs() - 2;
  Operands operands = {limit ? limit : loop.input(0), loop.input(1)};
  // The parts of the old body's inputs have the facts that hold on every trip.
  std::vector<Facts> inputs;
  std::vector<size_t> counts(carried);
  for (int i = -2; i < carried; ++i) {
    if (IsApart(apart, i)) continue;
    const Value like = likes[i + 2];
    const Values parts =
        BuildAtEnd(patch(), *old.impl(), [&] { return Flatten(*this, run_, like, like); });
    for (Value part : parts) inputs.push_back({part.facts().kind, part.dtype(), part.shape()});
    if (i < 0) continue;
    counts[i] = parts.size();
    for (Value part : Flatten(*this, run_, loop.input(i + 2), like)) operands.emplace_back(part);
  }

  const Graph body = ConvertedCopy(*this, run_, old, inputs, [&](const Values& given) {
    Values arguments = {given[0], given[1]};
    auto next = given.begin() + 2;
    auto restart = restarts.begin();
    for (int i = 0; i < carried; ++i)
      arguments.push_back(IsApart(apart, i) ? *restart++
                                            : Restore(*this, run_, likes[i + 2], counts[i], next));
    return arguments;
  });
  const Values results = body.outputs();
  SetOutputs(*body.impl(), BuildAtEnd(patch(), *body.impl(), [&] {
    Values tensors = {results[0]};
    for (int i = 0; i < loop.num_outputs(); ++i) {
      if (IsApart(apart, i)) continue;
      const Value like = i < carried ? likes[i + 2] : old.output(i + 1);
      const Values parts = Flatten(*this, run_, results[i + 1], like);
      Require(i < carried || (parts.size() == 1 && parts[0].rank() == like.rank()),
              "what it stacks would change its shape");
      Append(tensors, parts);
    }
    if (yield) Append(tensors, yield(body, {results.begin() + 1, results.begin() + 1 + carried}));
    return tensors;
  }));

  const int count = body.num_outputs() - 1;
  const Values tensors =
      count == 0 ? Values() : OpAt(kOpset, count, "Loop", operands, {{"body", body}});
  for (Value input : body.inputs()) input.Declare(onnxmend::Describe(input.facts()));
  for (int i = 0; Value output : body.outputs())
    body.DeclareOutput(i++, onnxmend::Describe(output.facts()));

  Values replacements;
  auto next = tensors.begin();
  for (int i = 0; i < loop.num_outputs(); ++i) {
    if (IsApart(apart, i)) {
      replacements.emplace_back();
    } else {
      const Value like = i < carried ? likes[i + 2] : old.output(i + 1);
      replacements.push_back(Restore(*this, run_, like, i < carried ? counts[i] : 1, next));
    }
  }
  replacements.insert(replacements.end(), next, tensors.end());
  return replacements;
}

Outcome ConversionBuilder::CarryParts(Node node) {
  Values crossing = node.outputs();
  std::erase_if(crossing, [](Value value) { return value.use_count() == 0; });
  if (node.Is("Loop")) {
    crossing = node.GetGraph("body").inputs();
    Append(crossing, node.GetGraph("body").outputs());
  }
  auto changes = [&](Value value) { return value && run_.conversion.changes(value); };
  if (std::ranges::none_of(crossing, changes)) return NoMatch();
  return node.Is("Loop") ? ConvertLoop(node, {}, {}, nullptr) : ConvertIf(node, {}, nullptr);
}

absl::StatusOr<bool> PassContext::Convert(const ValueConversion& conversion) {
  ConversionRun run{conversion};
  for (const ValueConversion::Rule& rule : conversion.rules) {
    run.patterns.push_back({rule.op_types, rule.description, [&](Node node, Builder& plain) {
                              ConversionBuilder b(plain.patch(), run);
                              return rule.rewrite(node, b);
                            }});
  }
  return run_.Apply(run.patterns, WalkOrder::kHoldersFirst);
}

}  // namespace onnxmend
