#include <algorithm>

#include "onnxmend/hypothesis.h"
#include "passes/control_flow/branches.h"

namespace onnxmend::control_flow {
namespace {

// The If again, with `finish` applied to each result of each branch.
Values Rebuild(Node if_node, Builder& b, const std::function<Value(int, Value, bool)>& finish) {
  auto branch = [&](bool then) {
    Values results = b.Inline(Branch(if_node, then));
    for (int i = 0; i < std::ssize(results); ++i) results[i] = finish(i, results[i], then);
    return results;
  };
  return b.If(if_node.input(0), [&] { return branch(true); }, [&] { return branch(false); });
}

Shape PlainShape(Node if_node, bool then, int output) {
  Hypothesis plain(if_node.graph());
  plain.Run(Branch(if_node, then));
  return plain.Of(Branch(if_node, then).output(output)).shape.value();
}

// A branch that squeezes an axis is defined only under its condition, so its shape may be stated in
// any way that holds there.
bool IsOnlyDefinedWhenTaken(Node if_node, bool then) {
  Hypothesis plain(if_node.graph());
  return std::ranges::any_of(Branch(if_node, then).nodes(), [&](Node node) {
    plain.Run(node);
    const std::optional<Shape> before = plain.Of(node.input(0)).shape;
    const std::optional<Shape> after = plain.Of(node.output()).shape;
    return node.Is("Squeeze") && before && after && Product(*before) != Product(*after);
  });
}

}  // namespace

Outcome GiveCommonType(Node if_node, Builder& b) {
  std::vector<DType> types;
  for (int i = 0; i < if_node.num_outputs(); ++i) {
    const Value then = Branch(if_node, true).output(i);
    const Value otherwise = Branch(if_node, false).output(i);
    Require(then.facts().kind == otherwise.facts().kind,
            "one branch yields a tensor and the other a sequence");
    types.push_back(PromoteTypes(TypeOf(then), TypeOf(otherwise)));
    Require(types.back() != DType::kUnknown, "{} and {} have no common type", Name(then.dtype()),
            Name(otherwise.dtype()));
  }
  b.Describe("If's branches cast to one type");
  return Rebuild(if_node, b, [&](int i, Value result, bool) { return b.Cast(result, types[i]); });
}

Outcome GiveCommonShape(Node if_node, Builder& b) {
  struct Plan {
    // Null where the shapes agree.
    Value shape;
    // The one branch that is reshaped; otherwise both are flattened, and reshaped after the If.
    std::optional<bool> restated;
  };
  std::vector<Plan> plans(if_node.num_outputs());
  const std::optional<Dim> condition = ConditionOf(if_node);
  for (int i = 0; i < if_node.num_outputs(); ++i) {
    const Shape then = PlainShape(if_node, true, i);
    const Shape otherwise = PlainShape(if_node, false, i);
    if (then == otherwise) continue;
    for (const bool special : {true, false}) {
      if (!condition || !IsOnlyDefinedWhenTaken(if_node, special)) continue;
      Hypothesis taken(if_node.graph());
      taken.Assume(special ? *condition : !*condition);
      auto same = [&](Dim x, Dim y) { return taken.Simplify(x) == taken.Simplify(y); };
      if (std::ranges::equal(then, otherwise, same))
        plans[i] = {b.Materialize(special ? otherwise : then, AllReads(if_node)), special};
    }
    if (!plans[i].shape && Product(then) == Product(otherwise)) {
      const Value first = b.Materialize(then, AllReads(if_node));
      const Value second = b.Materialize(otherwise, AllReads(if_node));
      if (first && second)
        plans[i] = {b.Where(b.Reshape(if_node.input(0), {1}), first, second), std::nullopt};
    }
    if (!plans[i].shape) return NoMatch();
  }

  Values results = Rebuild(if_node, b, [&](int i, Value result, bool then) {
    if (!plans[i].shape || plans[i].restated == !then) return result;
    return plans[i].restated ? b.Op("Reshape", {result, plans[i].shape}, {{"allowzero", 1}})
                             : b.Reshape(result, {-1});
  });
  const Node rebuilt = results[0].producer();
  if (!rebuilt.Is("If") || CompareBranches(rebuilt) != Agreement::kEqualShapes) return NoMatch();
  for (size_t i = 0; i < results.size(); ++i) {
    if (plans[i].shape && !plans[i].restated) results[i] = b.Reshape(results[i], {plans[i].shape});
  }
  b.Describe("If's branches given one shape");
  return results;
}

}  // namespace onnxmend::control_flow
