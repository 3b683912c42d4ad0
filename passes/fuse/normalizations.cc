// LayerNormalization and RMSNormalization. The walk meets the division first, and makes it a
// normalization with a scale of ones. The scale and the bias move in when the walk gets to them.
#include <algorithm>

#include "passes/fuse/fuser.h"

namespace onnxmend::fuse {
namespace {

// How many of the last axes a ReduceMean takes the mean of. 0 if it takes others, or drops them.
int64_t TrailingAxes(Value mean) {
  const Node node = mean.producer();
  std::optional<Ints> axes = node.GetIntsOrInput("axes", 1);
  if (!axes || !mean.rank() || node.GetInt("keepdims", 1) == 0) return 0;
  for (int64_t& axis : *axes) axis = AxisOf(mean, axis);
  const int64_t count = std::ssize(*axes);
  return std::ranges::is_permutation(*axes, Iota(RankOf(mean) - count, RankOf(mean))) ? count : 0;
}

// u / sqrt(mean(u * u) + epsilon)
struct Division {
  Value u;
  Value mean_square;
  Value epsilon;

  m::Matcher Radicand() {
    const m::Matcher square = m::AnyOf(m::Op("Pow", m::Capture(u), m::Number(2)),
                                       m::Op("Mul", m::Capture(u), m::Same(u)));
    return m::Op("Add", m::Capture(mean_square, m::Op("ReduceMean", square)),
                 m::Where([](Value value) { return value.number() >= 0.0; }, m::Capture(epsilon)));
  }
  m::Matcher Root() {
    return m::AnyOf(m::Op("Sqrt", Radicand()), m::Op("Pow", Radicand(), m::Number(0.5)));
  }
  m::Matcher Factor() {
    return m::AnyOf(m::Op("Reciprocal", Root()), m::Op("Div", m::Number(1), Root()),
                    m::Op("Pow", Radicand(), m::Number(-0.5)));
  }
};

// The x of x - mean(x) over these axes, or null.
Value Uncentered(Value u, int64_t axes, Value& mean) {
  Value x;
  const bool is_centered =
      Match(u, m::Op("Sub", m::Capture(x), m::Capture(mean, m::Op("ReduceMean", m::Same(x)))));
  return is_centered && TrailingAxes(mean) == axes ? x : Value();
}

// The constant with just the sizes of x's last axes, if it has those and nothing else.
Value AsParameter(Builder& b, Value constant, Value x, int64_t axes) {
  if (!constant.constant() || constant.dtype() != x.dtype() || RankOf(constant) > RankOf(x))
    return {};
  const Shape wanted(DimsOf(x).end() - axes, DimsOf(x).end());
  const Shape& given = DimsOf(constant);
  if (RankOf(constant) < axes || !std::equal(wanted.rbegin(), wanted.rend(), given.rbegin()) ||
      Product(given) != Product(wanted))
    return {};
  if (given == wanted) return constant;
  return b.ConstantFrom(constant, fmt::format("last {} axes", axes), [&](const Tensor& tensor) {
    return tensor.Reshaped({tensor.shape().end() - axes, tensor.shape().end()});
  });
}

Value Normalize(Fuser& fuser, Builder& b, bool centers, const Operands& inputs, int64_t axes,
                double epsilon) {
  const Attributes attributes = {{"axis", -axes}, {"epsilon", epsilon}};
  b.Describe(centers ? "LayerNormalization fused" : "RMSNormalization fused");
  return centers ? fuser.Standard(b, 17, "LayerNormalization", inputs, attributes)
                 : fuser.Standard(b, 23, "RMSNormalization", inputs, attributes);
}

Value Ones(Builder& b, Value x, int64_t axes) {
  Ints sizes;
  for (int64_t axis = RankOf(x) - axes; axis < RankOf(x); ++axis)
    sizes.push_back(DimsOf(x)[axis].constant().value_or(-1));
  constexpr int64_t kLongestStored = 1 << 16;
  const std::optional<int64_t> count = Product(Shape(sizes.begin(), sizes.end())).constant();
  if (std::ranges::min(sizes) < 0 || *count > kLongestStored)
    return b.Full({b.ShapeOf(x, RankOf(x) - axes)}, 1, x.dtype());
  return b.Constant(Tensor::FromFloats(x.dtype(), sizes, std::vector<double>(*count, 1)));
}

// Kernels refuse to take the mean of nothing.
bool HasEntries(Value x, int64_t axes) {
  return std::all_of(DimsOf(x).end() - axes, DimsOf(x).end(),
                     [](Dim size) { return Proven(AtLeast(size, 1)); });
}

// The result of the one node that reads the value, if that is this operator with a constant vector.
Value WithVector(Value value, std::string_view op_type) {
  const Value result =
      value.use_count() == 1 && !value.is_output() ? value.uses()[0].node.output() : Value();
  const m::Matcher vector = m::Where([](Value other) { return other.rank() == 1; }, m::Constant());
  return Match(result, m::Op(op_type, m::Same(value), vector)) ? result : Value();
}

// PyTorch's form, which ONNX Runtime fuses as it loads a model.
bool IsFusedOnLoading(const Fuser& fuser, Node node, const Division& division) {
  return fuser.has_own_fusions() && node.Is("Div") && node.input(1).producer().Is("Sqrt") &&
         division.mean_square.producer().input(0).producer().Is("Pow") &&
         WithVector(WithVector(node.output(), "Mul"), "Add");
}

Outcome Bare(Fuser& fuser, Node node, Builder& b) {
  Division division;
  Value dividend;
  if (!Match(node, m::AnyOf(m::Op("Div", m::Capture(dividend), division.Root()),
                            m::Op("Mul", m::Capture(dividend), division.Factor()))) ||
      dividend != division.u || !IsFusable(dividend) || dividend.shape() != node.output().shape())
    return NoMatch();
  const int64_t axes = TrailingAxes(division.mean_square);
  if (axes == 0 || !HasEntries(dividend, axes)) return NoMatch();
  Value mean;
  const Value uncentered = Uncentered(dividend, axes, mean);
  // Centered values are safe from cancellation.
  const bool keeps_centering =
      b.target().Has(TargetTrait::kNaiveVariance) && !IsFusedOnLoading(fuser, node, division);
  const Value x = uncentered && !keeps_centering ? uncentered : dividend;
  return OrNoMatch(Normalize(fuser, b, static_cast<bool>(uncentered), {x, Ones(b, x, axes)}, axes,
                             *division.epsilon.number()));
}

// TensorFlow's form: x * f + (bias - mean * f), where f = scale / sqrt(variance + epsilon).
Outcome Distributed(Fuser& fuser, Node node, Builder& b) {
  Division division;
  Value x, mean, factor, scale, bias;  // NOLINT(readability-isolate-declaration)
  const m::Matcher scaled = m::Capture(factor, m::Op("Mul", division.Factor(), m::Capture(scale)));
  if (!Match(node, m::Op("Add", m::Op("Mul", m::Capture(x), scaled),
                         m::Op("Sub", m::Capture(bias),
                               m::Op("Mul", m::Capture(mean), m::Same(factor))))) ||
      !IsFusable(x) || x.shape() != node.output().shape())
    return NoMatch();
  const int64_t axes = TrailingAxes(division.mean_square);
  Value subtracted;
  if (axes == 0 || !HasEntries(x, axes) || Uncentered(division.u, axes, subtracted) != x ||
      subtracted != mean)
    return NoMatch();
  scale = AsParameter(b, scale, x, axes);
  bias = AsParameter(b, bias, x, axes);
  if (!scale || !bias) return NoMatch();
  if (b.target().Has(TargetTrait::kNaiveVariance)) x = division.u;
  return OrNoMatch(Normalize(fuser, b, true, {x, scale, bias}, axes, *division.epsilon.number()));
}

bool IsAllOnes(Value value) {
  return value.constant() &&
         std::ranges::all_of(value.constant()->floats(), [](double number) { return number == 1; });
}

Outcome Affine(Fuser& fuser, Node node, Builder& b) {
  Value normalized;
  Value constant;
  const m::Matcher either = m::AnyOf(m::Op("LayerNormalization"), m::Op("RMSNormalization"));
  if (!Match(node, m::Op(node.op_type(), m::Capture(normalized, m::OneUse(either)),
                         m::Capture(constant))))
    return NoMatch();
  const Node norm = normalized.producer();
  const Value x = norm.input(0);
  const bool centers = norm.Is("LayerNormalization");
  if (!IsFusable(x) || norm.num_outputs() > 1 || norm.input(2) ||
      norm.GetInt("stash_type", 1) != 1 || !(node.Is("Mul") ? IsAllOnes(norm.input(1)) : centers))
    return NoMatch();
  const int64_t axes = RankOf(x) - AxisOf(x, norm.GetInt("axis", -1));
  const Value parameter = AsParameter(b, constant, x, axes);
  if (!parameter || norm.input(1).dtype() != x.dtype()) return NoMatch();
  const Operands inputs =
      node.Is("Mul") ? Operands{x, parameter} : Operands{x, norm.input(1), parameter};
  const Value result = Normalize(fuser, b, centers, inputs, axes, norm.GetFloat("epsilon", 1e-5F));
  b.Describe("scale or bias moved into its normalization");
  return OrNoMatch(result);
}

}  // namespace

void AddNormalizations(Fuser& fuser, Patterns& patterns) {
  patterns.push_back({{"Div", "Mul"}, "", std::bind_front(Bare, std::ref(fuser))});
  patterns.push_back({{"Add"}, "", std::bind_front(Distributed, std::ref(fuser))});
  patterns.push_back({{"Add", "Mul"}, "", std::bind_front(Affine, std::ref(fuser))});
}

}  // namespace onnxmend::fuse
