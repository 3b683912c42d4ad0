// The forms that layers take, their older encodings, and what is declined. Their numbers are
// checked in recorded_calls_test.cc.
#include <algorithm>

#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Model Layer(int opset, std::string_view name, std::string_view arguments) {
  return Parse(opset, fmt::format(R"(
    g (float[n, 2, h, w] x, float[2, 2, a, b] kernel, float[2] v, float[n, t] signal, int64[2] sizes)
        => (float[?, ?, ?, ?] y)
      <int64[2] zeros = {{0, 0}}, int64[2] ones = {{1, 1}}, int64[2] twos = {{2, 2}},
       int64[3] three = {{2, 2, 2}}, double[2] doubled = {{2, 2}}, double[2] uneven = {{1.7, 1.7}},
       bool no = {{0}}, bool yes = {{1}}, int64 zero = {{0}}, int64 two = {{2}}, int64 nine = {{9}},
       double eps = {{0.1}}> {{
      y = org.pytorch.aten.{} ({})
    }})",
                                  name, arguments));
}

TEST_CASE("common layers become the operator that runtimes have a kernel for", "[aten][layers]") {
  const auto [name, arguments, op_type] = GENERATE(table<std::string, std::string, std::string>({
      {"max_pool2d", "x, twos, twos, ones, ones, yes", "MaxPool"},
      {"avg_pool2d", "x, twos", "AveragePool"},
      {"adaptive_avg_pool2d", "x, ones", "GlobalAveragePool"},
      {"upsample_nearest2d", "x, , doubled", "Resize"},
      {"upsample_bilinear2d", "x, sizes, no", "Resize"},
      {"conv2d", "x, kernel, v", "Conv"},
      {"conv_transpose2d", "x, kernel, v, twos, ones, ones", "ConvTranspose"},
      {"batch_norm", "x, v, v, v, v, no, eps, eps, yes", "BatchNormalization"},
      {"group_norm", "x, two", "InstanceNormalization"},
  }));
  CAPTURE(name);
  const Mended mended = Repair(Layer(17, name, arguments));
  CHECK(mended.Count(op_type) == 1);
  CHECK(mended.model.opset() == 17);
}

TEST_CASE("layers with arguments that PyTorch refuses, or that are not known, stay",
          "[aten][layers]") {
  const auto [name, arguments, reason] = GENERATE(table<std::string, std::string, std::string>({
      {"max_pool2d", "x, twos, zeros", "stride must be"},
      {"max_pool2d", "x, three", "does not have 2 axes"},
      {"max_pool2d", "x, sizes", "'kernel_size' is not a constant"},
      {"avg_pool2d", "x, twos, twos, zeros, no, yes, zero", "divisor is 0"},
      {"adaptive_avg_pool2d", "v, twos", "rank 1"},
      {"upsample_nearest3d", "x, three", "rank 4"},
      {"upsample_bilinear2d", "x, three, no, uneven", "does not have 2 items"},
      {"grid_sampler", "x, kernel, nine, zero, no", "modes are not known"},
      {"conv2d", "x, kernel, v, ones, zeros, ones, zero", "no groups"},
      {"group_norm", "x, zero", "no groups"},
      {"batch_norm", "x, v, v, , , no, eps, eps, yes", "running statistics"},
      {"gru", "x, x, kernel, v, v, yes, two, eps, no, no, no", "do not fit 2 layers"},
      {"stft", "signal, nine, , , , no, yes, yes", "complex"},
      {"mse_loss", "x, x, nine", "reduction 9"},
  }));
  CAPTURE(name);
  CHECK(MendCopy(Layer(17, name, arguments)).Declined(reason));
}

