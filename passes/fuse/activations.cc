// The two Gelus, and x * sigmoid(a * x).
#include <numbers>

#include "passes/fuse/fuser.h"

namespace onnxmend::fuse {
namespace {

// x * (1 + curve) / 2, in any order. `curve` captures x.
m::Matcher Gated(const m::Matcher& curve, const Value& x) {
  const m::Matcher gate = m::Op("Add", curve, m::Number(1));
  return m::AnyOf(Times(m::Op("Mul", gate, m::Same(x)), 0.5),
                  m::Op("Mul", gate, Times(m::Same(x), 0.5)),
                  m::Op("Mul", Times(gate, 0.5), m::Same(x)));
}

// sqrt(2 / pi) * (x + 0.044715 * x^3), as it stands or with x taken out of the brackets.
m::Matcher Cubic(Value& x) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kBend = 0.044715;
  const m::Matcher same = m::Same(x);
  const m::Matcher square = m::AnyOf(m::Op("Mul", same, same), m::Op("Pow", same, m::Number(2)));
  const m::Matcher bent_square =
      m::AnyOf(Times(square, kBend), m::Op("Mul", Times(same, kBend), same));
  const m::Matcher cube = m::AnyOf(m::Op("Pow", same, m::Number(3)), m::Op("Mul", square, same));
  const m::Matcher bent_cube = m::AnyOf(Times(cube, kBend), m::Op("Mul", bent_square, same));
  return m::AnyOf(
      Times(m::Op("Add", m::Capture(x), bent_cube), kSlope),
      m::Op("Mul", Times(m::Capture(x), kSlope), m::Op("Add", bent_square, m::Number(1))));
}

bool KeepsShape(Node node, Value x) { return IsFusable(x) && x.shape() == node.output().shape(); }

Outcome Gelu(Fuser& fuser, Node node, Builder& b) {
  Value x;
  const bool is_exact =
      Match(node, Gated(m::Op("Erf", Times(m::Capture(x), 1 / std::numbers::sqrt2)), x));
  if (!is_exact && !Match(node, Gated(m::Op("Tanh", Cubic(x)), x))) return NoMatch();
  // FastGelu takes no scalar.
  if (!KeepsShape(node, x) || x.rank() == 0) return NoMatch();
  const Attributes attributes =
      is_exact ? Attributes() : Attributes{{"approximate", std::string("tanh")}};
  // The target's own operator spares the model a higher opset.
  const Value own =
      fuser.HasOpset(20) ? Value() : fuser.Contributed(b, is_exact ? "Gelu" : "FastGelu", {x});
  return OrNoMatch(own ? own : fuser.Standard(b, 20, "Gelu", {x}, attributes));
}

Outcome Swish(Fuser& fuser, Node node, Builder& b) {
  Value x;
  Value slope;
  const m::Matcher argument = m::AnyOf(m::Same(x), m::Op("Mul", m::Same(x), Scalar(slope)));
  if (!Match(node, m::Op("Mul", m::Capture(x), m::Op("Sigmoid", argument))) || !KeepsShape(node, x))
    return NoMatch();
  const Attributes attributes = {{"alpha", slope.number().value_or(1)}};
  // ONNX Runtime has no kernel for Swish, and spells it out again.
  const Value own = fuser.Contributed(b, "QuickGelu", {x}, attributes);
  return OrNoMatch(own ? own : fuser.Standard(b, 24, "Swish", {x}, attributes));
}

}  // namespace

void AddActivations(Fuser& fuser, Patterns& patterns) {
  patterns.push_back({{"Div", "Mul"}, "Gelu fused", std::bind_front(Gelu, std::ref(fuser))});
  patterns.push_back({{"Mul"}, "SiLU fused", std::bind_front(Swish, std::ref(fuser))});
}

}  // namespace onnxmend::fuse
