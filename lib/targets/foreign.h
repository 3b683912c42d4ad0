#pragma once

#include "lib/targets/rule.h"

namespace onnxmend {

// Neither standard, nor a call of a local function, nor left to the target or to a plugin.
bool IsForeign(Node node, const Survey& survey);

void AddForeignRules(Rules& rules);

}  // namespace onnxmend
