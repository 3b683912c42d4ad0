#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// Expected values are PyTorch's, for x = arange(12.).view(2, 3, 2).
const Tensor kX = Floats({2, 3, 2}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});

TEST_CASE("index puts separated indices' axes first and adjacent ones in place", "[aten]") {
  const Mended mended = Repair(Parse(GENERATE(9, 17), R"(
    g (float[a, 3, 2] x, int64[n] i, int64[n] j) => (float[n, 3] apart, float[a, n] adjacent) {
      apart = ATen <operator = "index"> (x, i, , j)
      adjacent = ATen <operator = "index"> (x, , i, j)
    })"));

  CHECK(mended.Count("GatherND") == 2);
  CheckOutputs(mended.model, {{"x", kX}, {"i", Int64s({2}, {1, -2})}, {"j", Int64s({2}, {0, -1})}},
               {Floats({2, 3}, {6, 8, 10, 1, 3, 5}), Floats({2, 2}, {2, 3, 8, 9})});
  CheckOutputs(mended.model, {{"x", kX}, {"i", Int64s({0}, {})}, {"j", Int64s({0}, {})}},
               {Floats({0, 3}, {}), Floats({2, 0}, {})});
}

TEST_CASE("index_put broadcasts its values and accumulates at repeated places", "[aten]") {
  const int accumulate = GENERATE(0, 1);
  const Mended mended = Repair(Parse(10, fmt::format(R"(
    g (float[2, 3, 2] x, int64[n] i, float[2] v) => (float[2, 3, 2] y) <int64 accumulate = {{{}}}> {{
      y = ATen <operator = "index_put"> (x, , i, v, accumulate)
    }})",
                                                     accumulate)),
                               For(GENERATE("onnxruntime", "tensorrt-8.6", "tensorrt")));

  const Tensor v = Floats({2}, {100, 200});
  CheckOutputs(mended.model, {{"x", kX}, {"i", Int64s({2}, {2, -1})}, {"v", v}},
               {accumulate == 1 ? Floats({2, 3, 2}, {0, 1, 2, 3, 204, 405, 6, 7, 8, 9, 210, 411})
                                : Floats({2, 3, 2}, {0, 1, 2, 3, 100, 200, 6, 7, 8, 9, 100, 200})});
  CheckOutputs(mended.model, {{"x", kX}, {"i", Int64s({0}, {})}, {"v", v}}, {kX});
}

TEST_CASE("index_put of a number under a uint8 mask is a Where at the model's opset", "[aten]") {
  const Mended mended = Repair(Parse(9, R"(
    g (float[n, 2] x, uint8[n] mask) => (float[n, 2] y) <double v = {0.5}, int64 accumulate = {0}> {
      y = ATen <operator = "index_put"> (x, mask, v, accumulate)
    })"));

  CHECK(mended.Count("Where") == 1);
  CHECK(mended.model.opset() == 9);
  CheckOutputs(
      mended.model,
      {{"x", Floats({2, 2}, {1, 2, 3, 4})}, {"mask", Tensor::FromInts(DType::kUint8, {2}, {0, 1})}},
      {Floats({2, 2}, {1, 2, 0.5, 0.5})});
}

TEST_CASE("a mask stays a mask in a list with positions", "[aten]") {
  const Mended mended = Repair(Parse(13, R"(
    g (float[2, 3] x, int64[2, 1] rows, bool[3] mask) => (float[2, 3] y) <float v = {9}, int64 accumulate = {0}> {
      indices = SequenceConstruct (rows, mask)
      y = ATen <operator = "index_put"> (x, indices, v, accumulate)
    })"));
  CheckOutputs(mended.model,
               {{"x", Floats({2, 3}, {1, 2, 3, 4, 5, 6})},
                {"rows", Int64s({2, 1}, {0, 1})},
                {"mask", Bools({3}, {0, 0, 1})}},
               {Floats({2, 3}, {1, 2, 9, 4, 5, 9})});
}

TEST_CASE("index_put stays if its operands are lost or its mode is not known", "[aten]") {
  CHECK(MendCopy(Parse(10, R"(g (float[2] x) => (float[2] y) {
    y = org.pytorch.aten.ATen <operator = "Placeholder", name = "index_put"> (x)
  })"))
            .Declined("export again at opset 11"));
  CHECK(MendCopy(
            Parse(11, R"(g (float[2] x, int64[1] i, float[1] v, bool accumulate) => (float[2] y) {
    y = ATen <operator = "index_put"> (x, i, v, accumulate)
  })"))
            .Declined("'accumulate' is not a constant"));
}

}  // namespace
}  // namespace onnxmend::testing
