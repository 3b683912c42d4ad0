#include "passes/fixed_size/ledger.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

namespace onnxmend::fixed_size {
namespace {

constexpr size_t kMostNamesListed = 8;

std::string Stripped(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

bool IsLive(Value value) { return value && !(value.producer() && value.producer().is_erased()); }

}  // namespace

Ledger::Ledger(Graph main, const std::vector<std::string>& bounds) {
  absl::flat_hash_map<const Expr*, size_t> groups;
  auto note = [&](Value value) {
    if (!IsSizedByData(value)) return;
    if (value.name().empty())
      value.SetName(fmt::format("{}_sized_{}", value.producer().op_type(), group_of_.size()));
    for (int64_t axis = 0; axis < RankOf(value); ++axis) {
      const Dim size = DimsOf(value)[axis];
      if (size.follows_from_input_shapes()) continue;
      const auto [group, is_new] = groups.try_emplace(size.expr(), groups_.size());
      if (is_new) groups_.emplace_back();
      group_of_[groups_[group->second].emplace_back(value.name(), axis)] = group->second;
    }
  };
  for (Node node : main.AllNodes()) std::ranges::for_each(node.outputs(), note);
  for (const std::string& bound : bounds) Give(main, bound);
  for (Value input : main.inputs()) Meet(input);
  Remember(main);
}

void Ledger::Give(Graph main, const std::string& bound) {
  const size_t mark = bound.rfind('=');
  int64_t most = 0;
  if (mark == std::string::npos || !absl::SimpleAtoi(bound.substr(mark + 1), &most) || most < 1 ||
      most > INT32_MAX) {
    throw std::invalid_argument(fmt::format(
        "--bound takes a name and a positive number, as in boxes=100, not '{}'", bound));
  }
  const std::string name = Stripped(bound.substr(0, mark));
  bool is_found = false;
  auto give = [&](Value value, const DeclaredType& type, std::string_view alias) {
    for (int64_t axis = 0; axis < value.rank().value_or(0); ++axis) {
      const auto group = group_of_.find(Place(value.name(), axis));
      const bool is_named = name == value.name() || name == alias ||
                            name == fmt::format("{}[{}]", value.name(), axis) ||
                            name == fmt::format("{}[{}]", alias, axis) ||
                            (type.shape && axis < std::ssize(*type.shape) &&
                             (*type.shape)[axis] == DeclaredType::Size(name));
      if (!is_named || group == group_of_.end() || name.empty()) continue;
      int64_t& given = given_.try_emplace(group->second, most).first->second;
      given = std::min(given, most);
      is_found = true;
    }
  };
  for (Node node : main.AllNodes()) {
    for (Value output : node.outputs()) give(output, {}, node.name());
  }
  for (int i = 0; Value output : main.outputs()) {
    give(output, main.output_type(i), main.output_name(i));
    ++i;
  }
  if (is_found) return;
  std::vector<std::string> names;
  for (size_t i = groups_.size(); i-- > 0 && names.size() < kMostNamesListed;)
    names.push_back(fmt::format("{}[{}]", groups_[i].back().first, groups_[i].back().second));
  throw std::invalid_argument(fmt::format(
      "--bound: no size that depends on data is named '{}'; {}", name,
      names.empty() ? "the model has none" : fmt::format("some are {}", fmt::join(names, ", "))));
}

void Ledger::Remember(Graph graph) {
  for (Node node : graph.AllNodes()) {
    for (Value output : node.outputs()) {
      if (output.rank()) shapes_[output] = *output.shape();
    }
  }
}

std::vector<Dim> Ledger::Readings(Value value, int64_t axis) const {
  std::vector<Dim> sizes = {DimsOf(value).at(axis)};
  const auto old = shapes_.find(value);
  if (old != shapes_.end() && old->second.size() == DimsOf(value).size())
    sizes.push_back(old->second[axis]);
  return sizes;
}

void Ledger::Meet(Value value) {
  if (!value || value.graph().parent() || IsSizedByData(value)) return;
  for (const auto* dims : {&value.shape(), &value.facts().elements}) {
    if (!*dims || !std::ranges::all_of(**dims, &Dim::follows_from_input_shapes)) continue;
    for (const Dim size : **dims) {
      if (size.expr() && !IsLive(holders_[size.expr()])) holders_[size.expr()] = value;
    }
  }
}

Values Ledger::HoldersOf(Dim size) const {
  std::vector<Dim> parts = SymbolsOf(size);
  parts.insert(parts.begin(), size);
  Values holders;
  for (const Dim part : parts) {
    const auto found = holders_.find(part.expr());
    if (found != holders_.end() && IsLive(found->second)) holders.push_back(found->second);
  }
  return holders;
}

std::optional<int64_t> Ledger::Given(Value value, int64_t axis) const {
  const auto group = group_of_.find(Place(value.name(), axis));
  if (group == group_of_.end() || !given_.contains(group->second)) return std::nullopt;
  return given_.at(group->second);
}

std::string Ledger::OptionFor(Value value, int64_t axis) const {
  const auto group = group_of_.find(Place(value.name(), axis));
  if (group == group_of_.end()) return "--bound on a value that it is computed from";
  const Place& first = groups_[group->second].front();
  return fmt::format("--bound '{}[{}]=N'", absl::StrReplaceAll(first.first, {{"'", R"('\'')"}}),
                     first.second);
}

}  // namespace onnxmend::fixed_size
