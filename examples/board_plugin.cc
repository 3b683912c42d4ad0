// A runtime with an operator of its own: onnxmend fix IN -o OUT --plugin libboard.so -t board
#include "onnxmend/plugin.h"

using namespace onnxmend;

constexpr const char* kProfile = R"(
format 1
runtime board
extends onnxruntime-1.26
operator acme::Cube works
rule cube-of-matrix refused "Cube: expected a vector"
)";

std::optional<std::string> HasSeveralAxes(Node node) {
  if (RankOf(node.input(0)) == 1) return std::nullopt;
  return "its input is no vector";
}

Outcome Flattened(Node node, Builder& b) {
  const Value x = node.input(0);
  const Node cube = b.Clone(node, {{x, b.Reshape(x, {-1})}});
  return b.Reshape(cube.output(), {b.ShapeOf(x)});
}

ONNXMEND_PLUGIN(registry) {
  registry.AddTarget(kProfile);
  registry.AddOperator({"acme::Cube (x: T) -> (y: T) T: float float16", {OpTrait::kElementwise}});
  const RuleDef rule = {"cube-of-matrix", "Cube of a matrix", {"acme::Cube"}, HasSeveralAxes};
  registry.AddRepair(rule, "Cube computed on a vector", Flattened);
}
