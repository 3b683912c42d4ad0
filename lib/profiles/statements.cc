#include "lib/profiles/statements.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "lib/ir/words.h"

namespace onnxmend {
namespace {

constexpr std::string_view kKeywords =
    "confirmed contributed covers default extends format include input ir-version kernel "
    "kernels-of limit operator opsets output release rule runtime source trait type";
constexpr std::string_view kBlanks = " \t";

// Takes the comment and the message off the end of a line.
std::string_view TakeMessage(std::string_view& line) {
  const size_t mark = std::min(line.find_first_of("#\""), line.size());
  std::string_view rest = line.substr(mark);
  line = line.substr(0, mark);
  if (!rest.starts_with('"')) return {};
  const size_t close = rest.find('"', 1);
  if (close == std::string_view::npos) throw std::invalid_argument("its quotes are not closed");
  if (const auto after = Trimmed(rest.substr(close + 1)); !after.empty() && after.front() != '#')
    throw std::invalid_argument(fmt::format("the message must come last, but '{}' follows", after));
  return rest.substr(1, close - 1);
}

void ReadLine(std::string_view line, int number, std::vector<Statement>& statements) {
  static const std::vector<std::string_view> kKnown = Pieces(kKeywords, " ");
  const std::string_view message = TakeMessage(line);
  std::vector<std::string_view> words = Pieces(line, kBlanks);
  if (words.empty() && message.empty()) return;
  std::string keyword = words.empty() ? "" : absl::AsciiStrToLower(std::string(words.front()));
  if (keyword.ends_with(':')) keyword.pop_back();
  if (std::ranges::count(kKnown, keyword) > 0) {
    words.erase(words.begin());
    statements.push_back({number, {}, keyword, words, message});
  } else if (line.find_first_of(kBlanks) == 0 && !statements.empty()) {
    std::ranges::copy(words, std::back_inserter(statements.back().words));
    if (!message.empty()) statements.back().message = message;
  } else if (statements.empty()) {
    throw std::invalid_argument("it is no profile, since it does not begin with `format 1`");
  } else {
    const auto meant = NearestName(keyword, {kKnown.begin(), kKnown.end()});
    throw std::invalid_argument(fmt::format("there is no statement '{}'{}", keyword,
                                            meant ? "; did you mean " + *meant + "?" : ""));
  }
}

Version ReleaseOf(std::string_view text) {
  const std::optional<Version> release = ParseVersion(text);
  if (release && release->minor >= 0) return *release;
  throw std::invalid_argument(fmt::format("expected a release such as 2.1, not '{}'", text));
}

// "8.6", or "10.0-10.16" within one major release.
void AddCovered(std::string_view range, std::vector<Version>& releases) {
  Version release = ReleaseOf(TakeUntil(range, "-"));
  const Version last = range.empty() ? release : ReleaseOf(range);
  if (last.major != release.major || last < release || last.minor - release.minor > 1000)
    throw std::invalid_argument("a range of releases must rise within one major release");
  for (; release <= last; ++release.minor) releases.push_back(release);
}

// What says where the other statements stand.
class Headings {
 public:
  explicit Headings(ProfileText& text) : text_(text) {}

  // False if the statement is about the runtime itself.
  bool Take(Statement& statement) {
    const std::vector<std::string_view>& words = statement.words;
    const std::string& keyword = statement.keyword;
    if (words.empty()) throw std::invalid_argument(fmt::format("nothing follows `{}`", keyword));
    if (!std::exchange(has_format_, true) && keyword != "format")
      throw std::invalid_argument("it is no profile, since it does not begin with `format 1`");
    if (keyword == "format") {
      if (words.front() == "1") return true;
      throw std::invalid_argument(fmt::format(
          "it has format {}, and this onnxmend reads format 1; update onnxmend", words.front()));
    }
    if (keyword == "runtime") return text_.names = words, true;
    if (keyword == "default") return text_.usual = ReleaseOf(words.front()), true;
    if (keyword == "covers") {
      for (const std::string_view range : words) AddCovered(range, text_.releases);
      return true;
    }
    if (keyword == "release") return StartRelease(ReleaseOf(words.front())), true;
    if (keyword == "source") {
      if (words.front() != "measured" && words.front() != "read")
        throw std::invalid_argument("a source begins with `measured` or `read`");
      source_ = {&words.front().front(), &words.back().back() + 1};
      return true;
    }
    statement.since = headed_.empty() ? Version() : headed_.back();
    statement.source = source_;
    return false;
  }

  const std::vector<Version>& headed() const { return headed_; }

 private:
  void StartRelease(Version release) {
    if (!headed_.empty() && release <= headed_.back())
      throw std::invalid_argument("releases must be listed oldest first, each once");
    headed_.push_back(release);
  }

  ProfileText& text_;
  bool has_format_ = false;
  std::vector<Version> headed_;
  std::string_view source_;
};

}  // namespace

ProfileText::ProfileText(std::string_view text, std::string where, bool is_builtin)
    : where(std::move(where)), is_builtin(is_builtin) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    Fail(1, "it is in UTF-16; save it as UTF-8");
  int line = 0;
  try {
    std::vector<Statement> all;
    while (!text.empty()) {
      const size_t end = std::min(text.find_first_of("\r\n"), text.size());
      ReadLine(text.substr(0, end), ++line, all);
      text.remove_prefix(end);
      text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    }
    if (all.empty()) Fail(1, "it is empty; a profile begins with `format 1`");
    Headings headings(*this);
    for (Statement& statement : all) {
      line = statement.line;
      if (!headings.Take(statement)) statements.push_back(std::move(statement));
    }
    if (releases.empty()) releases = headings.headed();
  } catch (const std::invalid_argument& fault) {
    Fail(line, fault.what());
  }
  std::ranges::sort(releases);
  if (!usual && !releases.empty()) usual = releases.back();
}

void ProfileText::Fail(int line, std::string_view fault) const {
  throw ProfileError(fmt::format("{}:{}: {}", where, line, fault));
}

std::optional<Version> ParseVersion(std::string_view text) {
  if (text.starts_with('v')) text.remove_prefix(1);
  const std::vector<std::string_view> parts = Pieces(text, ".-_");
  Version version = {0, -1};
  auto read = [&](size_t i, int& number) {
    return absl::ascii_isdigit(parts[i].front()) &&
           absl::SimpleAtoi(std::string(parts[i]), &number);
  };
  const bool is_valid = !parts.empty() && read(0, version.major) &&
                        (parts.size() == 1 || parts[1] == "x" || read(1, version.minor)) &&
                        (parts.size() <= 2 || parts[2] == "x" || absl::ascii_isdigit(parts[2][0]));
  return is_valid ? std::optional(version) : std::nullopt;
}

std::pair<int, int> ParseRange(std::string_view text) {
  const std::vector<std::string_view> ends = Pieces(text, "-");
  std::pair<int, int> range;
  if (ends.empty() || ends.size() > 2 || !absl::SimpleAtoi(std::string(ends[0]), &range.first) ||
      !absl::SimpleAtoi(std::string(ends.back()), &range.second) || range.first > range.second ||
      range.first < 1) {
    throw std::invalid_argument(
        fmt::format("expected a number or a range such as 11-17, not '{}'", text));
  }
  return range;
}

}  // namespace onnxmend
