#include "onnxmend/mend.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/edit/edits.h"
#include "lib/ir/exceptions.h"
#include "lib/opsets/convert.h"
#include "lib/pipeline/assumptions.h"
#include "lib/pipeline/edited.h"
#include "lib/rewrite/findings.h"
#include "lib/rewrite/pass_manager.h"
#include "lib/shapes/inference.h"
#include "lib/targets/legality.h"
#include "onnxmend/analysis.h"
#include "onnxmend/fixed_size.h"
#include "onnxmend/operators.h"
#include "onnxmend/version.h"

namespace onnxmend {
namespace {

using Traces = std::vector<TracedFinding>;

int64_t CountNodes(const Model& model) { return std::ssize(model.graph().AllNodes()); }

// "float[batch, <=100, 4]". An expression in the inputs' sizes is seldom short enough to read.
std::string DescribeBounds(Value value) {
  std::vector<std::string> sizes;
  const auto named = Describe(value.facts()).shape;
  for (size_t axis = 0; named && axis < named->size(); ++axis) {
    const Dim size = (*value.shape())[axis];
    const auto* name = std::get_if<std::string>(&(*named)[axis]);
    const std::optional<int64_t> most = NumericBoundOf(size);
    sizes.push_back(size.constant() ? size.ToString()
                    : most          ? fmt::format("<={}", *most)
                    : name          ? *name
                                    : "?");
  }
  return fmt::format("{}[{}]", Name(value.dtype()), fmt::join(sizes, ", "));
}

// The first `count` outputs are the original's.
std::vector<PaddedOutput> ListPaddedOutputs(Graph graph, int count) {
  const Values outputs = graph.outputs();
  std::map<std::string, Value> by_shape_output;
  for (int i = 0; i < count; ++i)
    by_shape_output[fmt::format("{}{}", graph.output_name(i), kTrueShapeSuffix)] = outputs[i];
  std::vector<PaddedOutput> padded;
  for (int i = count; i < std::ssize(outputs); ++i) {
    const auto found = by_shape_output.find(std::string(graph.output_name(i)));
    if (found == by_shape_output.end()) continue;
    const Value value = found->second;
    padded.push_back({std::string(value.name()), found->first, DescribeBounds(value)});
  }
  return padded;
}

// `show` prints a size that has no name as "?7". Such numbers hold only for the model as it is
// read.
Options WithBoundsByValue(const Model& model, Options options) {
  for (std::string& bound : options.bounds) {
    const std::string symbol = bound.substr(0, bound.find('='));
    for (Node node : symbol.starts_with('?') ? model.graph().AllNodes() : std::vector<Node>()) {
      for (Value output : node.outputs()) {
        for (int axis = 0; axis < output.rank().value_or(0) && bound.starts_with('?'); ++axis) {
          if (std::ranges::count(SymbolsOf((*output.shape())[axis]), symbol, &Dim::ToString) > 0)
            bound.replace(0, symbol.size(), fmt::format("{}[{}]", output.name(), axis));
        }
      }
    }
  }
  return options;
}

// An input that an edit takes away must first have passed its sizes on.
absl::Status PinBeforeEdits(Model& model, const Options& options, const Registry& registry) {
  const Pass* pin = registry.FindPass("pin-inputs");
  if (!pin || (options.from_values.empty() && options.input_values.empty()))
    return absl::OkStatus();
  Options pinning;
  for (Value input : model.graph().inputs()) {
    auto names_it = [&](const std::string& shape) {
      return shape.starts_with(std::string(input.name()) + "=");
    };
    std::ranges::copy_if(options.input_shapes, std::back_inserter(pinning.input_shapes), names_it);
  }
  absl::Status pinned = PassRun(model, pinning, registry, {}).Run(*pin).status();
  Refresh(model.impl());
  return pinned;
}

absl::StatusOr<Report> MendAndTrace(Model& model, const Options& options, const Registry& registry,
                                    Traces& left) {
  absl::StatusOr<std::vector<std::string>> assumptions = ListAssumptions(options, registry);
  if (!assumptions.ok()) return assumptions.status();
  if (absl::Status named = CheckRuleNames(options.target, registry.rule_defs()); !named.ok())
    return named;
  if (options.opset && (*options.opset < kOldestOpset || *options.opset > kNewestOpset)) {
    return absl::InvalidArgumentError(
        fmt::format("there is no conversion to opset {}; choose from {} to {}", *options.opset,
                    kOldestOpset, kNewestOpset));
  }
  Report report{.target = options.target.name(),
                .nodes_before = CountNodes(model),
                .assumptions = *std::move(assumptions)};
  if (absl::Status fixed = CheckBatchIsFixed(model, options); !fixed.ok()) return fixed;
  PrepareInference(model, options, registry);
  const Traces about_the_export =
      Trace(model, options, RuleSet::kAboutTheExport, registry.rule_defs());

  const int outputs = model.graph().num_outputs();
  absl::StatusOr<PassResults> results =
      RunPasses(model, WithBoundsByValue(model, options), registry, ConvertToOpset);
  if (!results.ok()) return results.status();
  if (absl::Status freed = CheckBatchIsFree(model, options); !freed.ok()) return freed;
  if (options.fixed_size) report.padded_outputs = ListPaddedOutputs(model.graph(), outputs);
  report.changes = std::move(results->changes);
  report.nodes_after = CountNodes(model);
  left = Trace(model, options, RuleSet::kAboutTheModel, registry.rule_defs());
  left.insert(left.end(), about_the_export.begin(), about_the_export.end());
  for (TracedFinding& traced : left) {
    if (traced.finding.is_blocker()) traced.finding.next_step = traced.next_step;
    report.findings.push_back(traced.finding);
  }
  std::ranges::move(results->incidents, std::back_inserter(report.findings));
  return report;
}

absl::StatusOr<Report> CheckByMending(const Model& model, const Options& options,
                                      const Registry& registry) {
  Model trial = model.Clone();
  Traces left;
  absl::StatusOr<Report> report = MendAndTrace(trial, options, registry, left);
  if (!report.ok()) return report;
  report->nodes_after = report->nodes_before;
  report->changes.clear();
  // Only those about the run itself stay.
  report->findings.erase(report->findings.begin(), report->findings.begin() + std::ssize(left));

  // A node counts as repaired if no blocker goes back to it; the whole model, rule by rule.
  auto key = [](const TracedFinding& traced) {
    const bool by_rule = !traced.origin || !traced.finding.is_blocker();
    return std::pair(traced.origin, by_rule ? traced.finding.rule : "");
  };
  std::map<std::pair<const Origin*, std::string>, std::pair<const Finding*, bool>> remaining;
  for (const TracedFinding& traced : left)
    remaining.try_emplace(key(traced), &traced.finding, false);
  for (TracedFinding& traced : Trace(model, options, RuleSet::kAll, registry.rule_defs())) {
    const auto found = remaining.find(key(traced));
    traced.finding.repairable = found == remaining.end();
    if (found != remaining.end()) {
      const Finding& after = *found->second.first;
      found->second.second = true;
      traced.finding.reason =
          after.reason.empty() && after.rule != traced.finding.rule ? after.detail : after.reason;
      traced.finding.next_step = after.next_step;
      traced.finding.tried = after.tried;
    }
    report->findings.push_back(std::move(traced.finding));
  }
  // Some blockers show only once those before them are gone.
  for (TracedFinding& traced : left) {
    if (!traced.finding.is_blocker() || remaining.at(key(traced)).second) continue;
    traced.finding.repairable = false;
    report->findings.push_back(std::move(traced.finding));
  }
  std::ranges::stable_sort(report->findings, {}, &Finding::severity);
  return report;
}

}  // namespace

absl::StatusOr<Options> Edit(Model& model, const Options& options, const Registry& registry,
                             std::vector<Change>* changes) {
  if (absl::Status named = FindNamedNodes(model, options); !named.ok()) return named;
  const Options lowering = {
      .assume = options.assume, .keep = options.keep, .define = options.define};
  auto lower = [&](Model& copy) { return Mend(copy, lowering, registry).status(); };
  std::vector<Change> unused;
  try {
    PrepareInference(model, options, registry);
    if (absl::Status pinned = PinBeforeEdits(model, options, registry); !pinned.ok()) return pinned;
    return ApplyEdits(model, options, lower, changes ? *changes : unused);
  } catch (const std::invalid_argument& fault) {
    return absl::InvalidArgumentError(fault.what());
  }
}

absl::StatusOr<Report> Mend(Model& model, const Options& options, const Registry& registry) {
  return WithoutExceptions([&]() -> absl::StatusOr<Report> {
    const int64_t nodes = CountNodes(model);
    std::vector<Change> edits;
    const absl::StatusOr<Options> rest = Edit(model, options, registry, &edits);
    if (!rest.ok()) return rest.status();
    Traces left;
    absl::StatusOr<Report> report = MendAndTrace(model, *rest, registry, left);
    if (!report.ok()) return report;
    report->nodes_before = nodes;
    report->changes.insert(report->changes.begin(), edits.begin(), edits.end());
    return report;
  });
}

absl::StatusOr<Report> Check(const Model& model, const Options& options, const Registry& registry) {
  return WithoutExceptions([&]() -> absl::StatusOr<Report> {
    Model edited = model.Clone();
    const absl::StatusOr<Options> rest = Edit(edited, options, registry);
    if (!rest.ok()) return rest.status();
    return CheckByMending(edited, *rest, registry);
  });
}

std::string_view LibraryVersion() { return ONNXMEND_VERSION; }

}  // namespace onnxmend
