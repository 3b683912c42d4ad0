#include "onnxmend/c_api.h"

#include <memory>

#include "lib/embed/options_json.h"
#include "lib/ir/exceptions.h"
#include "onnxmend/mend.h"
#include "onnxmend/version.h"

struct onnxmend_result {
  int status = ONNXMEND_ERROR;
  std::string error;
  std::string report;
  std::string model;
};

namespace onnxmend {
namespace {

enum class Job : uint8_t { kFix, kCheck };

absl::Status Fill(Job job, const void* bytes, size_t size, const char* options_json,
                  onnxmend_result& result) {
  if (!bytes) return absl::InvalidArgumentError("the model is a null pointer");
  const absl::StatusOr<Options> options = OptionsFromJson(options_json ? options_json : "{}");
  if (!options.ok()) return options.status();
  absl::StatusOr<Model> model = FromBytes(std::string(static_cast<const char*>(bytes), size));
  if (!model.ok()) return model.status();
  const absl::StatusOr<Report> report =
      job == Job::kFix ? Mend(*model, *options) : Check(*model, *options);
  if (!report.ok()) return report.status();
  absl::StatusOr<std::string> mended = job == Job::kFix ? ToBytes(*model) : std::string();
  if (!mended.ok()) return mended.status();
  result.report = report->ToJson();
  result.model = *std::move(mended);
  result.status = report->blockers() == 0 ? ONNXMEND_NO_KNOWN_BLOCKER : ONNXMEND_BLOCKERS_REMAIN;
  return absl::OkStatus();
}

onnxmend_result* Run(Job job, const void* bytes, size_t size, const char* options) noexcept {
  try {
    auto result = std::make_unique<onnxmend_result>();
    const absl::Status status =
        WithoutExceptions([&] { return Fill(job, bytes, size, options, *result); });
    result->error = Printable(std::string(status.message()));
    return result.release();
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

}  // namespace
}  // namespace onnxmend

onnxmend_result* onnxmend_fix(const void* model, size_t size, const char* options) {
  return onnxmend::Run(onnxmend::Job::kFix, model, size, options);
}

onnxmend_result* onnxmend_check(const void* model, size_t size, const char* options) {
  return onnxmend::Run(onnxmend::Job::kCheck, model, size, options);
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
