// Two walks. The first goes back from whatever needs exact numbers, as far as the nearest layer.
// The second carries on from each value that 16 bits cannot hold, until a node has tamed it.
#include "passes/precision/plan.h"

#include <cmath>

#include "onnxmend/analysis.h"
#include "onnxmend/weights.h"

namespace onnxmend::precision {
namespace {

constexpr double kLargestHalf = 65504;
constexpr double kSmallestNormalHalf = 6.1e-5;
// Other inputs than the measured ones may go further.
constexpr double kLargestMeasured = kLargestHalf / 2;
// A huge constant counts as scaled back below this, which leaves room for what it multiplies.
constexpr double kTame = 256;
// A sum of this many terms, each up to 256, cannot overflow.
constexpr int64_t kMostTerms = 255;
constexpr double kUsualEpsilon = 5e-6;
// A bound this close below 1 is there to keep 1 - x from 0.
constexpr double kNearlyOne = 0.995;

bool IsAny(Node node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::count(op_types, node.op_type()) > 0;
}

bool IsFloat32(Value value) { return value.dtype() == DType::kFloat32; }

bool Normalizes(Node node) {
  return node.op_type().ends_with("Normalization") || node.Is("LRN") || node.Is("Softmax");
}

// It sums nothing, as where times or positions meet their frequencies.
bool IsOuterProduct(Node node) {
  const Value left = node.input(0);
  if (node.Is("MatMul")) return left.rank() > 0 && left.shape()->back() == 1;
  return node.Is("Einsum") && node.num_inputs() == 2 && left.rank() && node.input(1).rank() &&
         node.output().rank() == *left.rank() + *node.input(1).rank();
}

bool IsLayer(Node node) {
  if (IsOuterProduct(node)) return false;
  return Normalizes(node) || node.op_type().ends_with("Attention") ||
         IsAny(node, {"Conv", "ConvTranspose", "DeformConv", "Einsum", "GRU", "Gemm", "GridSample",
                      "LSTM", "MatMul", "MatMulNBits", "RNN", "RoiAlign"});
}

bool IsBounded(Node node) {
  return Normalizes(node) || IsAny(node, {"Atan", "Cos", "Erf", "HardSigmoid", "Hardmax", "Log",
                                          "Sigmoid", "Sign", "Sin", "Softsign", "Tanh"});
}

bool NeedsExact(Node node, int input) {
  if (node.Is("Cast") || node.Is("CastLike")) return input == 0 && IsInteger(node.output().dtype());
  if (IsAny(node, {"GridSample", "MaxRoiPool", "RoiAlign"})) return input == 1;
  if (node.Is("DeformConv")) return input == 2;
  if (node.Is("OneHot")) return input < 2;
  // A table of thresholds, or of values to look for.
  if (IsAny(node, {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}))
    return !node.input(0).number() && !node.input(1).number();
  if (node.Is("Resize") || node.Is("Upsample")) return input > 0;
  return IsAny(node, {"AffineGrid", "Ceil", "Cos", "Floor", "Mod", "NonMaxSuppression", "Range",
                      "Round", "Sin", "Tan", "Unique"});
}

// Where a value that crosses the edge of a subgraph comes from.
Values SourcesAcrossEdge(Value value) {
  const Node node = value.producer() ? value.producer() : value.graph().parent();
  Values sources;
  int64_t place = value.index();
  if (!value.producer() && node.Is("Loop")) {
    const Values inputs = value.graph().inputs();
    place = std::ranges::find(inputs, value) - inputs.begin() - 2;
    if (place < 0 || !value.is_input()) return {};
    sources.push_back(node.input(static_cast<int>(place) + 2));
  } else if (!value.producer() || !(node.Is("If") || node.Is("Loop"))) {
    return {};
  }
  for (Graph subgraph : node.subgraphs()) {
    const Values outputs = subgraph.outputs();
    const int64_t index = place + (node.Is("Loop") ? 1 : 0);
    if (index < std::ssize(outputs)) sources.push_back(outputs[index]);
  }
  return sources;
}

bool MayOverflowAsSum(Node node) {
  if (node.Is("Exp") || node.Is("ReduceProd") || node.Is("CumProd") || node.Is("CumSum") ||
      IsAny(node, {"DFT", "Det", "ReduceL2", "ReduceLogSumExp", "ReduceSumSquare", "STFT"}))
    return true;
  if (node.GetString("reduction", "none") != "none") return true;
  if (IsAny(node, {"ReduceL1", "ReduceLogSum", "ReduceSum"})) {
    const auto [before, after] = std::pair(node.input(0).shape(), node.output().shape());
    return !before || !after || !Proven(AtLeast(Product(*after) * kMostTerms, Product(*before)));
  }
  const bool squares = (node.Is("Pow") && node.input(1).number() >= 2.0) ||
                       (node.Is("Mul") && node.input(0) == node.input(1));
  auto is_summed = [](Use use) {
    return use.node.op_type().starts_with("Reduce") || use.node.op_type().ends_with("Pool") ||
           use.node.Is("Add");
  };
  return squares && std::ranges::any_of(node.output().uses(), is_summed);
}

bool CountsHigh(Node node) {
  const Value x = node.input(0);
  if (!IsAny(node, {"Cast", "CastLike"}) || !IsInteger(x.dtype()) || BitWidth(x.dtype()) <= 8)
    return false;
  const NumberRange range = RangeOf(x);
  return range.lowest < -256 || range.highest > 256;
}

// With the usual epsilon, a variance too small for 16 bits makes no difference.
bool DividesByTinyVariance(Node node) {
  if (!node.Is("BatchNormalization") || !(node.GetFloat("epsilon", 1e-5F) < kUsualEpsilon))
    return false;
  const std::optional<Tensor>& variances = node.input(4).constant();
  return !variances ||
         std::ranges::any_of(variances->floats(), [](double v) { return v < kSmallestNormalHalf; });
}

// Why a value cannot be narrowed.
struct Taint {
  Reason reason;
  // Of one that is too large: about how large it is.
  double magnitude = 0;
  // False for one that is only worth keeping, and not at the price of a whole layer.
  bool binds_layers = true;
};

class Planner {
 public:
  Planner(const Options& options, const Peaks& peaks) : options_(options), peaks_(peaks) {}

