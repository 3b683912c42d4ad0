#include "lib/ir/words.h"

#include <algorithm>
#include <numeric>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace onnxmend {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

// Swapping two neighbours counts as one edit.
size_t EditDistance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({replaced, above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string_view Trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string_view> Pieces(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::string_view piece = text.substr(
        0, separators.size() == 1 ? text.find(separators[0]) : text.find_first_of(separators));
    text.remove_prefix(std::min(piece.size() + 1, text.size()));
    if (const std::string_view word = Trimmed(piece); !word.empty()) pieces.push_back(word);
  }
  return pieces;
}

std::string_view TakeUntil(std::string_view& text, std::string_view separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text = Trimmed(text.substr(std::min(head.size() + separator.size(), text.size())));
  return Trimmed(head);
}

std::optional<std::string> NearestName(std::string_view typed,
                                       const std::vector<std::string>& known) {
  const std::string lower = absl::AsciiStrToLower(std::string(typed));
  std::optional<std::string> nearest;
  size_t too_far = std::min<size_t>(2 + typed.size() / 6, 4);
  for (const std::string& name : known) {
    if (std::max(name.size(), typed.size()) - std::min(name.size(), typed.size()) >= too_far)
      continue;
    const size_t distance = EditDistance(lower, absl::AsciiStrToLower(name));
    if (distance >= too_far) continue;
    too_far = distance;
    nearest = name;
  }
  return nearest;
}

std::string OfferNearest(std::string_view typed, const std::vector<std::string>& known) {
  constexpr size_t kOffered = 3;
  constexpr size_t kLongestCompared = 200;
  const std::string lower = absl::AsciiStrToLower(std::string(typed.substr(0, kLongestCompared)));
  std::set<std::pair<size_t, std::string_view>> ranked;
  for (const std::string& name : known) {
    if (name.empty()) continue;
    const std::string other = absl::AsciiStrToLower(name.substr(0, kLongestCompared));
    // People often type only the end of a long name.
    const size_t distance = EditDistance(lower, other);
    ranked.emplace(other.find(lower) == std::string::npos ? 8 * distance : distance, name);
    if (ranked.size() > kOffered) ranked.erase(std::prev(ranked.end()));
  }
  std::string text;
  for (const auto& [distance, name] : ranked)
    text += fmt::format("{} '{}'", text.empty() ? "; the nearest:" : ",", name);
  return text;
}

std::string ShellWord(std::string_view text) {
  return "'" + absl::StrReplaceAll(std::string(text), {{"'", R"('\'')"}}) + "'";
}

}  // namespace onnxmend
