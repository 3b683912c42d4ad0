#pragma once

#include "onnxmend/verify.h"

namespace onnxmend {

// Forks for each session, so that a crash of the runtime is only a run that fails. For programs
// that have no other threads.
Runner InOwnProcess(Runner runner);

}  // namespace onnxmend
