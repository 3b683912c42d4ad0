// The experimental operators that ONNX 1.5 dropped. Older converters wrote them.
#include "passes/custom/boxes.h"
#include "passes/custom/families.h"

namespace onnxmend::custom {
namespace {

constexpr int kLastOpset = 9;

Outcome Affine(Builder& /*unused*/, const Arguments& args) {
  return args["X"] * args.Float("alpha") + args.Float("beta");
}

Outcome Scale(Builder& /*unused*/, const Arguments& args) {
  return args["input"] * args.Float("scale");
}

// alpha * f(beta * x)
Lower Stretched(std::string_view function) {
  return [function](Builder& b, const Arguments& args) {
    return b.Op(function, {args["X"] * args.Float("beta")}) * args.Float("alpha");
  };
}

Outcome ImageScaler(Builder& b, const Arguments& args) {
  const Value x = args["input"];
  RequireSizes(x, {-1, -1, -1, -1}, "an image of rank 4");
  const Value scaled = x * args.Float("scale");
  return args.Has("bias") ? scaled + b.Unsqueeze(b.CastLike(args["bias"], x), {1, 2}) : scaled;
}

// The border is (left, top, right, bottom). A size (height, width) overrides the last two.
Outcome Crop(Builder& b, const Arguments& args) {
  Value x = args["input"];
  RequireSizes(x, {-1, -1, -1, -1}, "an image of rank 4");
  const Ints border = args.IntList("border");
  const Ints size = args.IntList("scale");
  Require(border.size() == 4 && (size.empty() || size.size() == 2),
          "its border is not four numbers, or its scale not two");
  for (const int side : {0, 1}) {
    const int64_t axis = 3 - side;
    const Value start = b.Cast(border[side], DType::kInt64);
    x = b.Slice(x, axis, start,
                size.empty() ? b.SizeOf(x, axis) - border[side + 2] : start + size[1 - side]);
  }
  return x;
}

Outcome DynamicSlice(Builder& b, const Arguments& args) {
  return b.Op("Slice", {args["data"], args["starts"], args["ends"], args["axes"]});
}

}  // namespace

void AddExperimental(Lowerings& lowerings) {
  // In a later opset, such a plain name is somebody's own operator.
  auto add = [&](std::string_view signature, const Lower& lower) {
    auto if_old = [lower](Builder& b, const Arguments& args) {
      Require(args.node().opset() <= kLastOpset,
              "ONNX had an operator of this name only up to opset {}", kLastOpset);
      return lower(b, args);
    };
    lowerings.Add(signature, if_old, fmt::format("up to opset {}", kLastOpset));
  };
  add("::Affine(Tensor X, float alpha=1.0, float beta=0.0)", Affine);
  add("::Scale(Tensor input, float scale=1.0)", Scale);
  add("::ScaledTanh(Tensor X, float alpha, float beta)", Stretched("Tanh"));
  add("::ParametricSoftplus(Tensor X, float alpha, float beta)", Stretched("Softplus"));
  add("::ImageScaler(Tensor input, float scale=1.0, float[]? bias=None)", ImageScaler);
  add("::Crop(Tensor input, int[] border, int[]? scale=None)", Crop);
  add("::DynamicSlice(Tensor data, Tensor starts, Tensor ends, Tensor? axes=None)", DynamicSlice);
}

}  // namespace onnxmend::custom
