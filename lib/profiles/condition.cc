#include "lib/profiles/condition.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include "lib/ir/words.h"
#include "lib/ops/catalog.h"

namespace onnxmend {
namespace {

int InputNamed(const Schema& schema, std::string_view name) {
  const auto found = std::ranges::find(schema.inputs, name, &Schema::Parameter::name);
  return found == schema.inputs.end() ? -1 : static_cast<int>(found - schema.inputs.begin());
}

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

std::string StateOf(Value input) {
  if (!input) return "absent";
  if (input.is_literal()) return "literal";
  return input.constant() ? "folded" : "computed";
}

std::optional<std::string> TextOf(Node node, const Schema& schema, std::string_view subject) {
  if (subject == "operator") return OperatorKey(node);
  if (subject == "opset") return std::to_string(node.opset());
  if (subject == "rank") {
    const std::optional<int> rank = node.input(0).rank();
    return rank ? std::optional(std::to_string(*rank)) : std::nullopt;
  }
  if (subject == "sizes") return node.input(0).static_shape() ? "static" : "dynamic";
  if (const int input = InputNamed(schema, subject); input >= 0) return StateOf(node.input(input));
  const Attribute* given = node.FindAttribute(subject);
  const Schema::AttributeSpec* spec = schema.FindAttribute(subject);
  if (!given && !(spec && spec->default_value)) return std::nullopt;
  const Attribute::Data& data = given ? given->data() : *spec->default_value;
  if (const auto* text = std::get_if<std::string>(&data)) return *text;
  if (const auto* number = std::get_if<int64_t>(&data)) return std::to_string(*number);
  if (const auto* number = std::get_if<float>(&data)) return fmt::format("{}", *number);
  // Of a list, the largest entry.
  const auto* list = std::get_if<Ints>(&data);
  return list && !list->empty() ? std::optional(std::to_string(std::ranges::max(*list)))
                                : std::nullopt;
}

bool HoldsText(const Schema::AttributeSpec& spec) {
  return spec.data_index == Attribute::Data(std::string()).index();
}

bool IsNumber(const std::string& word) {
  double number = 0;
  return absl::SimpleAtod(word, &number);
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
    Demand(!takes_numbers || IsNumber(word), "expected a number in '{}'", text);
    const std::vector<DType> named = TypesNamed(word);
    std::ranges::copy(named, std::back_inserter(test.dtypes));
    Demand(!named.empty() || (test.subject != "type" && test.dtypes.empty()),
           "there is no element type '{}'", word);
  }
  return test;
}

Condition::Condition(std::span<const std::string_view> words)
    : alternatives_(1), text_(fmt::format("{}", fmt::join(words, " "))) {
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

void Condition::CheckSubjects(const std::vector<const Schema*>& schemas) const {
  auto is_among = [](const std::string& word, std::string_view words) {
    return std::ranges::count(Pieces(words, " "), word) > 0;
  };
  for (const std::vector<Test>& tests : alternatives_) {
    for (const Test& test : tests) {
      auto all_among = [&](std::string_view words) {
        return std::ranges::all_of(test.words, [&](const auto& w) { return is_among(w, words); });
      };
      auto fits = [&](const Schema* schema) {
        if (test.is_about_type()) return HasVariable(*schema, test.subject);
        const Schema::AttributeSpec* spec = schema->FindAttribute(test.subject);
        return (spec && (HoldsText(*spec) || std::ranges::all_of(test.words, IsNumber))) ||
               (InputNamed(*schema, test.subject) >= 0 &&
                all_among("literal folded computed absent"));
      };
      Demand(is_among(test.subject, "type rank opset operator") || schemas.empty() ||
                 (test.subject == "sizes" && all_among("static dynamic")) ||
                 std::ranges::any_of(schemas, fits),
             "the operator has no attribute, input or type variable '{}' that can be {}",
             test.subject, fmt::join(test.words, " or "));
    }
  }
}

bool Condition::Test::Passes(DType dtype) const {
  return (std::ranges::count(dtypes, dtype) > 0) == (relation == '=');
}

bool Condition::Test::Passes(const std::string& text) const {
  auto as_number = [](const std::string& word) {
    double number = 0;
    return absl::SimpleAtod(word, &number) ? number : NAN;
  };
  if (relation != '!' && or_equal && as_number(text) == as_number(words.front())) return true;
  if (relation == '<') return as_number(text) < as_number(words.front());
  if (relation == '>') return as_number(text) > as_number(words.front());
  auto is_same = [&](const std::string& word) {
    return absl::EqualsIgnoreCase(word, text) || as_number(word) == as_number(text);
  };
  return std::ranges::any_of(words, is_same) == (relation == '=');
}

bool Condition::Test::Holds(Node node, const TypeBinding* types) const {
  const Schema* schema = SignatureOf(node);
  if (!schema) return false;
  if (!is_about_type()) {
    const std::optional<std::string> text = TextOf(node, *schema, subject);
    return text && Passes(*text);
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
    for (const Test& test : tests) {
      const int i = SignatureOf(node) ? InputNamed(*SignatureOf(node), test.subject) : -1;
      if (i >= 0 && !test.is_about_type() && node.input(i) && !test.Passes("literal") &&
          test.Holds(node, nullptr))
        inputs.push_back(i);
    }
  }
  return inputs;
}

}  // namespace onnxmend
