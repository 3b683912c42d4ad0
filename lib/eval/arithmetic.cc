// Floats are computed as double and integers as int64, and each result is rounded to its type.
// Where runtimes may differ (division by zero, NaN in Min and Max, a cast out of range) nothing is
// folded.
#include <algorithm>
#include <cmath>

#include <absl/container/flat_hash_map.h>

#include "lib/eval/evaluate.h"
#include "lib/eval/indexing.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

using Tensors = std::vector<const Tensor*>;

void Expect(bool defined) {
  if (!defined) throw NoResult();
}

// Wraps around, as the hardware does.
int64_t Wrapped(__int128 value) { return static_cast<int64_t>(value); }

int64_t Divide(int64_t a, int64_t b) {
  Expect(b != 0);
  return Wrapped(static_cast<__int128>(a) / b);
}

int64_t Remainder(int64_t a, int64_t b) {
  return Wrapped(a - static_cast<__int128>(Divide(a, b)) * b);
}

int64_t FlooredRemainder(int64_t a, int64_t b) {
  const int64_t rest = Remainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// One operation, for floats and for integers. A unary one ignores its second argument.
struct Operation {
  double (*on_floats)(double, double);
  int64_t (*on_ints)(int64_t, int64_t);
};

constexpr Operation Both(auto function) { return {function, function}; }
constexpr Operation FloatsOnly(double (*function)(double, double)) { return {function, nullptr}; }
constexpr Operation IntsOnly(int64_t (*function)(int64_t, int64_t)) { return {nullptr, function}; }

const Operation* FindOperation(std::string_view name) {
  using I = int64_t;
  using D = double;
  // clang-format off
  static const auto* const operations = new absl::flat_hash_map<std::string_view, Operation>{
      {"Add", {[](D a, D b) { return a + b; }, [](I a, I b) { return Wrapped(__int128{a} + b); }}},
      {"Sub", {[](D a, D b) { return a - b; }, [](I a, I b) { return Wrapped(__int128{a} - b); }}},
      {"Mul", {[](D a, D b) { return a * b; }, [](I a, I b) { return Wrapped(__int128{a} * b); }}},
      {"Div", {[](D a, D b) { return a / b; }, Divide}},
      {"FMod", {[](D a, D b) { return std::fmod(a, b); }, Remainder}},
      {"Mod", IntsOnly(FlooredRemainder)},
      {"Neg", {[](D a, D) { return -a; }, [](I a, I) { return Wrapped(-__int128{a}); }}},
      {"Abs", {[](D a, D) { return std::abs(a); },
               [](I a, I) { return a < 0 ? Wrapped(-__int128{a}) : a; }}},
      {"Min", Both([]<class T>(T a, T b) { Expect(!std::isunordered(a, b)); return std::min(a, b); })},
      {"Max", Both([]<class T>(T a, T b) { Expect(!std::isunordered(a, b)); return std::max(a, b); })},
      {"Relu", Both([]<class T>(T a, T) { Expect(!std::isnan(a)); return std::max<T>(a, 0); })},
      {"Sign", Both([]<class T>(T a, T) -> T { Expect(!std::isnan(a)); return (a > 0) - (a < 0); })},
      {"Equal", Both([]<class T>(T a, T b) -> T { return a == b; })},
      {"Less", Both([]<class T>(T a, T b) -> T { return a < b; })},
      {"LessOrEqual", Both([]<class T>(T a, T b) -> T { return a <= b; })},
      {"Greater", Both([]<class T>(T a, T b) -> T { return a > b; })},
      {"GreaterOrEqual", Both([]<class T>(T a, T b) -> T { return a >= b; })},
      {"Not", IntsOnly([](I a, I) { return 1 - a; })},
      {"And", IntsOnly([](I a, I b) { return a & b; })},
      {"Or", IntsOnly([](I a, I b) { return a | b; })},
      {"Xor", IntsOnly([](I a, I b) { return a ^ b; })},
      {"BitwiseNot", IntsOnly([](I a, I) { return ~a; })},
      {"BitwiseAnd", IntsOnly([](I a, I b) { return a & b; })},
      {"BitwiseOr", IntsOnly([](I a, I b) { return a | b; })},
      {"BitwiseXor", IntsOnly([](I a, I b) { return a ^ b; })},
      {"Pow", FloatsOnly([](D a, D b) { return std::pow(a, b); })},
      {"Reciprocal", FloatsOnly([](D a, D) { return 1 / a; })},
      {"Floor", FloatsOnly([](D a, D) { return std::floor(a); })},
      {"Ceil", FloatsOnly([](D a, D) { return std::ceil(a); })},
      {"Round", FloatsOnly([](D a, D) { return std::nearbyint(a); })},
      {"Sqrt", FloatsOnly([](D a, D) { return std::sqrt(a); })},
      {"Exp", FloatsOnly([](D a, D) { return std::exp(a); })},
      {"Log", FloatsOnly([](D a, D) { return std::log(a); })},
      {"Sin", FloatsOnly([](D a, D) { return std::sin(a); })},
      {"Cos", FloatsOnly([](D a, D) { return std::cos(a); })},
      {"Tanh", FloatsOnly([](D a, D) { return std::tanh(a); })},
      {"Erf", FloatsOnly([](D a, D) { return std::erf(a); })},
      {"Sigmoid", FloatsOnly([](D a, D) { return 1 / (1 + std::exp(-a)); })},
      {"IsNaN", FloatsOnly([](D a, D) -> D { return std::isnan(a); })},
  };
  // clang-format on
  auto found = operations->find(name);
  return found == operations->end() ? nullptr : &found->second;
}

template <typename T>
class Calculator {
 public:
  using Values = std::vector<T>;

  Calculator(Node node, const Tensors& inputs, const Ints& shape)
      : node_(node), inputs_(inputs), shape_(shape) {}

  std::optional<Values> Run() const {
    if (node_.Is("Range")) return Range();
    if (node_.Is("Clip")) return Clip();
    if (node_.Is("CumSum")) return CumSum();
    if (node_.Is("ReduceSum")) return Reduce("Add");
    if (node_.Is("ReduceProd")) return Reduce("Mul");
    if (node_.Is("ReduceMin")) return Reduce("Min");
    if (node_.Is("ReduceMax")) return Reduce("Max");
    if (node_.Is("Sum")) return Elementwise("Add");
    return Elementwise(node_.GetInt("fmod", 0) != 0 ? "FMod" : node_.op_type());
  }

 private:
  using Function = T (*)(T, T);

  static Function Find(std::string_view name) {
    const Operation* operation = FindOperation(name);
    if (!operation) return nullptr;
    if constexpr (std::is_integral_v<T>) {
      return operation->on_ints;
    } else {
      return operation->on_floats;
    }
  }

  T At(int input, int64_t offset) const {
    if constexpr (std::is_integral_v<T>) {
      const int64_t value = inputs_[input]->IntAt(offset);
      Expect(value >= 0 || inputs_[input]->dtype() != DType::kUint64);
      return value;
    } else {
      return inputs_[input]->FloatAt(offset);
    }
  }
  bool Has(int input) const { return input < std::ssize(inputs_) && inputs_[input]; }

  std::optional<Values> Elementwise(std::string_view name) const {
    const Function function = Find(name);
    if (!function) return std::nullopt;
    const bool is_unary = node_.schema()->max_inputs == 1;
    Values values;
    ForEachIndex(shape_, [&](const Ints& index) {
      auto operand = [&](int i) { return At(i, BroadcastOffset(index, inputs_[i]->shape())); };
      T value = is_unary ? function(operand(0), 0) : operand(0);
      for (int i = 1; i < std::ssize(inputs_); ++i) value = function(value, operand(i));
      values.push_back(value);
    });
    return values;
  }

  std::optional<Values> Range() const {
    Values values(SizeOf(shape_));
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      values[i] = Find("Add")(At(0, 0), Find("Mul")(static_cast<T>(i), At(2, 0)));
      // ONNX Runtime adds the step up in float, so runtimes agree only where nothing is rounded.
      if constexpr (std::is_floating_point_v<T>) Expect(static_cast<float>(values[i]) == values[i]);
    }
    return values;
  }

  std::optional<Values> Clip() const {
    if (!node_.attributes().empty()) return std::nullopt;
    Values values(SizeOf(shape_));
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      values[i] = At(0, i);
      // An omitted bound is the type's largest finite number.
      Expect(std::isfinite(values[i]));
      if (Has(1)) values[i] = Find("Max")(values[i], At(1, 0));
      if (Has(2)) values[i] = Find("Min")(values[i], At(2, 0));
    }
    return values;
  }

  std::optional<Values> CumSum() const {
    if (node_.GetInt("exclusive", 0) != 0 || node_.GetInt("reverse", 0) != 0) return std::nullopt;
    const int64_t axis = Wrap(inputs_[1]->IntAt(0), std::ssize(shape_));
    const int64_t stride = SizeOf(Ints(shape_.begin() + axis + 1, shape_.end()));
    Values values;
    ForEachIndex(shape_, [&](const Ints& index) {
      const int64_t i = std::ssize(values);
      values.push_back(index[axis] == 0 ? At(0, i) : Find("Add")(values[i - stride], At(0, i)));
    });
    return values;
  }

  std::optional<Values> Reduce(std::string_view name) const {
    const Ints& from = inputs_[0]->shape();
    const Ints axes = Has(1) ? inputs_[1]->ints() : node_.GetInts("axes");
    Ints kept = from;
    for (int64_t axis : axes) kept[Wrap(axis, std::ssize(from))] = 1;
    if (axes.empty() && node_.GetInt("noop_with_empty_axes", 0) == 0) std::ranges::fill(kept, 1);
    if (SizeOf(from) == 0) return std::nullopt;

    const Function function = Find(name);
    std::vector<std::optional<T>> totals(SizeOf(kept));
    int64_t i = 0;
    ForEachIndex(from, [&](const Ints& index) {
      std::optional<T>& total = totals[BroadcastOffset(index, kept)];
      total = total ? function(*total, At(0, i)) : At(0, i);
      ++i;
    });
    Values values;
    for (const std::optional<T>& total : totals) values.push_back(total.value_or(0));
    return values;
  }

  Node node_;
  const Tensors& inputs_;
  const Ints& shape_;
};

