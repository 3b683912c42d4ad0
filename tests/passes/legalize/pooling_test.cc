#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

const std::vector<Sizes> kSizes = {
    {{"n", 2}, {"h", 5}, {"w", 8}}, {{"n", 2}, {"h", 6}, {"w", 7}}, {{"n", 2}, {"h", 9}, {"w", 6}}};

Model Pool(int opset, std::string_view node, std::string_view sizes = "h, w",
           bool with_indices = false) {
  return Parse(
      opset,
      fmt::format("g (float[n, 3, {}] x) => (float[n, 3, a, b] y{}) {{ y{} = {} (x) }}", sizes,
                  with_indices ? ", int64[n, 3, a, b] i" : "", with_indices ? ", i" : "", node));
}

Model FromPyTorch(int opset, std::string_view graph) {
  return FromText(
             fmt::format(R"(<ir_version: 7, opset_import: ["": {}], producer_name: "pytorch"> {})",
                         opset, graph))
      .value();
}

Options AsPyTorch() { return {.assume = {"pytorch-pooling"}}; }

TEST_CASE("ceil_mode becomes padding where runtimes disagree on the last window", "[pooling]") {
  const int opset = GENERATE(12, 19);
  const std::string node = GENERATE(
      "MaxPool <kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>",
      "MaxPool <kernel_shape = [2, 1], strides = [4, 3], dilations = [3, 1], ceil_mode = 1, "
      "pads = [1, 0, 1, 0]>",
      "AveragePool <kernel_shape = [2, 3], strides = [2, 3], pads = [1, 0, 1, 1], ceil_mode = 1>",
      "AveragePool <kernel_shape = [3, 3], strides = [2, 3], pads = [1, 1, 1, 1], ceil_mode = 1, "
      "count_include_pad = 1>");
  CAPTURE(opset, node);
  const Model model = Pool(opset, node);
  const Mended mended = Repair(model);

  for (Node left : mended.model.graph().nodes()) CHECK(left.GetInt("ceil_mode", 0) == 0);
  CheckSameOutputs(model, mended.model, kSizes);
}

TEST_CASE("ceil_mode stays where it has one meaning", "[pooling]") {
  const Model usual = Pool(12, "MaxPool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>");
  CHECK(FirstOf(Repair(usual, For("tensorrt")).model, "MaxPool").GetInt("ceil_mode", 0) == 1);

  const Model recent = Pool(22, "MaxPool <kernel_shape = [1, 1], strides = [2, 2], ceil_mode = 1>");
  CHECK(FirstOf(Repair(recent).model, "MaxPool").GetInt("ceil_mode", 0) == 1);
  CHECK(FirstOf(Repair(recent, For("tensorrt")).model, "MaxPool").GetInt("ceil_mode", 0) == 0);
}

TEST_CASE("a size that ONNX Runtime infers wrongly is a blocker until repaired", "[pooling]") {
  const Model model = Parse(13, R"(g (float[1, 1, 5] x, float[1, 1, 3] z) => (float[1, 1, 3] y) {
    p = MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x)
    y = Add (p, z)
  })");
  const Feeds feeds = {{"x", Floats({1, 1, 5}, {1, 5, 2, 3, 4})}, {"z", Floats({1, 1, 3}, {1})}};

  CHECK(!TryRun(model, feeds));
  CHECK(MendCopy(model, {.skip = {"legalize-pools"}}).Findings("ceil-mode-inference").size() == 1);
  CheckOutputs(Repair(model).model, feeds, {Floats({1, 1, 3}, {2, 6, 5})});
}

