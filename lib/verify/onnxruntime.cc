// ONNX Runtime through its C API. It is loaded on demand, so nothing else needs it or waits for it.
#include "lib/verify/onnxruntime.h"

#include "lib/os/shared_library.h"

#ifdef ONNXMEND_HAS_ONNXRUNTIME

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <onnxruntime_c_api.h>

namespace onnxmend {
namespace {

// The oldest that has all that is used here, so that any library since 1.10 serves.
constexpr uint32_t kApiVersion = 10;

struct Failure : std::runtime_error {
  Failure(absl::StatusCode code, const std::string& message) : runtime_error(message), code(code) {}
  absl::StatusCode code;
};

template <typename T>
using Owned = std::shared_ptr<T>;

// The runtime numbers its types as ONNX does only up to float4e2m1. These follow, in its order.
constexpr int kFirstOwnNumber = 24;
constexpr std::array kOwnTypes = {DType::kUint2, DType::kInt2, DType::kFloat8E8M0};

ONNXTensorElementDataType ToRuntimeType(DType dtype) {
  int number = static_cast<int>(dtype);
  if (number >= kFirstOwnNumber) {
    const auto* found = std::ranges::find(kOwnTypes, dtype);
    number = found == kOwnTypes.end()
                 ? 0
                 : kFirstOwnNumber + static_cast<int>(found - kOwnTypes.begin());
  }
  if (number != 0) return static_cast<ONNXTensorElementDataType>(number);
  throw Failure(absl::StatusCode::kUnimplemented, fmt::format("it cannot be fed {}", Name(dtype)));
}

DType FromRuntimeType(int number) {
  if (number > 0 && number < kFirstOwnNumber) return ToDType(number);
  if (number >= kFirstOwnNumber && number - kFirstOwnNumber < std::ssize(kOwnTypes))
    return kOwnTypes.at(number - kFirstOwnNumber);
  throw Failure(absl::StatusCode::kUnimplemented,
                fmt::format("an output has its type number {}, which is not known", number));
}

class Library {
 public:
  explicit Library(const OrtApi& api) : api_(api) {
    // Never released: the runtime's own static destructors may have run by then.
    Check(api_.CreateEnv(ORT_LOGGING_LEVEL_FATAL, "onnxmend", &environment_));
    Check(api_.DisableTelemetryEvents(environment_));
    Check(api_.GetAllocatorWithDefaultOptions(&allocator_));
  }

  Owned<OrtSession> Open(const std::filesystem::path& path,
                         const OnnxRuntimeSettings& settings) const {
    const auto options = Make(api_.ReleaseSessionOptions, api_.CreateSessionOptions);
    Check(api_.SetSessionGraphOptimizationLevel(
        options.get(), settings.optimizes ? ORT_ENABLE_ALL : ORT_DISABLE_ALL));
    Check(api_.SetIntraOpNumThreads(options.get(), settings.threads));
    Check(api_.SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_FATAL));
    Check(api_.AddSessionConfigEntry(options.get(), "session.intra_op.allow_spinning", "0"));
    return Make(api_.ReleaseSession, api_.CreateSession, environment_, path.c_str(), options.get());
  }

  Outputs Run(OrtSession* session, const Inputs& inputs) const {
    std::vector<const char*> input_names;
    std::vector<Owned<OrtValue>> owners;
    std::vector<const OrtValue*> values;
    for (const auto& [name, tensor] : inputs) {
      input_names.push_back(name.c_str());
      values.push_back(owners.emplace_back(ToValue(tensor)).get());
    }
    const std::vector<std::string> names = OutputNames(session);
    std::vector<const char*> output_names;
    for (const std::string& name : names) output_names.push_back(name.c_str());

    std::vector<OrtValue*> results(names.size());
    OrtStatus* status = api_.Run(session, nullptr, input_names.data(), values.data(), values.size(),
                                 output_names.data(), names.size(), results.data());
    for (OrtValue* result : results) owners.emplace_back(result, api_.ReleaseValue);
    Check(status);
    Outputs outputs;
    for (size_t i = 0; i < names.size(); ++i) {
      // A model may list an output twice.
      if (!outputs.contains(names[i])) Flatten(results[i], outputs[names[i]]);
    }
    return outputs;
  }

 private:
  void Check(OrtStatus* status) const {
    if (!status) return;
    const Owned<OrtStatus> owner(status, api_.ReleaseStatus);
    throw Failure(api_.GetErrorCode(status) == ORT_NOT_IMPLEMENTED
                      ? absl::StatusCode::kUnimplemented
                      : absl::StatusCode::kFailedPrecondition,
                  std::string(absl::StripAsciiWhitespace(api_.GetErrorMessage(status))));
  }

  // Each function of the API returns its result through its last parameter.
  template <typename T, typename Function, typename... Arguments>
  T Get(Function function, Arguments... arguments) const {
    T result{};
    Check(function(arguments..., &result));
    return result;
  }

  template <typename T, typename Function, typename... Arguments>
  Owned<T> Make(void (*release)(T*), Function create, Arguments... arguments) const {
    return Owned<T>(Get<T*>(create, arguments...), release);
  }

  std::vector<std::string> OutputNames(OrtSession* session) const {
    std::vector<std::string> names(Get<size_t>(api_.SessionGetOutputCount, session));
    for (size_t i = 0; i < names.size(); ++i) {
      char* name = Get<char*>(api_.SessionGetOutputName, session, i, allocator_);
      names[i] = name;
      allocator_->Free(allocator_, name);
    }
    return names;
  }

