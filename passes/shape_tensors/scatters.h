// The rewrites of scatters on data.
#pragma once

#include "onnxmend/pass.h"

namespace onnxmend::shape_tensors {

// x[mask] = f(y[mask]) is a Where.
Outcome MaskedWrite(Node scatter, Builder& b);
// x[a:b, c:d] = y is Slices and Concats.
Outcome SliceWrite(Node scatter, Builder& b);
// For targets that ignore or refuse a reduction.
Outcome WithoutReduction(Node scatter, Builder& b);

}  // namespace onnxmend::shape_tensors
