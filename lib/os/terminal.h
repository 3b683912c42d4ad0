#pragma once

#include <cstdio>

namespace onnxmend {

bool IsTerminal(std::FILE* stream);

// From now on, a closed pipe or a limit on file sizes is an error to report, like a full disk.
void SurviveFailedWrites();

}  // namespace onnxmend
