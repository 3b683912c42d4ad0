// Whether outputs agree, and whether that means anything.
#pragma once

#include <string>
#include <vector>

#include "onnxmend/verify.h"

namespace onnxmend {

struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

// What the options say, and else what the narrowest float in the model allows.
Tolerance ChooseTolerance(const VerifyOptions& options, const Model& reference);

// Floats agree within the tolerance, and NaN with NaN. All else must be the same.
Comparison CompareTensors(const std::vector<Tensor>& expected, const std::vector<Tensor>& actual,
                          Tolerance tolerance);

// The first that differs, or null.
const Comparison* FindDifference(const std::vector<Comparison>& comparisons);

// "empty", "NaN or infinite" or "constant" if this expected output is so on all the samples, and a
// wrong model could easily match it. Otherwise empty.
std::string_view FindWeakness(const std::vector<Sample>& samples, const std::string& output,
                              Tolerance tolerance);

}  // namespace onnxmend
