#pragma once

#include <string>

#include "lib/verify/rig.h"

namespace onnxmend {

// Describes the first value on the way to `output` that differs between the models on these
// inputs. Values of the main graphs are paired by name, if `namesake` has that name too: names
// that passes made up may mean something else in each model. Empty if that finds nothing.
std::string FindFirstDivergence(const Rig& rig, const Model& a, const Model& b,
                                const Model& namesake, const Inputs& inputs,
                                const std::string& output);

}  // namespace onnxmend
