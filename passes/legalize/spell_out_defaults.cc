// Where the target would ignore a setting, or has another default, the meaning is written out.
#include <limits>

#include "passes/legalize/remedies.h"
#include "passes/passes.h"

namespace onnxmend {
namespace legalize {
namespace {

// TensorRT's default of 0 drops boxes whose score is negative.
Outcome ScoreThreshold(Node node, Builder& b) {
  if (!node.input(2)) node.SetInput(2, b.Vector({0}));
  if (!node.input(3)) node.SetInput(3, b.Cast(Ints{0}, DType::kFloat32));
  node.SetInput(4, b.Constant(Tensor::FromFloats(DType::kFloat32, {1},
                                                 {std::numeric_limits<float>::lowest()})));
  return Updated();
}

// For a runtime that takes no threshold below 0. Ranks keep the order of the scores exactly, which
// a shift would not.
Outcome SuppressByRank(Node node, Builder& b) {
  const Value scores = node.input(1);
  if (node.input(4).number() == 0.0) return NoMatch();
  const Value count = b.SizeOf(scores, 2);
  const Value order = b.MultiOp(2, "TopK", {scores, b.Vector({count})})[1];
  const Value falling = b.Expand(b.CastLike(count - b.Arange(count), scores), {b.ShapeOf(scores)});
  Value ranks = b.Op("ScatterElements", {falling, order, falling}, {{"axis", 2}});
  if (node.input(4)) ranks = b.Where(scores > b.Reshape(node.input(4), {}), ranks, 0);
  const Value zero = b.Cast(Ints{0}, DType::kFloat32);
  return b.Recompute(node, {node.input(0), ranks, node.input(2) ? node.input(2) : b.Vector({0}),
                            node.input(3) ? node.input(3) : zero, zero});
}

// remove-no-ops leaves such an Identity.
Outcome CopyState(Node loop, Builder& b) {
  Values results = b.Clone(loop).outputs();
  for (int i = 0; i < loop.num_outputs(); ++i) {
    if (loop.output(i).is_output()) results[i] = b.Op("Identity", {results[i]});
  }
  return results;
}

Outcome ScalarCounter(Node node, Builder& b) {
  for (int i = 0; i < node.num_inputs(); ++i) {
    const Value x = node.input(i);
    if (x.is_input() && x.graph().parent().Is("Loop") && x == x.graph().inputs().front())
      node.SetInput(i, b.Reduce("ReduceMax", x, {}));
  }
  return Updated();
}

Value SliceOfSomething(Builder& b, Value empty) {
  Ints sizes = empty.constant()->shape();
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis] == 0) axes.push_back(axis), sizes[axis] = 1;
  }
  const Ints zeros(axes.size());
  return b.Op("Slice", {b.Full({sizes}, 0, TypeOf(empty)), zeros, zeros, axes});
}

Outcome SliceToNothing(Node node, Builder& b) {
  if (!node.Is("Loop")) return SliceOfSomething(b, node.output());
  for (int i = 0; Value input : node.inputs()) {
    if (input.is_literal() && input.constant() && input.constant()->size() == 0)
      node.SetInput(i, SliceOfSomething(b, input));
    ++i;
  }
  return Updated();
}

Outcome SelectInVector(Node where, Builder& b) {
  const Ints sizes = where.output().static_shape().value();
  auto flat = [&](int i) { return b.Reshape(b.Expand(where.input(i), {sizes}), {-1}); };
  return b.Reshape(b.Op("Where", {flat(0), flat(1), flat(2)}), {sizes});
}

Outcome SliceShape(Node node, Builder& b) {
  return b.ShapeOf(node.input(0), node.GetInt("start", 0), node.GetInt("end", INT64_MAX));
}

Outcome SumOfNoAxes(Node node, Builder& b) { return b.Op("Identity", {node.input(0)}); }

// Linear is the default under both its names. Cubic needs an older opset, or is decomposed.
Outcome OmitMode(Node node, Builder& /*unused*/) {
  Require(node.GetString("mode", "") == "linear", "it needs an opset from 16 to 19");
  node.RemoveAttribute("mode");
  return Updated();
}

Outcome Sort(Node node, Builder& /*unused*/) {
  if (!node.FindAttribute("sorted")) return NoMatch();
  node.RemoveAttribute("sorted");
  return Updated();
}