  Plan Run(Graph main) {
    const std::vector<Node> nodes = main.AllNodes();
    for (Node node : nodes) {
      for (int i = 0; i < node.num_inputs(); ++i) {
        if (NeedsExact(node, i) && IsFloat32(node.input(i))) TraceBack(node.input(i), node);
      }
    }
    for (Value input : main.inputs()) {
      if (!input.initializer()) plan_.wide.emplace(input.name());
    }
    for (Node node : nodes) node.subgraphs().empty() ? Visit(node) : VisitEdges(node);
    return std::move(plan_);
  }

 private:
  void TraceBack(Value start, Node reader) {
    const Reason reason = {Cause::kExact,
                           fmt::format("a {} needs these numbers exact", reader.op_type())};
    // Those operators take their settings in float32 whatever their data is.
    if (!reader.Is("Resize") && !reader.Is("Upsample")) Keep(reader, reason);
    for (Values pending = {start}; !pending.empty();) {
      const Value value = pending.back();
      pending.pop_back();
      const Node node = value.producer();
      if (!IsFloat32(value) || value.constant() || IsLayer(node) ||
          !taints_.try_emplace(value, Taint{reason, 0, false}).second)
        continue;
      const bool computes = node && node.subgraphs().empty();
      if (computes) Keep(node, reason);
      plan_.wide.emplace(value.name());
      std::ranges::copy(computes ? node.inputs() : SourcesAcrossEdge(value),
                        std::back_inserter(pending));
    }
  }

  void Keep(Node node, const Reason& reason) {
    if (node.Is("Cast") && !IsFloat32(node.output())) return;
    plan_.kept.try_emplace(std::string(FirstResult(node).name()), reason);
    for (Value output : node.outputs()) {
      if (output) plan_.wide.emplace(output.name());
    }
  }

  double PeakOfConstant(Value value) {
    const auto [peak, is_new] = constant_peaks_.try_emplace(value);
    if (is_new) peak->second = PeakOf(*value.constant());
    return peak->second;
  }

