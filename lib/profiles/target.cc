// The questions that a profile answers.
#include "onnxmend/target.h"

#include "lib/ops/catalog.h"
#include "lib/profiles/profile.h"

namespace onnxmend {

const Fact* Profile::OfRule(std::string_view id) const {
  const auto found = rules.find(id);
  return found == rules.end() ? nullptr : found->second.get();
}

std::vector<const Fact*> Profile::Against(Node node, const TypeBinding* types,
                                          const Schema* version) const {
  std::vector<const Fact*> facts;
  VisitLines(OperatorKey(node), version ? version : node.schema(), [&](const OperatorFact& line) {
    const Fact& fact = *line.fact;
    if (!fact.condition.Holds(node, types)) return true;
    if (fact.support != TargetSupport::kWorks) facts.push_back(&fact);
    return fact.support != TargetSupport::kWorks && !fact.condition.empty();
  });
  return facts;
}

bool Profile::TakesAll(const Schema& schema) const {
  bool takes_all = true;
  VisitLines(schema.op_type, &schema, [&](const OperatorFact& line) {
    takes_all = line.fact->support == TargetSupport::kWorks;
    return takes_all && !line.fact->condition.empty();
  });
  return takes_all;
}

void Profile::VisitLines(std::string_view key, const Schema* schema,
                         absl::FunctionRef<bool(const OperatorFact&)> goes_on) const {
  auto visit = [&](std::string_view name) {
    const auto found = operators.find(absl::string_view(name.data(), name.size()));
    if (found == operators.end()) return true;
    return std::all_of(found->second.rbegin(), found->second.rend(), [&](const OperatorFact& line) {
      return !line.Covers(schema) || goes_on(line);
    });
  };
  const size_t colons = key.rfind("::");
  if (!visit(key)) return;
  visit(colons == std::string_view::npos ? "*" : std::string(key.substr(0, colons + 2)) + "*");
}

const Profile& Target::profile() const {
  if (profile_) return *profile_;
  static const auto* const usual = new Target(Parse("onnxruntime").value());
  return usual->profile();
}

std::string Target::name() const { return profile().name; }
Runtime Target::runtime() const { return profile().runtime; }
Version Target::version() const { return profile().version; }
int Target::min_opset() const { return profile().min_opset; }
int Target::max_opset() const { return profile().max_opset; }
bool Target::Has(TargetTrait trait) const { return profile().traits.contains(trait); }

std::optional<int64_t> Target::LimitOf(TargetLimit limit) const {
  const auto found = profile().limits.find(limit);
  return found == profile().limits.end() ? std::nullopt : std::optional(found->second);
}

bool Target::Minds(RuleId rule) const {
  const Fact* fact = profile().OfRule(rule.name);
  return fact && fact->support != TargetSupport::kWorks;
}

TargetSupport Target::SupportOf(DType dtype) const {
  const Fact* fact = profile().Of(dtype);
  return fact ? fact->support : TargetSupport::kUnknown;
}

// It works if some form of it does.
TargetSupport Target::SupportOf(std::string_view op_type) const {
  TargetSupport support = TargetSupport::kUnknown;
  profile().VisitLines(op_type, nullptr, [&](const OperatorFact& line) {
    const bool decides = line.fact->support == TargetSupport::kWorks ||
                         (line.fact->condition.empty() && line.first == 0);
    if (decides) support = line.fact->support;
    return !decides;
  });
  return support;
}

bool Target::Runs(Node node) const {
  if (!Supports(OperatorKey(node))) return false;
  const Schema* schema = node.domain() == kContributedDomain
                             ? FindContributedSchema(node.op_type(), profile().contributed)
                             : nullptr;
  return !schema || (!FindSignatureError(node, *schema) && profile().Against(node).empty());
}

bool Target::Takes(Node node, const TypeBinding& types) const {
  const TypeBinding own = TypesOf(node);
  for (const auto& [variable, dtype] : types) {
    const bool is_new = !own.contains(variable) || own.at(variable) != dtype;
    if (is_new && SupportOf(dtype) == TargetSupport::kRefused) return false;
  }
  auto is_about_types = [](const Fact* fact) { return fact->condition.is_about_types(); };
  return std::ranges::none_of(profile().Against(node, &types), is_about_types) &&
         (!node.schema() || HasKernel(*node.schema(), types));
}

bool Target::HasKernel(const Schema& schema, const TypeBinding& types) const {
  const OperatorFacts& kernels = profile().kernels;
  if (kernels.empty() || !schema.domain.empty()) return true;
  const auto lines = kernels.find(schema.op_type);
  if (lines == kernels.end()) return false;
  const auto line = std::find_if(lines->second.rbegin(), lines->second.rend(),
                                 [&](const OperatorFact& each) { return each.Covers(&schema); });
  if (line == lines->second.rend() || line->fact->support != TargetSupport::kWorks) return false;
  auto is_complex = [](const auto& bound) {
    return bound.second == DType::kComplex64 || bound.second == DType::kComplex128;
  };
  if (std::ranges::any_of(types, is_complex)) return false;
  if (line->fact->condition.Admits(types)) return true;
  // A runtime with a table of kernels computes float16 in float by itself.
  TypeBinding as_float = types;
  for (auto& [variable, dtype] : as_float) {
    if (dtype == DType::kFloat16) dtype = DType::kFloat32;
  }
  return line->fact->condition.Admits(as_float);
}

bool Target::ObjectsTo(Node node, std::string_view subject) const {
  return std::ranges::any_of(profile().Against(node),
                             [&](const Fact* fact) { return fact->condition.Names(subject); });
}

std::optional<int> Target::OpsetThatTakes(Node node) const {
  if (profile().Against(node).empty()) return node.opset();
  for (int distance = 0; distance <= kNewestOpset; ++distance) {
    for (const int opset : {node.opset() + distance, node.opset() - distance}) {
      const Schema* version = FindSchema(node.op_type(), opset, node.domain());
      if (opset >= min_opset() && opset <= max_opset() && version && !version->deprecated &&
          profile().Against(node, nullptr, version).empty())
        return opset;
    }
  }
  return std::nullopt;
}

std::vector<int> Target::InputsToMakeLiteral(Node node) const {
  std::vector<int> inputs;
  for (const Fact* fact : profile().Against(node))
    std::ranges::copy(fact->condition.ComputedInputs(node), std::back_inserter(inputs));
  return inputs;
}

}  // namespace onnxmend
