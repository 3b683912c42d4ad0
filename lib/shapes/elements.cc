#include "lib/shapes/elements.h"

#include <algorithm>
#include <cmath>

#include "lib/eval/evaluate.h"
#include "lib/eval/indexing.h"
#include "lib/ir/tensor_impl.h"
#include "lib/shapes/bounds.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

using Elements = std::optional<std::vector<Dim>>;
using Operation = Dim (*)(Dim, Dim);

Dim First(Dim a, Dim /*unused*/) { return a; }

// A unary operation ignores its second argument.
Operation FindOperation(const Site& site) {
  static const auto* const operations = new absl::flat_hash_map<std::string_view, Operation>{
      {"Add", [](Dim a, Dim b) { return a + b; }},
      {"Sum", [](Dim a, Dim b) { return a + b; }},
      {"ReduceSum", [](Dim a, Dim b) { return a + b; }},
      {"Sub", [](Dim a, Dim b) { return a - b; }},
      {"Mul", [](Dim a, Dim b) { return a * b; }},
      {"ReduceProd", [](Dim a, Dim b) { return a * b; }},
      {"Div", TruncDiv},
      {"Mod", [](Dim a, Dim b) { return a - FloorDiv(a, b) * b; }},
      {"FMod", [](Dim a, Dim b) { return a - TruncDiv(a, b) * b; }},
      {"Min", Min},
      {"ReduceMin", Min},
      {"And", Min},
      {"Max", Max},
      {"ReduceMax", Max},
      {"Or", Max},
      {"Xor", [](Dim a, Dim b) { return !Equal(a, b); }},
      {"Equal", Equal},
      {"Less", [](Dim a, Dim b) { return !AtLeast(a, b); }},
      {"Greater", [](Dim a, Dim b) { return !AtLeast(b, a); }},
      {"LessOrEqual", [](Dim a, Dim b) { return AtLeast(b, a); }},
      {"GreaterOrEqual", AtLeast},
      {"Not", [](Dim a, Dim) { return !a; }},
      {"Neg", [](Dim a, Dim) { return -a; }},
      {"Abs", [](Dim a, Dim) { return Max(a, -a); }},
      {"Relu", [](Dim a, Dim) { return Max(a, 0); }},
      {"Sign", [](Dim a, Dim) { return Max(Min(a, 1), -1); }},
      {"Floor", First},
      {"Ceil", First},
      {"Round", First},
      {"Cast", First},
  };
  const Node node = site.node;
  if (node.Is("Cast") && site.outputs[0].dtype == DType::kBool) {
    return [](Dim a, Dim) { return !Equal(a, 0); };
  }
  if (node.Is("Div") || node.Is("Mod")) {
    const bool by_zero = std::ranges::count(site.elements(1), Dim(0)) > 0;
    if (by_zero || IsFloat(site.in(0).dtype)) return nullptr;
  }
  auto found = operations->find(node.GetInt("fmod", 0) != 0 ? "FMod" : node.op_type());
  return found == operations->end() ? nullptr : found->second;
}

Elements ReduceElements(const Site& site, Operation operation) {
  const Ints from = site.in(0).static_shape().value();
  const std::optional<Ints> axes = site.List("axes", 1);
  if (!axes || SizeOf(from) == 0) return std::nullopt;
  Ints kept = from;
  for (int64_t axis : *axes) kept[Wrap(axis, std::ssize(from))] = 1;
  if (axes->empty() && site.node.GetInt("noop_with_empty_axes", 0) == 0) std::ranges::fill(kept, 1);
  std::vector<Dim> totals;
  size_t next = 0;
  ForEachIndex(from, [&](const Ints& index) {
    const Dim element = site.elements(0).at(next++);
    // Results are first reached in their own order.
    if (const int64_t at = BroadcastOffset(index, kept); at < std::ssize(totals)) {
      totals[at] = operation(totals[at], element);
    } else {
      totals.push_back(element);
    }
  });
  return totals;
}

