// The releases and rules, as users and passes ask for them.
#include <algorithm>
#include <map>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/targets/capabilities.h"
#include "lib/targets/runtime_rules.h"

namespace onnxmend {
namespace {

std::string Spelled(Version version) { return fmt::format("{}.{}", version.major, version.minor); }

// "tensorrt 8.6-10.8", or just "tensorrt" if the run has all its releases.
std::string Spelled(const std::vector<Target>& releases, size_t first, size_t last) {
  const std::string name = releases[first].name();
  std::string text = name.substr(0, name.find('-'));
  auto is_sibling = [&](size_t i) {
    return i < releases.size() && releases[i].runtime() == releases[first].runtime();
  };
  if (!is_sibling(first - 1) && !is_sibling(last + 1)) return text;
  text += " " + Spelled(releases[first].version());
  return first == last ? text : text + "-" + Spelled(releases[last].version());
}

// Calls `visit` for each run of one runtime's releases that have the same key.
template <typename Key, typename Visit>
void ForEachRun(Key key, Visit visit) {
  const std::vector<Target> releases = KnownReleases();
  for (size_t first = 0, last = 0; first < releases.size(); first = ++last) {
    while (last + 1 < releases.size() &&
           releases[last + 1].runtime() == releases[first].runtime() &&
           key(releases[last + 1]) == key(releases[first])) {
      ++last;
    }
    visit(Spelled(releases, first, last), key(releases[first]));
  }
}

std::string TargetsOf(const Rule& rule) {
  if (!rule.applies) return "all";
  std::vector<std::string> runs;
  ForEachRun(rule.applies, [&](const std::string& run, bool applies) {
    if (applies) runs.push_back(run);
  });
  return fmt::format("{}", fmt::join(runs, ", "));
}

std::string Limits(const Target& target) {
  const bool has_ir_limit = MaxIrVersion(target) != INT64_MAX;
  return fmt::format("{}-{} | {}", target.min_opset(), target.max_opset(),
                     has_ir_limit ? std::to_string(MaxIrVersion(target)) : "any");
}

std::string Cell(std::string_view text) {
  return absl::StrReplaceAll(std::string(text), {{"|", "\\|"}});
}

}  // namespace

void AddRule(Rules& rules, Rule rule, std::initializer_list<Reaction> reactions) {
  for (const Reaction& reaction : reactions) {
    rule.applies = reaction.applies;
    rule.source = reaction.source;
    rule.message = reaction.message;
    rule.severity = reaction.severity;
    rule.is_confirmed = reaction.is_confirmed;
    rules.push_back(rule);
  }
}

bool BreaksRule(Node node, std::string_view id, const Model& model, const Options& options) {
  const Survey survey{model, options, options.target, {}};
  return std::ranges::any_of(AllRules(), [&](const Rule& rule) {
    return rule.id == id && rule.check_node && (!rule.applies || rule.applies(options.target)) &&
           Concerns(rule, node) && rule.check_node(node, survey);
  });
}

std::vector<RuleInfo> KnownRules(const std::optional<Target>& target) {
  std::vector<RuleInfo> known;
  for (const Rule& rule : AllRules()) {
    if (target && rule.applies && !rule.applies(*target)) continue;
    known.push_back({rule.id, rule.title, target ? SeverityFor(rule, *target) : rule.severity,
                     rule.message, rule.source, TargetsOf(rule)});
  }
  std::ranges::stable_sort(known, {}, &RuleInfo::id);
  return known;
}

std::string DescribeTargets(const std::optional<Target>& target) {
  std::string text = "## Releases\n\n| Target | Opsets | IR version up to |\n|---|---|---|\n";
  auto add_row = [&](const std::string& name, const std::string& limits) {
    text += fmt::format("| {} | {} |\n", name, limits);
  };
  if (target) {
    add_row(target->name(), Limits(*target));
  } else {
    ForEachRun(Limits, add_row);
  }
  text +=
      "\n## Rules\n\n| Rule | Finding | Targets | The runtime says | Source |\n"
      "|---|---|---|---|---|\n";
  for (const RuleInfo& rule : KnownRules(target)) {
    text += fmt::format("| `{}` | {}: {} | {} | {} | {} |\n", rule.id, Name(rule.severity),
                        Cell(rule.title), rule.targets, Cell(rule.message), Cell(rule.source));
  }
  return text;
}

}  // namespace onnxmend
