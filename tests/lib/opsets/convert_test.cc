#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "onnxmend/operators.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// ONNX Runtime runs the model at both opsets, and must get the same.
struct Conversion {
  int from;
  int to;
  // Besides `x`, which is float[n, 4, h, 6].
  std::string_view outputs;
  std::string_view constants;
  std::string_view nodes;
  bool takes_empty_batch = true;
};

constexpr std::string_view kImage = "float[?, ?, ?, ?] y";

// clang-format off
const std::vector<Conversion> kConversions = {
    {11, 13, kImage, "", "y = Softmax <axis = 2> (x)"},
    {11, 17, kImage, "", "y = Hardmax (x)"},
    {17, 9, kImage, "", "y = LogSoftmax <axis = -3> (x)"},
    {7, 21, kImage, "", R"(p = Pad <pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5> (x)
        s = Slice <starts = [1], ends = [-1], axes = [3]> (p)
        y = Clip <min = -0.5> (s))"},
    {17, 7, kImage, "int64[8] p = {0, 0, 1, 0, 0, 0, 0, 2}, float v = {1.5}, int64[1] a = {-1}, int64[1] one = {1}",
     "q = Pad (x, p, v)  s = Slice (q, one, a, a)  y = Clip (s, , v)"},
    {18, 11, kImage, "int64[4] p = {1, 0, 2, 3}, int64[2] a = {-1, 2}", "y = Pad (x, p, , a)"},
    {18, 9, kImage, "int64[2] a = {-1, 1}", "y = ReduceMean (x, a)", false},
    {18, 13, kImage, "", "y = ReduceSumSquare <noop_with_empty_axes = 1> (x)", false},
    {18, 11, "float[?, ?, ?, ?] y, float[?, ?, ?, ?] z", "", "y, z = Split <axis = 2, num_outputs = 2> (x)"},
    {11, 18, "float[?, ?, ?, ?] y, float[?, ?, ?, ?] z", "", "y, z = Split <axis = 3> (x)"},
    {13, 21, "float[?, ?, ?, ?] y, float[?, ?, ?, ?] z", "", "c = Concat <axis = 0> (x, x)  y, z = Split <axis = 0> (c)"},
    {20, 13, "bool[?, ?, ?, ?] y, bool[?, ?, ?, ?] z", "float t = {1.0}, int64[1] a = {0}",
     "m = Greater (x, t)  y = ReduceMax (m, a)  z = ReduceMin (m, a)", false},
    {17, 13, "float[?, ?, ?] y", "int64[1] k = {24}", R"(h1 = Shape <start = 2, end = 3> (x)
        n1 = Shape <end = 1> (x)  s = Concat <axis = 0> (h1, k, n1)  y = Reshape <allowzero = 1> (x, s))"},
    {7, 17, kImage, "", "y = Upsample <scales = [1.0, 1.0, 2.0, 1.5]> (x)", false},
    {9, 10, kImage, "float[4] s = {1, 1, 2, 1.5}", R"(y = Upsample <mode = "linear"> (x, s))", false},
    {10, 13, kImage, "float[4] s = {1, 1, 1.7, 0.6}", "y = Resize (x, s)", false},
    {13, 7, kImage, "float[4] s = {1, 1, 2, 3}", "y = Resize (x, , s)", false},
    {13, 10, kImage, "float[4] s = {1, 1, 1.7, 0.6}",
     R"(y = Resize <mode = "linear", coordinate_transformation_mode = "asymmetric"> (x, , s))", false},
    {11, 13, kImage, "float[0] r = {}, float[4] s = {1, 1, 1.7, 0.5}",
     R"(y = Resize <nearest_mode = "floor", coordinate_transformation_mode = "tf_half_pixel_for_nn"> (x, r, s))", false},
    {19, 11, kImage, "int64[2] s = {9, 4}", R"(y = Resize <mode = "cubic", axes = [3, 2]> (x, , , s))", false},
    {18, 13, kImage, "float[1] s = {1.5}", R"(y = Resize <mode = "linear", axes = [2]> (x, , s))", false},
    {11, 9, "int64[?] y, int64[?] z", "int64 k = {2}, int64 step = {-2}, int64 zero = {0}",
     "s = Shape (x)  b = Gather (s, zero)  y = Range (k, b, k)  z = Range (b, zero, step)"},
    {11, 9, "float[?, ?, ?, ?, ?] y", "float k = {3.0}, int64 depth = {4}, float[2] v = {-1, 7}",
     "f = Mul (x, k)  i = Cast <to = 7> (f)  y = OneHot <axis = -2> (i, depth, v)", false},
    {20, 17, kImage, "int64[1] a = {-1}", "m = ReduceMean (x, a)  y = DFT (m)", false},
    {17, 20, kImage, "", "m = ReduceMean <axes = [3]> (x)  y = DFT (m)", false},
    {21, 13, kImage, "float[4] s = {1, 2, 3, 4}", "y = GroupNormalization <num_groups = 2> (x, s, s)", false},
    {18, 21, kImage, "float[2] s = {1, 2}", "y = GroupNormalization <num_groups = 2> (x, s, s)", false},
    {19, 9, kImage, "", "y = AveragePool <kernel_shape = [2, 2], dilations = [1, 1]> (x)", false},
    {14, 11, kImage, "int64 k = {-1}", "y = Trilu <upper = 0> (x, k)"},
    {14, 11, "int64[?, ?, ?, ?] y", "int64 high = {1}",
     "i = Cast <to = 7> (x)  j = Neg (i)  m = Max (i, j)  y = Clip (m, , high)"},
    {13, 11, "int64[?, ?, ?, ?] y", "", "r = Floor (x)  y = ArgMax <axis = 2, select_last_index = 1> (r)"},
    {13, 11, kImage, "int64 e = {3}", "y = Pow (x, e)"},
    {13, 9, "bool[?, ?, ?, ?] y", "", "r = Floor (x)  s = Sqrt (r)  y = Equal (r, s)"},
    {13, 9, "float[?, ?, ?, ?] y, int64[?, ?, ?, ?] i", "int64[1] k = {2}", "y, i = TopK <largest = 0> (x, k)", false},
    {13, 9, kImage, "float[8, 4, 1, 1] w = {1,2,3,4,5,6,7,8,9,1,2,3,4,5,6,7,8,9,1,2,3,4,5,6,7,8,9,1,2,3,4,5}",
     R"(c = Conv (x, w)  y = DepthToSpace <blocksize = 2, mode = "CRD"> (c))", false},
    {21, 10, kImage, "float s = {0.1}", "q = QuantizeLinear <output_dtype = 3> (x, s)  y = DequantizeLinear (q, s)"},
    {13, 11, "bool[?, ?, ?, ?] y", "int64[8] p = {0, 0, 1, 0, 0, 0, 0, 2}, bool v = {1}",
     "r = Floor (x)  m = Cast <to = 9> (r)  y = Pad (m, p, v)"},
    {13, 9, kImage, "int64[2] s = {-2, 1}, int64[2] e = {-99, 99}, int64[2] a = {2, -1}, int64[2] k = {-2, 3}",
     "y = Slice (x, s, e, a, k)"},
    {13, 11, "float[?, ?, ?] y", "",
     "i = ArgMax <axis = 2> (x)  j = Transpose <perm = [0, 1, 3, 2]> (i)  m = ReduceMax <axes = [3], keepdims = 0> (j)"
     "  k = ReduceMin <axes = [2]> (m)  y = GatherND <batch_dims = 2> (x, k)", false},
    {13, 11, "float[?, ?, ?, ?] y, bool[?, ?, ?, ?] m", "", "y, m = Dropout (x)"},
    {20, 17, kImage, "int64[1] last = {3}",
     "m = ReduceMean (x, last)  f = ReduceMax <keepdims = 0> (x)  t = Cast <to = 9> (f)  k = Cast <to = 7> (t)  y = DFT (m, , k)", false},
    {13, 11, kImage, "", R"(y = Einsum <equation = "abic,abjc->abji"> (x, x))", false},
    {13, 11, "float[?, ?] y", "", R"(y = Einsum <equation = "abcd,aecd,fbcd->ef"> (x, x, x))", false},
    {13, 11, "float[?, ?] y", "", R"(y = Einsum <equation = "...cd,...cd"> (x, x))", false},
    {13, 11, "float[?, ?] y", "", R"(y = Einsum <equation = "abcd,efgh->hb"> (x, x))", false},
    {18, 11, kImage, "float[4] s = {1, 1, 0.5, 0.5}", R"(y = Resize <mode = "linear", antialias = 1> (x, , s))", false},
    {13, 10, kImage, "float[4] s = {1, 1, 2, 1.5}", R"(y = Resize <mode = "cubic"> (x, , s))", false},
    {18, 13, kImage, "int64[1] one_row = {3}", R"(i = ArgMax <axis = 3> (x)  j = Expand (i, one_row)  u = Cast <to = 1> (j)
        y = ScatterElements <axis = 3, reduction = "add"> (x, j, u))", false},
    {18, 11, kImage, "float t = {0.0}, int64[1] a = {1}", R"(m = ReduceSum <keepdims = 0> (x)  c = Greater (m, t)
        y = If (c) <then_branch = yes () => (float[?, ?, ?, ?] p) { p = ReduceMax (x, a) },
                    else_branch = no () => (float[?, ?, ?, ?] q) { s = Softmax <axis = 2> (x)  q = ReduceMin (s, a) }>)"},
};
// clang-format on

