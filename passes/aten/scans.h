// Running results along an axis.
#pragma once

#include <functional>

#include "onnxmend/builder.h"

namespace onnxmend::aten {

// `combine` gets the state of an earlier stretch and that of a later one, and must be associative.
// The state is some tensors of one shape.
Values Scan(Builder& b, const Values& state, int64_t axis,
            const std::function<Values(const Values&, const Values&)>& combine);

// Each element's place along the axis, as int64 in x's shape.
Value Places(Builder& b, Value x, int64_t axis);

}  // namespace onnxmend::aten
