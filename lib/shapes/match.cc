#include "onnxmend/match.h"

#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

// Depth first. Each step is handed the rest of the match, so that a late miss tries the other order
// of an early operator.
class Search {
 public:
  bool Run(Value value, const m::Matcher& matcher) {
    if (!Visit(value, matcher, [] { return true; })) return false;
    for (const auto& [variable, captured] : captures_) *variable = captured;
    return true;
  }

 private:
  using Rest = std::function<bool()>;

  bool Visit(Value value, const m::Matcher& matcher, const Rest& rest) {
    if (!value || (matcher.test && !matcher.test(value))) return false;
    if (matcher.same) return value == Held(matcher.same) && rest();
    if (!matcher.op_type.empty()) return VisitOperator(value, matcher, rest);
    if (matcher.alternatives.empty()) return rest();
    if (matcher.capture) captures_.emplace_back(matcher.capture, value);
    for (const m::Matcher& alternative : matcher.alternatives) {
      if (Visit(value, alternative, rest)) return true;
    }
    if (matcher.capture) captures_.pop_back();
    return false;
  }

  bool VisitOperator(Value value, const m::Matcher& matcher, const Rest& rest) {
    const Node node = value.producer();
    const bool is_qualified = node && matcher.op_type.find("::") != std::string_view::npos;
    if (is_qualified ? QualifiedName(node) != matcher.op_type : !node.Is(matcher.op_type))
      return false;
    if (value.index() != 0) return false;
    if (VisitOperands(node, matcher, 0, false, rest)) return true;
    return node.num_inputs() == 2 && HasTrait(node, OpTrait::kCommutative) &&
           VisitOperands(node, matcher, 0, true, rest);
  }

  bool VisitOperands(Node node, const m::Matcher& matcher, int i, bool swapped, const Rest& rest) {
    if (i == std::ssize(matcher.operands)) return rest();
    return Visit(node.input(swapped && i < 2 ? 1 - i : i), matcher.operands[i],
                 [&] { return VisitOperands(node, matcher, i + 1, swapped, rest); });
  }

  Value Held(const Value* variable) const {
    for (size_t i = captures_.size(); i-- > 0;) {
      if (captures_[i].first == variable) return captures_[i].second;
    }
    return *variable;
  }

  std::vector<std::pair<Value*, Value>> captures_;
};

}  // namespace

bool Match(Value value, const m::Matcher& matcher) { return Search().Run(value, matcher); }

}  // namespace onnxmend