// Sizes serve an empty axis too, which num_outputs does not in ONNX Runtime.
Outcome SplitBySizes(Node node, Builder& b) {
  if (!node.input(1)) {
    Require(!node.FindAttribute("num_outputs"), "it is not known how many parts are meant");
    const int64_t count = node.num_outputs();
    const Value whole = b.SizeOf(node.input(0), node.GetInt("axis", 0));
    const Value part = (whole + (count - 1)) / count;
    node.SetInput(1, b.Vector({b.Expand(part, {count - 1}), whole - part * (count - 1)}));
  }
  node.RemoveAttribute("num_outputs");
  return Updated();
}

// To reverse one element is to reverse none.
Outcome ReverseAtLeastOne(Node node, Builder& b) {
  const Value lengths = node.input(1);
  const Value is_raised =
      b.Equal(lengths, 0) & (b.SizeOf(node.input(0), node.GetInt("time_axis", 0)) > 0);
  node.SetInput(1, b.Where(is_raised, 1, lengths));
  return Updated();
}

Outcome MaxWithZero(Node node, Builder& b) { return b.Max(node.input(0), 0); }

// Without its remainder, the dividend gives the same quotient in floats as in integers.
Outcome DivideEvenly(Node node, Builder& b) {
  const Value x = node.input(0);
  return (x - b.Op("Mod", {x, node.input(1)}, {{"fmod", 1}})) / node.input(1);
}

// The masked boxes get no samples, and so average 0 / 0. Their sizes are rounded as RoiAlign's are.
Outcome MaskEmptyBoxes(Node node, Builder& b) {
  const Value corners = node.input(1) * node.GetFloat("spatial_scale", 1) - 0.5;
  const Value sizes = b.Slice(corners, 1, 2, 4) - b.Slice(corners, 1, 0, 2);
  const Value is_empty = b.Unsqueeze(b.Reduce("ReduceMin", sizes, {1}) <= 0, {1, 2, 3});
  return b.Where(is_empty, 0, b.Recompute(node, node.inputs())[0]);
}

}  // namespace
}  // namespace legalize

Pass SpellOutDefaults() {
  using namespace legalize;  // NOLINT(google-build-using-namespace)
  using namespace rules;     // NOLINT(google-build-using-namespace)
  return RepairPass(
      "spell-out-defaults", "Writes out what the target would otherwise read differently.",
      {{{kImplicitScoreThreshold},
        {"NonMaxSuppression"},
        "NonMaxSuppression given its score threshold",
        ScoreThreshold},
       {{kImplicitScoreThreshold, kOperatorForm},
        {"NonMaxSuppression"},
        "NonMaxSuppression given its scores' ranks",
        SuppressByRank},
       {{kVectorCounter}, {}, "Loop's counter made a scalar", ScalarCounter},
       {{kEmptyConstant},
        {"Constant", "Identity", "Loop"},
        "empty constant made a Slice",
        SliceToNothing},
       {{kShapeTensorRank}, {"Where"}, "Where on sizes flattened", SelectInVector},
       {{kReturnedState}, {"Loop"}, "Loop's result copied", CopyState},
       {{kShapeRange, kOperatorForm}, {"Shape"}, "Shape's start and end made a Slice", SliceShape},
       {{kEmptyReduction}, {"ReduceSum"}, "ReduceSum over no axes removed", SumOfNoAxes},
       {{kGridSampleMode, kOperatorForm},
        {"GridSample"},
        "GridSample's mode left to the default",
        OmitMode},
       {{kSplitCount}, {"Split"}, "Split given its sizes", SplitBySizes},
       {{kEmptyReversal},
        {"ReverseSequence"},
        "ReverseSequence kept from lengths of 0",
        ReverseAtLeastOne},
       {{kUnsortedTopK, kOperatorForm}, {"TopK"}, "TopK made to sort", Sort},
       {{kIntegerRelu}, {"Relu"}, "Relu of integers made a Max", MaxWithZero},
       {{kFusedDivision}, {"Div"}, "integer Div freed of its remainder", DivideEvenly},
       {{kEmptyBoxes}, {"RoiAlign"}, "RoiAlign's empty boxes set to zero", MaskEmptyBoxes},
       {{kRecurrentLayout, kOperatorForm},
        {"GRU", "LSTM", "RNN"},
        "recurrent layer transposed",
        PutTimeFirst},
       {{kUncountedScan, kDynamicScan}, {"Loop"}, "Loop given its trip count", CountTrips}});
}

}  // namespace onnxmend
