// What each statement about a runtime means.
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "lib/ir/words.h"
#include "lib/ops/catalog.h"
#include "lib/ops/signature.h"
#include "lib/profiles/statements.h"

namespace onnxmend {
namespace {

using Words = std::span<const std::string_view>;

// In the order of their enums.
constexpr std::string_view kLimits = "rank top-k elements shape-tensor sorted-axes";
constexpr std::string_view kTraits =
    "equal-branch-shapes overridable-weights narrows-int64 narrows-double indexed-sequences "
    "einsum-without-ellipsis einsum-without-diagonals counts-fused-padding own-fusions "
    "reuses-by-name slow-attention naive-variance";

struct VerdictWord {
  std::string_view word;
  TargetSupport support;
  Severity severity;
};

constexpr VerdictWord kVerdicts[] = {{"works", TargetSupport::kWorks, Severity::kWarning},
                                     {"refused", TargetSupport::kRefused, Severity::kRefused},
                                     {"misread", TargetSupport::kMisread, Severity::kMisread},
                                     {"invalid", TargetSupport::kRefused, Severity::kInvalid},
                                     {"warning", TargetSupport::kUnknown, Severity::kWarning},
                                     {"unknown", TargetSupport::kUnknown, Severity::kWarning}};

[[noreturn]] void FailWithNearest(std::string_view what, std::string_view word,
                                  const std::vector<std::string>& known) {
  const std::optional<std::string> meant = NearestName(word, known);
  std::string advice = known.size() <= 10 ? fmt::format("; use {}", fmt::join(known, ", ")) : "";
  if (meant) advice = fmt::format("; did you mean {}?", *meant);
  throw std::invalid_argument(fmt::format("there is no {} '{}'{}", what, word, advice));
}

int Choose(std::string_view what, std::string_view word, std::string_view choices) {
  const std::vector<std::string_view> known = Pieces(choices, " ");
  const auto found = std::ranges::find(known, word);
  if (found == known.end()) FailWithNearest(what, word, {known.begin(), known.end()});
  return static_cast<int>(found - known.begin());
}

int64_t Count(std::string_view word) {
  int64_t number = 0;
  if (absl::SimpleAtoi(std::string(word), &number) && number >= 1) return number;
  throw std::invalid_argument(fmt::format("expected a positive number, not '{}'", word));
}

// "NAME... VERDICT [if CONDITION]"
struct Claim {
  std::vector<std::string_view> names;
  std::shared_ptr<const Fact> fact;
};

Claim ParseClaim(const Statement& statement, const ProfileText& text) {
  const Words words = statement.words;
  const auto condition = std::ranges::find(words, "if");
  const Words head(words.begin(), condition);
  const std::string last = absl::AsciiStrToLower(std::string(head.empty() ? "" : head.back()));
  const auto* verdict = std::ranges::find(kVerdicts, last, &VerdictWord::word);
  if (head.size() < 2 || verdict == std::end(kVerdicts)) {
    throw std::invalid_argument(
        fmt::format("expected names and then works, refused, misread or unknown, not '{}'",
                    fmt::join(head, " ")));
  }
  Claim claim{.fact = std::make_shared<const Fact>(Fact{
                  verdict->support, verdict->severity,
                  condition == words.end() ? Condition() : Condition({condition + 1, words.end()}),
                  std::string(statement.message), std::string(statement.source),
                  fmt::format("{}:{}", text.where, statement.line)})};
  for (const std::string_view word : head.first(head.size() - 1))
    std::ranges::copy(Pieces(word, ","), std::back_inserter(claim.names));
  return claim;
}

// Every version of it. Empty for a wildcard, and for an operator that is not defined.
std::vector<const Schema*> VersionsOf(std::string_view key) {
  std::vector<const Schema*> schemas;
  const bool is_qualified = key.find("::") != std::string_view::npos;
  const std::string_view domain = is_qualified ? TakeUntil(key, "::") : "";
  for (int opset = 1; opset <= kNewestOpset; ++opset) {
    const Schema* schema =
        domain == kContributedDomain ? FindContributedSchema(key) : FindSchema(key, opset, domain);
    if (schema && (schemas.empty() || schemas.back() != schema)) schemas.push_back(schema);
  }
  return schemas;
}

// People take the number for the model's opset.
void CheckVersions(std::string_view name, const OperatorFact& entry,
                   const std::vector<const Schema*>& versions) {
  if (versions.empty() || !versions[0]->domain.empty() ||
      std::ranges::any_of(versions, [&](const Schema* schema) { return entry.Covers(schema); }))
    return;
  std::vector<int> numbers;
  for (const Schema* schema : versions) numbers.push_back(schema->since_version);
  throw std::invalid_argument(
      fmt::format("there is no {}: the operator has the versions {}; for the model's opset, write "
                  "`if opset=N`",
                  name, fmt::join(numbers, ", ")));
}

// A name may end in the versions that it is about: "Add-7" or "Add-13-14".
void AddOperators(const Claim& claim, const ProfileText& text, OperatorFacts& table) {
  std::vector<const Schema*> schemas;
  for (std::string_view name : claim.names) {
    for (const std::string_view own_domain : {"ai.onnx::", "onnx::"}) {
      if (name.starts_with(own_domain)) name.remove_prefix(own_domain.size());
    }
    const size_t dash = name.find('-', name.find(':') == name.npos ? 0 : name.rfind(':'));
    OperatorFact entry{.fact = claim.fact};
    if (dash != name.npos) std::tie(entry.first, entry.last) = ParseRange(name.substr(dash + 1));
    // A test checks our own, which spares every start the time.
    if (!text.is_builtin) {
      const std::string_view key = name.substr(0, dash);
      const std::vector<const Schema*> versions = VersionsOf(key);
      if (versions.empty() && key != "*" && key.find("::") == key.npos)
        FailWithNearest("operator", key, ListedOperators());
      CheckVersions(name, entry, versions);
      std::ranges::copy(versions, std::back_inserter(schemas));
    }
    table[std::string(name.substr(0, dash))].push_back(std::move(entry));
  }
  if (!text.is_builtin && !claim.fact->condition.empty() &&
      std::ranges::count(claim.names, "*") > 0) {
    for (const std::string& name : ListedOperators())
      std::ranges::copy(VersionsOf(name), std::back_inserter(schemas));
  }
  if (!text.is_builtin) claim.fact->condition.CheckSubjects(schemas);
}

void AddTypes(const Claim& claim, TypeFacts& types) {
  if (!claim.fact->condition.empty())
    throw std::invalid_argument("a type takes no `if`; write `operator NAME refused if type=...`");
  std::vector<std::string> known;
  for (int number = 1; ToDType(number) != DType::kUnknown; ++number)
    known.emplace_back(Name(ToDType(number)));
  for (const std::string_view name : claim.names) {
    if (name == "*") types.fill(claim.fact);
    if (name != "*" && TypesNamed(name).empty()) FailWithNearest("element type", name, known);
    for (const DType dtype : TypesNamed(name)) types.at(static_cast<size_t>(dtype)) = claim.fact;
  }
}

void ApplySetting(const std::string& keyword, Words words, Profile& profile) {
  const size_t length = keyword == "limit" || keyword == "trait" ? 2 : 1;
  if (words.size() != length) {
    throw std::invalid_argument(fmt::format("`{}` takes {}, not '{}'", keyword,
                                            length == 2 ? "a name and a value" : "one value",
                                            fmt::join(words, " ")));
  }
  if (keyword == "opsets") {
    std::tie(profile.min_opset, profile.max_opset) = ParseRange(words[0]);
  } else if (keyword == "ir-version") {
    profile.max_ir_version = Count(words[0]);
  } else if (keyword == "confirmed") {
    profile.confirmed = Choose("answer", words[0], "no yes") == 1;
  } else if (keyword == "contributed") {
    profile.contributed = ParseVersion(words[0]).value_or(Version{0, -1}).minor;
    if (profile.contributed < 0) throw std::invalid_argument("expected a release such as 1.26");
  } else if (keyword == "limit") {
    const auto limit = static_cast<TargetLimit>(Choose("limit", words[0], kLimits));
    profile.limits.erase(limit);
    if (words[1] != "none") profile.limits[limit] = Count(words[1]);
  } else {
    const auto trait = static_cast<TargetTrait>(Choose("trait", words[0], kTraits));
    profile.traits.erase(trait);
    if (Choose("answer", words[1], "no yes") == 1) profile.traits.insert(trait);
  }
}

}  // namespace

void ApplyStatement(const Statement& statement, const ProfileText& text, Profile& profile) {
  const std::string& keyword = statement.keyword;
  if (keyword == "operator" || keyword == "kernel") {
    AddOperators(ParseClaim(statement, text), text,
                 keyword == "kernel" ? profile.kernels : profile.operators);
  } else if (keyword == "type") {
    AddTypes(ParseClaim(statement, text), profile.types);
  } else if (keyword == "input" || keyword == "output") {
    AddTypes(ParseClaim(statement, text), keyword == "input" ? profile.inputs : profile.outputs);
  } else if (keyword == "rule") {
    const Claim claim = ParseClaim(statement, text);
    for (const std::string_view id : claim.names) profile.rules[std::string(id)] = claim.fact;
  } else {
    ApplySetting(keyword, statement.words, profile);
  }
}

}  // namespace onnxmend
