// The other end of python/onnxmend/adapters/_serve.py, which describes the messages.
#include <cstdlib>
#include <cstring>
#include <fstream>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>

#include "lib/ir/exceptions.h"
#include "lib/os/child_process.h"
#include "lib/os/temporary.h"
#include "onnxmend/io.h"
#include "onnxmend/verify.h"

namespace onnxmend {

// Made by cmake/embed.cmake.
std::map<std::string_view, std::string_view> AdapterFiles();

namespace adapter {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

std::string NumPyName(DType dtype) {
  if (dtype == DType::kFloat32 || dtype == DType::kFloat64)
    return fmt::format("float{}", BitWidth(dtype));
  return absl::StrReplaceAll(std::string(Name(dtype)), {{"float8e", "float8_e"}});
}

struct Reply {
  Json head;
  // Each with the position of its output.
  std::vector<std::pair<size_t, Tensor>> tensors;
};

// The adapter's files, and how to start it.
class Setup {
 public:
  Setup(const std::string& adapter, const std::string& python, double seconds) : seconds(seconds) {
    const auto files = AdapterFiles();
    const std::string stem = absl::StrReplaceAll(absl::AsciiStrToLower(adapter), {{"-", "_"}});
    const bool is_builtin = files.contains(stem) && stem != "_serve";
    if (!is_builtin && !fs::is_regular_file(adapter)) {
      throw std::invalid_argument(fmt::format(
          "there is no adapter '{}'; give openvino, opencv, tensorrt-rtx or a Python file",
          adapter));
    }
    auto written = [&](const std::string& name) {
      const fs::path path = folder_.path() / ("adapter_" + name + ".py");
      std::ofstream(path) << files.at(name);
      return path.string();
    };
    const char* const named = std::getenv("ONNXMEND_PYTHON");  // NOLINT(concurrency-mt-unsafe)
    const std::string usual = named ? named : "python3";
    command = {python.empty() ? usual : python, written("_serve"),
               is_builtin ? written(stem) : fs::absolute(adapter).string()};
  }

  std::vector<std::string> command;
  double seconds;

 private:
  TemporaryFolder folder_;
};

class Server {
 public:
  Server(std::shared_ptr<const Setup> setup, fs::path model)
      : setup_(std::move(setup)), model_(std::move(model)) {}

  // Without a model, it only reads the adapter.
  absl::Status Start() {
    process_.emplace(setup_->command);
    absl::StatusOr<Reply> reply = Receive();
    if (!reply.ok() || model_.empty()) return reply.status();
    Send({{"load", model_.string()}}, {});
    reply = Receive();
    runs_ = reply.ok() && reply->head.value("runs", false);
    return reply.status();
  }

  absl::StatusOr<Outputs> Run(const Inputs& inputs, const std::vector<std::string>& names) {
    if (absl::Status started = process_ ? absl::OkStatus() : Start(); !started.ok()) return started;
    if (!runs_) return absl::UnimplementedError("it only builds");
    Send(Json::object(), inputs);
    const absl::StatusOr<Reply> reply = Receive();
    if (!reply.ok()) return reply.status();
    Outputs outputs;
    for (const auto& [position, tensor] : reply->tensors) {
      if (position < names.size()) outputs[names[position]].push_back(tensor);
    }
    return outputs;
  }

 private:
  void Send(Json head, const Inputs& inputs) {
    head["tensors"] = Json::array();
    for (const auto& [name, tensor] : inputs) {
      Json entry = {{"name", name}, {"shape", tensor.shape()}, {"type", NumPyName(tensor.dtype())}};
      if (tensor.dtype() == DType::kString) {
        entry["strings"] = tensor.strings();
      } else {
        entry["size"] = tensor.bytes().size();
      }
      head["tensors"].push_back(std::move(entry));
    }
    const std::string text = head.dump(-1, ' ', false, Json::error_handler_t::replace);
    const uint64_t size = text.size();
    const Channel channel = process_->channel();
    channel.Send({reinterpret_cast<const char*>(&size), sizeof(size)});
    channel.Send(text);
    for (const auto& [name, tensor] : inputs)
      channel.Send(tensor.dtype() == DType::kString ? "" : tensor.bytes());
  }

  absl::StatusOr<Reply> Receive() {
    const Channel channel = process_->channel();
    if (!channel.Await(setup_->seconds)) {
      process_.reset();
      return absl::DeadlineExceededError(
          fmt::format("the runtime gave no answer in {} s", setup_->seconds));
    }
    uint64_t size = 0;
    const std::optional<std::string> length = channel.Receive(sizeof(size));
    if (length) std::memcpy(&size, length->data(), sizeof(size));
    const std::optional<std::string> text = length ? channel.Receive(size) : std::nullopt;
    if (!text) return Ended();
    Reply reply = {Json::parse(*text)};
    if (reply.head.contains("error"))
      return absl::InvalidArgumentError(reply.head["error"].get<std::string>());
    for (const Json& entry : reply.head["tensors"]) {
      const auto type = entry["type"].get<std::string>();
      int number = 1;
      while (ToDType(number) != DType::kUnknown && NumPyName(ToDType(number)) != type) ++number;
      std::optional<std::string> bytes = channel.Receive(entry.value("size", size_t{0}));
      if (!bytes) return Ended();
      const auto shape = entry["shape"].get<Ints>();
      if (ToDType(number) == DType::kUnknown) continue;
      reply.tensors.emplace_back(
          std::stoul(entry["name"].get<std::string>()),
          entry.contains("strings")
              ? Tensor::FromStrings(shape, entry["strings"].get<std::vector<std::string>>())
              : Tensor::FromBytes(ToDType(number), shape, *std::move(bytes)));
    }
    return reply;
  }

  absl::Status Ended() {
    const std::optional<std::string> crash = process_->AwaitCrash();
    process_.reset();
    return absl::AbortedError(crash
                                  ? fmt::format("the runtime crashed ({})", *crash)
                                  : fmt::format("'{}' ended; it needs NumPy", setup_->command[0]));
  }

  std::shared_ptr<const Setup> setup_;
  fs::path model_;
  std::optional<ChildProcess> process_;
  bool runs_ = false;
};

absl::StatusOr<Session> Open(const std::shared_ptr<const Setup>& setup, const fs::path& path) {
  const absl::StatusOr<Model> model = Load(path);
  if (!model.ok()) return model.status();
  std::vector<std::string> names;
  for (int i = 0; i < std::ssize(model->graph().outputs()); ++i)
    names.emplace_back(model->graph().output_name(i));
  auto server = std::make_shared<Server>(setup, path);
  if (absl::Status started = server->Start(); !started.ok()) return started;
  return Session([server, names](const Inputs& inputs) { return server->Run(inputs, names); });
}

}  // namespace
}  // namespace adapter

absl::StatusOr<Runner> LoadAdapter(const std::string& adapter, const std::string& python,
                                   double seconds) {
  return WithoutExceptions([&]() -> absl::StatusOr<Runner> {
    auto setup = std::make_shared<const adapter::Setup>(adapter, python, seconds);
    if (const absl::Status started = adapter::Server(setup, {}).Start(); !started.ok()) {
      return absl::FailedPreconditionError(fmt::format(
          "cannot use the adapter '{}' in {}: {}. $ONNXMEND_PYTHON names another Python", adapter,
          setup->command[0], std::string(started.message())));
    }
    return Runner(
        [setup](const std::filesystem::path& model) { return adapter::Open(setup, model); });
  });
}

}  // namespace onnxmend
