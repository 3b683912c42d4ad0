#include <onnx/checker.h>

#include "tests/support/testing.h"

namespace onnxmend::testing {

std::string CheckerComplaint(const Model& model) {
  onnx::ModelProto proto;
  if (!proto.ParseFromString(ToBytes(model).value())) return "it is no protobuf";
  try {
    onnx::checker::check_model(proto);
  } catch (const std::exception& error) {
    UNSCOPED_INFO(error.what());
    return error.what();
  }
  return "";
}

}  // namespace onnxmend::testing
