#include "lib/profiles/condition.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "lib/ir/words.h"
#include "lib/ops/catalog.h"
#include "lib/profiles/subjects.h"

namespace onnxmend {
namespace {

bool HasVariable(const Schema& schema, std::string_view name) {
  return std::ranges::count(schema.inputs, name, &Schema::Parameter::type_variable) > 0 ||
         std::ranges::count(schema.outputs, name, &Schema::Parameter::type_variable) > 0;
}

// The variable that `type` stands for.
std::string_view MainVariable(const Schema& schema) {
  if (HasVariable(schema, "T")) return "T";
  const Schema::Parameter* first = schema.input(0) ? schema.input(0) : schema.output(0);
  return first ? std::string_view(first->type_variable) : "";
}

template <typename... Arguments>
void Demand(bool holds, fmt::format_string<Arguments...> fault, Arguments&&... arguments) {
  if (!holds)
    throw std::invalid_argument(fmt::format(fault, std::forward<Arguments>(arguments)...));
}

}  // namespace

Condition::Test Condition::ParseTest(std::string_view text) {
  const size_t mark = text.find_first_of("=!<>");
  Demand(mark != 0 && mark != std::string_view::npos,
         "expected a test such as type=int64 or rank>4, not '{}'", text);
  Test test{std::string(text.substr(0, mark)), text[mark]};
  std::string_view list = text.substr(mark + 1);
  const bool is_order = test.relation == '<' || test.relation == '>';
  test.or_equal = list.starts_with('=');
  if (test.or_equal) list.remove_prefix(1);
  for (const std::string_view word : Pieces(list, ",'")) test.words.emplace_back(word);
  Demand(!test.words.empty(), "the test '{}' compares with nothing", text);
  const bool takes_numbers = is_order || test.subject == "rank" || test.subject == "opset";
  for (const std::string& word : test.words) {
    double number = 0;
    const bool is_number = absl::SimpleAtod(word, &number);
    Demand(is_number || !takes_numbers, "expected a number in '{}'", text);
    if (is_number) test.numbers.push_back(number);
    const std::vector<DType> named = TypesNamed(word);
    std::ranges::copy(named, std::back_inserter(test.dtypes));
    Demand(!named.empty() || (test.subject != "type" && test.dtypes.empty()),
           "there is no element type '{}'", word);
  }
  Demand(test.numbers.empty() || test.numbers.size() == test.words.size(),
         "the test '{}' mixes numbers with words", text);
  return test;
}

Condition::Condition(std::span<const std::string_view> words)
    : alternatives_(1), texts_(absl::StrSplit(fmt::format("{}", fmt::join(words, " ")), " or ")) {
  // People put spaces around a relation and after a comma.
  std::string test;
  auto finish_test = [&] { alternatives_.back().push_back(ParseTest(std::exchange(test, ""))); };
  for (const std::string_view word : words) {
    if (word == "and" || word == "or") {
      finish_test();
      if (word == "or") alternatives_.emplace_back();
      continue;
    }
    Demand(test.empty() || !absl::ascii_isalnum(test.back()) || !absl::ascii_isalnum(word.front()),
           "expected `and`, `or` or a comma before '{}'", word);
    test += word;
  }
  finish_test();
}

bool Condition::Test::is_about_type() const { return !dtypes.empty(); }

bool Condition::is_about_types() const {
  return !empty() && std::ranges::all_of(alternatives_, [](const std::vector<Test>& tests) {
    return std::ranges::any_of(tests, &Test::is_about_type);
  });
}

bool Condition::Names(std::string_view subject) const {
  return std::ranges::any_of(alternatives_, [&](const std::vector<Test>& tests) {
    return std::ranges::any_of(tests, [&](const Test& test) {
      return test.subject.substr(test.subject.find('.') + 1) == subject;
    });
  });
}

void Condition::CheckSubjects(const std::vector<const Schema*>& schemas) const {
  for (const std::vector<Test>& tests : alternatives_) {
    for (const Test& test : tests) {
      auto fits = [&](const Schema* schema) {
        if (test.is_about_type()) return HasVariable(*schema, test.subject);
        return CanBe(*schema, test.subject, test.words, !test.numbers.empty());
      };
      Demand(test.subject == "type" || schemas.empty() || std::ranges::any_of(schemas, fits),
             "the operator has no attribute, input or type variable '{}' that can be {}",
             test.subject, fmt::join(test.words, " or "));
    }
  }
}

bool Condition::Test::Passes(DType dtype) const {
  return (std::ranges::count(dtypes, dtype) > 0) == (relation == '=');
}

bool Condition::Test::Passes(const std::string& text) const {
  auto is_same = [&](const std::string& word) { return absl::EqualsIgnoreCase(word, text); };
  return std::ranges::any_of(words, is_same) == (relation == '=');
}

bool Condition::Test::Passes(double number) const {
  // An attribute is a float, and a profile gives six of its digits.
  auto is_same = [&](double own) {
    return own == number || (own != std::trunc(own) && std::abs(own / number - 1) < 1e-5);
  };
  if (relation == '=' || relation == '!')
    return std::ranges::any_of(numbers, is_same) == (relation == '=');
  if (is_same(numbers.front())) return or_equal;
  return (number < numbers.front()) == (relation == '<');
}

bool Condition::Test::Holds(Node node, const TypeBinding* types) const {
  const Schema* schema = SignatureOf(node);
  if (!schema) return false;
  if (!is_about_type()) {
    if (std::ranges::count(words, "absent") > 0) {
      const std::optional<bool> is_absent = IsAbsent(node, *schema, subject);
      if (!is_absent || *is_absent) return is_absent && relation == '=';
      if (words.size() == 1) return relation != '=';
    }
    const Entries entries = EntriesOf(node, *schema, subject, !numbers.empty());
    auto passes = [&](const auto& entry) { return Passes(entry); };
    return numbers.empty() ? std::ranges::any_of(entries.words, passes)
                           : std::ranges::any_of(entries.numbers, passes);
  }
  const TypeBinding bound = types ? *types : TypesOf(node);
  const auto found = bound.find(subject == "type" ? MainVariable(*schema) : subject);
  return found != bound.end() && Passes(found->second);
}

bool Condition::Holds(Node node, const TypeBinding* types) const {
  return empty() || std::ranges::any_of(alternatives_, [&](const std::vector<Test>& tests) {
           return std::ranges::all_of(tests, [&](const Test& t) { return t.Holds(node, types); });
         });
}

std::string Condition::WhatHolds(Node node) const {
  std::vector<std::string_view> holding;
  for (size_t i = 0; i < alternatives_.size(); ++i) {
    if (std::ranges::all_of(alternatives_[i],
                            [&](const Test& t) { return t.Holds(node, nullptr); }))
      holding.emplace_back(texts_[i]);
  }
  return fmt::format("{}", fmt::join(holding, " or "));
}

bool Condition::Admits(const TypeBinding& types) const {
  return empty() || std::ranges::any_of(alternatives_, [&](const std::vector<Test>& tests) {
           return std::ranges::all_of(tests, [&](const Test& test) {
             const auto found = types.find(test.subject);
             return found == types.end() || test.Passes(found->second);
           });
         });
}

std::vector<int> Condition::ComputedInputs(Node node) const {
  std::vector<int> inputs;
  for (const std::vector<Test>& tests : alternatives_) {
    auto holds = [&](const Test& test) { return test.Holds(node, nullptr); };
    if (!std::ranges::all_of(tests, holds)) continue;
    for (const Test& test : tests) {
      const int i = SignatureOf(node) ? InputNamed(*SignatureOf(node), test.subject) : -1;
      if (i >= 0 && !test.is_about_type() && test.numbers.empty() && node.input(i) &&
          !test.Passes("literal"))
        inputs.push_back(i);
    }
  }
  return inputs;
}

}  // namespace onnxmend
