// A foreign node's arguments by name. Every way in which exporters have encoded them is decoded
// here.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnxmend/lowering.h"
#include "passes/foreign/signature.h"

namespace onnxmend {

// The number of PyTorch's ScalarType for it. Declines if there is none.
int64_t ScalarTypeNumber(DType dtype);

// The release of PyTorch that exported the model, if the file names one.
std::optional<Version> TorchVersionOf(const Model& model);

// What Arguments reads from.
struct Binding {
  struct Slot {
    const Parameter* parameter = nullptr;
    // At most one of these is set.
    Values values;
    std::optional<Tensor> literal;
    // The values are a list's items.
    bool is_items = false;
  };

  Node node;
  Builder* builder = nullptr;
  std::optional<Version> torch;
  std::vector<Slot> slots;
};

// Nothing if the node's inputs and attributes don't fit the signature.
std::optional<Binding> Bind(Node node, const Signature& signature, Builder& b,
                            std::optional<Version> torch);

}  // namespace onnxmend
