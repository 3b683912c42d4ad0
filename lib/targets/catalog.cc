// The releases and rules, as users ask for them.
#include <absl/strings/str_replace.h>

#include "lib/targets/legality.h"

namespace onnxmend {
namespace {

// The cells before and after those of the targets.
using Row = std::pair<std::string, std::string>;

std::string RuntimeOf(const Target& target) {
  return target.name().substr(0, target.name().rfind('-'));
}

// "tensorrt 8.6-10.8, openvino": a run of all of a runtime's releases needs no numbers.
std::string Spelled(const std::vector<Target>& releases, const std::vector<size_t>& chosen) {
  if (chosen.size() == releases.size()) return chosen.size() == 1 ? releases[0].name() : "all";
  auto are_siblings = [&](size_t a, size_t b) {
    return b < releases.size() && RuntimeOf(releases[a]) == RuntimeOf(releases[b]);
  };
  auto number = [&](size_t i) {
    return releases[i].name().substr(RuntimeOf(releases[i]).size() + 1);
  };
  std::vector<std::string> runs;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const size_t first = chosen[i];
    while (i + 1 < chosen.size() && chosen[i + 1] == chosen[i] + 1 &&
           are_siblings(first, chosen[i + 1]))
      ++i;
    std::string& run = runs.emplace_back(RuntimeOf(releases[first]));
    if (!are_siblings(first, first - 1) && !are_siblings(first, chosen[i] + 1)) continue;
    run += " " + number(first) + (chosen[i] == first ? "" : "-" + number(chosen[i]));
  }
  return fmt::format("{}", fmt::join(runs, ", "));
}

std::string Cell(const std::string& text) {
  return Printable(absl::StrReplaceAll(text, {{"|", "\\|"}}));
}

Row RowOf(const TargetsRule& rule, Severity severity) {
  const RuleDef& definition = *rule.definition;
  const std::string& source = rule.fact ? rule.fact->source : definition.source;
  return {fmt::format("`{}` | {}: {}", Cell(definition.id), Name(severity), Cell(definition.title)),
          fmt::format("{} | {}", Cell(rule.fact ? rule.fact->message : definition.runtime_message),
                      Cell(source.empty() ? "the profile" : source))};
}

}  // namespace

std::string DescribeTargets(const std::optional<Target>& target,
                            const std::vector<RuleDef>& added) {
  const std::vector<Target> releases = target ? std::vector{*target} : KnownReleases();
  std::map<std::tuple<std::string, int, int, int64_t>, std::vector<size_t>> limits;
  std::map<Row, std::vector<size_t>> rows;
  for (size_t i = 0; i < releases.size(); ++i) {
    const Profile& profile = releases[i].profile();
    limits[{RuntimeOf(releases[i]), profile.min_opset, profile.max_opset, profile.max_ir_version}]
        .push_back(i);
    // The table of all would double in length with the releases that are only warned of.
    for (const TargetsRule& rule : RulesOf(releases[i], added))
      rows[RowOf(rule, !target && rule.fact ? rule.fact->severity : rule.severity)].push_back(i);
  }

  std::string text = "## Releases\n\n| Target | Opsets | IR version up to |\n|---|---|---|\n";
  for (const auto& [limit, chosen] : limits) {
    const auto [runtime, lowest, highest, ir_version] = limit;
    text += fmt::format("| {} | {}-{} | {} |\n", Cell(Spelled(releases, chosen)), lowest, highest,
                        ir_version == INT64_MAX ? "any" : std::to_string(ir_version));
  }
  if (target && !target->profile().stand_in.empty())
    text += fmt::format("\nIt has no profile, so that of {} stands in.\n",
                        Cell(target->profile().stand_in));
  text +=
      "\n## Rules\n\n| Rule | Finding | Targets | The runtime says | Source "
      "|\n|---|---|---|---|---|\n";
  for (const auto& [row, chosen] : rows)
    text +=
        fmt::format("| {} | {} | {} |\n", row.first, Cell(Spelled(releases, chosen)), row.second);
  return text;
}

}  // namespace onnxmend
