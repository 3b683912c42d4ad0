// Sums, products, means and extremes.
#include "passes/aten/families.h"
#include "passes/aten/numerics.h"
#include "passes/aten/reduction.h"

namespace onnxmend::aten {
namespace {

// Gets the operand in the type of the result.
using Total = Value (*)(Builder&, Value, const Reduction&);

Value Sum(Builder& /*unused*/, Value x, const Reduction& over) { return over.Sum(x); }

Value Prod(Builder& /*unused*/, Value x, const Reduction& over) {
  return over.Apply("ReduceProd", x);
}

Value Mean(Builder& /*unused*/, Value x, const Reduction& over) {
  Require(IsFloat(x.dtype()), "{} has no mean", Name(x.dtype()));
  return over.Mean(x);
}

Value NanSum(Builder& b, Value x, const Reduction& over) {
  return over.Sum(Unless(b, x, IsNaN(b, x), 0));
}

Value NanMean(Builder& b, Value x, const Reduction& over) {
  const Value wide = Widen(b, x);
  return b.CastLike(NanSum(b, wide, over) / over.Sum(b.CastLike(~IsNaN(b, wide), wide)), x);
}

void AddTotal(Lowerings& lowerings, const std::string& name, Total total) {
  const auto reducer = [total](Builder& b, const Arguments& args, const Reduction& over) {
    Value x = args["self"];
    const DType dtype = args.Type("dtype", IsFloat(TypeOf(x)) ? x.dtype() : DType::kInt64);
    if (total == NanSum && !IsFloat(dtype)) x = Unless(b, x, IsNaN(b, x), 0);
    return total(b, b.Cast(x, dtype), over);
  };
  lowerings.Add(name + "(Tensor self, int? dtype=None)", OverAll(reducer));
  lowerings.Add(name + "(Tensor self, int[1]? dim, bool keepdim=False, int? dtype=None)",
                [=](Builder& b, const Arguments& args) -> Outcome {
                  if (args.Int("keepdim") <= 1) return OverDims(reducer)(b, args);
                  // PyTorch 1.1 also has a form with the type in this place.
                  const Value x = b.Cast(args["self"], args.Type("keepdim", DType::kUnknown));
                  return total(b, x, Reduction(b, x, args.IntList("dim")));
                });
}

void AddExtreme(Lowerings& lowerings, const std::string& name, bool largest) {
  const auto value = [largest](Builder&, const Arguments& args, const Reduction& over) {
    return over.Extreme(args["self"], largest);
  };
  const auto place = [largest](Builder&, const Arguments& args, const Reduction& over) {
    return over.PlaceOfExtreme(args["self"], largest);
  };
  lowerings.Add("a" + name + "(Tensor self, int[1] dim=[], bool keepdim=False)", OverDims(value));
  lowerings.Add("arg" + name + "(Tensor self, int? dim=None, bool keepdim=False)", OverDims(place));
  lowerings.Add(name + "(Tensor self)", OverAll(value));
  lowerings.Add(name + "(Tensor self, int dim, bool keepdim)",
                OverDims([=](Builder& b, const Arguments& args, const Reduction& over) {
                  return Values{value(b, args, over), place(b, args, over)};
                }));
  lowerings.Add(name + "(Tensor self, Tensor other)", [largest](Builder& b, const Arguments& args) {
    Require(args.node().num_outputs() == 1, "it has an axis but lacks the argument 'keepdim'");
    const Values both = SelfAndOther(b, args);
    return largest ? b.Max(both[0], both[1]) : b.Min(both[0], both[1]);
  });
}

Outcome MinAndMax(Builder& /*unused*/, const Arguments& args, const Reduction& over) {
  return Values{over.Extreme(args["self"], false), over.Extreme(args["self"], true)};
}

void AddQuantifier(Lowerings& lowerings, const std::string& name,
                   Value (Reduction::*quantify)(Value) const) {
  lowerings.Add(name + "(Tensor self, int[1]? dim=None, bool keepdim=False)",
                OverDims([quantify](Builder& b, const Arguments& args, const Reduction& over) {
                  const Value x = args["self"];
                  Value truth = b.Cast(x, DType::kBool);
                  // Unlike the other reductions, these take an empty list at its word.
                  if (!args.Has("dim") || !args.IntList("dim").empty())
                    truth = (over.*quantify)(truth);
                  return TypeOf(x) == DType::kUint8 ? b.CastLike(truth, x) : truth;
                }));
}

Outcome CountNonzero(Builder& b, const Arguments& args) {
  const Value ones = b.Cast(b.Cast(args["self"], DType::kBool), DType::kInt64);
  return Reduction(b, ones, args.IntList("dim")).Sum(ones);
}

// ONNX's ReduceLogSumExp may overflow, or give NaN for a row that is all masked.
Outcome LogSumExp(Builder& b, const Arguments& args, const Reduction& over) {
  const Value x = Widen(b, args["self"]);
  const auto shift = [&](const Reduction& reduction) {
    const Value largest = reduction.Apply("ReduceMax", x);
    return Unless(b, largest, IsInf(b, largest), 0);
  };
  const Value sum = over.Sum(b.Op("Exp", {x - shift(over.Keeping())}));
  return b.Cast(b.Op("Log", {sum}) + shift(over), FloatType(args["self"].dtype()));
}

}  // namespace

void AddTotals(Lowerings& lowerings) {
  AddTotal(lowerings, "mean", Mean);
  AddTotal(lowerings, "nanmean", NanMean);
  AddTotal(lowerings, "nansum", NanSum);
  AddTotal(lowerings, "prod", Prod);
  AddTotal(lowerings, "sum", Sum);
  AddExtreme(lowerings, "max", true);
  AddExtreme(lowerings, "min", false);
  AddQuantifier(lowerings, "all", &Reduction::All);
  AddQuantifier(lowerings, "any", &Reduction::Any);
  lowerings.Add("aminmax(Tensor self, int? dim=None, bool keepdim=False)", OverDims(MinAndMax));
  lowerings.Add("count_nonzero(Tensor self, int[1]? dim=None)", CountNonzero);
  lowerings.Add("logsumexp(Tensor self, int[1] dim, bool keepdim=False)", OverDims(LogSumExp));
}

}  // namespace onnxmend::aten
