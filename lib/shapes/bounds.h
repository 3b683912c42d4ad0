// The prover: numeric bounds of an expression, from the ranges and the meaning of its atoms.
#pragma once

#include "lib/shapes/expr.h"

namespace onnxmend {

int64_t LowerBound(Dim dim);
int64_t UpperBound(Dim dim);
bool ProvenAtLeast(Dim a, Dim b);

// Records that the model is only defined where dim >= bound.
void LearnAtLeast(Dim dim, int64_t bound);

// Rounds toward minus infinity. The divisor is positive.
int64_t FloorQuotient(int64_t a, int64_t b);

}  // namespace onnxmend
