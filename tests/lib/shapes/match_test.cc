#include "onnxmend/match.h"

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

TEST_CASE("a matcher nests, commutes, and captures only if all fits", "[match]") {
  const Model model = Parse(17, R"(g (float[2] x, float[2] z) => (float[2] y) <float two = {2}> {
      s = Sigmoid(x)  silu = Mul(s, x)  other = Mul(z, s)  sum = Add(x, z)  late = Sub(sum, z)
      twice = Mul(two, late)  y = acme.Cube(twice) })",
                            R"("acme": 1)");
  Value x;
  const m::Matcher silu = m::Op("Mul", m::Capture(x), m::Op("Sigmoid", m::Same(x)));
  CHECK_FALSE(Match(Named(model, "other"), silu));
  CHECK_FALSE(x);
  CHECK(Match(Named(model, "silu"), silu));
  CHECK(x == Named(model, "x"));

  // The Add fits in its first order, and only the Sub's second operand calls for the other.
  CHECK(Match(Named(model, "late"), m::Op("Sub", m::Op("Add", m::Capture(x)), m::Same(x))));
  CHECK(x == Named(model, "z"));
  CHECK_FALSE(Match(Named(model, "late"), m::Op("Sub", m::Any(), m::Op("Add"))));

  CHECK(Match(Named(model, "y"),
              m::Op("acme::Cube", m::Op("Mul", m::OneUse(m::Op("Sub")), m::Number(2)))));
  CHECK_FALSE(Match(Named(model, "y"), m::Op("Cube")));
  CHECK_FALSE(Match(Named(model, "silu"), m::Op("Mul", m::OneUse(m::Op("Sigmoid")))));
  CHECK_FALSE(Match(Named(model, "s"), m::Op("Sigmoid", m::Any(), m::Any())));
  CHECK(Match(Named(model, "s"), m::Maybe("Cast", m::AnyOf(m::Constant(), m::Op("Sigmoid")))));
}

}  // namespace
}  // namespace onnxmend::testing
