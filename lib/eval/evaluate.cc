#include "lib/eval/evaluate.h"

#include "lib/eval/indexing.h"

namespace onnxmend {
namespace {

std::optional<Tensor> Collect(const std::vector<Pick>& picks, InputFacts inputs, const Ints& shape,
                              DType dtype) {
  const int width = BitWidth(dtype) / 8;
  if (width == 0) return std::nullopt;
  std::string bytes;
  bytes.reserve(picks.size() * width);
  for (const auto [input, offset] : picks) {
    if (input == Pick::kZero) {
      bytes.append(width, '\0');
      continue;
    }
    const std::optional<Tensor>& source = inputs[input]->constant;
    if (!source || source->dtype() != dtype || offset >= source->size()) return std::nullopt;
    bytes += source->bytes().substr(offset * width, width);
  }
  return Tensor::FromBytes(dtype, shape, std::move(bytes));
}

std::optional<Tensor> Fill(Node node, const Ints& shape, DType dtype) {
  const std::optional<Tensor> value = node.Get<Tensor>("value");
  if (!value) return Tensor::FromInts(dtype, shape, {0});
  if (value->size() != 1 || BitWidth(dtype) < 8) return std::nullopt;
  std::string bytes;
  for (int64_t left = SizeOf(shape); left > 0; --left) bytes += value->bytes();
  return Tensor::FromBytes(dtype, shape, std::move(bytes));
}

}  // namespace

bool BroadcastsByAxis(Node node) {
  return node.opset() < 7 && node.FindAttribute("broadcast") && node.FindAttribute("axis");
}

std::optional<Tensor> Evaluate(Node node, InputFacts inputs, const std::vector<Ints>& shapes,
                               int output, DType dtype) {
  const Ints& shape = shapes[output];
  if (!node.domain().empty() || inputs.empty() || !inputs[0] || BroadcastsByAxis(node))
    return std::nullopt;
  if (node.Is("ConstantOfShape")) return Fill(node, shape, dtype);
  if (IsView(node)) {
    const std::optional<Tensor>& data = inputs[0]->constant;
    if (!data || data->size() != SizeOf(shape)) return std::nullopt;
    return data->Reshaped(shape);
  }
  if (std::optional<std::vector<Pick>> picks = FindPicks(node, inputs, shapes, output)) {
    return Collect(*picks, inputs, shape, dtype);
  }

  std::vector<const Tensor*> tensors;
  for (const Facts* input : node.Is("CastLike") ? inputs.first(1) : inputs) {
    if (input && !(input->constant && input->constant->is_numeric())) return std::nullopt;
    tensors.push_back(input ? &*input->constant : nullptr);
  }
  if (dtype != DType::kBool && !IsInteger(dtype) && !IsFloat(dtype)) return std::nullopt;
  try {
    return EvaluateArithmetic(node, tensors, shape, dtype);
  } catch (const NoResult&) {
    return std::nullopt;
  } catch (const std::out_of_range&) {
    // One of the file's lists, read with at(), is too short.
    return std::nullopt;
  }
}

}  // namespace onnxmend
