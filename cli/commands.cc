#include "cli/commands.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include <fmt/format.h>

#include "cli/monitor.h"
#include "cli/streams.h"
#include "lib/ir/storage.h"
#include "lib/rewrite/foreign.h"
#include "lib/targets/capabilities.h"

namespace onnxmend::cli {
namespace {

namespace fs = std::filesystem;

bool IsSamePath(const std::string& a, const std::string& b) {
  std::error_code error;
  return !b.empty() &&
         (fs::equivalent(a, b, error) || fs::weakly_canonical(fs::absolute(a), error) ==
                                             fs::weakly_canonical(fs::absolute(b), error));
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
      std::ranges::any_of(model.impl().external_files, is_report)) {
    return absl::InvalidArgumentError(
        fmt::format("the report would overwrite the model '{}'", request.report));
  }
  std::ofstream file(request.report);
  if (file << ToJson(report, verified) << std::flush) return absl::OkStatus();
  return absl::UnavailableError(
      fmt::format("cannot write '{}': {}", request.report, std::generic_category().message(errno)));
}

ExitStatus Conclude(const Request& request, const Report& report, const Verified& verified = {}) {
  std::FILE* const out = request.output == kStandardStream ? stderr : stdout;
  if (request.json) {
    fmt::print(out, "{}", ToJson(report, verified));
  } else if (!request.quiet) {
    fmt::print(out, "{}", request.all ? report.ToText(INT32_MAX) : report.ToText());
    if (verified) fmt::print(out, "{}", verified->ToText());
  }
  return report.blockers() == 0 ? kNoKnownBlocker : kBlockersRemain;
}

absl::StatusOr<Report> MendAndVerify(Model& model, const Request& request, Monitor& monitor,
                                     Verified& verified) {
  const Registry passes = monitor.Watch(request.registry);
  monitor.Begin(Monitor::kBetweenPasses);
  if (!request.verify.is_asked_for()) return Mend(model, request.options, passes);
  const absl::StatusOr<Verifier> verifier = Verifier::Prepare(request.verify, model);
  if (!verifier.ok()) return verifier.status();
  absl::StatusOr<Report> report = Mend(model, request.options, passes);
  if (!report.ok()) return report;
  monitor.Begin("verify");
  absl::StatusOr<Verification> verification =
      verifier->OfRepair(model, request.options, request.registry);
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
    Conclude(request, *report, verified);
    return status;
  }
  monitor.Begin("save");
  const SaveOptions save = {request.weights,
                            [&](uint64_t done, uint64_t total) { monitor.Advance(done, total); }};
  if (absl::Status status = WriteModel(*model, request.output, save); !status.ok()) return status;
  monitor.Finish();
  if (request.time_passes) fmt::print(stderr, "{}", monitor.TimeTable());
  return Conclude(request, *report, verified);
}

absl::StatusOr<ExitStatus> RunCheck(const Request& request) {
  const absl::StatusOr<Model> model = ReadModel(request.input);
  if (!model.ok()) return model.status();
  const absl::StatusOr<Report> report = Check(*model, request.options, request.registry);
  if (!report.ok()) return report.status();
  if (absl::Status status = WriteReport(request, *model, *report); !status.ok()) return status;
  Request everything = request;
  everything.all = true;
  return Conclude(everything, *report);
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
    fmt::print("{:<22}{}\n", pass.name, pass.summary);
  return kNoKnownBlocker;
}

absl::StatusOr<ExitStatus> RunTargets(const Request& request) {
  std::optional<Target> target;
  if (!request.input.empty()) {
    const absl::StatusOr<Target> parsed = Target::Parse(request.input);
    if (!parsed.ok()) return parsed.status();
    target = *parsed;
  }
  fmt::print("{}", DescribeTargets(target));
  return kNoKnownBlocker;
}

}  // namespace onnxmend::cli
