// The encodings, structures and refusals of the families that move elements about. Their numbers
// are checked in recorded_calls_test.cc.
#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Tensor Five() { return Floats({5}, {1, 2, 3, 4, 5}); }

TEST_CASE("a list is joined whether it is flattened, constructed or a sequence", "[aten]") {
  const Mended mended = Repair(Parse(11, R"(
    g (float[n] x) => (float[?] flat, float[?, 2] built, float[?] rejoined)
      <int64 zero = {0}, int64 one = {1}, int64 two = {2}> {
      flat = ATen <operator = "cat"> (x, x, zero)
      list = SequenceConstruct (x, x)
      built = ATen <operator = "stack"> (list, one)
      parts = ATen <operator = "split"> (x, two, zero)
      rejoined = ATen <operator = "cat"> (parts, zero)
    })"));

  CHECK(mended.Count("ConcatFromSequence") == 1);
  CheckOutputs(mended.model, {{"x", Floats({3}, {1, 2, 3})}},
               {Floats({6}, {1, 2, 3, 1, 2, 3}), Floats({3, 2}, {1, 1, 2, 2, 3, 3}),
                Floats({3}, {1, 2, 3})});
}

TEST_CASE("a list of known length needs no sequence", "[aten]") {
  const Mended mended = Repair(Parse(11, R"(
    g (float[n, 2] x) => (float[2, n] y) <int64 zero = {0}, int64 one = {1}> {
      columns = ATen <operator = "unbind"> (x, one)
      y = ATen <operator = "stack"> (columns, zero)
    })"),
                               For("tensorrt-8.6"));

  CheckOutputs(mended.model, {{"x", Floats({2, 2}, {1, 2, 3, 4})}}, {Floats({2, 2}, {1, 3, 2, 4})});
}

TEST_CASE("chunk follows a free size", "[aten]") {
  const Mended mended = Repair(Parse(9, R"(g (float[n] x) => (float[?] a, float[?] c) {
    a, c = prim.ConstantChunk <chunks = 2, dim = 0> (x)
  })"));

  CheckOutputs(mended.model, {{"x", Five()}}, {Floats({3}, {1, 2, 3}), Floats({2}, {4, 5})});
  CheckOutputs(mended.model, {{"x", Floats({2}, {1, 2})}}, {Floats({1}, {1}), Floats({1}, {2})});
}

TEST_CASE("squeeze of a free size drops the axis only when it is 1", "[aten]") {
  const Mended mended = Repair(Parse(11, R"(g (float[n] x) => (int64[?] shape) {
    y = ATen <operator = "squeeze", dim = 0> (x)
    shape = Shape (y)
  })"));

  CheckOutputs(mended.model, {{"x", Five()}}, {Int64s({1}, {5})});
  CheckOutputs(mended.model, {{"x", Floats({1}, {1})}}, {Int64s({0}, {})});
}

TEST_CASE("sizes, shifts and bounds may be computed", "[aten]") {
  const Mended mended = Repair(Parse(13, R"(
    g (float[n] x, int64 k) => (float[?] rolled, float[?] sliced, float[2, ?] expanded)
      <int64 zero = {0}, int64 one = {1}, int64 two = {2}> {
      rolled = ATen <operator = "roll"> (x, k, zero)
      sliced = ATen <operator = "narrow"> (x, zero, k, one)
      size = prim.ListConstruct (two, k)
      expanded = ATen <operator = "expand"> (x, size)
    })"));

  CheckOutputs(mended.model, {{"x", Floats({2}, {1, 2})}, {"k", Int64s({}, {-1})}},
               {Floats({2}, {2, 1}), Floats({1}, {2}), Floats({2, 2}, {1, 2, 1, 2})});
  CheckOutputs(mended.model, {{"x", Floats({1}, {7})}, {"k", Int64s({}, {0})}},
               {Floats({1}, {7}), Floats({1}, {7}), Floats({2, 0}, {})});
}

TEST_CASE("cosine_similarity bounds the lengths as the exporting release did", "[aten]") {
  const auto [release, expected] = GENERATE(std::pair("1.9", 1.0), std::pair("1.13.1", 0.5));
  const Model model = FromText(fmt::format(R"(
    <ir_version: 6, opset_import: ["": 9], producer_name: "pytorch", producer_version: "{}">
    g (float[2] a, float[2] c) => (float y) {{
      y = ATen <operator = "cosine_similarity", dim = 0, eps = 1.0> (a, c)
    }})",
                                           release))
                          .value();

  CheckOutputs(Repair(model).model, {{"a", Floats({2}, {0.5, 0})}, {"c", Floats({2}, {4, 0})}},
               {Floats({}, {expected})});
}

TEST_CASE("half precision is accumulated in float", "[aten]") {
  const Mended mended =
      Repair(Parse(16, R"(g (float16[1] x, int64[n] i, float16[n] u) => (float16[1] y) {
    y = ATen <operator = "index_add", dim = 0> (x, i, u)
  })"));

  auto halves = [](int64_t count, double value) {
    return Tensor::FromFloats(DType::kFloat16, {count}, {value});
  };
  CheckOutputs(mended.model, {{"x", halves(1, 2048)}, {"i", Int64s({4}, {0})}, {"u", halves(4, 1)}},
               {halves(1, 2052)});
}

TEST_CASE("calls that cannot be followed exactly stay, with the reason", "[aten]") {
  const auto [nodes, reason] = GENERATE(table<const char*, const char*>({
      {R"(t = Transpose (x) y = ATen <operator = "as_strided", size = [2], stride = [1]> (t))",
       "does not hold its strides"},
      {R"(y = ATen <operator = "cross"> (x, x))", "--input-shape"},
      {R"(y = ATen <operator = "permute", dims = [0, 0]> (x))", "an axis is repeated"},
      {R"(y = ATen <operator = "unfold", dimension = 0, size = 1, step = 0> (x))", "its step is 0"},
      {R"(y = ATen <operator = "pixel_unshuffle", downscale_factor = 0> (x))", "is 0"},
      {R"(y = ATen <operator = "einsum", equation = "ijk->i"> (x))", "does not fit a tensor"},
      {R"(y = ATen <operator = "einsum", equation = "ij->k"> (x))", "belongs to no operand"},
      {R"(y = ATen <operator = "scatter_reduce", dim = 0, reduce = "xor"> (i, i, i))", "'xor'"},
      {R"(y = ATen <operator = "tensor_split"> (x, i))", "number of its parts"},
      {R"(z, y = ATen <operator = "embedding_bag"> (x, i, i))", "serves the gradient"},
  }));
  CAPTURE(nodes);
  CHECK(MendCopy(
            Parse(13, fmt::format("g (float[n, 3] x, int64[m] i) => (float[?] y) {{ {} }}", nodes)))
            .Declined(reason));
}

}  // namespace
}  // namespace onnxmend::testing
