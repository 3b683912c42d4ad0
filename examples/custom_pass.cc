// A pass of your own, run together with the built-in ones.
#include <iostream>

#include "onnxmend/mend.h"

using namespace onnxmend;

// Pow(x, 2) is x * x.
Outcome SquareByMultiplying(Node node, Builder& /*b*/) {
  const Value x = node.input(0);
  if (node.input(1).number() != 2.0 || node.input(1).rank() != 0) return NoMatch();
  return x * x;
}

int main() {
  absl::StatusOr<Model> model = FromText(R"(
    <ir_version: 7, opset_import: ["": 13]>
    g (float[n] x) => (float[n] y) <float two = {2}> { y = Pow(x, two) })");
  if (!model.ok()) return 2;

  Registry passes = BuiltinPasses();
  passes.AddPass(PatternPass("square", "Multiplies instead of squaring.",
                             {{{"Pow"}, "Pow made a Mul", SquareByMultiplying}}));

  const absl::StatusOr<Report> report = Mend(*model, {}, passes);
  if (!report.ok()) return 2;
  std::cout << report->ToText() << Show(*model).value_or("");
}
