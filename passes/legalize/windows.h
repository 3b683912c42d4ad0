// Sliding windows, and pools over them in forms that every runtime reads alike.
#pragma once

#include <optional>
#include <vector>

#include "onnxmend/builder.h"

namespace onnxmend {

// A window that slides over the last axes of a tensor.
struct Window {
  enum class AutoPad : uint8_t { kNone, kSameUpper, kSameLower };

  // Of a standard pool.
  static Window Of(Node pool);

  // Declines unless all lists have one length and sensible numbers.
  void Check() const;

  int64_t rank() const { return std::ssize(kernel); }
  int64_t Span(int64_t i) const { return (kernel[i] - 1) * dilations[i] + 1; }
  double Volume() const;
  bool IsDilated() const;

  // `after`, and the padding that has the effect of ceil_mode: enough to complete any window, but
  // no more than one that starts on the last element needs.
  Ints EndPadding() const;
  // kernel_shape, strides, pads and dilations, with ceil_mode written as padding.
  Attributes ToAttributes() const;

  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints before;
  Ints after;
  bool ceil_mode = false;
  AutoPad auto_pad = AutoPad::kNone;
};

// What each output position reads along one axis, as tables of [positions, taps].
struct Taps {
  // Always within the axis.
  Value places;
  // False where the tap is padding. Null if none is.
  Value inside;
  // True where the tap is an element or the stated padding, and not what ceil_mode adds.
  Value stated;
};

// For each of the last axes of x.
std::vector<Taps> TapsOf(Builder& b, Value x, const Window& window);

// Turns one axis into the two of the tables.
Value Take(Builder& b, Value x, int64_t axis, const Taps& taps, const Operand& fill);
// Makes a table whose first axis stands for `axis` of x broadcast over the axes after it.
Value AlignTable(Builder& b, Value table, Value x, int64_t axis);

// [batch, channels, kernel..., positions...], with zeros for the padding.
Value Patches(Builder& b, Value x, const Window& window);

// These reduce the last axes of x, one at a time. An index counts row-major within those axes, and
// points to the first of equal elements; it is null unless asked for.
Values MaxOfTaps(Builder& b, Value x, const std::vector<Taps>& taps, bool with_indices);
Value SumOfTaps(Builder& b, Value x, const std::vector<Taps>& taps);
Value MeanOfTaps(Builder& b, Value x, const std::vector<Taps>& taps, bool count_padding);

// True if the target has a pool with this window, once ceil_mode is written as padding.
bool FitsPoolOperator(const Window& window, const Target& target);

// These use the standard operator if they can, and taps otherwise. x has batch and channel axes.
Values MaxPool(Builder& b, Value x, const Window& window, bool with_indices);
// What ceil_mode adds is never counted.
Value AveragePool(Builder& b, Value x, Window window, bool count_padding);
Value SumPool(Builder& b, Value x, const Window& window, double divisor);

// The product of the sizes of the axes in [from, to), as a scalar.
Value SizeOfAxes(Builder& b, Value x, int64_t from, int64_t to = INT64_MAX);

}  // namespace onnxmend
