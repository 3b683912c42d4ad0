// A plugin: onnxmend fix IN -o OUT --plugin libacme.so
#include "onnxmend/plugin.h"

using namespace onnxmend;

// x + gain * sin(frequency * x)^2 / frequency
Value LowerSnake(Builder& b, const Arguments& args) {
  const Value sine = b.Op("Sin", {args["x"] * args["frequency"]});
  return args["x"] + args["gain"] * sine * sine / args["frequency"];
}

std::optional<std::string> FindRelu(Node /*node*/, const Options& options) {
  if (!options.target.IsTensorRT()) return std::nullopt;
  return "the board has no unit for it";
}

Outcome ReluByMax(Node node, Builder& b) {
  if (!b.target().IsTensorRT()) return NoMatch();
  return b.Max(node.input(0), 0);
}

ONNXMEND_PLUGIN(registry) {
  registry.AddLowering({"acme::Snake(Tensor x, Tensor frequency, float gain=1)", LowerSnake});
  registry.AddRule({.id = "acme-relu",
                    .title = "Relu on Acme's board",
                    .op_types = {"Relu"},
                    .check = FindRelu});
  registry.AddPass(
      PatternPass("acme-relu", "Spells Relu as Max.", {{{"Relu"}, "Relu made a Max", ReluByMax}}));
}
