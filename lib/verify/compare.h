// Whether outputs agree, and whether that means anything.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnxmend/verify.h"

namespace onnxmend {

struct Tolerance {
  double absolute = 0;
  double relative = 0;
  // For the error of a whole tensor, relative to its norm.
  double norm = 0;
};

// What the options say, and else what the narrowest float on the way to each output allows.
class Tolerances {
 public:
  Tolerances(const VerifyOptions& options, const Model& reference);

  Tolerance loosest() const { return loosest_; }
  // The loosest, if the reference has no such output.
  Tolerance Of(const std::string& output) const;

 private:
  Tolerance loosest_;
  std::map<std::string, Tolerance> of_outputs_;
};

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