  std::optional<Taint> OutOfRange(double peak, bool may_vanish) const {
    if (options_.precision != Precision::kFloat16) return std::nullopt;
    const Reason reason = {Cause::kRange,
                           fmt::format("it goes back to a constant of {:.3g}", peak)};
    if (peak > kLargestHalf) return Taint{reason, peak};
    const bool vanishes = may_vanish && peak > 0 && peak < kSmallestNormalHalf;
    return vanishes ? std::optional(Taint{reason}) : std::nullopt;
  }

  std::optional<Taint> TaintOf(Node node, int index) {
    const Value input = node.input(index);
    if (const auto found = taints_.find(input); found != taints_.end()) return found->second;
    if (!input.constant()) {
      for (Value source : input.producer() ? Values() : SourcesAcrossEdge(input)) {
        if (taints_.contains(source)) return taints_.at(source);
      }
      return std::nullopt;
    }
    const double peak = PeakOfConstant(input);
    // A bound that is never reached may as well be infinite.
    const double number = input.number().value_or(0);
    const bool is_floor = number < 0 && (node.Is("Max") || (node.Is("Clip") && index == 1));
    const bool is_ceiling = number > 0 && (node.Is("Min") || (node.Is("Clip") && index == 2));
    if (peak > kLargestHalf && (is_floor || is_ceiling)) return std::nullopt;
    if ((is_floor || is_ceiling) && peak > kNearlyOne && peak < 1)
      return Taint{{Cause::kExact, fmt::format("its bound {:.7g} must stay apart from 1", number)}};
    const bool is_bias = IsLayer(node) ? index > 1 : node.Is("Add") && !input.number();
    return OutOfRange(peak, !is_bias);
  }

  std::optional<Taint> OwnTaint(Node node) const {
    if (!IsFloat32(node.output())) return std::nullopt;
    if (CountsHigh(node) || node.Is("Range"))
      return Taint{{Cause::kExact, "it computes with sizes or positions"}};
    if (MayOverflowAsSum(node))
      return Taint{{Cause::kSum, fmt::format("a {} can overflow", node.op_type())}};
    const std::optional<Tensor> fill = node.Get<Tensor>("value");
    return node.Is("ConstantOfShape") && fill ? OutOfRange(PeakOf(*fill), true) : std::nullopt;
  }

  std::optional<Reason> Measured(Node node) const {
    for (const Values& values : {node.outputs(), node.inputs()}) {
      for (Value value : values) {
        const auto found = peaks_.find(std::string(value.name()));
        const double peak = found == peaks_.end() ? 0 : found->second;
        if (peak > kLargestMeasured || (peak > 0 && peak < kSmallestNormalHalf))
          return {{Cause::kRange, fmt::format("'{}' reached {:.3g}", value.name(), peak)}};
      }
    }
    return std::nullopt;
  }

  // About how large the result is, if this input is as large as `magnitude`.
  double Scaled(Node node, int input, double magnitude) {
    if (node.Is("Sqrt")) return std::sqrt(magnitude);
    if (node.Is("Reciprocal") || (node.Is("Div") && input == 1)) return 0;
    if (node.Is("Clip") && node.input(1).number() && node.input(2).number())
      return std::max(PeakOfConstant(node.input(1)), PeakOfConstant(node.input(2)));
    const Value other = node.input(1 - input);
    if (!other.constant() || !IsFloat32(other)) return magnitude;
    if (node.Is("Div")) return other.number() ? magnitude / PeakOfConstant(other) : magnitude;
    return node.Is("Mul") || IsLayer(node) ? magnitude * PeakOfConstant(other) : magnitude;
  }

