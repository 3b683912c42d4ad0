// TensorRT works out sizes before it runs anything, and cannot do that with a scatter, a OneHot or,
// in older versions, some gathers.
#include <absl/container/flat_hash_set.h>

#include "onnxmend/analysis.h"
#include "passes/passes.h"
#include "passes/shape_tensors/rows.h"

namespace onnxmend {
namespace shape_tensors {
namespace {

// The run-time form of a scatter compares every row with every position.
constexpr int64_t kMostRows = 1024;

Value FromElements(Node node, Builder& b) {
  const Facts& facts = node.output().facts();
  const Value elements = facts.elements ? b.Materialize(*facts.elements, node.inputs()) : Value();
  return elements ? b.Reshape(b.Cast(elements, facts.dtype), {facts.static_shape().value()})
                  : Value();
}

Value OneHotByComparing(Node node, Builder& b) {
  const Value indices = b.Cast(node.input(0), DType::kInt64);
  const int64_t axis = AxisOf(node.output(), node.GetInt("axis", -1));
  const Value depth = b.Reshape(b.Cast(node.input(1), DType::kInt64), {});
  const Value places = b.Unsqueeze(b.Arange(depth), Iota(1, RankOf(node.output()) - axis));
  const Value hot = b.Unsqueeze(b.Where(indices < 0, indices + depth, indices), {axis});
  return b.Gather(node.input(2), b.Cast(b.Equal(hot, places), DType::kInt64), 0);
}

Value PlainGather(Node node, Builder& b) {
  const Value indices = node.input(1);
  if (node.Is("GatherND") && node.GetInt("batch_dims", 0) == 0 &&
      DimsOf(indices).at(AxisOf(indices, -1)) == 1) {
    return b.Gather(node.input(0), b.Squeeze(indices, {RankOf(indices) - 1}), 0);
  }
  const Rows rows = AsRows(node, b);
  return b.Reshape(b.Gather(rows.data, rows.positions, 0),
                   {b.ShapeOf(indices, 0, RankOf(indices) - (node.Is("GatherND") ? 1 : 0)),
                    b.ShapeOf(rows.data, 1)});
}

// Each row of the result is a pick from the data followed by the updates: the last update that goes
// there, or else its old self.
Value ScatterByPicking(Node node, Builder& b) {
  const Rows rows = AsRows(node, b);
  const std::optional<int64_t> count = DimsOf(rows.data).at(0).constant();
  Require(count && *count <= kMostRows,
          "it writes into data of size {}, too large for a size computation",
          ToString(DimsOf(node.input(0))));
  const Value own = b.Unsqueeze(b.Arange(*count), {1});
  const Value matches = b.Equal(own, rows.positions);
  const std::string reduction = node.GetString("reduction", "none");
  Value written;
  if (reduction == "none") {
    const Value sources = b.Where(matches, b.Arange(b.SizeOf(rows.positions, 0)) + *count, own);
    written = b.Gather(b.Concat({rows.data, rows.updates}, 0),
                       b.Reduce("ReduceMax", b.Concat({own, sources}, 1), {1}), 0);
  } else {
    written = CombineMatches(b, reduction, rows.data, matches, rows.updates);
  }
  return b.Reshape(written, {b.ShapeOf(node.input(0))});
}

Outcome WithPlainerOperators(Node node, Builder& b) {
  b.Describe(fmt::format("{} that computes a size folded", node.op_type()));
  if (node.Is("OneHot")) return OneHotByComparing(node, b);
  return node.input(2) ? ScatterByPicking(node, b) : PlainGather(node, b);
}

}  // namespace
}  // namespace shape_tensors

Pass FoldShapeTensors() {
  const std::vector<std::string> op_types = {"GatherElements", "GatherND",        "OneHot",
                                             "Scatter",        "ScatterElements", "ScatterND"};
  Pass pass = RepairPass(
      "fold-shape-tensors",
      "Rebuilds sizes that scatters, gathers or OneHot compute from constants and live dimensions.",
      {{{rules::kShapeTensor},
        op_types,
        "size computed by plainer operators",
        shape_tensors::WithPlainerOperators}});
  // Sizes whose elements are known are simpler written out, on any target.
  pass.run = [op_types, repairs = pass.repairs](PassContext& context) {
    std::optional<absl::flat_hash_set<Value>> sizes;
    auto fold = [&](Node node, Builder& b) -> Outcome {
      if (!node.output().facts().elements) return NoMatch();
      if (!sizes) {
        const Values found = FindShapeTensors(context.model().graph());
        sizes.emplace(found.begin(), found.end());
      }
      b.Describe(fmt::format("{} that computes a size folded", node.op_type()));
      const Value folded =
          sizes->contains(node.output()) ? shape_tensors::FromElements(node, b) : Value();
      return folded ? Outcome(folded) : NoMatch();
    };
    return context.Legalize(repairs, {{op_types, "", fold}});
  };
  return pass;
}

}  // namespace onnxmend