Model ModelOf(int opset, std::string_view outputs, std::string_view constants,
              std::string_view nodes) {
  return Parse(opset, fmt::format("g (float[n, 4, h, 6] x) => ({}) {} {{ {} }}", outputs,
                                  constants.empty() ? "" : fmt::format("<{}>", constants), nodes));
}

TEST_CASE("a model computes the same at another opset", "[opsets]") {
  const Conversion c = GENERATE(from_range(kConversions));
  CAPTURE(c.from, c.to, c.nodes);
  const Model model = ModelOf(c.from, c.outputs, c.constants, c.nodes);
  const Mended mended = Repair(model, {.opset = c.to});

  CHECK(mended.model.opset() == c.to);
  std::vector<Sizes> sizes = {{{"n", 1}, {"h", 4}}, {{"n", 7}, {"h", 5}}};
  if (c.takes_empty_batch) sizes.push_back({{"n", 0}, {"h", 3}});
  CheckSameOutputs(model, mended.model, sizes);
}

TEST_CASE("a node that cannot go down is named, and holds the model where it fits", "[opsets]") {
  const Model model = ModelOf(21, kImage, "float[4] s = {1, 2, 3, 4}", R"(r = Softmax <axis = 1> (x)
      t = Add (r, x)  q = Cast <to = 3> (t)  [culprit] y = DequantizeLinear (q, s))");
  const Mended mended = MendCopy(model, {.opset = 11});

  CHECK(mended.model.opset() == 13);
  REQUIRE(mended.Findings("unconvertible-node").size() == 1);
  CHECK(mended.Findings("unconvertible-node")[0].node == "culprit");
  CHECK(mended.Declined("one scale for all channels"));
  // Nothing was taken apart for the opset that the model did not reach.
  CHECK_THAT(mended.model, HasNoOperator("Transpose"));
  CHECK(CheckerComplaint(mended.model).empty());
  CheckSameOutputs(model, mended.model, {{{"n", 2}, {"h", 4}}});
}

