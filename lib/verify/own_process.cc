// A runtime may die of an input that a model was not made for: ONNX Runtime does of an integer
// division by zero. In a process of its own, that is one more sample that does not run.
#include "lib/verify/own_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include <fmt/format.h>

#include "lib/io/tensor_codec.h"
#include "onnxmend/verify.h"

namespace onnxmend {
namespace {

namespace fs = std::filesystem;

// Both ways, a message is a length and then either these values or a status.
constexpr int kName = 1, kTensor = 2, kErrorCode = 3, kErrorMessage = 4;

void SendAll(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    // If the other side is gone, the next Receive says so.
    if (count < 0 && errno != EINTR) return;
    if (count > 0) bytes.remove_prefix(count);
  }
}

bool ReceiveAll(int socket, char* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = read(socket, data + done, size - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) done += count;
  }
  return true;
}

void Send(int socket, const absl::StatusOr<Outputs>& values) {
  Message message;
  if (values.ok()) {
    for (const auto& [name, tensors] : *values) {
      message.AddBytes(kName, name);
      for (const Tensor& tensor : tensors)
        message.AddMessage(kTensor, EncodeTensor(tensor, "", nullptr));
    }
  } else {
    message.AddInteger(kErrorCode, values.status().raw_code());
    message.AddBytes(kErrorMessage,
                     {values.status().message().data(), values.status().message().size()});
  }
  const uint64_t size = message.size();
  SendAll(socket, {reinterpret_cast<const char*>(&size), sizeof(size)});
  message.ForEachPiece([&](std::string_view piece, const Buffer*) { SendAll(socket, piece); });
}

// Nothing if the other side is gone.
std::optional<absl::StatusOr<Outputs>> Receive(int socket) {
  uint64_t size = 0;
  if (!ReceiveAll(socket, reinterpret_cast<char*>(&size), sizeof(size))) return std::nullopt;
  std::string bytes(size, '\0');
  if (!ReceiveAll(socket, bytes.data(), size)) return std::nullopt;

  const auto buffer = std::make_shared<const Buffer>(std::move(bytes));
  ExternalFiles none({});
  Outputs values;
  std::string name;
  for (const Field& field : Fields(buffer->bytes())) {
    if (field.number == kErrorCode) {
      return absl::Status(static_cast<absl::StatusCode>(field.integer()),
                          std::string(FindBytes(buffer->bytes(), kErrorMessage)));
    }
    if (field.number == kName) values.try_emplace(name = field.bytes());
    if (field.number == kTensor)
      values[name].push_back(DecodeTensor(field.bytes(), TensorName::kDrop, buffer, none));
  }
  return values;
}

// Answers once for the load, and then once for each set of inputs.
void Serve(int socket, const Runner& runner, const fs::path& model) {
  // What a runtime prints must not get into the caller's output.
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  const absl::StatusOr<Session> session = runner(model);
  if (!session.ok()) return Send(socket, session.status());
  Send(socket, Outputs());
  while (const auto request = Receive(socket)) {
    Inputs inputs;
    for (const auto& [name, tensors] : request->value()) inputs.emplace(name, tensors.at(0));
    Send(socket, (*session)(inputs));
  }
}

class Child {
 public:
  Child(Runner runner, fs::path model) : runner_(std::move(runner)), model_(std::move(model)) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (id_ <= 0) return;
    kill(id_, SIGKILL);
    Reap();
  }

  absl::Status Start() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) ThrowLastError();
    id_ = fork();
    if (id_ == 0) {
      close(ends[0]);
      // A model may loop for ever.
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      // The child must not return into its parent's code, nor run its destructors.
      try {
        Serve(ends[1], runner_, model_);
      } catch (...) {
        _exit(1);
      }
      _exit(0);
    }
    close(ends[1]);
    socket_ = ends[0];
    if (id_ < 0) {
      close(socket_);
      ThrowLastError();
    }
    return AwaitAnswer().status();
  }

  absl::StatusOr<Outputs> Run(const Inputs& inputs) {
    if (id_ <= 0) {
      if (absl::Status status = Start(); !status.ok()) return status;
    }
    Outputs request;
    for (const auto& [name, tensor] : inputs) request[name] = {tensor};
    Send(socket_, request);
    return AwaitAnswer();
  }

 private:
  [[noreturn]] static void ThrowLastError() {
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }

  int Reap() {
    close(socket_);
    int status = 0;
    while (waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
    id_ = 0;
    return status;
  }

  absl::StatusOr<Outputs> AwaitAnswer() {
    if (auto answer = Receive(socket_)) return *std::move(answer);
    const int status = Reap();
    // These two say nothing about the model.
    if (!WIFSIGNALED(status) || WTERMSIG(status) == SIGKILL)
      throw std::runtime_error("the runtime's process ended, perhaps for want of memory");
    return absl::AbortedError(fmt::format("the runtime crashed ({})", strsignal(WTERMSIG(status))));
  }

  Runner runner_;
  fs::path model_;
  pid_t id_ = 0;
  int socket_ = -1;
};

}  // namespace

Runner InOwnProcess(Runner runner) {
  return [runner = std::move(runner)](const fs::path& model) -> absl::StatusOr<Session> {
    auto child = std::make_shared<Child>(runner, model);
    if (absl::Status status = child->Start(); !status.ok()) return status;
    return Session([child](const Inputs& inputs) { return child->Run(inputs); });
  };
}

}  // namespace onnxmend
