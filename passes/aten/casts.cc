// Changes of type. Devices, layouts and memory formats mean nothing in ONNX.
#include <utility>

#include "passes/aten/families.h"

namespace onnxmend::aten {
namespace {

Outcome ToDtype(Builder& b, const Arguments& args) {
  return args.Has("dtype") ? b.Cast(args["self"], args.Type("dtype", DType::kUnknown))
                           : args["self"];
}

// The number of a type is an int64 scalar, and so may be a tensor that lends its type.
Outcome ToDtypeOrOther(Builder& b, const Arguments& args) {
  const Value second = args["dtype"];
  const bool is_other = TypeOf(second) != DType::kInt64 || second.rank() != 0 ||
                        args.node().GetString("overload_name", "") == "other";
  return is_other ? b.CastLike(args["self"], second) : ToDtype(b, args);
}

Outcome Copy(Builder& b, const Arguments& args) {
  const Value self = args["self"];
  const Value source = b.CastLike(args["src"], self);
  return b.Expand(b.Squeeze(source, Iota(0, RankOf(source) - RankOf(self))), {b.ShapeOf(self)});
}

}  // namespace

void AddCasts(Lowerings& lowerings) {
  const std::string flags = "Any non_blocking=None, Any copy=None, Any memory_format=None)";
  lowerings.Add("to(Tensor self, Tensor dtype, " + flags, ToDtypeOrOther);
  lowerings.Add("to(Tensor self, str? device, int? dtype=None, " + flags, ToDtype);
  lowerings.Add("to(Tensor self, int? dtype, Any layout, Any device, Any pin_memory, " + flags,
                ToDtype);
  lowerings.Add(
      "_to_copy(Tensor self, int? dtype=None, Any layout=None, Any device=None, "
      "Any pin_memory=None, Any non_blocking=None, Any memory_format=None)",
      ToDtype);
  lowerings.Add("type_as(Tensor self, Tensor other)", [](Builder& b, const Arguments& args) {
    return b.CastLike(args["self"], args["other"]);
  });
  lowerings.Add("copy(Tensor self, Tensor src, Any non_blocking=None)", Copy);

  lowerings.Add("clone(Tensor self, Any memory_format=None)",
                [](Builder&, const Arguments& args) { return args["self"]; });

  using enum DType;
  for (const auto& [name, dtype] :
       {std::pair("Bool", kBool), std::pair("Byte", kUint8), std::pair("Char", kInt8),
        std::pair("Double", kFloat64), std::pair("Float", kFloat32), std::pair("Half", kFloat16),
        std::pair("Int", kInt32), std::pair("Long", kInt64), std::pair("Short", kInt16)}) {
    lowerings.Add(
        fmt::format("_cast_{}(Tensor self, Any non_blocking=None)", name),
        [to = dtype](Builder& b, const Arguments& args) { return b.Cast(args["self"], to); });
  }
}

}  // namespace onnxmend::aten
