#include "passes/prepare/shape_syntax.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

namespace onnxmend::prepare {
namespace {

using Words = std::vector<std::string>;

Words SplitAt(const std::string& text, const char* separators) {
  Words words = absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipWhitespace());
  for (std::string& word : words) absl::StripAsciiWhitespace(&word);
  return words;
}

// Only at an x or X that has a number or a "?" on one side.
Words SplitBesideNumbers(std::string text) {
  auto is_size = [](char c) { return absl::ascii_isdigit(c) || c == '?'; };
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    if (absl::ascii_tolower(text[i]) == 'x' && (is_size(text[i - 1]) || is_size(text[i + 1])))
      text[i] = ',';
  }
  return SplitAt(text, ",");
}

// What is left when a separator was missed, or a name was cut at its own x.
bool IsFragment(const std::string& word) {
  return word.starts_with('_') || word.ends_with('_') || SplitBesideNumbers(word).size() > 1;
}

std::vector<Words> ReadingsOf(const std::string& text) {
  if (text.find(',') != std::string::npos) return {SplitAt(text, ",")};
  std::vector<Words> readings = {SplitAt(text, "x"), SplitBesideNumbers(text), SplitAt(text, "xX"),
                                 SplitAt(text, " *")};
  std::erase_if(readings, [](const Words& words) {
    return std::ranges::any_of(words, [](const std::string& word) {
      return IsFragment(word) || word.find_first_of(" *") != std::string::npos;
    });
  });
  // A name may hold anything, if nothing else fits.
  const Words plain = SplitAt(text, "x");
  if (std::ranges::none_of(plain, IsFragment)) readings.push_back(plain);
  return readings;
}

absl::StatusOr<DeclaredType::Size> ParseSize(const std::string& word) {
  if (word == "?") return DeclaredType::Size();
  double number = 0;
  if (absl::ascii_isalpha(word.front()) || !absl::SimpleAtod(word, &number))
    return DeclaredType::Size(word);
  if (number >= 0 && number <= INT32_MAX && number == std::trunc(number))
    return DeclaredType::Size(static_cast<int64_t>(number));
  return absl::InvalidArgumentError(
      fmt::format("{} is not a size{}", word, number == -1 ? "; ? leaves one as it is" : ""));
}

}  // namespace

absl::StatusOr<std::vector<DeclaredType::Size>> ParseShape(std::string text,
                                                           std::optional<size_t> rank) {
  absl::StrReplaceAll({{"×", "x"}, {"'", ""}, {"\"", ""}}, &text);
  absl::StripAsciiWhitespace(&text);
  for (const char* pair : {"[]", "()", "{}"}) {
    const bool is_wrapped = text.starts_with(pair[0]) && text.find(pair[1]) == text.size() - 1;
    if (is_wrapped) text = text.substr(1, text.size() - 2);
  }
  for (const char* pair : {"[]", "()", "{}"}) {
    if (std::ranges::count(text, pair[0]) != std::ranges::count(text, pair[1]))
      return absl::InvalidArgumentError("its brackets do not match");
  }
  const std::vector<Words> readings = ReadingsOf(text);
  const auto fitting = std::ranges::find_if(
      readings, [&](const Words& words) { return !rank || words.size() == rank; });
  if (fitting == readings.end()) {
    return absl::InvalidArgumentError(
        fmt::format("{}separate the sizes with commas if a name holds an x",
                    rank ? fmt::format("that input has rank {}; ", *rank) : ""));
  }
  std::vector<DeclaredType::Size> sizes;
  for (const std::string& word : *fitting) {
    absl::StatusOr<DeclaredType::Size> size = ParseSize(word);
    if (!size.ok()) return size.status();
    sizes.push_back(*std::move(size));
  }
  return sizes;
}

}  // namespace onnxmend::prepare
