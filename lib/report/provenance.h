// Which part of the user's model made a node, from what PyTorch's exporters leave behind.
#pragma once

#include <string>

#include "lib/ir/storage.h"

namespace onnxmend {

// "roi_heads.box_pooler", or empty.
std::string ModuleOf(const Origin& origin);
// "poolers.py:227 in forward": the innermost frame outside PyTorch itself. Or empty.
std::string SourceLineOf(const Origin& origin);

}  // namespace onnxmend