  void Visit(Node node) {
    if (node.Is("Constant") || node.Is("Shape") || node.Is("Size") || !FirstResult(node)) return;
    std::optional<Taint> taint;
    int tainted_input = 0;
    int variables = 0;
    bool meets_others = false;
    for (int i = 0; i < node.num_inputs(); ++i) {
      if (!IsFloat32(node.input(i)) || (i > 0 && (node.Is("Resize") || node.Is("Upsample"))))
        continue;
      const std::optional<Taint> own = TaintOf(node, i);
      variables += node.input(i).constant() ? 0 : 1;
      meets_others |= !own && !node.input(i).constant();
      if (own && (!taint || std::pair(own->magnitude, own->binds_layers) >
                                std::pair(taint->magnitude, taint->binds_layers))) {
        taint = own;
        tainted_input = i;
      }
    }
    if (options_.KeepsInFloat32(node)) Keep(node, {Cause::kAsked, "--keep-float32 names it"});
    if (DividesByTinyVariance(node)) Keep(node, {Cause::kRange, "one of its variances is tiny"});
    if (const std::optional<Reason> measured = Measured(node)) Keep(node, *measured);
    if (taint && (taint->binds_layers || !IsLayer(node))) Keep(node, taint->reason);
    if (ReadsDequantized(node))
      Keep(node, {Cause::kQuantized, "it is fused with its quantization"});
    if (OnlyFollows(node) && variables > 0 && Follows(node)) {
      for (Value output : node.outputs()) plan_.wide.emplace(output.name());
    }

    if (taint && taint->magnitude > 0) {
      taint->magnitude = Scaled(node, tainted_input, taint->magnitude);
      if (taint->magnitude < kTame) taint.reset();
    } else if (taint) {
      const bool is_ratio = node.Is("Div") && variables == 2 && taint->reason.cause == Cause::kSum;
      const bool is_constant = node.input(tainted_input).constant().has_value();
      if (IsLayer(node) || is_ratio || (meets_others && !is_constant && !OnlyFollows(node)))
        taint.reset();
    }
    if (IsBounded(node)) taint.reset();
    if (std::optional<Taint> own = OwnTaint(node); own && (!taint || taint->magnitude == 0)) {
      Keep(node, own->reason);
      taint = std::move(own);
    }
    for (Value output : taint ? node.outputs() : Values()) {
      if (IsFloat32(output)) taints_.insert_or_assign(output, *taint);
    }
  }

  // A runtime finds an integer kernel by the Q and DQ nodes right beside the operator. Weights that
  // alone are quantized can be widened to any type.
  static bool ReadsDequantized(Node node) {
    auto is_activation = [](Node n) { return n.Is("DequantizeLinear") && !n.input(0).constant(); };
    return node.op_type().ends_with("QuantizeLinear") || is_activation(node) ||
           std::ranges::any_of(node.inputs(), [&](Value v) { return is_activation(v.producer()); });
  }

  // Whether one of its inputs was computed in float32, or all are there in float32.
  bool Follows(Node node) const {
    bool are_all_wide = true;
    for (Value input : node.inputs()) {
      if (!IsFloat32(input) || input.constant()) continue;
      const bool is_wide = plan_.wide.contains(input.name());
      if (is_wide && input.producer()) return true;
      are_all_wide &= is_wide;
    }
    return are_all_wide;
  }

  void VisitEdges(Node holder) {
    Values crossing = holder.outputs();
    for (Graph subgraph : holder.subgraphs())
      std::ranges::copy(subgraph.inputs(), std::back_inserter(crossing));
    for (Value value : crossing) {
      for (Value source : IsFloat32(value) ? SourcesAcrossEdge(value) : Values()) {
        std::optional<Taint> taint;
        if (taints_.contains(source)) taint = taints_.at(source);
        if (source.constant() && IsFloat32(source))
          taint = OutOfRange(PeakOfConstant(source), true);
        if (taint) taints_.try_emplace(value, *taint);
        if (taint || plan_.wide.contains(source.name())) plan_.wide.emplace(value.name());
      }
    }
  }

  const Options& options_;
  const Peaks& peaks_;
  Plan plan_;
  absl::flat_hash_map<Value, Taint> taints_;
  absl::flat_hash_map<Value, double> constant_peaks_;
};

}  // namespace

Value FirstResult(Node node) {
  for (Value output : node.outputs()) {
    if (output) return output;
  }
  return {};
}

bool OnlyFollows(Node node) {
  return HasTrait(node, OpTrait::kSelects) ||
         std::ranges::none_of(node.outputs(), [](Value value) { return IsFloat(value.dtype()); });
}

Plan PlanNarrowing(Graph main, const Options& options, const Peaks& peaks) {
  return Planner(options, peaks).Run(main);
}

}  // namespace onnxmend::precision
