// NonMaxSuppression as a Loop that picks one box for each image and class on each trip. That needs
// no sorting, and memory that is linear in the boxes. The arithmetic is ONNX Runtime's, step by
// step, so that an overlap right at the threshold falls the same way.
#include "passes/fixed_size/suppression.h"

#include <cfloat>

#include "passes/decompose/while_loop.h"
#include "passes/fixed_size/demand.h"

namespace onnxmend::fixed_size {
namespace {

// Each is [images, 1, boxes]: the two low edges, the two high edges and the area.
Values EdgesOf(Builder& b, Value boxes, bool has_centres) {
  const Value columns = b.Transpose(boxes, {0, 2, 1});
  Values edges(4);
  for (const int64_t i : {0, 1}) {
    const Value first = b.Slice(columns, 1, i, i + 1);
    const Value second = b.Slice(columns, 1, i + 2, i + 3);
    edges[i] = has_centres ? first - second / 2 : b.Min(first, second);
    edges[i + 2] = has_centres ? first + second / 2 : b.Max(first, second);
  }
  edges.push_back((edges[2] - edges[0]) * (edges[3] - edges[1]));
  return edges;
}

// [images, classes, most]: the chosen boxes from the best down, and then -1. A score of minus
// infinity marks a box that is out.
Value Choose(Builder& b, const Values& edges, Value scores, Value threshold, Value trips,
             Value most) {
  const Value boxes = b.SizeOf(scores, 2);
  const Value positions = b.Arange(boxes);
  const Value slots = b.Arange(most);
  const Value offsets = b.Unsqueeze(b.Arange(b.SizeOf(scores, 0)) * boxes, {1, 2});
  Values lists;
  for (Value edge : edges) lists.push_back(b.Reshape(edge, {b.CountOf(edge)}));
  auto choose = [&](Value trip, Value /*condition*/, const Values& state) -> Values {
    const Value best = b.Op("ArgMax", {state[0]}, {{"axis", 2}});
    const Value top = b.Reduce("ReduceMax", state[0], {2}, true);
    const Value place = best + offsets;
    auto own = [&](int i) { return b.Gather(lists[i], place, 0); };
    auto overlap = [&](int i) {
      return b.Op("Relu", {b.Min(own(i + 2), edges[i + 2]) - b.Max(own(i), edges[i])});
    };
    const Value shared = overlap(0) * overlap(1);
    const Value is_out =
        (shared / (own(4) + edges[4] - shared) > threshold) | b.Equal(positions, best);
    return {b.Reduce("ReduceMax", top, {}) > -INFINITY, b.Where(is_out, -INFINITY, state[0]),
            b.Where(b.Equal(slots, trip) & (top > -INFINITY), best, state[1])};
  };
  const Value none = b.Full({b.ShapeOf(scores, 0, 2), most}, -1, DType::kInt64);
  return WhileLoop(b, trips, b.Cast(Operand(true), DType::kBool), {scores, none}, choose)[1];
}

}  // namespace

Outcome Suppress(Padder& p) {
  Builder& b = p.b;
  const Node node = p.node;
  Padded boxes = p.Input(0);
  Padded scores = p.Input(1);
  Require(boxes.counts.size() == 3 && scores.counts.size() == 3, "it needs three axes");
  p.Align({{&boxes, 0}, {&scores, 0}});
  p.Align({{&boxes, 1}, {&scores, 2}});
  boxes.buffer = p.Fit(boxes.buffer, 2, p.Scalar(4));
  auto setting = [&](int i) { return b.Reshape(p.Input(i).buffer, {}); };

  const Value real = scores.buffer;
  scores.buffer = b.Where(real > -FLT_MAX, real, -FLT_MAX);
  if (node.input(4)) scores.buffer = b.Where(real > setting(4), scores.buffer, -INFINITY);

  const Value wanted = p.Most(node.input(2) ? Operand(setting(2)) : 0, 0);
  Value most = p.Length(scores, 2);
  const std::optional<int64_t> given = p.ledger.Given(node.output(), 0);
  // One more than a given bound shows whether that is exceeded.
  for (const std::optional<Dim> limit : {BoundOf(DimOf(wanted)), Demand(node.output(), 0, false),
                                         given ? std::optional<Dim>(*given + 1) : std::nullopt}) {
    const bool is_set = limit && limit->constant().value_or(0) < INT32_MAX;
    if (const Value computed = is_set ? p.Compute(*limit) : Value()) most = p.Least(most, computed);
  }
  const Value chosen =
      Choose(b, EdgesOf(b, boxes.buffer, node.GetInt("center_point_box", 0) != 0),
             p.Masked(scores, -INFINITY), node.input(3) ? setting(3) : b.Cast(0, DType::kFloat32),
             DimOf(wanted).constant() >= INT32_MAX ? most : p.Least(most, wanted), most);

  const Value flat = b.Reshape(chosen, {b.CountOf(chosen)});
  const Padded found = Compact(p, flat > -1);
  const Value length = p.Bound(node.output(), 0, p.Length(found, 0));
  const bool is_single = DimsOf(chosen)[0] == 1 && DimsOf(chosen)[1] == 1;
  const Value places = b.Unsqueeze(b.Slice(found.buffer, 0, 0, length), {1});
  if (is_single) {
    const Value rows = b.Unsqueeze(b.Slice(flat, 0, 0, length), {1});
    return p.Finish({b.Concat({b.Full({length, 2}, 0, DType::kInt64), rows}, 1), found.counts});
  }
  const Value list = places / p.Most(most, 1);
  const Value classes = p.Most(b.SizeOf(chosen, 1), 1);
  const Value image = list / classes;
  return p.Finish(
      {b.Concat({image, list - image * classes, b.Gather(flat, places, 0)}, 1), found.counts});
}

}  // namespace onnxmend::fixed_size
