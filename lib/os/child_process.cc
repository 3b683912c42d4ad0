#include "lib/os/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

namespace onnxmend {

void Channel::Send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    if (count > 0) bytes.remove_prefix(count);
  }
}

bool Channel::Await(double seconds) const {
  pollfd watched = {socket_, POLLIN, 0};
  int ready = 0;
  while ((ready = poll(&watched, 1, static_cast<int>(std::min(seconds * 1000, 2e9)))) < 0 &&
         errno == EINTR)
    continue;
  return ready != 0;
}

std::optional<std::string> Channel::Receive(size_t size) const {
  std::string bytes(size, '\0');
  for (size_t done = 0; done < size;) {
    const ssize_t count = read(socket_, bytes.data() + done, size - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    if (count > 0) done += count;
  }
  return bytes;
}

ChildProcess::ChildProcess(const std::function<void(Channel)>& serve) {
  auto failure = [] {
    return std::system_error(errno, std::generic_category(), "cannot start a process");
  };
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) throw failure();
  id_ = fork();
  if (id_ == 0) {
    close(ends[0]);
    // It may never end by itself.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    // The child must not return into its parent's code, nor run its destructors.
    try {
      serve(Channel(ends[1]));
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }
  close(ends[1]);
  socket_ = ends[0];
  if (id_ > 0) return;
  close(socket_);
  throw failure();
}

ChildProcess::ChildProcess(const std::vector<std::string>& command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  const int error = posix_spawnp(&id_, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  socket_ = ends[0];
  if (error == 0) return;
  close(socket_);
  throw std::system_error(error, std::generic_category(), "cannot run '" + command[0] + "'");
}

ChildProcess::~ChildProcess() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  AwaitCrash();
}

std::optional<std::string> ChildProcess::AwaitCrash() {
  close(socket_);
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
  id_ = 0;
  if (!WIFSIGNALED(status) || WTERMSIG(status) == SIGKILL) return std::nullopt;
  return strsignal(WTERMSIG(status));
}

}  // namespace onnxmend
