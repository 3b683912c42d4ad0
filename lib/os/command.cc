#include "lib/os/command.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "lib/os/temporary.h"

namespace onnxmend {

std::vector<std::string> CommandWords(const std::string& line, const std::filesystem::path& path) {
  constexpr const char* kMark = "onnxmend-model-path";
  if (line.find("{model}") == std::string::npos)
    throw std::invalid_argument("--command needs {model}, which stands for the model's path");
  wordexp_t split;
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (wordexp(absl::StrReplaceAll(line, {{"{model}", kMark}}).c_str(), &split, WRDE_NOCMD) != 0) {
    throw std::invalid_argument(
        "--command has an open quote, or needs a shell; for pipes, write sh -c '... \"$0\"' "
        "{model}");
  }
  std::vector<std::string> words;
  for (size_t i = 0; i < split.we_wordc; ++i)
    words.push_back(absl::StrReplaceAll(split.we_wordv[i], {{kMark, path.string()}}));
  wordfree(&split);
  return words;
}

CommandResult RunCommand(const std::vector<std::string>& words, double seconds) {
  const TemporaryFolder folder;
  const std::filesystem::path log = folder.path() / "output";
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  // It closes when the program starts, and otherwise carries the reason why it did not.
  std::array<int, 2> report{};
  const pid_t id = pipe2(report.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (id == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(open(log.c_str(), O_WRONLY | O_CREAT, 0600), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    execvp(argv[0], argv.data());
    _exit(write(report[1], &errno, sizeof(errno)) < 0 ? 1 : 0);
  }
  if (id < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  const TemporaryProcessGroup group(id);
  close(report[1]);
  int error = 0;
  const bool has_started = read(report[0], &error, sizeof(error)) <= 0;
  close(report[0]);

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  int status = 0;
  bool is_late = false;
  while (waitpid(id, &status, WNOHANG) == 0) {
    is_late = std::chrono::steady_clock::now() > deadline;
    if (is_late) kill(-id, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  if (!has_started)
    throw std::system_error(error, std::generic_category(), "cannot run '" + words[0] + "'");
  std::ostringstream output;
  output << std::ifstream(log).rdbuf();
  if (is_late) return {fmt::format("no end in {} s", seconds), output.str()};
  if (WIFSIGNALED(status))
    return {fmt::format("signal {}", strsignal(WTERMSIG(status))), output.str()};
  return {status == 0 ? "" : fmt::format("exit status {}", WEXITSTATUS(status)), output.str()};
}

}  // namespace onnxmend
