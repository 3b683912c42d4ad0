// Tensors made from numbers and sizes.
#include <cmath>
#include <numbers>

#include "passes/aten/families.h"
#include "passes/aten/numerics.h"

namespace onnxmend::aten {
namespace {

// Only the type has a meaning in ONNX.
constexpr const char* kOptions =
    "int? dtype=None, Any layout=None, Any device=None, Any pin_memory=None, "
    "Any memory_format=None";
// Where overloads differ in how many numbers come first, only the arity tells them apart.
constexpr const char* kAllOptions = "int? dtype, Any layout, Any device, Any pin_memory";

// The type that PyTorch gives to a tensor of Python's numbers.
DType NaturalType(Value number) {
  if (TypeOf(number) == DType::kBool) return DType::kBool;
  return IsFloat(number.dtype()) ? DType::kFloat32 : DType::kInt64;
}

Value FullLike(Builder& b, Value like, const Operand& fill, DType dtype) {
  return b.Full({b.ShapeOf(like)}, fill, dtype);
}

void AddFilled(Lowerings& lowerings, std::string_view name, int fill) {
  lowerings.Add(fmt::format("{}(int[] size, {})", name, kOptions),
                [fill](Builder& b, const Arguments& args) {
                  return b.Full({args["size"]}, fill, args.Type("dtype", DType::kFloat32));
                });
  lowerings.Add(fmt::format("{}_like(Tensor self, {})", name, kOptions),
                [fill](Builder& b, const Arguments& args) {
                  return FullLike(b, args["self"], fill, args.Type("dtype", TypeOf(args["self"])));
                });
  lowerings.Add(fmt::format("new_{}(Tensor self, int[] size, {})", name, kOptions),
                [fill](Builder& b, const Arguments& args) {
                  return b.Full({args["size"]}, fill, args.Type("dtype", TypeOf(args["self"])));
                });
}

Outcome Full(Builder& b, const Arguments& args) {
  const Value fill = args["fill_value"];
  const DType natural = args.PredatesTorch({1, 7}) ? DType::kFloat32 : NaturalType(fill);
  return b.Full({args["size"]}, fill, args.Type("dtype", natural));
}

// start + i * step for each i below the count, which is computed in double.
Value Progression(Builder& b, Value start, Value step, Value count, DType dtype) {
  const DType wide = !IsFloat(dtype) ? DType::kInt64 : PromoteTypes(dtype, DType::kFloat32);
  Value values = b.Cast(b.Arange(count), wide) * b.Cast(step, wide);
  if (start.number() != 0.0) values = values + b.Cast(start, wide);
  return b.Cast(values, dtype);
}

Value StepsBetween(Builder& b, Value start, Value end, Value step) {
  const auto wide = [&](Value x) { return b.Cast(x, DType::kFloat64); };
  return (wide(end) - wide(start)) / wide(step);
}

Value Arange(Builder& b, Value start, Value end, Value step, DType dtype) {
  Require(step.number() != 0.0, "its step is 0");
  bool is_whole = true;
  bool has_float = false;
  for (Value bound : {start, end, step}) {
    const double number = bound.number().value_or(kNaN);
    has_float = has_float || IsFloat(TypeOf(bound));
    is_whole = is_whole && (!IsFloat(bound.dtype()) ||
                            (std::abs(number) < 0x1p53 && number == std::trunc(number)));
  }
  if (dtype == DType::kUnknown) dtype = has_float ? DType::kFloat32 : DType::kInt64;
  // For int64 alone, PyTorch truncates the bounds before it counts.
  if (!is_whole && dtype != DType::kInt64)
    return Progression(b, start, step, b.Op("Ceil", {StepsBetween(b, start, end, step)}), dtype);
  const auto whole = [&](Value x) { return b.Cast(x, DType::kInt64); };
  return b.Cast(b.Op("Range", {whole(start), whole(end), whole(step)}), dtype);
}

void AddArange(Lowerings& lowerings, bool has_options) {
  const auto add = [&](std::string_view bounds, bool has_start, bool has_step) {
    lowerings.Add(fmt::format("arange({}{}{})", bounds, has_options ? ", " : "",
                              has_options ? kAllOptions : ""),
                  [=](Builder& b, const Arguments& args) {
                    return Arange(
                        b, has_start ? args["start"] : b.Cast(0, DType::kInt64), args["end"],
                        has_step ? args["step"] : b.Cast(1, DType::kInt64),
                        has_options ? args.Type("dtype", DType::kUnknown) : DType::kUnknown);
                  });
  };
  add("Scalar end", false, false);
  add("Scalar start, Scalar end", true, false);
  add("Scalar start, Scalar end, Scalar step", true, true);
}

// Unlike arange, it includes its end.
Outcome Range(Builder& b, const Arguments& args) {
  Require(args["step"].number() != 0.0, "its step is 0");
  const Value steps = StepsBetween(b, args["start"], args["end"], args["step"]);
  return Progression(b, args["start"], args["step"], steps + 1,
                     args.Type("dtype", DType::kFloat32));
}

// Each half counts from its own end, so that both ends are met exactly.
Value EvenlySpaced(Builder& b, const Arguments& args, DType ends_type, DType dtype) {
  const Value count = args.Has("steps") ? args["steps"] : b.Cast(100, DType::kInt64);
  const Value start = b.Cast(b.Cast(args["start"], ends_type), dtype);
  const Value end = b.Cast(b.Cast(args["end"], ends_type), dtype);
  const Value last = b.Cast(b.Max(count - 1, 1), dtype);
  const Value step = (end - start) / last;
  const Value i = b.Cast(b.Arange(count), dtype);
  return b.Where(i < b.Cast(b.Max(count / 2, 1), dtype), start + step * i, end - step * (last - i));
}

// Integer results are truncated, and so need every digit.
DType SpacingType(DType dtype) {
  return IsFloat(dtype) ? PromoteTypes(dtype, DType::kFloat32) : DType::kFloat64;
}

Outcome Linspace(Builder& b, const Arguments& args) {
  const DType dtype = args.Type("dtype", DType::kFloat32);
  return b.Cast(EvenlySpaced(b, args, dtype, SpacingType(dtype)), dtype);
}

Outcome Logspace(Builder& b, const Arguments& args) {
  const DType dtype = args.Type("dtype", DType::kFloat32);
  const Value exponents = EvenlySpaced(b, args, dtype, SpacingType(dtype));
  return b.Cast(b.Op("Pow", {b.CastLike(args["base"], exponents), exponents}), dtype);
}

// Not EyeLike, which TensorRT takes only with static sizes.
Value Eye(Builder& b, Value rows, Value columns, DType dtype) {
  return b.Cast(b.Equal(b.Unsqueeze(b.Arange(rows), {1}), b.Arange(columns)), dtype);
}

// Gets each element's phase, which goes from 0 to 1.
using WindowFormula = std::function<Value(Builder&, const Arguments&, Value)>;

Value Cosine(Builder& b, Value phase, int turns) {
  return b.Op("Cos", {phase * (2 * turns * std::numbers::pi)});
}

void AddWindow(Lowerings& lowerings, std::string_view name, std::string_view more,
               const WindowFormula& window) {
  for (const bool has_flag : {false, true}) {
    if (!has_flag && !more.empty()) continue;
    const auto lower = [=](Builder& b, const Arguments& args) {
      const DType dtype = args.Type("dtype", DType::kFloat32);
      const Value length = args["window_length"];
      const Value period = !has_flag || args.Bool("periodic") ? length : length - 1;
      const Value phase = b.Cast(b.Arange(length), SpacingType(dtype)) / period;
      return b.Cast(Unless(b, window(b, args, phase), b.Equal(length, 1), 1), dtype);
    };
    lowerings.Add(fmt::format("{}_window(int window_length, {}{}{})", name,
                              has_flag ? "bool periodic, " : "", more, kAllOptions),
                  lower);
  }
}

void AddWindows(Lowerings& lowerings) {
  const auto raised_cosine = [](double alpha, double beta) -> WindowFormula {
    return [=](Builder& b, const Arguments&, Value t) { return alpha - Cosine(b, t, 1) * beta; };
  };
  AddWindow(lowerings, "hann", "", raised_cosine(0.5, 0.5));
  AddWindow(lowerings, "hamming", "", raised_cosine(0.54, 0.46));
  AddWindow(lowerings, "hamming", "float alpha, ", [=](Builder& b, const Arguments& args, Value t) {
    return raised_cosine(args.Float("alpha"), 0.46)(b, args, t);
  });
  AddWindow(lowerings, "hamming", "float alpha, float beta, ",
            [=](Builder& b, const Arguments& args, Value t) {
              return raised_cosine(args.Float("alpha"), args.Float("beta"))(b, args, t);
            });
  AddWindow(lowerings, "blackman", "", [](Builder& b, const Arguments&, Value t) {
    return 0.42 - Cosine(b, t, 1) * 0.5 + Cosine(b, t, 2) * 0.08;
  });
  AddWindow(lowerings, "bartlett", "",
            [](Builder& b, const Arguments&, Value t) { return 1 - Abs(b, t * 2 - 1); });
}

void AddRandom(Lowerings& lowerings, std::string_view name, const char* op_type) {
  const std::string limits = "the numbers come from the runtime's generator";
  lowerings.Add(
      fmt::format("{}(int[] size, {})", name, kAllOptions),
      [op_type](Builder& b, const Arguments& args) {
        return b.Op(op_type, {b.Full({args["size"]}, 0, args.Type("dtype", DType::kFloat32))});
      },
      limits);
  lowerings.Add(
      fmt::format("{}_like(Tensor self, {})", name, kOptions),
      [op_type](Builder& b, const Arguments& args) {
        return b.Op(op_type, {b.Cast(args["self"], args.Type("dtype", TypeOf(args["self"])))});
      },
      limits);
}

}  // namespace

void AddCreation(Lowerings& lowerings) {
  const auto add = [&](std::string_view head, const char* options, Lower lower) {
    lowerings.Add(fmt::format("{}, {})", head, options), std::move(lower));
  };
  AddFilled(lowerings, "empty", 0);
  AddFilled(lowerings, "ones", 1);
  AddFilled(lowerings, "zeros", 0);
  add("full(int[] size, Scalar fill_value", kOptions, Full);
  add("full_like(Tensor self, Scalar fill_value", kOptions, [](Builder& b, const Arguments& args) {
    return FullLike(b, args["self"], args["fill_value"], args.Type("dtype", TypeOf(args["self"])));
  });
  add("new_full(Tensor self, int[] size, Scalar fill_value", kOptions,
      [](Builder& b, const Arguments& args) {
        return b.Full({args["size"]}, args["fill_value"], args.Type("dtype", TypeOf(args["self"])));
      });
  add("scalar_tensor(Scalar s", kOptions, [](Builder& b, const Arguments& args) {
    return b.Cast(args["s"], args.Type("dtype", DType::kFloat32));
  });
  lowerings.Add("fill(Tensor self, Tensor value)", [](Builder& b, const Arguments& args) {
    return FullLike(b, args["self"], args["value"], TypeOf(args["self"]));
  });
  lowerings.Add("zero(Tensor self)", [](Builder& b, const Arguments& args) {
    return FullLike(b, args["self"], 0, TypeOf(args["self"]));
  });

  AddArange(lowerings, /*has_options=*/true);
  AddArange(lowerings, /*has_options=*/false);
  lowerings.Add("_dim_arange(Tensor like, int dim)", [](Builder& b, const Arguments& args) {
    return b.Arange(b.SizeOf(args["like"], args.Int("dim")));
  });
  add("range(Scalar start, Scalar end, Scalar step", kAllOptions, Range);
  add("linspace(Scalar start, Scalar end, int? steps=None", kOptions, Linspace);
  add("logspace(Scalar start, Scalar end, int? steps=None, float base=10.0", kOptions, Logspace);

  add("eye(int n", kAllOptions, [](Builder& b, const Arguments& args) {
    return Eye(b, args["n"], args["n"], args.Type("dtype", DType::kFloat32));
  });
  add("eye(int n, int m", kAllOptions, [](Builder& b, const Arguments& args) {
    return Eye(b, args["n"], args["m"], args.Type("dtype", DType::kFloat32));
  });
  AddWindows(lowerings);
  AddRandom(lowerings, "rand", "RandomUniformLike");
  AddRandom(lowerings, "randn", "RandomNormalLike");
}

}  // namespace onnxmend::aten