TEST_CASE("a mode that a later opset dropped is spelt out on the way up", "[opsets]") {
  const Model model = ModelOf(11, kImage, "float[0] r = {}, float[4] s = {1, 1, 2, 2}", R"(
      y = Resize <mode = "linear", coordinate_transformation_mode = "tf_half_pixel_for_nn"> (x, r, s))");
  const Mended mended = Repair(model, {.opset = 17});
  CHECK(mended.model.opset() == 17);
  CheckSameOutputs(model, mended.model, {{{"n", 2}, {"h", 4}}});
}

TEST_CASE("a model that imports no standard opset gets one for what is lowered", "[opsets]") {
  const Mended mended = Repair(FromText(R"(<ir_version: 8, opset_import: ["org.pytorch.aten": 1]>
      g (float[2] x) => (float[2] y) { y = org.pytorch.aten.ATen <operator = "abs"> (x) })")
                                   .value());
  CheckOutputs(mended.model, {{"x", Floats({2}, {-1, 2})}}, {Floats({2}, {1, 2})});
}

TEST_CASE("a step that fails halfway leaves the node as it was", "[opsets]") {
  const Mended mended = MendCopy(Parse(21, R"(g (float[n, 4] x, float[n, 2] s) => (int8[n, 4] y) {
      y = QuantizeLinear <output_dtype = 3, block_size = 2> (x, s) })"),
                                 {.opset = 17});
  CHECK(mended.Declined("no attribute 'block_size'"));
  CHECK(mended.model.graph().nodes().size() == 1);
}

TEST_CASE("a batch-first recurrence is transposed around an older one", "[opsets]") {
  auto gru = [](std::string_view nodes) {
    return Parse(
        14,
        fmt::format(R"(g (float[n, t, 3] x, float[1, 6, 3] w, float[1, 6, 2] r, float[n, 1, 2] h)
        => (float[n, t, 1, 2] y, float[n, 1, 2] last) {{ {} }})",
                    nodes));
  };
  // ONNX Runtime has only the older layout.
  const Model expected =
      gru(R"(a = Transpose <perm = [1, 0, 2]> (x)  b = Transpose <perm = [1, 0, 2]> (h)
      c, d = GRU <hidden_size = 2> (a, w, r, , , b)
      y = Transpose <perm = [2, 0, 1, 3]> (c)  last = Transpose <perm = [1, 0, 2]> (d))");
  const Mended mended =
      Repair(gru("y, last = GRU <hidden_size = 2, layout = 1> (x, w, r, , , h)"), {.opset = 13});
  CheckSameOutputs(expected, mended.model, {{{"n", 3}, {"t", 4}}});
}

