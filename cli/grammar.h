#pragma once

namespace onnxmend::cli {

// The whole command. Returns its exit status.
int Run(int argc, const char* const* argv);

}  // namespace onnxmend::cli
