// A runtime may die of an input that a model was not made for: ONNX Runtime does of an integer
// division by zero. In a process of its own, that is one more sample that does not run.
#include <cstring>

#include <fmt/format.h>

#include "lib/io/tensor_codec.h"
#include "lib/os/child_process.h"
#include "onnxmend/verify.h"

namespace onnxmend {
namespace {

namespace fs = std::filesystem;

// Both ways, a message is a length and then either these values or a status.
constexpr int kName = 1, kTensor = 2, kErrorCode = 3, kErrorMessage = 4;

void Send(Channel channel, const absl::StatusOr<Outputs>& values) {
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
  channel.Send({reinterpret_cast<const char*>(&size), sizeof(size)});
  message.ForEachPiece([&](std::string_view piece, const Buffer*) { channel.Send(piece); });
}

// Nothing if the other side is gone.
std::optional<absl::StatusOr<Outputs>> Receive(Channel channel) {
  uint64_t size = 0;
  const std::optional<std::string> length = channel.Receive(sizeof(size));
  if (length) std::memcpy(&size, length->data(), sizeof(size));
  std::optional<std::string> bytes = length ? channel.Receive(size) : std::nullopt;
  if (!bytes) return std::nullopt;
  const auto buffer = std::make_shared<const Buffer>(*std::move(bytes));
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
void Serve(Channel channel, const Runner& runner, const fs::path& model) {
  const absl::StatusOr<Session> session = runner(model);
  if (!session.ok()) return Send(channel, session.status());
  Send(channel, Outputs());
  while (const auto request = Receive(channel)) {
    Inputs inputs;
    for (const auto& [name, tensors] : request->value()) inputs.emplace(name, tensors.at(0));
    Send(channel, (*session)(inputs));
  }
}

class Child {
 public:
  Child(Runner runner, fs::path model, double seconds)
      : runner_(std::move(runner)), model_(std::move(model)), seconds_(seconds) {}

  absl::Status Start() {
    process_.emplace([&](Channel channel) { Serve(channel, runner_, model_); });
    return AwaitAnswer().status();
  }

  absl::StatusOr<Outputs> Run(const Inputs& inputs) {
    if (!process_) {
      if (absl::Status status = Start(); !status.ok()) return status;
    }
    Outputs request;
    for (const auto& [name, tensor] : inputs) request[name] = {tensor};
    Send(process_->channel(), request);
    return AwaitAnswer();
  }

 private:
  absl::StatusOr<Outputs> AwaitAnswer() {
    if (!process_->channel().Await(seconds_)) {
      process_.reset();
      return absl::DeadlineExceededError(
          fmt::format("the runtime gave no answer in {} s", seconds_));
    }
    if (auto answer = Receive(process_->channel())) return *std::move(answer);
    const std::optional<std::string> crash = process_->AwaitCrash();
    process_.reset();
    // Any other end says nothing about the model.
    if (!crash) throw std::runtime_error("the runtime's process ended, perhaps for want of memory");
    return absl::AbortedError(fmt::format("the runtime crashed ({})", *crash));
  }

  Runner runner_;
  fs::path model_;
  double seconds_;
  std::optional<ChildProcess> process_;
};

}  // namespace

Runner InOwnProcess(Runner runner, double seconds) {
  return [runner = std::move(runner), seconds](const fs::path& model) -> absl::StatusOr<Session> {
    auto child = std::make_shared<Child>(runner, model, seconds);
    if (absl::Status status = child->Start(); !status.ok()) return status;
    return Session([child](const Inputs& inputs) { return child->Run(inputs); });
  };
}

}  // namespace onnxmend