TEST_CASE("TensorRT gets no dilated pool", "[pooling]") {
  const std::string node = GENERATE(
      "MaxPool <kernel_shape = [2, 3], dilations = [3, 2], pads = [1, 0, 1, 2], strides = [1, 2]>",
      "AveragePool <kernel_shape = [2, 2], dilations = [2, 3], pads = [1, 1, 0, 1]>",
      "AveragePool <kernel_shape = [3, 2], dilations = [2, 1], pads = [1, 1, 1, 1], "
      "strides = [2, 2], count_include_pad = 1, ceil_mode = 1>",
      "LpPool <kernel_shape = [2, 2], dilations = [2, 2], pads = [1, 0, 0, 1], p = 3>");
  CAPTURE(node);
  const Model model = Pool(19, node, GENERATE("5, 8", "6, 7"));
  const Options options = For("tensorrt", {.skip = {"legalize-pools"}});

  CHECK(MendCopy(model, options).Findings("dilated-pool").size() == 1);
  for (const char* target : {"tensorrt", "tensorrt-8.6"}) {
    CheckSameOutputs(model, Repair(model, For(target)).model, kSizes);
  }
}

TEST_CASE("TensorRT gets MaxPool's indices from other operators, ties included", "[pooling]") {
  const std::string more = GENERATE("pads = [1, 1, 0, 1]", "storage_order = 1",
                                    R"(auto_pad = "SAME_LOWER")", R"(auto_pad = "SAME_UPPER")");
  CAPTURE(more);
  const Model model =
      Pool(12, "MaxPool <kernel_shape = [2, 3], strides = [2, 2], " + more + ">", "4, 5", true);
  const Mended mended = Repair(model, For("tensorrt"));

  CHECK(MendCopy(model, For("tensorrt", {.skip = {"legalize-pools"}}))
            .Findings("max-pool-indices")
            .size() == 1);
  CHECK_THAT(mended.model, HasNoOperator("MaxPool"));
  CheckSameOutputs(model, mended.model, kSizes);
  CheckSameOutputs(model, mended.model, {Sizes()}, {{"x", Floats({2, 3, 4, 5}, {1})}});
}

// Expected values are those of F.avg_pool1d(x, kernel, 2, padding, ceil_mode=True).
TEST_CASE("the option --assume pytorch-pooling takes the Pad before an average for its padding",
          "[pooling]") {
  const Model model = FromPyTorch(11, R"(
    g (float[1, 1, n] x) => (float[1, 1, m] y) <int64[6] pads = {0, 0, 1, 0, 0, 1}> {
      padded = Pad (x, pads)
      y = AveragePool <kernel_shape = [2], strides = [2], ceil_mode = 1> (padded)
    })");
  const Feeds feeds = {{"x", Floats({1, 1, 3}, {2, 4, 8})}};

  const Mended as_stated = Repair(model);
  CHECK(as_stated.Findings("pytorch-pooling").size() == 1);
  CheckOutputs(as_stated.model, feeds, {Floats({1, 1, 3}, {1, 6, 0})});
  CheckOutputs(Repair(model, AsPyTorch()).model, feeds, {Floats({1, 1, 2}, {1, 6})});
}

TEST_CASE("the option --assume pytorch-pooling leaves the model's own padding alone", "[pooling]") {
  const Model model = FromPyTorch(11, R"(g (float[1, 1, n] x) => (float[1, 1, m] y)
      <int64[6] own = {0, 0, 1, 0, 0, 1}, int64[6] none = {0, 0, 0, 0, 0, 0}> {
      once = Pad (x, own)
      twice = Pad (once, none)
      y = AveragePool <kernel_shape = [2], strides = [2], ceil_mode = 1> (twice)
    })");
  CheckSameOutputs(model, Repair(model, AsPyTorch()).model, {{{"n", 3}}, {{"n", 4}}});
}

TEST_CASE("the option --assume pytorch-pooling counts no taps beyond the padding", "[pooling]") {
  const Model model = FromPyTorch(17, R"(g (float[1, 1, n] x) => (float[1, 1, m] y) {
    y = AveragePool <kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1,
                     count_include_pad = 1> (x)
  })");
  CHECK(Repair(model).Findings("pytorch-pooling").size() == 1);
  CheckOutputs(Repair(model, AsPyTorch()).model, {{"x", Floats({1, 1, 4}, {6})}},
               {Floats({1, 1, 3}, {4, 6, 3})});
}

}  // namespace
}  // namespace onnxmend::testing