  Owned<OrtValue> ToValue(const Tensor& tensor) const {
    auto value = Make(api_.ReleaseValue, api_.CreateTensorAsOrtValue, allocator_,
                      tensor.shape().data(), tensor.shape().size(), ToRuntimeType(tensor.dtype()));
    for (size_t i = 0; i < tensor.strings().size(); ++i)
      Check(api_.FillStringTensorElement(value.get(), tensor.strings()[i].c_str(), i));
    if (!tensor.bytes().empty()) {
      std::memcpy(Get<void*>(api_.GetTensorMutableData, value.get()), tensor.bytes().data(),
                  tensor.bytes().size());
    }
    return value;
  }

  Tensor ToTensor(OrtValue* value) const {
    const auto info = Make(api_.ReleaseTensorTypeAndShapeInfo, api_.GetTensorTypeAndShape, value);
    const DType dtype =
        FromRuntimeType(Get<ONNXTensorElementDataType>(api_.GetTensorElementType, info.get()));
    const auto count = Get<size_t>(api_.GetTensorShapeElementCount, info.get());
    Ints shape(Get<size_t>(api_.GetDimensionsCount, info.get()));
    Check(api_.GetDimensions(info.get(), shape.data(), shape.size()));
    if (dtype == DType::kString) {
      std::vector<std::string> strings(count);
      for (size_t i = 0; i < count; ++i) {
        strings[i].resize(Get<size_t>(api_.GetStringTensorElementLength, value, i));
        Check(api_.GetStringTensorElement(value, strings[i].size(), i, strings[i].data()));
      }
      return Tensor::FromStrings(std::move(shape), std::move(strings));
    }
    std::string bytes((count * BitWidth(dtype) + 7) / 8, '\0');
    if (!bytes.empty())
      std::memcpy(bytes.data(), Get<void*>(api_.GetTensorMutableData, value), bytes.size());
    return Tensor::FromBytes(dtype, std::move(shape), std::move(bytes));
  }

  void Flatten(OrtValue* value, std::vector<Tensor>& tensors) const {
    if (!value || Get<int>(api_.HasValue, value) == 0) return;
    if (Get<int>(api_.IsTensor, value) != 0) return tensors.push_back(ToTensor(value));
    const auto count = static_cast<int>(Get<size_t>(api_.GetValueCount, value));
    for (int i = 0; i < count; ++i)
      Flatten(Make(api_.ReleaseValue, api_.GetValue, value, i, allocator_).get(), tensors);
  }

  const OrtApi& api_;
  OrtEnv* environment_ = nullptr;
  OrtAllocator* allocator_ = nullptr;
};

template <typename Job>
auto AsStatus(Job job) -> absl::StatusOr<decltype(job())> {
  try {
    return job();
  } catch (const Failure& failure) {
    return absl::Status(failure.code, failure.what());
  }
}

absl::StatusOr<const OrtApi*> FindApi(const std::vector<std::string>& names) {
  std::string problem;
  for (const std::string& name : names) {
    const absl::StatusOr<void*> entry = LoadSymbol(name, "OrtGetApiBase");
    const OrtApi* api =
        entry.ok() ? reinterpret_cast<decltype(&OrtGetApiBase)>(*entry)()->GetApi(kApiVersion)
                   : nullptr;
    if (api) return api;
    if (problem.empty())
      problem = entry.ok() ? "it is older than 1.10" : std::string(entry.status().message());
  }
  return absl::NotFoundError(
      fmt::format("verifying needs ONNX Runtime's shared library, which did not load ({}); install "
                  "it, or set ONNXMEND_ONNXRUNTIME to its path",
                  problem));
}

}  // namespace

absl::StatusOr<Runner> BindOnnxRuntime(const OnnxRuntimeSettings& settings) {
  std::vector<std::string> names = {"libonnxruntime.so.1", "libonnxruntime.so"};
  if (const char* named = std::getenv("ONNXMEND_ONNXRUNTIME"); named && *named) names = {named};
  if (!settings.library.empty()) names = {settings.library};
  const absl::StatusOr<const OrtApi*> api = FindApi(names);
  if (!api.ok()) return api.status();
  return AsStatus([&]() -> Runner {
    return [runtime = Library(**api), settings](const std::filesystem::path& model) {
      return AsStatus([&]() -> Session {
        return [runtime, session = runtime.Open(model, settings)](const Inputs& inputs) {
          return AsStatus([&] { return runtime.Run(session.get(), inputs); });
        };
      });
    };
  });
}

}  // namespace onnxmend

#else

absl::StatusOr<onnxmend::Runner> onnxmend::BindOnnxRuntime(const OnnxRuntimeSettings& /*unused*/) {
  return absl::UnimplementedError(
      "verifying needs ONNX Runtime, and this onnxmend was built without its header "
      "onnxruntime_c_api.h; install that and build again");
}

#endif

absl::StatusOr<onnxmend::Runner> onnxmend::LoadOnnxRuntime(const std::string& library) {
  return BindOnnxRuntime({.library = library});
}

absl::StatusOr<onnxmend::Runner> onnxmend::LoadOptimizingOnnxRuntime(const std::string& library) {
  return BindOnnxRuntime({.library = library, .optimizes = true});
}
