// Leads a condition out through the Ifs and Loops around it, to an output of the model.
#include "lib/rewrite/patch.h"
#include "lib/shapes/inference.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

Value InsertResult(NodeImpl& node, int index) {
  AddOutput(node);
  std::rotate(node.outputs.begin() + index, node.outputs.end() - 1, node.outputs.end());
  for (int i = 0; ValueImpl* output : node.outputs) {
    if (output) output->index = i;
    ++i;
  }
  MarkStale(node);
  return Value(node.outputs[index]);
}

}  // namespace

void Builder::RaiseFlag(std::string_view output, Value condition) {
  const Facts truth = {ValueKind::kTensor, DType::kBool, Shape()};
  const Value no = Cast(Operand(false), DType::kBool);
  Graph graph(patch_.position->graph);
  for (Node holder = graph.parent(); holder; holder = holder.graph().parent())
    Require(holder.Is("If") || holder.Is("Loop"), "it lies in a {}", holder.op_type());
  auto or_before = [&](Value before) {
    return BuildAtEnd(patch_, *graph.impl(), [&] { return Values{before | condition}; })[0];
  };
  auto yield = [&](Graph from, int index, Value value) {
    from.InsertOutput(index, "", value);
    from.DeclareOutput(index, onnxmend::Describe(truth));
  };
  for (; graph.parent(); graph = graph.parent().graph()) {
    const Node holder = graph.parent();
    const int index = holder.Is("If") ? holder.num_outputs() : holder.num_inputs() - 2;
    if (holder.Is("If")) {
      for (Graph branch : holder.subgraphs())
        yield(branch, index, branch == graph ? condition : no);
    } else {
      ValueImpl& before = *graph.impl()->inputs.emplace_back(NewValue(*graph.impl()));
      before.is_input = true;
      before.declaration =
          NewDeclaration(patch_.model(), {.type = onnxmend::Describe(truth), .value = &before});
      SetFacts(before, truth);
      holder.SetInput(holder.num_inputs(), no);
      yield(graph, index + 1, or_before(Value(&before)));
    }
    condition = InsertResult(*holder.impl(), index);
    SetFacts(*condition.impl(), truth);
  }
  for (int i = 0; Value before : graph.outputs()) {
    if (graph.output_name(i) == output) graph.SetOutput(i, or_before(before));
    ++i;
  }
}

}  // namespace onnxmend
