#include "cli/commands.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include <fmt/format.h>

#include "cli/monitor.h"
#include "cli/streams.h"
#include "lib/io/recognize.h"
#include "lib/io/text.h"
#include "lib/ir/storage.h"
#include "lib/pipeline/edited.h"
#include "lib/targets/legality.h"
#include "onnxmend/diff.h"
#include "passes/foreign/catalog.h"

namespace onnxmend::cli {
namespace {

namespace fs = std::filesystem;

bool IsSamePath(const std::string& a, const std::string& b) {
  std::error_code error;
  return !b.empty() &&
         (fs::equivalent(a, b, error) || fs::weakly_canonical(fs::absolute(a), error) ==
                                             fs::weakly_canonical(fs::absolute(b), error));
}

// A glob after --report hands it the first of its models. Only plain text may be replaced.
bool HoldsModelOrData(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error) || fs::is_empty(path, error)) return false;
  std::string start(4096, '\0');
  start.resize(std::ifstream(path).read(start.data(), std::ssize(start)).gcount());
  return path.extension() == ".onnx" || IsTextPath(path) || !LooksLikeText(start) ||
         LooksLikeOnnxText(start) || IsLfsPointer(start);
}

// Once the model is written, trouble with the terminal must not look as if it were not.
void PrintOrWarn(std::FILE* out, std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), out) == text.size() && std::fflush(out) == 0) return;
  std::clearerr(out);
  std::fputs("onnxmend: the model was written, but the report could not be printed\n", stderr);
}

using Verified = std::optional<Verification>;

std::string ToJson(const Report& report, const Verified& verified) {
  return verified ? verified->ToJson(&report) : report.ToJson();
}

absl::Status WriteReport(const Request& request, const Model& model, const Report& report,
                         const Verified& verified = {}) {
  if (request.report.empty()) return absl::OkStatus();
  auto is_report = [&](const std::string& path) { return IsSamePath(request.report, path); };
  if (is_report(request.input) || is_report(request.output) ||
      std::ranges::any_of(model.impl().external_files, is_report) ||
      HoldsModelOrData(request.report)) {
    return absl::InvalidArgumentError(
        fmt::format("the report would overwrite the model '{}'; give --report a name of its own",
                    request.report));
  }
  std::ofstream file(request.report);
  if (file << ToJson(report, verified) << std::flush) return absl::OkStatus();
  return absl::UnavailableError(
      fmt::format("cannot write '{}': {}", request.report, std::generic_category().message(errno)));
}

std::FILE* StreamForReport(const Request& request) {
  return request.output == kStandardStream ? stderr : stdout;
}

std::string Summary(const Request& request, const Report& report, const Verified& verified = {}) {
  if (request.json) return ToJson(report, verified);
  if (request.quiet) return "";
  return (request.all ? report.ToText(INT32_MAX) : report.ToText()) +
         (verified ? verified->ToText() : "");
}

ExitStatus StatusOf(const Report& report) {
  return report.blockers() == 0 ? kNoKnownBlocker : kBlockersRemain;
}

absl::StatusOr<Report> MendAndVerify(Model& model, const Request& request, Monitor& monitor,
                                     Verified& verified) {
  const Registry passes = monitor.Watch(request.registry);
  monitor.Begin(Monitor::kBetweenPasses);
  if (!request.verify.is_asked_for()) return Mend(model, request.options, passes);
  Model edited = model.Clone();
  if (const auto rest = Edit(edited, request.options, request.registry); !rest.ok())
    return rest.status();
  const absl::StatusOr<Verifier> verifier = Verifier::Prepare(request.verify, model, edited);
  if (!verifier.ok()) return verifier.status();
  const Options options = verifier->Measuring(request.options);
  absl::StatusOr<Report> report = Mend(model, options, passes);
  if (!report.ok()) return report;
  monitor.Begin("verify");
  absl::StatusOr<Verification> verification = verifier->OfRepair(model, options, request.registry);
  if (!verification.ok()) return verification.status();
  verified = *std::move(verification);
  return report;
}

}  // namespace

