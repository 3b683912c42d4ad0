#include "onnxmend/registry.h"

#include <algorithm>

namespace onnxmend {

void Registry::AddPass(Pass pass) {
  auto found = std::ranges::find(passes_, pass.name, &Pass::name);
  (found == passes_.end() ? passes_.emplace_back() : *found) = std::move(pass);
}

const Pass* Registry::FindPass(std::string_view name) const {
  auto found = std::ranges::find(passes_, name, &Pass::name);
  return found == passes_.end() ? nullptr : &*found;
}

void Registry::AddLowering(Lowering lowering) { lowerings_.push_back(std::move(lowering)); }
void Registry::AddRule(TargetRule rule) { rules_.push_back(std::move(rule)); }

}  // namespace onnxmend
