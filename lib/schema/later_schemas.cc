#include "lib/schema/later_schemas.h"

#include <deque>

namespace onnxmend {
namespace {

std::deque<onnx::OpSchema> MakeLaterSchemas() {
  using onnx::AttributeProto;
  using onnx::OpSchema;
  std::deque<OpSchema> schemas;
  auto add = [&](const char* name, int since, const std::vector<std::string>& types) -> OpSchema& {
    return schemas.emplace_back()
        .SetName(name)
        .SinceVersion(since)
        .Input(0, "X", "", "T")
        .Output(0, "Y", "", "T")
        .TypeConstraint("T", types, "")
        .TypeAndShapeInferenceFunction([](onnx::InferenceContext& context) {
          onnx::propagateElemTypeFromInputToOutput(context, 0, 0);
        });
  };
  auto optional = [](OpSchema& schema, AttributeProto::AttributeType type,
                     std::initializer_list<const char*> names) {
    for (const char* name : names) schema.Attr(name, "", type, /*required=*/false);
  };

  std::vector<std::string> integers;
  for (const std::string bits : {"8", "16", "32", "64"})
    integers.insert(integers.end(), {"tensor(int" + bits + ")", "tensor(uint" + bits + ")"});
  for (const char* name : {"BitwiseAnd", "BitwiseOr", "BitwiseXor"})
    add(name, 18, integers).Input(1, "B", "", "T");

  const std::vector<std::string> floats = {"tensor(float16)", "tensor(float)", "tensor(double)"};
  OpSchema& fold = add("Col2Im", 18, floats)
                       .Input(1, "image_shape", "", "tensor(int64)")
                       .Input(2, "block_shape", "", "tensor(int64)");
  optional(fold, AttributeProto::INTS, {"dilations", "pads", "strides"});

  OpSchema& deform = add("DeformConv", 19, floats)
                         .Input(1, "W", "", "T")
                         .Input(2, "offset", "", "T")
                         .Input(3, "B", "", "T", OpSchema::Optional)
                         .Input(4, "mask", "", "T", OpSchema::Optional);
  optional(deform, AttributeProto::INTS, {"dilations", "kernel_shape", "pads", "strides"});
  optional(deform, AttributeProto::INT, {"group", "offset_group"});

  for (OpSchema& schema : schemas) schema.Finalize();
  return schemas;
}

}  // namespace

const onnx::OpSchema* FindLaterSchema(const std::string& op_type, int opset) {
  static const auto* const schemas = new std::deque<onnx::OpSchema>(MakeLaterSchemas());
  for (const onnx::OpSchema& schema : *schemas) {
    if (schema.Name() == op_type && schema.since_version() <= opset) return &schema;
  }
  return nullptr;
}

}  // namespace onnxmend