Elements Compute(const Site& site, const Ints& shape) {
  const Node node = site.node;
  const bool is_reduction = node.op_type().starts_with("Reduce");
  for (size_t i = 0; i < (is_reduction ? 1 : site.inputs.size()); ++i) {
    if (site.inputs[i] && !site.inputs[i]->elements) return std::nullopt;
  }
  const Operation operation = FindOperation(site);
  if (operation && is_reduction) return ReduceElements(site, operation);
  const bool is_clip = node.Is("Clip") && node.attributes().empty();
  if (!operation && !is_clip && !node.Is("Where") && !node.Is("Range")) return std::nullopt;

  std::vector<Dim> result;
  ForEachIndex(shape, [&](const Ints& index) {
    auto at = [&](int i) {
      if (site.elements(i).size() == 1) return site.elements(i).front();
      return site.elements(i).at(BroadcastOffset(index, site.in(i).static_shape().value()));
    };
    Dim value = at(0);
    if (node.Is("Where")) {
      value = Select(value, at(1), at(2));
    } else if (node.Is("Range")) {
      value = value + at(2) * index[0];
    } else if (is_clip) {
      if (site.Has(1)) value = Max(value, at(1));
      if (site.Has(2)) value = Min(value, at(2));
    } else if (node.schema()->max_inputs == 1) {
      value = operation(value, 0);
    } else {
      for (int i = 1; i < node.num_inputs(); ++i) value = operation(value, at(i));
    }
    result.push_back(value);
  });
  return result;
}

Elements Move(const Site& site, const std::vector<Pick>& picks) {
  std::vector<Dim> result;
  for (const auto [input, offset] : picks) {
    if (input != Pick::kZero && !site.in(input).elements) return std::nullopt;
    result.push_back(input == Pick::kZero ? 0 : site.elements(input).at(offset));
  }
  return result;
}

// Where a type would round or wrap, the expression is not what the model computes.
bool FitsType(const std::vector<Dim>& elements, DType dtype) {
  if (dtype == DType::kInt64 || dtype == DType::kBool) return true;
  const Interval range = ExactRange(dtype);
  return std::ranges::all_of(elements, [&](Dim element) {
    return LowerBound(element) >= range.low && UpperBound(element) <= range.high;
  });
}

// Sizes never wrap around, but a hash does so on purpose.
bool MayBeHash(const Site& site, const std::vector<Dim>& products) {
  if (!site.node.Is("Mul") && !site.node.Is("ReduceProd")) return false;
  auto is_unbounded_data = [](Dim x) {
    return !x.follows_from_input_shapes() &&
           (UpperBound(x) >= kInfinity || LowerBound(x) <= -kInfinity);
  };
  auto is_no_size = [&](Dim x) {
    return x.constant() ? *x.constant() > kLargestSize || *x.constant() < -kLargestSize
                        : is_unbounded_data(x);
  };
  return std::ranges::any_of(products, is_unbounded_data) &&
         std::ranges::any_of(site.inputs, [&](const Facts* input) {
           return input && input->elements && std::ranges::any_of(*input->elements, is_no_size);
         });
}

bool MixesTypes(const Site& site) {
  const bool compares = site.outputs[0].dtype == DType::kBool && site.node.num_inputs() == 2 &&
                        site.node.schema()->inputs.front().type_variable ==
                            site.node.schema()->inputs.back().type_variable;
  return compares && site.Has(0) && site.Has(1) && site.in(0).dtype != site.in(1).dtype;
}

