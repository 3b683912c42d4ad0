// Works back from each DequantizeLinear to the weight or the QuantizeLinear that it undoes. The
// pair stays in int8 where the target can take it so, since that is what gives it integer kernels.
#include "onnxmend/match.h"
#include "onnxmend/weights.h"
#include "passes/passes.h"
#include "passes/quantized/steps.h"

namespace onnxmend {
namespace quantized {
namespace {

// Whether the zero point of a Q or DQ node is the middle of its type's range throughout.
bool IsSymmetric(Node node) {
  const Value steps = node.Is("QuantizeLinear") ? node.output() : node.input(0);
  const int64_t middle = steps.dtype() == DType::kUint8 ? 128 : 0;
  const std::optional<Ints> zeros = node.input(2) ? node.input(2).ints() : Ints{0};
  return IsInteger(steps.dtype()) && BitWidth(steps.dtype()) == 8 && zeros &&
         std::ranges::count(*zeros, middle) == std::ssize(*zeros);
}

Value InInt8(Builder& b, Node node, Value x) {
  const Value zeros =
      b.Constant(Tensor::FromInts(DType::kInt8, node.input(2).constant()->shape(), {0}));
  Attributes attributes = node.attributes();
  std::erase_if(attributes, [](const Attribute& a) { return a.name() == "output_dtype"; });
  return b.OpAt(node.opset(), 1, node.op_type(), {x, node.input(1), zeros}, attributes)[0];
}

Outcome AsInt8(Node node, Builder& b) {
  const Value x = node.input(0);
  if (x.dtype() != DType::kUint8 || !IsSymmetric(node) || b.options().Avoids(node))
    return NoMatch();
  if (x.constant()) return InInt8(b, node, Signed(b, x));
  const Node quantize = x.producer();
  if (!quantize.Is("QuantizeLinear") || !IsSymmetric(quantize)) return NoMatch();
  return InInt8(b, node, InInt8(b, quantize, quantize.input(0)));
}

// The scale is positive, so a maximum picks the same element after it as before.
Outcome BeforeMoves(Node node, Builder& b) {
  if (!(node.input(1).number() > 0.0) || (node.input(2) && !node.input(2).number()))
    return NoMatch();
  bool reads_activations = false;
  const Value moved = ThroughMoves(b, node.input(0), [&](Value source) {
    reads_activations |= !source.constant();
    return b.Clone(node, {{node.input(0), source}}).output();
  });
  if (!reads_activations || !IsSymmetric(node) || !node.input(2) || b.options().Avoids(node))
    return moved;
  // This changes no value, and lets the next layer work on integers.
  const Value steps =
      b.OpAt(node.opset(), 1, "QuantizeLinear", {moved, node.input(1), node.input(2)})[0];
  return b.Clone(node, {{node.input(0), steps}}).output();
}

double StepAt(const Tensor& tensor, int64_t index) {
  if (tensor.is_numeric()) return tensor.FloatAt(index);
  const int nibble = static_cast<uint8_t>(tensor.bytes()[index / 2]) >> (index % 2 * 4) & 15;
  return tensor.dtype() == DType::kInt4 ? (nibble ^ 8) - 8 : nibble;
}

// A bias always, since it is as large in int32, and a weight under --dequantize.
Outcome AsFloatConstant(Node node, Builder& b) {
  const std::optional<Tensor>& steps = node.input(0).constant();
  const std::optional<Tensor>& scales = node.input(1).constant();
  const std::optional<Tensor>& zeros = node.input(2).constant();
  if (!steps || !scales || (node.input(2) && (!zeros || zeros->size() != scales->size())))
    return NoMatch();
  const DType from = steps->dtype();
  const bool is_readable = steps->is_numeric() || from == DType::kInt4 || from == DType::kUint4;
  if (!is_readable || !scales->is_numeric() || (!b.options().dequantize && BitWidth(from) != 32))
    return NoMatch();
  const Ints& shape = steps->shape();
  const int64_t axis = scales->size() > 1 ? AxisOf(node.input(0), node.GetInt("axis", 1)) : 0;
  const int64_t length = scales->size() > 1 ? shape.at(axis) : 1;
  const int64_t inner =
      scales->size() > 1 ? *Product({shape.begin() + axis + 1, shape.end()}).constant() : 1;
  const int64_t block = node.GetInt("block_size", 0);
  const int64_t blocks = block > 0 ? (length + block - 1) / block : length;
  Require(scales->size() == 1 ||
              scales->size() * (block > 0 ? length : 1) == blocks * (block > 0 ? steps->size() : 1),
          "its scales do not fit its weights");
  const DType dtype = TypeOf(node.output());
  auto compute = [=, count = steps->size(), scales = *scales,
                  zeros = zeros](std::string_view bytes) {
    const Tensor read = Tensor::FromBytes(from, {count}, std::string(bytes));
    std::vector<float> reals(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t along = i / inner % length;
      const int64_t k = block > 0 && scales.size() > 1
                            ? (i / inner / length * blocks + along / block) * inner + i % inner
                            : along;
      reals[i] = static_cast<float>(StepAt(read, i) - (zeros ? StepAt(*zeros, k) : 0)) *
                 static_cast<float>(scales.FloatAt(k));
    }
    return std::string(reinterpret_cast<const char*>(reals.data()), reals.size() * sizeof(float));
  };
  const std::string recipe = fmt::format("by {} {} {}", node.input(1).name(), Fingerprint(*scales),
                                         zeros ? Fingerprint(*zeros) + axis : axis);
  return b.ConstantFrom(node.input(0), recipe, [&](const Tensor& tensor) {
    const Tensor reals = Derive(tensor, DType::kFloat32, shape, compute);
    return dtype == DType::kFloat32 ? reals : DeriveCast(reals, dtype);
  });
}

// The range stays, since a quantizer drops the Relu or Clip that it makes needless.
Outcome AsClip(Node node, Builder& b) {
  const Node quantize = node.input(0).producer();
  const std::optional<double> scale = node.input(1).number();
  const std::optional<double> zero = node.input(2) ? node.input(2).number() : 0.0;
  const DType dtype = node.input(0).dtype();
  if (!b.options().dequantize || !quantize.Is("QuantizeLinear") || !(scale > 0.0) || !zero ||
      !IsInteger(dtype) || quantize.input(1).number() != scale ||
      (quantize.input(2) ? quantize.input(2).number() : 0.0) != zero)
    return NoMatch();
  const double count = std::ldexp(1, BitWidth(dtype));
  const double lowest = (IsUnsigned(dtype) ? 0 : -count / 2) - *zero;
  return b.Op("Clip", {b.CastLike(quantize.input(0), node.output()), lowest * *scale,
                       (lowest + count - 1) * *scale});
}

// DequantizeLinear is linear, so the zero point can come off afterwards.
Outcome WithZeroPointApart(Node node, Builder& b) {
  const std::optional<Tensor>& zeros = node.input(2).constant();
  if (node.input(0).dtype() != DType::kInt4 || !zeros || b.options().Avoids(node)) return NoMatch();
  auto widen = [](const Tensor& nibbles) {
    std::vector<double> numbers(nibbles.size());
    for (int64_t i = 0; i < nibbles.size(); ++i) numbers[i] = StepAt(nibbles, i);
    return Tensor::FromFloats(DType::kInt8, nibbles.shape(), numbers);
  };
  const Value zero = Centred(b, b.ConstantFrom(node.input(2), "int8", widen), {});
  const Value offsets = Spread(node, b, zero * b.CastLike(node.input(1), zero));
  const Value y = b.OpAt(node.opset(), 1, "DequantizeLinear", {node.input(0), node.input(1)},
                         node.attributes())[0];
  return y - b.CastLike(offsets, y);
}

Outcome InFloat(Node node, Builder& b) {
  if (!IsInteger(TypeOf(node.input(0)))) return NoMatch();
  if (node.input(0).constant()) b.Describe("weight scaled by plain operators");
  const Value zero = node.input(2) ? Spread(node, b, node.input(2)) : b.Cast(0, DType::kFloat32);
  return b.CastLike(Centred(b, node.input(0), zero) * Spread(node, b, node.input(1)),
                    node.output());
}

// For an int8 output of the model, which only a QuantizeLinear may make.
Outcome WithZeroPointFirst(Node node, Builder& b) {
  if (node.output().dtype() != DType::kInt8 || b.options().Avoids(node)) return NoMatch();
  return b.Op("QuantizeLinear", {StepsOf(node, b), 1.0, b.Cast(0, DType::kInt8)});
}

// Each list gets a walk of its own, since a node comes before the reader that would do away with
// it.
std::array<RepairDefs, 3> Repairs() {
  using namespace rules;  // NOLINT(google-build-using-namespace)
  const std::vector<std::string> any = {kUnsupportedOperator, kOperatorForm,         kOperatorType,
                                        kComputedLiteral,     kInnerUint8,           kZeroPoint,
                                        kUnsupportedType,     kFusedQuantizedProduct};
  const std::vector<std::string> dequantize = {"DequantizeLinear"};
  return {{
      {{any,
        {"QLinearConv", "QLinearMatMul"},
        "quantized layer put between DQ and Q",
        QLinearProduct}},
      {{any, dequantize, "constant stored as float", AsFloatConstant},
       {any, dequantize, "Q and DQ pair made a Clip", AsClip},
       {any, dequantize, "uint8 made int8, with its integer speed", AsInt8},
       {any, dequantize, "weight's zero point subtracted apart", WithZeroPointApart},
       {any, dequantize, "activation rounded in float, without integer speed", InFloat}},
      {{{kOperatorForm, kZeroPoint},
        {"QuantizeLinear"},
        "zero point added first",
        WithZeroPointFirst}},
  }};
}

absl::StatusOr<bool> Run(PassContext& context) {
  auto is_quantized = [](Node node) {
    const std::string_view op = node.op_type();
    return op.ends_with("uantizeLinear") || op.starts_with("QLinear") || op.ends_with("Integer");
  };
  if (std::ranges::none_of(context.model().graph().AllNodes(), is_quantized)) return false;
  auto is_refused = [&](Node node) {
    return std::ranges::any_of(context.Violations(node), [](const Violation& violation) {
      return violation.severity != Severity::kWarning;
    });
  };
  auto product = [&](Node cast, Builder& b) {
    const Node maker = cast.input(0).producer();
    return maker && is_quantized(maker) && is_refused(maker) ? ProductInFloat(cast, b) : NoMatch();
  };
  auto moves = [&](Node node, Builder& b) {
    const Node maker = node.input(0).producer();
    const bool must_go = MovesSteps(maker) && !maker.output().constant() &&
                         (is_refused(maker) || b.options().dequantize);
    return must_go ? BeforeMoves(node, b) : NoMatch();
  };
  const std::array<RepairDefs, 3> repairs = Repairs();
  bool changed = false;
  for (const absl::StatusOr<bool>& walk :
       {context.Apply({{{"Mul"}, "dynamic quantization taken back", UnquantizedProduct}}),
        context.Legalize(repairs[0],
                         {{{"Cast"}, "product computed in float, without integer speed", product}}),
        context.Legalize(
            repairs[1],
            {{{"DequantizeLinear"}, "values moved after their DequantizeLinear", moves}}),
        context.Legalize(repairs[2])}) {
    if (!walk.ok()) return walk;
    changed |= *walk;
  }
  return changed;
}

}  // namespace
}  // namespace quantized

Pass LegalizeQuantization() {
  Pass pass = {.name = "legalize-quantization",
               .summary =
                   "Brings quantized operators into a form that the target has, or to float "
                   "under --dequantize.",
               .run = quantized::Run};
  for (const RepairDefs& repairs : quantized::Repairs())
    pass.repairs.insert(pass.repairs.end(), repairs.begin(), repairs.end());
  // What is left of such integers dies when their readers are repaired.
  pass.repairs.push_back({{rules::kInnerUint8, rules::kQuantizedType}, {"QuantizeLinear"}});
  return pass;
}

}  // namespace onnxmend
