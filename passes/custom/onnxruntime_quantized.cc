// ONNX Runtime's own quantized operators, as the standard ones that other runtimes fuse again.
#include "onnxmend/weights.h"
#include "passes/custom/families.h"
#include "passes/quantized/steps.h"

namespace onnxmend::custom {
namespace {

using quantized::Simplest;

// `axis` is that of a vector of scales.
Value Dequantize(Builder& b, Value x, Value scale, Value zero, int64_t axis = 1) {
  scale = Simplest(b, scale);
  if (RankOf(scale) == 0)
    return b.Op("DequantizeLinear", {x, scale, zero ? Simplest(b, zero) : zero});
  return b.Op("DequantizeLinear", {x, scale, zero ? b.Expand(zero, {b.ShapeOf(scale)}) : zero},
              {{"axis", AxisOf(x, axis)}});
}

// The input at `first`, by the two after it.
Value RealInput(Builder& b, Node node, int first, int64_t axis = 1) {
  return Dequantize(b, node.input(first), node.input(first + 1), node.input(first + 2), axis);
}

// By the inputs at `first` and after it.
Value QuantizedResult(Builder& b, Node node, Value y, int first) {
  const Value zero = node.input(first + 1);
  return b.Op("QuantizeLinear", {y, Simplest(b, node.input(first)),
                                 zero ? Simplest(b, zero) : b.CastLike(0, node.output())});
}

Attributes SettingsOf(Node node) {
  Require(node.subgraphs().empty(), "one of its attributes is a graph");
  Attributes attributes = node.attributes();
  std::erase_if(attributes, [](const Attribute& a) { return a.name() == "channels_last"; });
  return attributes;
}

Value WithChannelsFirst(Builder& b, Node node, const std::function<Value(Value)>& layer) {
  const Value x = RealInput(b, node, 0);
  if (node.GetInt("channels_last", 0) == 0) return layer(x);
  return b.MoveAxis(layer(b.MoveAxis(x, -1, 1)), 1, -1);
}

std::string_view PlainName(Node node) { return node.op_type().substr(std::size("QLinear") - 1); }

Outcome QLinearUnary(Builder& b, const Arguments& args) {
  const Node node = args.node();
  auto apply = [&](Value x) { return b.Op(PlainName(node), {x}, SettingsOf(node)); };
  return QuantizedResult(b, node, WithChannelsFirst(b, node, apply), 3);
}

Outcome QLinearBinary(Builder& b, const Arguments& args) {
  const Node node = args.node();
  return QuantizedResult(b, node,
                         b.Op(PlainName(node), {RealInput(b, node, 0), RealInput(b, node, 3)}), 6);
}

Outcome QLinearSoftmax(Builder& b, const Arguments& args) {
  const int opset = args.Int("opset") < 13 ? 11 : Builder::kOpset;
  const Value y =
      b.OpAt(opset, 1, "Softmax", {RealInput(b, args.node(), 0)}, {{"axis", args.Int("axis")}})[0];
  return QuantizedResult(b, args.node(), y, 3);
}

Outcome QLinearConcat(Builder& b, const Arguments& args) {
  const Node node = args.node();
  Operands parts;
  for (int i = 2; i < node.num_inputs(); i += 3) parts.emplace_back(RealInput(b, node, i));
  return QuantizedResult(b, node, b.Concat(parts, args.Int("axis")), 0);
}

Outcome QLinearWhere(Builder& b, const Arguments& args) {
  const Node node = args.node();
  return QuantizedResult(b, node,
                         b.Where(node.input(0), RealInput(b, node, 1), RealInput(b, node, 4)), 7);
}

// It is in steps of the product of the two scales.
Value RealBias(Builder& b, const Arguments& args) {
  if (!args.Has("bias")) return {};
  return b.Cast(args["bias"], DType::kFloat32) * (args["x_scale"] * args["w_scale"]);
}

Outcome QLinearConv(Builder& b, const Arguments& args) {
  const Node node = args.node();
  auto convolve = [&](Value x) {
    return b.Op("Conv", {x, RealInput(b, node, 3, 0), RealBias(b, args)}, SettingsOf(node));
  };
  return QuantizedResult(b, node, WithChannelsFirst(b, node, convolve), 6);
}

Outcome QGemm(Builder& b, const Arguments& args) {
  const Node node = args.node();
  Attributes attributes = SettingsOf(node);
  attributes.emplace_back("beta", args.Float("alpha"));
  const Value weights = RealInput(b, node, 3, args.Bool("transB") ? 0 : 1);
  const Value y = b.Op("Gemm", {RealInput(b, node, 0), weights, RealBias(b, args)}, attributes);
  return args.Has("y_scale") ? QuantizedResult(b, node, y, 7) : y;
}

Outcome DynamicQuantizeMatMul(Builder& b, const Arguments& args) {
  const Values x = b.MultiOp(3, "DynamicQuantizeLinear", {args["x"]});
  return ScaledProduct(b, args, x[0], x[1], x[2]);
}

// The kernel also rounds the input and each hidden state to eight bits, which no LSTM does.
Outcome DynamicQuantizeLSTM(Builder& b, const Arguments& args) {
  Require(b.options().dequantize, DeclineKind::kAdvised,
          "only a float LSTM can stand in for it; if that is close enough, give --dequantize");
  auto weights = [&](const std::string& name) {
    auto spread = [&](Value parameter) {
      return b.Reshape(b.Cast(parameter, DType::kFloat32), {b.SizeOf(parameter, 0), -1, 1});
    };
    const Value steps = b.Transpose(quantized::Centred(b, args[name], {}), {0, 2, 1});
    return (steps - spread(args[name + "_zero"])) * spread(args[name + "_scale"]);
  };
  const Node node = args.node();
  return b.MultiOp(node.num_outputs(), "LSTM",
                   {args["X"], weights("W"), weights("R"), args["B"], args["sequence_lens"],
                    args["initial_h"], args["initial_c"], args["P"]},
                   SettingsOf(node));
}

// Each byte holds several numbers, the first in its lowest bits. They come out along the last axis.
Value Unpacked(Builder& b, Value bytes, int64_t bits) {
  Value rest = quantized::Centred(b, bytes, {});
  Operands digits;
  for (int64_t done = bits; done < 8; done += bits) {
    const Value higher = b.Op("Floor", {rest / (1 << bits)});
    digits.emplace_back(b.Unsqueeze(rest - higher * (1 << bits), {-1}));
    rest = higher;
  }
  digits.emplace_back(b.Unsqueeze(rest, {-1}));
  return b.Reshape(b.Concat(digits, -1),
                   {b.ShapeOf(bytes, 0, -1), b.SizeOf(bytes, -1) * (8 / bits)});
}

// The first `columns` of each row of unsigned nibbles, as int4 that are 8 less.
Value SignedNibbles(Builder& b, Value bytes, int64_t rows, int64_t columns) {
  const int64_t stride = ByteSize(*bytes.constant()) / rows;
  Require(2 * stride >= columns, "its packed weights are too few");
  auto repack = [=](std::string_view packed) {
    std::string result((rows * columns + 1) / 2, '\0');
    if (2 * stride == columns) {
      std::ranges::transform(packed.substr(0, result.size()), result.begin(),
                             [](char byte) { return static_cast<char>(byte ^ 0x88); });
      return result;
    }
    for (int64_t i = 0; i < rows * columns; ++i) {
      const int64_t column = i % columns;
      const int nibble = packed[i / columns * stride + column / 2] >> (column % 2 * 4) & 15;
      result[i / 2] = static_cast<char>(result[i / 2] | (nibble ^ 8) << (i % 2 * 4));
    }
    return result;
  };
  return b.ConstantFrom(bytes, "int4", [&](const Tensor& tensor) {
    return Derive(tensor, DType::kInt4, {rows, columns}, repack);
  });
}

// [rows, columns], from weights that have a scale and perhaps a zero point for each block of a row.
Value FromBlocks(Builder& b, Value packed, Value scales, Value zeros, int64_t rows, int64_t columns,
                 int64_t bits, int64_t block) {
  constexpr int kOpsetOfBlocks = 21;
  Require((bits == 2 || bits == 4 || bits == 8) && rows > 0 && columns > 0 && block >= 8 &&
              block <= INT32_MAX && TypeOf(packed) == DType::kUint8,
          "its weights are not bytes with blocks of 2, 4 or 8 bits");
  const int64_t blocks = (columns + block - 1) / block;
  auto reshaped = [&](Value x, const Ints& shape) {
    if (!x.constant() || x.constant()->size() != Product({shape.begin(), shape.end()}))
      return b.Reshape(x, {shape});
    return b.ConstantFrom(x, fmt::format("in {} axes", shape.size()),
                          [&](const Tensor& tensor) { return tensor.Reshaped(shape); });
  };
  const bool has_packed_zeros = zeros.dtype() == DType::kUint8;
  const bool has_blocks =
      b.options().dequantize || (b.options().highest_opset() >= kOpsetOfBlocks &&
                                 b.target().SupportOf(DType::kInt4) == TargetSupport::kWorks &&
                                 b.target().Supports("DequantizeLinear"));
  Value weights;
  if (has_blocks && bits == 4 && packed.constant() &&
      (!zeros || (has_packed_zeros && zeros.constant()))) {
    weights =
        b.OpAt(kOpsetOfBlocks, 1, "DequantizeLinear",
               {SignedNibbles(b, packed, rows, blocks * block), reshaped(scales, {rows, blocks}),
                zeros ? SignedNibbles(b, zeros, rows, blocks) : zeros},
               {{"axis", 1}, {"block_size", block}})[0];
  } else {
    if (has_packed_zeros)
      zeros = b.Slice(b.Reshape(Unpacked(b, zeros, bits), {rows, -1}), 1, 0, blocks);
    const Value zero = zeros ? b.Reshape(b.Cast(zeros, DType::kFloat32), {rows, blocks, 1})
                             : b.Cast(1 << (bits - 1), DType::kFloat32);
    const Value steps = b.Reshape(Unpacked(b, packed, bits), {rows, blocks, block}) - zero;
    weights = b.Reshape(b.CastLike(steps, scales) * reshaped(scales, {rows, blocks, 1}),
                        {rows, blocks * block});
  }
  return b.Slice(weights, 1, 0, columns);
}

Outcome MatMulNBits(Builder& b, const Arguments& args) {
  Require(!args.Has("g_idx"), "its columns are permuted by g_idx");
  const Value weights = FromBlocks(b, args["B"], args["scales"], args["zero_points"], args.Int("N"),
                                   args.Int("K"), args.Int("bits"), args.Int("block_size"));
  const Value y = b.Op("MatMul", {args["A"], b.Transpose(weights, {1, 0})});
  return args.Has("bias") ? y + args["bias"] : y;
}

Outcome GatherBlockQuantized(Builder& b, const Arguments& args) {
  const Value data = args["data"];
  const int64_t axis = AxisOf(data, args.Int("quantize_axis"));
  Value table;
  if (TypeOf(data) == DType::kUint8) {
    const std::optional<Ints> shape = data.static_shape();
    Require(shape && shape->size() == 2 && axis == 1 && args.Int("bits") > 0,
            "its bytes are not a matrix with blocks along its rows");
    Require(!args.Has("zero_points") || Product(DimsOf(args["scales"])) * args.Int("bits") ==
                                            Product(DimsOf(args["zero_points"])) * 8,
            "a row's zero points end inside a byte, and runtimes disagree on where the next begin");
    table =
        FromBlocks(b, data, args["scales"], args["zero_points"], shape->at(0),
                   shape->at(1) * (8 / args.Int("bits")), args.Int("bits"), args.Int("block_size"));
  } else {
    table = b.OpAt(21, 1, "DequantizeLinear", {data, args["scales"], args["zero_points"]},
                   {{"axis", axis}, {"block_size", args.Int("block_size")}})[0];
  }
  return b.Gather(table, args["indices"], args.Int("gather_axis"));
}

void AddQLinear(Lowerings& lowerings) {
  auto scaled = [](std::string_view name) {
    return fmt::format("Tensor {0}, Tensor {0}_scale, Tensor? {0}_zero=None, ", name);
  };
  auto add = [&](std::string_view name, const std::string& inputs, std::string_view settings,
                 Lower lower) {
    lowerings.Add(fmt::format("com.microsoft::QLinear{}({}Tensor y_scale, Tensor? y_zero=None{})",
                              name, inputs, settings),
                  std::move(lower));
  };
  const std::string window =
      ", str? auto_pad=None, bool channels_last=False, int[]? kernel_shape=None, int[]? pads=None, "
      "int[]? strides=None";
  add("Add", scaled("a") + scaled("b"), "", QLinearBinary);
  add("Mul", scaled("a") + scaled("b"), "", QLinearBinary);
  add("Where", "Tensor condition, " + scaled("a") + scaled("b"), "", QLinearWhere);
  add("Sigmoid", scaled("x"), "", QLinearUnary);
  add("LeakyRelu", scaled("x"), ", float alpha=0.01", QLinearUnary);
  add("ReduceMean", scaled("x"), ", int[] axes, bool keepdims", QLinearUnary);
  add("GlobalAveragePool", scaled("x"), ", bool channels_last=False", QLinearUnary);
  add("AveragePool", scaled("x"), window + ", bool ceil_mode=False, bool count_include_pad=False",
      QLinearUnary);
  add("Softmax", scaled("x"), ", int axis=-1, int opset", QLinearSoftmax);
  add("Conv", scaled("x") + scaled("w"),
      ", Tensor? bias=None" + window + ", int[]? dilations=None, int group=1", QLinearConv);
  lowerings.Add(
      "com.microsoft::QLinearConcat(Tensor y_scale, Tensor y_zero, Tensor[] parts, int axis)",
      QLinearConcat);
  lowerings.Add(
      "com.microsoft::QGemm(" + scaled("x") + scaled("w") +
          "Tensor? bias=None, Tensor? y_scale=None, Tensor? y_zero=None, float alpha=1.0, "
          "bool transA=False, bool transB=False)",
      QGemm);
}

}  // namespace

Value ScaledProduct(Builder& b, const Arguments& args, Value x, Value scale, Value zero) {
  const Value sums = b.Op("MatMulInteger", {x, args["w"], zero, args["w_zero"]});
  auto wide = [&](Value value) { return b.Cast(value, DType::kFloat32); };
  const Value y = b.CastLike(wide(sums) * (wide(scale) * wide(args["w_scale"])), scale);
  return args.Has("bias") ? y + args["bias"] : y;
}

void AddOnnxRuntimeQuantized(Lowerings& lowerings) {
  AddQLinear(lowerings);
  lowerings.Add(
      "com.microsoft::DynamicQuantizeMatMul(Tensor x, Tensor w, Tensor w_scale, Tensor? "
      "w_zero=None, "
      "Tensor? bias=None)",
      DynamicQuantizeMatMul);
  lowerings.Add(
      "com.microsoft::MatMulIntegerToFloat(Tensor x, Tensor w, Tensor x_scale, Tensor w_scale, "
      "Tensor? x_zero=None, Tensor? w_zero=None, Tensor? bias=None)",
      [](Builder& b, const Arguments& args) {
        return ScaledProduct(b, args, args["x"], args["x_scale"], args["x_zero"]);
      });
  lowerings.Add(
      "com.microsoft::DynamicQuantizeLSTM(Tensor X, Tensor W, Tensor R, Tensor? B, "
      "Tensor? sequence_lens, Tensor? initial_h, Tensor? initial_c, Tensor? P, Tensor W_scale, "
      "Tensor W_zero, Tensor R_scale, Tensor R_zero, int hidden_size, str direction='forward', "
      "Any activations=None, float[]? activation_alpha=None, float[]? activation_beta=None, "
      "float? clip=None, bool input_forget=False)",
      DynamicQuantizeLSTM, "only under --dequantize");
  lowerings.Add(
      "com.microsoft::MatMulNBits(Tensor A, Tensor B, Tensor scales, Tensor? zero_points=None, "
      "Tensor? g_idx=None, Tensor? bias=None, int K, int N, int block_size, int bits=4, "
      "int accuracy_level=0)",
      MatMulNBits, "no g_idx; computed in full, whatever lower accuracy_level it allows");
  lowerings.Add(
      "com.microsoft::GatherBlockQuantized(Tensor data, Tensor indices, Tensor scales, "
      "Tensor? zero_points=None, int bits=4, int block_size=128, int gather_axis=0, "
      "int quantize_axis=1)",
      GatherBlockQuantized);
}

}  // namespace onnxmend::custom
