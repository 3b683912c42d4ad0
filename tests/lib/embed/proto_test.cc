#include "onnxmend/proto.h"

#include <onnx/onnx_pb.h>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

onnx::ModelProto Elu() {
  const Model model = Parse(17, R"(g (float[3] x) => (float[3] y) {
      y = org.pytorch.aten.ATen <operator = "elu"> (x) })");
  auto proto = ToProto<onnx::ModelProto>(model).value();
  proto.set_doc_string("kept");
  return proto;
}

TEST_CASE("a ModelProto is mended in place", "[proto]") {
  onnx::ModelProto proto = Elu();
  CHECK(Check(proto).value().blockers() == 1);
  CHECK(Mend(proto).value().blockers() == 0);
  CHECK(proto.doc_string() == "kept");
  CheckOutputs(FromProto(proto).value(), {{"x", Floats({3}, {-1, 0, 2})}},
               {Floats({3}, {-0.6321206, 0, 2})});
}

TEST_CASE("after an error a ModelProto is as it was", "[proto]") {
  Registry registry = BuiltinPasses();
  registry.AddPass({"throws", "", [](PassContext&) -> bool { throw 1; }});  // NOLINT
  onnx::ModelProto proto = Elu();
  CHECK(absl::IsInternal(Mend(proto, {}, registry).status()));
  CHECK(proto.SerializeAsString() == Elu().SerializeAsString());
}

}  // namespace
}  // namespace onnxmend::testing
