#include "passes/decompose/while_loop.h"

#include "onnxmend/analysis.h"

namespace onnxmend {

Values WhileLoop(Builder& b, Value trips, Value condition, const Values& initial,
                 const WhileBody& body) {
  Value goes_on;
  auto counted_body = [&](Value counter, const Values& carried) {
    Values results = body(counter, counter.graph().input(1), carried);
    goes_on = results.at(0);
    results.erase(results.begin());
    return results;
  };
  const Node draft = b.Loop(1, initial, counted_body).at(0).producer();
  Require(draft.Is("Loop"), "its results are constant");
  draft.SetInput(0, trips);
  draft.SetInput(1, condition);
  draft.GetGraph("body").SetOutput(0, goes_on);

  // The draft's facts are those of a counted Loop. A copy is inferred afresh.
  const Node loop = b.Clone(draft);
  const Graph graph = loop.GetGraph("body");
  for (Value input : graph.inputs()) input.Declare(Describe(input.facts()));
  for (int i = 0; Value output : graph.outputs())
    graph.DeclareOutput(i++, Describe(output.facts()));
  return loop.outputs();
}

}  // namespace onnxmend
