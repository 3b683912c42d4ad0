#include "lib/os/terminal.h"

#include <unistd.h>

#include <csignal>

namespace onnxmend {

bool IsTerminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

void SurviveFailedWrites() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace onnxmend
