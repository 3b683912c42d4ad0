// Asserts on a model in a Catch2 test.
#include <catch2/catch_test_macros.hpp>

#include "onnxmend/testing.h"

using namespace onnxmend;
using namespace onnxmend::testing;

TEST_CASE("the export is ready for TensorRT") {
  const Model exported = FromText(R"(<ir_version: 8, opset_import: ["": 18]>
      g (float[n] x) => (float[n] y) { y = Mish(x) })")
                             .value();
  Model model = exported.Clone();
  REQUIRE(Mend(model, {.target = Target::Parse("tensorrt-8.6").value()}).ok());

  CHECK_THAT(model, HasNoBlockers("tensorrt-8.6") && HasNoOperator("Mish"));
  CHECK_THAT(model, HasSameOutputsAs(exported));
}

TEST_CASE("a needless Cast goes") {
  const std::string header =
      R"(<ir_version: 8, opset_import: ["": 17]> g (float[n] x) => (float[n] y))";
  const Model model = FromText(header + "{ same = Cast <to = 1> (x)  y = Sin(same) }").value();
  CHECK_THAT(model, RewritesTo(header + "{ y = Sin(x) }"));
}
