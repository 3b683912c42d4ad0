#include "lib/io/carried.h"

#include <array>

#include <fmt/format.h>

#include "lib/io/fields.h"
#include "lib/io/tensor_codec.h"
#include "lib/ir/storage.h"

namespace onnxmend {
namespace {

struct Containment {
  MessageKind parent;
  int number;
  MessageKind child;
};

// Every way that leads to a tensor.
std::optional<MessageKind> KindOfField(MessageKind parent, int number) {
  using enum MessageKind;
  static constexpr auto kWays = std::to_array<Containment>({
      {kModel, field::model::kTrainingInfo, kTraining},
      {kModel, field::model::kFunctions, kFunction},
      {kTraining, field::training::kInitialization, kGraph},
      {kTraining, field::training::kAlgorithm, kGraph},
      {kFunction, field::function::kNode, kNode},
      {kFunction, field::function::kAttributeProto, kAttribute},
      {kGraph, field::graph::kNode, kNode},
      {kGraph, field::graph::kInitializer, kTensor},
      {kGraph, field::graph::kSparseInitializer, kSparseTensor},
      {kNode, field::node::kAttribute, kAttribute},
      {kAttribute, field::attribute::kTensor, kTensor},
      {kAttribute, field::attribute::kTensors, kTensor},
      {kAttribute, field::attribute::kGraph, kGraph},
      {kAttribute, field::attribute::kGraphs, kGraph},
      {kAttribute, field::attribute::kSparseTensor, kSparseTensor},
      {kAttribute, field::attribute::kSparseTensors, kSparseTensor},
      {kSparseTensor, field::sparse_tensor::kValues, kTensor},
      {kSparseTensor, field::sparse_tensor::kIndices, kTensor},
  });
  for (const Containment& way : kWays) {
    if (way.parent == parent && way.number == number) return way.child;
  }
  return std::nullopt;
}

bool HoldsExternalData(const Field& field, MessageKind parent, int depth) {
  if (parent == MessageKind::kTensor)
    return field.number == field::tensor::kDataLocation && field.integer() == 1;
  const std::optional<MessageKind> kind = KindOfField(parent, field.number);
  if (!kind) return false;
  if (kind == MessageKind::kGraph && ++depth > kMaxNesting)
    throw FormatError(fmt::format("its subgraphs nest more than {} deep", kMaxNesting));
  bool holds = false;
  for (const Field& inner : Fields(field.bytes())) holds |= HoldsExternalData(inner, *kind, depth);
  return holds;
}

}  // namespace

std::optional<std::string> WithDataInside(const Field& field, MessageKind parent,
                                          const std::shared_ptr<const Buffer>& owner,
                                          ExternalFiles& files) {
  if (!HoldsExternalData(field, parent, 0)) return std::nullopt;
  const MessageKind kind = KindOfField(parent, field.number).value_or(parent);
  std::string content;
  if (kind == MessageKind::kTensor) {
    const Tensor tensor = DecodeTensor(field.bytes(), TensorName::kKeep, owner, files);
    content = EncodeTensor(tensor, "", nullptr).Flatten();
  } else {
    for (const Field& inner : Fields(field.bytes()))
      content += WithDataInside(inner, kind, owner, files).value_or(std::string(inner.whole));
  }
  Message whole;
  whole.AddBytes(field.number, content);
  return whole.Flatten();
}

}  // namespace onnxmend