Elements FindElements(const Site& site, const std::vector<Ints>& shapes, int output) {
  if (IsView(site.node)) {
    const Elements& viewed = site.in(0).elements;
    return viewed && std::ssize(*viewed) == SizeOf(shapes[output]) ? viewed : Elements();
  }
  if (auto picks = FindPicks(site.node, site.inputs, shapes, output)) return Move(site, *picks);
  Elements elements = Compute(site, shapes[output]);
  if (!elements || !FitsType(*elements, site.outputs[output].dtype)) return std::nullopt;
  if (MayBeHash(site, *elements)) return std::nullopt;
  // A float that is zero may be minus zero, so only the evaluator makes float constants.
  const bool may_be_minus_zero = IsFloat(site.outputs[output].dtype) && !site.node.Is("Cast") &&
                                 std::ranges::any_of(*elements, [](Dim e) { return e == 0; });
  return may_be_minus_zero ? std::nullopt : elements;
}

}  // namespace

Interval ExactRange(DType dtype) {
  if (dtype == DType::kBool) return {0, 1};
  if (dtype == DType::kInt64) return {};
  if (dtype == DType::kUint64) return {0, kInfinity - 1};
  if (IsUnsigned(dtype)) return {0, (int64_t{1} << BitWidth(dtype)) - 1};
  int bits = IsInteger(dtype) ? BitWidth(dtype) - 1 : 0;
  if (dtype == DType::kFloat64) bits = 53;
  if (dtype == DType::kFloat32) bits = 24;
  if (dtype == DType::kFloat16) bits = 11;
  if (dtype == DType::kBFloat16) bits = 8;
  return {-(int64_t{1} << bits), (int64_t{1} << bits) - 1};
}

void ReconcileElements(Facts& facts) {
  if (facts.elements && !facts.constant) {
    if (std::ranges::any_of(*facts.elements, &Dim::expr)) return;
    const std::optional<Ints> shape = facts.static_shape();
    if (!shape || SizeOf(*shape) != std::ssize(*facts.elements)) return;
    Ints values;
    for (Dim element : *facts.elements) values.push_back(*element.constant());
    facts.constant = Tensor::FromInts(facts.dtype, *shape, values);
  }
  if (facts.elements || !facts.constant || !facts.constant->is_numeric()) return;
  const Tensor& tensor = *facts.constant;
  if (tensor.size() > kMaxElements) return;
  const Interval range = ExactRange(tensor.dtype());
  std::vector<Dim> elements;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int64_t whole = tensor.IntAt(i);
    if (tensor.dtype() != DType::kInt64) {
      const double value = tensor.FloatAt(i);
      const bool is_whole =
          value == static_cast<double>(whole) && std::signbit(value) == (whole < 0);
      if (!is_whole || whole < range.low || whole > range.high) return;
    }
    elements.emplace_back(whole);
  }
  facts.elements = std::move(elements);
}

void InferElements(Site& site) {
  if (site.outputs.empty() || !site.node.domain().empty() || MixesTypes(site) ||
      BroadcastsByAxis(site.node))
    return;
  std::vector<Ints> shapes;
  for (const Facts& output : site.outputs) {
    std::optional<Ints> shape = output.static_shape();
    if (!shape || !CountElements(*shape) || output.dtype == DType::kUnknown) return;
    shapes.push_back(*std::move(shape));
  }
  if (std::ranges::none_of(site.inputs,
                           [](auto* f) { return f && (f->constant || f->elements); })) {
    return;
  }
  const bool reads_little = std::ranges::all_of(site.inputs, [](const Facts* input) {
    return !input || !input->constant || input->constant->size() <= kMaxEvaluated;
  });

  for (int i = 0; i < std::ssize(site.outputs); ++i) {
    Facts& output = site.outputs[i];
    const int64_t size = SizeOf(shapes[i]);
    if (output.elements || output.constant) continue;
    if (IsView(site.node) || (size <= kMaxEvaluated && (reads_little || site.node.Is("Gather")))) {
      output.constant = Evaluate(site.node, site.inputs, shapes, i, output.dtype);
    }
    if (output.constant || size > kMaxElements || ExactRange(output.dtype).high == 0) continue;
    if (site.pool.is_spent() && HasTrait(site.node, OpTrait::kElementwise)) continue;
    output.elements = FindElements(site, shapes, i);
  }
}

}  // namespace onnxmend