absl::StatusOr<ExitStatus> RunFix(const Request& request) {
  Monitor monitor(request.quiet);
  monitor.Begin("load");
  absl::StatusOr<Model> model = ReadModel(request.input);
  if (!model.ok()) return model.status();
  Verified verified;
  const absl::StatusOr<Report> report = MendAndVerify(*model, request, monitor, verified);
  if (!report.ok()) return report.status();
  // The model goes last, so that an error means that it was not written.
  if (absl::Status status = WriteReport(request, *model, *report, verified); !status.ok())
    return status;
  if (absl::Status status = verified ? Permit(*verified) : absl::OkStatus(); !status.ok()) {
    monitor.Finish();
    fmt::print(StreamForReport(request), "{}", Summary(request, *report, verified));
    return status;
  }
  monitor.Begin("save");
  const SaveOptions save = {request.weights,
                            [&](uint64_t done, uint64_t total) { monitor.Advance(done, total); }};
  if (absl::Status status = WriteModel(*model, request.output, save); !status.ok()) return status;
  monitor.Finish();
  if (request.time_passes) PrintOrWarn(stderr, monitor.TimeTable());
  PrintOrWarn(StreamForReport(request), Summary(request, *report, verified));
  // The process ends next, which is quicker than freeing the nodes one by one.
  [[maybe_unused]] static const Model* volatile const kept = new Model(*std::move(model));
  return StatusOf(*report);
}

absl::StatusOr<ExitStatus> RunCheck(const Request& request) {
  const absl::StatusOr<Model> model = ReadModel(request.input);
  if (!model.ok()) return model.status();
  const absl::StatusOr<Report> report = Check(*model, request.options, request.registry);
  if (!report.ok()) return report.status();
  if (absl::Status status = WriteReport(request, *model, *report); !status.ok()) return status;
  Request everything = request;
  everything.all = true;
  fmt::print("{}", Summary(everything, *report));
  return StatusOf(*report);
}

absl::StatusOr<ExitStatus> RunDiff(const Request& request) {
  const absl::StatusOr<Model> first = ReadModel(request.input);
  if (!first.ok()) return first.status();
  const absl::StatusOr<Model> second = ReadModel(request.verify.second_model);
  if (!second.ok()) return second.status();
  const absl::StatusOr<ModelDiff> diff = Diff(*first, *second);
  if (!diff.ok()) return diff.status();
  fmt::print("{}", request.json ? diff->ToJson() : request.quiet ? "" : diff->ToText());
  return static_cast<ExitStatus>(diff->is_same() ? 0 : 1);
}

absl::StatusOr<ExitStatus> RunOps(const Request& request) {
  if (request.markdown) {
    fmt::print("{}", LoweredOperatorsAsMarkdown());
    return kNoKnownBlocker;
  }
  for (const LoweredOperator& entry : LoweredOperators()) {
    fmt::print("{}{}{}{}\n", entry.name, entry.parameters, entry.limits.empty() ? "" : "  # ",
               entry.limits);
  }
  return kNoKnownBlocker;
}

absl::StatusOr<ExitStatus> RunShow(const Request& request) {
  const absl::StatusOr<Model> model = ReadModel(request.input);
  if (!model.ok()) return model.status();
  const absl::StatusOr<std::string> text =
      Show(*model, request.show, request.options, request.registry);
  if (!text.ok()) return text.status();
  fmt::print("{}", *text);
  return kNoKnownBlocker;
}

absl::StatusOr<ExitStatus> RunPasses(const Request& request) {
  for (const Pass& pass : request.registry.passes())
    fmt::print("{:<24}{:<10}{}\n", pass.name, pass.stage_name(), pass.summary);
  return kNoKnownBlocker;
}

absl::StatusOr<ExitStatus> RunTargets(const Request& request) {
  const Target& target = request.options.target;
  const std::vector<RuleDef>& added = request.registry.rule_defs();
  if (absl::Status named = CheckRuleNames(target, added); !named.ok()) return named;
  fmt::print("{}", DescribeTargets(request.target ? std::optional(target) : std::nullopt, added));
  return kNoKnownBlocker;
}

}  // namespace onnxmend::cli
