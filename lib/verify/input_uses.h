// Which numbers an input may hold, going by the nodes that read it.
#pragma once

#include <cstdint>
#include <optional>

#include "onnxmend/ir.h"

namespace onnxmend {

// The size of the shortest axis that the input's elements index, if they index one of known size.
std::optional<int64_t> IndexLimit(Value input);

// Whether a table of integers says, by 0 and 1, which tokens count.
bool IsMask(Value input);

// The constants that the input is tested to equal.
Ints ValuesTestedFor(Value input);

// Whether it tells an attention node how much of a cache is filled.
bool IsCacheLength(Value input);

// True if an integer divisor is computed from its elements.
bool MayDivideIntegers(Value input);

}  // namespace onnxmend
