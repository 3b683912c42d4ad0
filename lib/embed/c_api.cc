#include "onnxmend/c_api.h"

#include <memory>

#include <nlohmann/json.hpp>

#include "lib/embed/options_json.h"
#include "lib/embed/reduce_json.h"
#include "lib/ir/exceptions.h"
#include "lib/pipeline/edited.h"
#include "onnxmend/diff.h"
#include "onnxmend/version.h"

struct onnxmend_result {
  int status = ONNXMEND_ERROR;
  std::string error;
  std::string report;
  std::string model;
};

namespace onnxmend {
namespace {

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

Model Parse(const void* bytes, size_t size) {
  return ValueOrThrow(bytes ? FromBytes(std::string(static_cast<const char*>(bytes), size))
                            : absl::InvalidArgumentError("the model is a null pointer"));
}

Options OptionsFor(const Model& model, const char* text) {
  auto json = nlohmann::json::parse(text ? text : "{}", nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || !json.contains("inputs"))
    return ValueOrThrow(OptionsFromJson(text ? text : "{}"));
  const nlohmann::json paths = std::exchange(json["inputs"], nullptr);
  Options options = ValueOrThrow(OptionsFromJson(json.dump()));
  if (options.precision != Precision::kFloat16 || !paths.is_array())
    throw std::invalid_argument("the option 'inputs' takes a list of paths, and needs 'float16'");
  Model edited = model.Clone();
  ValueOrThrow(Edit(edited, options, BuiltinPasses()));
  options.measure_peaks =
      MeasurePeaks(ValueOrThrow(LoadOnnxRuntime()),
                   ValueOrThrow(ReadSamples(edited, paths.get<std::vector<std::string>>())));
  return options;
}

void Fill(onnxmend_result& result, const Report& report) {
  result.report = report.ToJson();
  result.status = report.blockers() == 0 ? ONNXMEND_NO_KNOWN_BLOCKER : ONNXMEND_BLOCKERS_REMAIN;
}

template <typename Job>
onnxmend_result* Run(Job job) noexcept {
  try {
    auto result = std::make_unique<onnxmend_result>();
    const absl::Status status = WithoutExceptions([&] {
      job(*result);
      return absl::OkStatus();
    });
    if (!status.ok()) *result = {.error = Printable(std::string(status.message()))};
    return result.release();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

}  // namespace
}  // namespace onnxmend

using namespace onnxmend;  // NOLINT(google-build-using-namespace)

onnxmend_result* onnxmend_fix(const void* model, size_t size, const char* options) {
  return Run([&](onnxmend_result& result) {
    Model mended = Parse(model, size);
    Fill(result, ValueOrThrow(Mend(mended, OptionsFor(mended, options))));
    result.model = ValueOrThrow(ToBytes(mended));
  });
}

onnxmend_result* onnxmend_check(const void* model, size_t size, const char* options) {
  return Run([&](onnxmend_result& result) {
    const Model checked = Parse(model, size);
    Fill(result, ValueOrThrow(Check(checked, OptionsFor(checked, options))));
  });
}

onnxmend_result* onnxmend_reduce(const void* model, size_t size, const char* options) {
  return Run([&](onnxmend_result& result) {
    const Model large = Parse(model, size);
    ReduceOptions how = ValueOrThrow(ReduceOptionsFromJson(options ? options : "{}", large));
    if (how.runtime) how.reference = ValueOrThrow(LoadOnnxRuntime());
    const Reduction reduction = ValueOrThrow(Reduce(large, how));
    result = {ONNXMEND_NO_KNOWN_BLOCKER, "", reduction.ToJson(),
              ValueOrThrow(ToBytes(reduction.model))};
  });
}

onnxmend_result* onnxmend_diff(const void* a, size_t a_size, const void* b, size_t b_size) {
  return Run([&](onnxmend_result& result) {
    const ModelDiff diff = ValueOrThrow(Diff(Parse(a, a_size), Parse(b, b_size)));
    result = {diff.is_same() ? 0 : 1, "", diff.ToJson()};
  });
}

int onnxmend_status(const onnxmend_result* result) {
  return result ? result->status : ONNXMEND_ERROR;
}

const char* onnxmend_error(const onnxmend_result* result) {
  return result ? result->error.c_str() : "out of memory";
}

const char* onnxmend_report(const onnxmend_result* result) {
  return result ? result->report.c_str() : "";
}

const void* onnxmend_model(const onnxmend_result* result) {
  return result ? result->model.data() : "";
}

size_t onnxmend_model_size(const onnxmend_result* result) {
  return result ? result->model.size() : 0;
}

void onnxmend_free(onnxmend_result* result) { delete result; }

const char* onnxmend_version() { return ONNXMEND_VERSION; }
