#include "onnxmend/report.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace onnxmend {
namespace {

// The length of the well-formed UTF-8 character at the front that is no control character, or 0.
size_t PrintableLength(std::string_view text) {
  auto byte = [&](size_t i) -> unsigned {
    return i < text.size() ? static_cast<uint8_t>(text[i]) : 0;
  };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7F ? 1 : 0;
  if (byte(0) < 0xC2 || byte(0) > 0xF4) return 0;
  const size_t length = 2 + (byte(0) >= 0xE0 ? 1 : 0) + (byte(0) >= 0xF0 ? 1 : 0);
  unsigned code = byte(0) & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3F);
  }
  constexpr std::array<unsigned, 3> kSmallest = {0xA0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  // Line separators, and the marks that reverse the text after them.
  const bool moves_text = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  if (is_surrogate || moves_text) return 0;
  return code >= kSmallest.at(length - 2) && code <= 0x10FFFF ? length : 0;
}

std::string Counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

class TextWriter {
 public:
  template <typename... Arguments>
  void Line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text += Printable(fmt::format(format, std::forward<Arguments>(arguments)...)) + '\n';
  }

  // One line for each pass.
  void Changes(const std::vector<Change>& changes) {
    std::vector<std::pair<std::string, std::string>> lines;
    for (const Change& change : changes) {
      auto line =
          std::ranges::find(lines, change.pass, &std::pair<std::string, std::string>::first);
      if (line == lines.end()) line = lines.insert(line, {change.pass, ""});
      line->second += fmt::format("{}{}", line->second.empty() ? "" : ", ", change.description);
      if (change.count > 1) line->second += fmt::format(" ({})", change.count);
    }
    if (!lines.empty()) Line("Changed:");
    for (const auto& [pass, what] : lines) Line("  {:<20} {}", pass, what);
  }

  void Group(std::vector<const Finding*> group, int limit) {
    const Finding& first = *group.front();
    const auto repaired = std::ranges::count(group, true, &Finding::repairable);
    std::string outlook;
    if (first.repairable && first.is_blocker()) {
      outlook = repaired == 0 ? "; fix does not repair this" : "; fix repairs this";
      if (repaired > 0 && repaired < std::ssize(group))
        outlook = fmt::format("; fix repairs {}", repaired);
    }
    Line("{}: {} ({}{})", Name(first.severity), first.title, group.size(), outlook);
    if (!first.runtime_message.empty()) Line("  the runtime says: \"{}\"", first.runtime_message);

    // What the user has to act on comes first.
    std::stable_partition(group.begin(), group.end(),
                          [](const Finding* finding) { return finding->repairable != true; });
    const int64_t shown =
        std::min<int64_t>(std::ssize(group), first.is_blocker() ? limit : std::min(limit, 2));
    for (int64_t i = 0; i < shown; ++i) One(*group[i]);
    if (shown < std::ssize(group)) Line("  ... and {} more", std::ssize(group) - shown);
  }

  void One(const Finding& finding) {
    Line("  {}{}",
         finding.op_type.empty() ? "" : fmt::format("{} '{}': ", finding.op_type, finding.node),
         finding.detail);
    // A module is usually spelt out in the node's name.
    if (!finding.source.empty() || (!finding.module.empty() && !finding.node.starts_with('/'))) {
      Line("    from {}{}{}", finding.module,
           finding.module.empty() || finding.source.empty() ? "" : ", ", finding.source);
    }
    if (!finding.reason.empty() && finding.is_blocker())
      Line("    not repaired: {}", finding.reason);
    for (const TriedRepair& tried :
         finding.is_blocker() ? finding.tried : std::vector<TriedRepair>())
      Line("    tried \"{}\"{}", tried.repair,
           tried.reason == finding.reason ? "" : ": " + tried.reason);
    if (!finding.next_step.empty()) Line("    next: {}", finding.next_step);
  }

  std::string text;
};

}  // namespace

std::string_view Name(Severity severity) {
  constexpr std::array<std::string_view, 4> kNames = {"refused", "misread", "invalid", "warning"};
  return kNames.at(static_cast<size_t>(severity));
}

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    printable += length > 0 ? std::string(text.substr(0, length))
                            : fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return printable;
}

int64_t Report::blockers() const { return std::ranges::count_if(findings, &Finding::is_blocker); }

std::string Report::ToText(int nodes_per_rule) const {
  TextWriter out;
  out.Changes(changes);
  for (const std::string& assumption : assumptions) out.Line("Assumed: {}", assumption);
  for (const PaddedOutput& output : padded_outputs)
    out.Line("Padded: '{}' to {}; '{}' holds its shape", output.name, output.bound,
             output.shape_output);
  std::vector<std::vector<const Finding*>> groups;
  for (const Finding& finding : findings) {
    auto group = std::ranges::find(groups, finding.rule,
                                   [](const auto& members) { return members.front()->rule; });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(&finding);
  }
  for (const auto& group : groups) out.Group(group, nodes_per_rule);

  std::string summary = blockers() == 0 ? "No known blocker" : Counted(blockers(), "blocker");
  summary += " for " + target;
  if (blockers() > 0 && findings.front().repairable) {
    const auto repaired = std::ranges::count_if(
        findings, [](const Finding& f) { return f.is_blocker() && f.repairable == true; });
    summary +=
        repaired == blockers() ? "; fix repairs all" : fmt::format("; fix repairs {}", repaired);
  }
  if (nodes_before != nodes_after)
    summary += fmt::format("; {} -> {}", nodes_before, Counted(nodes_after, "node"));
  out.Line("{}.", summary);
  return out.text;
}

}  // namespace onnxmend
