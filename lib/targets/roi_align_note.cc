#include "lib/targets/roi_align_note.h"

#include "lib/io/fields.h"
#include "lib/io/wire.h"
#include "lib/ir/storage.h"

namespace onnxmend {
namespace {

// Users' files hold this text, so it cannot change.
constexpr std::string_view kPartOfAligned = "onnxmend: part of an aligned RoiAlign";

}  // namespace

void MarkAsPartOfAligned(Node roi_align) {
  Message fields;
  fields.AddText(field::node::kDocString, kPartOfAligned);
  NodeImpl& node = *roi_align.impl();
  node.origin = std::make_shared<Origin>(
      Origin{node.origin->name, kPartOfAligned, node.origin->metadata, fields.Flatten()});
  node.writes_origin = true;
}

bool IsPartOfAligned(Node roi_align) {
  return roi_align.impl()->origin->doc_string == kPartOfAligned;
}

}  // namespace onnxmend
