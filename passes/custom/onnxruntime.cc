// ONNX Runtime's own operators: most are a few standard ones, fused by its optimizer.
#include <algorithm>
#include <map>
#include <numbers>

#include "passes/custom/boxes.h"
#include "passes/custom/families.h"

namespace onnxmend::custom {
namespace {

constexpr int kOpsetOfWideQuantization = 21;

// To be given to a new node, which would take a subgraph away from this one.
const Attributes& PlainAttributes(Node node) {
  Require(node.subgraphs().empty(), "one of its attributes is a graph");
  return node.attributes();
}

// Those of the node's attributes that have one of these names.
Attributes AttributesNamed(const Arguments& args, const std::vector<std::string_view>& names) {
  Attributes attributes = PlainAttributes(args.node());
  std::erase_if(attributes,
                [&](const Attribute& a) { return std::ranges::count(names, a.name()) == 0; });
  return attributes;
}

// The standard has since taken it over as it is.
Outcome Standardized(Builder& b, const Arguments& args) {
  const Node node = args.node();
  const Values inputs = node.inputs();
  return b.MultiOp(node.num_outputs(), node.op_type(), {inputs.begin(), inputs.end()},
                   PlainAttributes(node));
}

Outcome Quantization(Builder& b, const Arguments& args) {
  const Node node = args.node();
  const Value quantized = node.op_type() == "QuantizeLinear" ? args["zero_point"] : args["x"];
  const bool is_plain =
      !quantized || BitWidth(TypeOf(quantized)) == 8 || TypeOf(quantized) == DType::kInt32;
  return b.OpAt(is_plain && TypeOf(args["scale"]) == DType::kFloat32 ? Builder::kOpset
                                                                     : kOpsetOfWideQuantization,
                1, node.op_type(), {args["x"], args["scale"], args["zero_point"]},
                PlainAttributes(node));
}

Value Biased(const Arguments& args, Value x) { return args.Has("bias") ? x + args["bias"] : x; }

Value Gelu(Builder& b, Value x) { return x * 0.5 * (b.Op("Erf", {x / std::numbers::sqrt2}) + 1); }

Outcome FastGelu(Builder& b, const Arguments& args) {
  const Value x = Biased(args, args["X"]);
  const Value inner = x * (x * x * 0.044715 + 1) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * 0.5 * (b.Op("Tanh", {inner}) + 1);
}

Outcome BiasSplitGelu(Builder& b, const Arguments& args) {
  const Value x = Biased(args, args["X"]);
  const Value half = b.SizeOf(x, -1) / 2;
  return b.Slice(x, -1, 0, half) * Gelu(b, b.Slice(x, -1, half, half * 2));
}

// `side` is "A" or "B". A transposed batch has the rows as its first axis.
Value MatrixOf(Builder& b, const Arguments& args, const std::string& side) {
  Value x = args[side];
  if (args.Bool("transBatch" + side)) x = b.MoveAxis(x, 0, -2);
  return args.Bool("trans" + side) && RankOf(x) > 1 ? b.MoveAxis(x, -1, -2) : x;
}

Outcome FusedMatMul(Builder& b, const Arguments& args) {
  return b.Op("MatMul", {MatrixOf(b, args, "A"), MatrixOf(b, args, "B")}) * args.Float("alpha");
}

Value Activate(Builder& b, Value x, const std::string& name, const std::vector<double>& settings) {
  static const std::map<std::string, size_t> kSettingCounts = {
      {"Clip", 2},           {"Elu", 1},      {"HardSigmoid", 2},
      {"LeakyRelu", 1},      {"Relu", 0},     {"Sigmoid", 0},
      {"Softplus", 0},       {"Softsign", 0}, {"Tanh", 0},
      {"ThresholdedRelu", 1}};
  if (name.empty()) return x;
  const auto found = kSettingCounts.find(name);
  Require(found != kSettingCounts.end() && found->second == settings.size(),
          "its activation {} with {} parameters is not known", name, settings.size());
  if (name == "Clip") return b.Op("Clip", {x, settings[0], settings[1]});
  Attributes attributes;
  for (const double setting : settings)
    attributes.emplace_back(attributes.empty() ? "alpha" : "beta", setting);
  return b.Op(name, {x}, std::move(attributes));
}

Outcome FusedGemm(Builder& b, const Arguments& args) {
  std::vector<double> settings;
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (!args.Has(name)) break;
    settings.push_back(args.Float(name));
  }
  const Value product = b.Op("Gemm", {args["A"], args["B"], args["C"]},
                             AttributesNamed(args, {"alpha", "beta", "transA", "transB"}));
  return Activate(b, product, args.String("activation"), settings);
}

Value PlainConv(Builder& b, const Arguments& args, Value x, Value weights) {
  return b.Op(
      "Conv", {x, weights, args["B"]},
      AttributesNamed(args, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
}

Outcome FusedConv(Builder& b, const Arguments& args) {
  const Value y = PlainConv(b, args, args["X"], args["W"]);
  return Activate(b, args.Has("Z") ? y + args["Z"] : y, args.String("activation"),
                  args.FloatList("activation_params"));
}

Outcome NhwcConv(Builder& b, const Arguments& args) {
  return b.MoveAxis(PlainConv(b, args, b.MoveAxis(args["X"], -1, 1), b.MoveAxis(args["W"], -1, 1)),
                    1, -1);
}

Value NormalizeLayer(Builder& b, const Arguments& args, Value x) {
  return b.Op("LayerNormalization", {x, args["gamma"], args["beta"]},
              {{"epsilon", args.Float("epsilon")}});
}

// Divides by the root of the mean square of the axes from `axis` on.
Value NormalizeRms(Builder& b, const Arguments& args, Value x, int64_t axis) {
  const Value wide = b.Cast(x, PromoteTypes(TypeOf(x), DType::kFloat32));
  const Value mean = b.Reduce("ReduceMean", wide * wide, Iota(AxisOf(x, axis), RankOf(x)), true);
  const Value normalized = wide / b.Op("Sqrt", {mean + args.Float("epsilon")});
  return b.CastLike(normalized, args["gamma"]) * args["gamma"];
}

Outcome SkipLayerNormalization(Builder& b, const Arguments& args) {
  const Value sum = Biased(args, args["input"] + args["skip"]);
  return Values{NormalizeLayer(b, args, sum), {}, {}, sum};
}

Outcome SkipSimplifiedLayerNormalization(Builder& b, const Arguments& args) {
  const Value sum = Biased(args, args["input"] + args["skip"]);
  return Values{NormalizeRms(b, args, sum, -1), {}, {}, sum};
}

// Its second output is the length of each sequence.
Outcome EmbedLayerNormalization(Builder& b, const Arguments& args) {
  const Value words = args["input_ids"];
  RequireSizes(words, {-1, -1}, "input_ids [batch, length]");
  const Value positions =
      args.Has("position_ids") ? args["position_ids"] : b.Arange(b.SizeOf(words, 1));
  Value sum = b.Gather(args["word_embedding"], words, 0) +
              b.Gather(args["position_embedding"], positions, 0);
  if (args.Has("segment_ids"))
    sum = sum + b.Gather(args["segment_embedding"], args["segment_ids"], 0);
  const Value batch = b.SizeOf(words, 0);
  const Value lengths =
      args.Has("mask") ? b.Reduce("ReduceSum", b.Cast(b.Equal(args["mask"], 1), DType::kInt32), {1})
                       : b.Full({batch}, 0, DType::kInt32);
  return Values{NormalizeLayer(b, args, sum), b.Reshape(lengths, {batch}), sum};
}

Outcome GroupNorm(Builder& b, const Arguments& args) {
  RequireSizes(args["X"], {-1, -1, -1, -1}, "an image of rank 4");
  const int64_t groups = args.Int("groups");
  const int64_t channel_axis = args.Bool("channels_last") ? 3 : 1;
  Require(groups > 0, "it has {} groups", groups);
  const Value x = b.MoveAxis(args["X"], channel_axis, 1);
  const Value normalized = b.Op("InstanceNormalization",
                                {b.Op("Reshape", {x, Ints{0, groups, -1}}),
                                 b.Full({groups}, 1, TypeOf(x)), b.Full({groups}, 0, TypeOf(x))},
                                {{"epsilon", args.Float("epsilon")}});
  auto per_channel = [&](const char* name) {
    return b.Unsqueeze(b.CastLike(args[name], x), {1, 2});
  };
  const Value y =
      b.Reshape(normalized, {b.ShapeOf(x)}) * per_channel("gamma") + per_channel("beta");
  return b.MoveAxis(args.Bool("activation") ? y * b.Op("Sigmoid", {y}) : y, 1, channel_axis);
}

void AddActivations(Lowerings& lowerings) {
  auto gelu = [](Builder& b, const Arguments& args) { return Gelu(b, Biased(args, args["X"])); };
  lowerings.Add("com.microsoft::Gelu(Tensor X)",
                [](Builder& b, const Arguments& args) { return Gelu(b, args["X"]); });
  lowerings.Add("com.microsoft::BiasGelu(Tensor X, Tensor bias)", gelu);
  lowerings.Add("com.microsoft::FastGelu(Tensor X, Tensor? bias=None)", FastGelu);
  lowerings.Add("com.microsoft::BiasSplitGelu(Tensor X, Tensor bias)", BiasSplitGelu);
  lowerings.Add("com.microsoft::QuickGelu(Tensor X, float alpha=1.702)",
                [](Builder& b, const Arguments& args) {
                  return args["X"] * b.Op("Sigmoid", {args["X"] * args.Float("alpha")});
                });
  lowerings.Add("com.microsoft::BiasAdd(Tensor X, Tensor bias, Tensor skip)",
                [](Builder& /*unused*/, const Arguments& args) {
                  return Biased(args, args["X"]) + args["skip"];
                });
}

void AddProducts(Lowerings& lowerings) {
  for (const std::string name : {"com.microsoft::FusedMatMul", "com.microsoft::TransposeMatMul"}) {
    lowerings.Add(name +
                      "(Tensor A, Tensor B, float alpha=1.0, bool transA=False, bool transB=False, "
                      "bool transBatchA=False, bool transBatchB=False)",
                  FusedMatMul);
  }
  const std::string activations =
      "activations Clip, Elu, HardSigmoid, LeakyRelu, Relu, Sigmoid, Softplus, Softsign, Tanh and "
      "ThresholdedRelu";
  lowerings.Add(
      "com.microsoft::FusedGemm(Tensor A, Tensor B, Tensor? C=None, float alpha=1.0, "
      "float beta=1.0, bool transA=False, bool transB=False, str activation='', "
      "float? activation_alpha=None, float? activation_beta=None)",
      FusedGemm, activations);
  const std::string window =
      "str? auto_pad=None, int[]? dilations=None, int group=1, int[]? kernel_shape=None, "
      "int[]? pads=None, int[]? strides=None";
  lowerings.Add("com.microsoft::FusedConv(Tensor X, Tensor W, Tensor? B=None, Tensor? Z=None, " +
                    window + ", str activation='', float[]? activation_params=None)",
                FusedConv, activations);
  lowerings.Add("com.microsoft::NhwcConv(Tensor X, Tensor W, Tensor? B=None, " + window + ")",
                NhwcConv);
}

void AddNormalizations(Lowerings& lowerings) {
  const std::string no_statistics = "no mean or deviation as outputs";
  lowerings.Add(
      "com.microsoft::SkipLayerNormalization(Tensor input, Tensor skip, Tensor gamma, "
      "Tensor? beta=None, Tensor? bias=None, float epsilon=1e-12)",
      SkipLayerNormalization, no_statistics);
  lowerings.Add(
      "com.microsoft::SkipSimplifiedLayerNormalization(Tensor input, Tensor skip, Tensor gamma, "
      "Tensor? bias=None, float epsilon=1e-12)",
      SkipSimplifiedLayerNormalization, no_statistics);
  lowerings.Add(
      "com.microsoft::EmbedLayerNormalization(Tensor input_ids, Tensor? segment_ids, "
      "Tensor word_embedding, Tensor position_embedding, Tensor? segment_embedding, Tensor gamma, "
      "Tensor beta, Tensor? mask=None, Tensor? position_ids=None, float epsilon=1e-12, "
      "int mask_index_type=1)",
      EmbedLayerNormalization);
  lowerings.Add(
      "com.microsoft::GroupNorm(Tensor X, Tensor gamma, Tensor beta, bool activation, int groups, "
      "bool channels_last=True, float epsilon=1e-05)",
      GroupNorm);
  // Its optimizer writes these two in the default domain, at any opset.
  lowerings.Add(
      "::SimplifiedLayerNormalization(Tensor X, Tensor gamma, int axis=-1, float epsilon=1e-05, "
      "int stash_type=1)",
      [](Builder& b, const Arguments& args) {
        return NormalizeRms(b, args, args["X"], args.Int("axis"));
      },
      no_statistics);
  lowerings.Add(
      "::LayerNormalization(Tensor X, Tensor Scale, Tensor? B=None, int axis=-1, "
      "float epsilon=1e-05, int stash_type=1)",
      Standardized);
}

}  // namespace

void AddOnnxRuntime(Lowerings& lowerings) {
  AddActivations(lowerings);
  AddProducts(lowerings);
  AddNormalizations(lowerings);
  lowerings.Add(
      "com.microsoft::GridSample(Tensor X, Tensor Grid, bool align_corners=False, "
      "str mode='bilinear', str padding_mode='zeros')",
      Standardized);
  lowerings.Add("com.microsoft::Trilu(Tensor X, Tensor? k=None, bool upper=True)", Standardized);
  lowerings.Add("com.microsoft::GatherND(Tensor data, Tensor indices)",
                [](Builder& b, const Arguments& args) {
                  return b.Op("GatherND", {args["data"], b.Cast(args["indices"], DType::kInt64)});
                });
  for (const std::string name :
       {"com.microsoft::QuantizeLinear", "com.microsoft::DequantizeLinear"})
    lowerings.Add(name + "(Tensor x, Tensor scale, Tensor? zero_point=None, int axis=1)",
                  Quantization);
}

}  // namespace onnxmend::custom