TEST_CASE("a scale gives PyTorch's size where float or a fraction would not", "[aten][layers]") {
  // In double, 90 * 0.7 is just below 63.
  const Mended mended = Repair(Parse(13, R"(
    g (float[1, 1, n] x) => (float[1, 1, m] y) <double[1] scale = {0.7}> {
      y = org.pytorch.aten.upsample_nearest1d (x, , scale)
    })"));
  CheckOutputs(mended.model, {{"x", Floats({1, 1, 90}, {1})}}, {Floats({1, 1, 62}, {1})});
  CheckOutputs(mended.model, {{"x", Floats({1, 1, 10}, {1})}}, {Floats({1, 1, 7}, {1})});
}

TEST_CASE("a window of the input's own size is a global pool", "[aten][layers]") {
  auto pool = [](std::string_view name, std::string_view axes, std::string_view type = "float") {
    return Parse(13, fmt::format(R"(g ({0}[1, 1, h, w] x) => ({0}[] y) <int64[2] axes = {{{1}}}> {{
      shape = Shape (x)  window = Gather (shape, axes)  y = org.pytorch.aten.{2} (x, window) }})",
                                 type, axes, name));
  };
  const auto [name, expected] =
      GENERATE(table<std::string, double>({{"avg_pool2d", 3}, {"max_pool2d", 7}}));
  const Mended mended = Repair(pool(name, "2, 3"));
  for (const Ints& shape : {Ints{1, 1, 2, 2}, Ints{1, 1, 1, 4}})
    CheckOutputs(mended.model, {{"x", Floats(shape, {1, 7, 0, 4})}},
                 {Floats({1, 1, 1, 1}, {expected})});
  CHECK(MendCopy(pool(name, "3, 2")).Declined("'kernel_size' is not a constant"));
  CHECK(MendCopy(pool("avg_pool2d", "2, 3", "int64")).Declined("'kernel_size' is not a constant"));
}

TEST_CASE("an empty stride and a traced size are integers though typed float", "[aten][layers]") {
  const Mended mended = Repair(Parse(13, R"(
    g (float[1, 1, n] x) => (float[1, 1, a] largest, float[1, 1, b] halved)
      <int64[1] two = {2}, float[0] none = {}, float[1] half = {0.5}, int64[1] last = {2}> {
      largest = org.pytorch.aten.max_pool1d (x, two, none)
      shape = Shape (x)
      size = Gather (shape, last)
      real = Cast <to = 1> (size)
      scaled = Mul (real, half)
      floored = Floor (scaled)
      halved = org.pytorch.aten.adaptive_avg_pool1d (x, floored)
    })"));
  CheckOutputs(mended.model, {{"x", Floats({1, 1, 5}, {1, 2, 6, 4, 5})}},
               {Floats({1, 1, 2}, {2, 6}), Floats({1, 1, 2}, {3, 5})});
}

TEST_CASE("an LSTM with flattened lists computes what one with lists does", "[aten][layers]") {
  auto lstm = [](std::string_view operands) {
    return Repair(Parse(11, fmt::format(R"(
      g (float[t, 2, 3] x, float[1, 2, 2] h, float[1, 2, 2] c, float[8, 3] wi, float[8, 2] wh)
          => (float[t, 2, 2] y, float[1, 2, 2] hn, float[1, 2, 2] cn)
        <int64 no = {{0}}, int64 one = {{1}}, double p = {{0}}> {{
        state = SequenceConstruct (h, c)
        weights = SequenceConstruct (wi, wh)
        y, hn, cn = org.pytorch.aten.lstm (x, {}, no, one, p, no, no, no)
      }})",
                                        operands)));
  };
  const Mended flat = lstm("h, c, wi, wh");
  CHECK(flat.Count("LSTM") == 1);
  CheckSameOutputs(lstm("state, weights").model, flat.model, {{{"t", 1}}, {{"t", 4}}});
}

TEST_CASE("a complex stft is lowered together with view_as_real", "[aten][layers]") {
  const Mended mended = Repair(Parse(17, R"(
    g (float[n] x) => (float[3, frames, 2] y) <int64 four = {4}, bool no = {0}, bool yes = {1}> {
      spectrum = org.pytorch.aten.stft (x, four, four, , , no, yes, yes)
      y = org.pytorch.aten.view_as_real (spectrum)
    })"));
  CheckOutputs(mended.model, {{"x", Floats({4}, {1, 2, 3, 4})}},
               {Floats({3, 1, 2}, {10, 0, -2, 2, -2, 0})});
}

TEST_CASE("dropout in training zeroes its share and scales the rest", "[aten][layers]") {
  const Mended mended = Repair(Parse(13, R"(
    g (float[n] x) => (float[n] y) <double p = {0.75}, bool train = {1}> {
      y = org.pytorch.aten.dropout (x, p, train)
    })"));
  const std::vector<double> y = Run(mended.model, {{"x", Floats({10000}, {1})}})[0].floats();
  const auto kept = std::ranges::count(y, 4.0);
  CHECK(kept + std::ranges::count(y, 0.0) == 10000);
  // Eleven standard deviations.
  CHECK(std::abs(kept - 2500) < 500);
}

}  // namespace
}  // namespace onnxmend::testing
