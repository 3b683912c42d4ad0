#include "passes/fuse/fuser.h"

#include <algorithm>
#include <cmath>

#include "passes/passes.h"

namespace onnxmend {
namespace fuse {

Fuser::Fuser(PassContext& context)
    : context_(context),
      first_opset_(context.options().opset.value_or(std::clamp(
          context.model().opset(), context.target().min_opset(), context.target().max_opset()))),
      opset_(first_opset_) {}

Value Fuser::Standard(Builder& b, int since, std::string_view op_type, const Operands& inputs,
                      Attributes attributes) {
  if (since > b.options().highest_opset() || !b.target().Supports(op_type) || !CanRiseTo(since))
    return {};
  const Value result =
      b.OpAt(std::max(since, first_opset_), 1, op_type, inputs, std::move(attributes)).front();
  if (!Accepts(result.producer())) return {};
  opset_ = std::max(opset_, since);
  return result;
}

Value Fuser::Contributed(Builder& b, std::string_view op_type, const Operands& inputs,
                         Attributes attributes) {
  const std::string name = fmt::format("com.microsoft::{}", op_type);
  if (!has_own_fusions() || !b.target().Supports(name)) return {};
  const Value result = b.OpAt(1, 1, name, inputs, std::move(attributes)).front();
  return Accepts(result.producer()) && b.target().Runs(result.producer()) ? result : Value();
}

bool Fuser::CanRiseTo(int opset) {
  if (opset <= opset_) return true;
  const Target& target = context_.target();
  auto loses_its_kernel = [&](Node node) {
    const Schema* newer =
        node.is_standard() && node.domain().empty() ? FindSchema(node.op_type(), opset) : nullptr;
    return newer && !newer->has_definition && !newer->deprecated && !target.HasKernel(*newer) &&
           target.HasKernel(*node.schema());
  };
  const auto [entry, is_new] = can_rise_.try_emplace(opset);
  if (is_new)
    entry->second = std::ranges::none_of(context_.model().graph().AllNodes(), loses_its_kernel);
  return entry->second;
}

bool Fuser::Accepts(Node node) const {
  auto is_blocker = [](const Violation& found) { return found.severity != Severity::kWarning; };
  return node && !FindTypeError(node, *SignatureOf(node)) && !context_.options().Avoids(node) &&
         std::ranges::none_of(context_.Violations(node), is_blocker);
}

void Fuser::RequestOpset() const {
  if (opset_ > first_opset_) context_.RequestOpset(opset_);
}

m::Matcher Near(double number) {
  return m::Where([number](Value value) {
    const double rounding = value.dtype() == DType::kFloat16    ? 0x1p-11
                            : value.dtype() == DType::kBFloat16 ? 0x1p-8
                                                                : 0x1p-22;
    return value.number() && std::abs(*value.number() - number) <= rounding * std::abs(number);
  });
}

m::Matcher Times(const m::Matcher& x, double number) {
  return m::AnyOf(m::Op("Mul", x, Near(number)), m::Op("Div", x, Near(1 / number)));
}

m::Matcher Scalar(Value& captured) {
  return m::Capture(captured, m::Where([](Value value) { return value.number().has_value(); }));
}

std::optional<Part> AsPart(Value value) {
  const Node node = value.producer();
  const Value whole = node.input(0);
  if (!(node.Is("Slice") || node.Is("Split")) || !value.rank() || whole.rank() != value.rank())
    return std::nullopt;
  Part part{whole};
  if (node.Is("Split")) {
    part.axis = AxisOf(whole, node.GetInt("axis", 0));
    for (int i = 0; i < value.index(); ++i) {
      if (!node.output(i).rank() || !DimsOf(node.output(i))[part.axis].constant())
        return std::nullopt;
      part.start += *DimsOf(node.output(i))[part.axis].constant();
    }
  } else {
    const std::optional<Ints> starts = node.GetIntsOrInput("starts", 1);
    const std::optional<Ints> axes = node.GetIntsOrInput("axes", 3);
    if (!starts || starts->size() != 1 || !axes || (node.input(4) && node.input(4).number() != 1.0))
      return std::nullopt;
    part.axis = AxisOf(whole, axes->empty() ? 0 : axes->front());
    const std::optional<int64_t> length = DimsOf(whole)[part.axis].constant();
    if (!length) return std::nullopt;
    part.start =
        std::clamp<int64_t>(starts->front() + (starts->front() < 0 ? *length : 0), 0, *length);
  }
  const std::optional<int64_t> size = DimsOf(value)[part.axis].constant();
  if (!size) return std::nullopt;
  part.size = *size;
  return part;
}

namespace {

absl::StatusOr<bool> Run(PassContext& context) {
  const Options& options = context.options();
  // Spelt out, a normalization squares its input, which overflows in float16.
  if (!options.fuse && options.precision != Precision::kFloat16) return false;
  Fuser fuser(context);
  Patterns patterns;
  AddNormalizations(fuser, patterns);
  if (options.fuse) {
    AddActivations(fuser, patterns);
    AddRotaryEmbeddings(fuser, patterns);
    if (!context.target().Has(TargetTrait::kSlowAttention)) AddAttention(fuser, patterns);
  }
  absl::StatusOr<bool> changed = context.Apply(patterns);
  fuser.RequestOpset();
  return changed;
}

}  // namespace
}  // namespace fuse

Pass Fuse() {
  return {"fuse",
          "Under --fuse, makes one operator of each normalization, activation, rotary embedding "
          "and attention.",
          fuse::Run, Pass::Stage::kConvert};
}

}  // namespace onnxmend
