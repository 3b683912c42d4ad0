// An aligned RoiAlign that is rebuilt for an old opset has an unaligned one inside. That node says
// so in its doc string, or a later run would take it for an export's and align it a second time.
#pragma once

#include "onnxmend/ir.h"

namespace onnxmend {

// For a node that a rewrite has just made.
void MarkAsPartOfAligned(Node roi_align);
bool IsPartOfAligned(Node roi_align);

}  // namespace onnxmend