Tensor Cast(const Tensor& from, DType dtype) {
  Tensor to = from.Cast(dtype);
  if (IsFloat(from.dtype()) && IsInteger(dtype)) {
    for (int64_t i = 0; i < to.size(); ++i) {
      Expect(to.FloatAt(i) == std::trunc(from.FloatAt(i)) && from.FloatAt(i) < 0x1p63);
    }
  }
  return to;
}

Tensor NonZero(const Tensor& data, const Ints& shape) {
  Ints coordinates(SizeOf(shape));
  int64_t offset = 0;
  int64_t found = 0;
  ForEachIndex(data.shape(), [&](const Ints& index) {
    if (data.FloatAt(offset++) == 0) return;
    for (int64_t i = 0; i < std::ssize(index); ++i) coordinates.at(i * shape[1] + found) = index[i];
    ++found;
  });
  return Tensor::FromInts(DType::kInt64, shape, coordinates);
}

}  // namespace

std::optional<Tensor> EvaluateArithmetic(Node node, const Tensors& inputs, const Ints& shape,
                                         DType dtype) {
  if (node.Is("Cast") || node.Is("CastLike")) return Cast(*inputs[0], dtype);
  if (node.Is("NonZero")) return NonZero(*inputs[0], shape);
  if (IsFloat(inputs[0]->dtype())) {
    const auto values = Calculator<double>(node, inputs, shape).Run();
    return values ? std::optional(Tensor::FromFloats(dtype, shape, *values)) : std::nullopt;
  }
  const auto values = Calculator<int64_t>(node, inputs, shape).Run();
  return values ? std::optional(Tensor::FromInts(dtype, shape, *values)) : std::nullopt;
}

}  // namespace onnxmend