TEST_CASE("opsets that are not known are not converted to or from", "[opsets]") {
  Model model = ModelOf(13, kImage, "", "y = Relu (x)");
  CHECK(absl::IsInvalidArgument(Mend(model, {.opset = GENERATE(6, kNewestOpset + 1)}).status()));

  const Model future = ModelOf(kNewestOpset + 1, kImage, "", "i = Identity (x)  y = Relu (i)");
  const Mended mended = MendCopy(future);
  CHECK(mended.Findings("unknown-opset").size() == 1);
  CHECK(mended.Findings("foreign-operator").empty());
  CHECK(ToBytes(mended.model).value() == ToBytes(future).value());
}

TEST_CASE("a type that only a later opset admits raises the model to that one", "[opsets]") {
  const Mended mended = Repair(Parse(GENERATE(9, 11), R"(
    g (int64[2] a, int64[2] b) => (int64[2] y) { y = Max (a, b) })"));

  CHECK(mended.model.opset() == 12);
  const int64_t large = (int64_t{1} << 60) + 1;
  CheckOutputs(mended.model, {{"a", Int64s({2}, {large, -3})}, {"b", Int64s({2}, {0, 4})}},
               {Int64s({2}, {large, 4})});
}

TEST_CASE("withdrawn operators and opset 6's broadcasting get their successors", "[opsets]") {
  const Feeds feeds = {{"x", Floats({1, 2, 1, 1}, {1, 2})}};
  const Mended upsampled = Repair(Parse(11, R"(
    g (float[1, 2, 1, 1] x) => (float[1, 2, 1, 2] y) <float[4] s = {1, 1, 1, 2}> { y = Upsample (x, s) })"));
  CHECK(upsampled.model.opset() == 11);
  CheckOutputs(upsampled.model, feeds, {Floats({1, 2, 1, 2}, {1, 1, 2, 2})});

  const Mended added = Repair(Parse(6, R"(
    g (float[1, 2, 1, 1] x) => (float[1, 2, 1, 1] y) <float[2] b = {10, 20}> {
      y = Add <broadcast = 1, axis = 1> (x, b)
    })"));
  CheckOutputs(added.model, feeds, {Floats({1, 2, 1, 1}, {11, 22})});
}

TEST_CASE("local functions are converted with the model, and names and metadata stay", "[opsets]") {
  const Model model = FromText(R"(
    <ir_version: 8, opset_import: ["": 18, "local": 1], metadata_props: ["author": "Ada"]>
    g (float[n, 3] x) => (float[n, 1] y) <int64[1] a = {1}> {
      m = local.Centre (x)
      [peak] y = ReduceMax (m, a)
    }
    <domain: "local", opset_import: ["": 18]>
    Centre (v) => (w) { a = Constant <value_ints = [1]> ()  m = ReduceMean (v, a)  w = Sub (v, m) })")
                          .value();
  const Mended mended = Repair(model, {.opset = 11});

  CHECK(FirstOf(mended.model, "ReduceMax").name() == "peak");
  CHECK(FirstOf(mended.model, "ReduceMean").GetInts("axes") == Ints{1});
  CHECK(ToBytes(mended.model).value().find("Ada") != std::string::npos);
  CheckSameOutputs(model, mended.model, {{{"n", 2}}});
}

TEST_CASE("the IR version follows the opset and the target, but not below its use", "[opsets]") {
  auto mend = [](int ir_version, int opset, std::string_view type, const Options& options) {
    return MendCopy(FromText(fmt::format(R"(<ir_version: {0}, opset_import: ["": {1}]>
        g ({2}[2] x) => (float[2] y) {{ y = Cast <to = 1> (x) }})",
                                         ir_version, opset, type))
                        .value(),
                    options);
  };
  CHECK(mend(7, 13, "int32", {.opset = 21}).model.ir_version() == 10);
  CHECK(mend(10, 21, "int32", {.opset = 13}).model.ir_version() == 7);
  CHECK(mend(14, 13, "int32", {}).model.ir_version() == 13);
  CHECK(mend(14, 13, "int32", For("tensorrt")).model.ir_version() == 13);
  CHECK(mend(10, 19, "int32", For("onnxruntime-1.15")).model.ir_version() == 8);
  const Mended float8 = mend(10, 19, "float8e5m2", For("onnxruntime-1.15"));
  CHECK(float8.model.ir_version() == 9);
  CHECK(float8.Findings("ir-version").size() == 1);
}

}  // namespace
}  // namespace onnxmend::testing
