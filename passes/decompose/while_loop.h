#pragma once

#include <functional>

#include "onnxmend/builder.h"

namespace onnxmend {

// Gets the counter, the condition and the carried values. Returns the next condition, the next
// carried values, and any values to be stacked.
using WhileBody = std::function<Values(Value, Value, const Values&)>;

// ONNX's Loop in full: `trips` or `condition` may be null. Where a carried value changes its shape,
// `body` must not build on its facts, which are those of the first trip.
Values WhileLoop(Builder& b, Value trips, Value condition, const Values& initial,
                 const WhileBody& body);

}  // namespace onnxmend
