#include "lib/os/temporary.h"

#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <random>
#include <set>
#include <system_error>
#include <thread>

#include <fmt/format.h>

namespace onnxmend {
namespace {

namespace fs = std::filesystem;

struct Temporaries {
  std::recursive_mutex mutex;
  std::set<fs::path> paths;
  std::set<int> groups;
};

Temporaries& AllTemporaries() {
  static auto* const temporaries = new Temporaries;
  return *temporaries;
}

void RemoveQuietly(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

void AwaitInterruption(sigset_t signals) {
  int number = 0;
  sigwait(&signals, &number);
  const auto hold = HoldOffInterruptions();
  for (const int group : AllTemporaries().groups) kill(-group, SIGKILL);
  for (const fs::path& path : AllTemporaries().paths) RemoveQuietly(path);
  std::signal(number, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(number);
}

}  // namespace

std::string UniqueWord() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

TemporaryPath::TemporaryPath(fs::path path) : path_(std::move(path)) {
  const auto hold = HoldOffInterruptions();
  AllTemporaries().paths.insert(path_);
}

TemporaryPath::~TemporaryPath() {
  const auto hold = HoldOffInterruptions();
  if (AllTemporaries().paths.erase(path_) > 0) RemoveQuietly(path_);
}

void TemporaryPath::Keep() {
  const auto hold = HoldOffInterruptions();
  AllTemporaries().paths.erase(path_);
}

TemporaryFolder::TemporaryFolder()
    : TemporaryPath(fs::temp_directory_path() / ("onnxmend-" + UniqueWord())) {
  const auto hold = HoldOffInterruptions();
  if (mkdir(path().c_str(), S_IRWXU) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make " + path().string());
}

TemporaryProcessGroup::TemporaryProcessGroup(int id) : id_(id) {
  const auto hold = HoldOffInterruptions();
  AllTemporaries().groups.insert(id_);
}

TemporaryProcessGroup::~TemporaryProcessGroup() {
  const auto hold = HoldOffInterruptions();
  AllTemporaries().groups.erase(id_);
}

std::unique_lock<std::recursive_mutex> HoldOffInterruptions() {
  return std::unique_lock(AllTemporaries().mutex);
}

void CleanUpWhenInterrupted() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(AwaitInterruption, signals).detach();
}

}  // namespace onnxmend
