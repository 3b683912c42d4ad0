// Signatures in PyTorch's schema syntax:
//
//   "elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1)"
//
// A name without a domain is ATen's; "mmcv::grid_sampler" has one, and "::nms" lies in the default
// domain. The types are Tensor, Scalar, int, float, bool, str and Any (which is not looked at),
// with
// `[]` or `[N]` for a list and `?` where None is allowed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxmend {

struct Parameter {
  enum class Type : uint8_t { kTensor, kScalar, kInt, kFloat, kBool, kString, kAny };

  std::string name;
  Type type = Type::kAny;
  bool is_list = false;
  // For int[2]: a single number stands for this many.
  int repeat = 0;
  bool optional = false;
  // As written: "1", "None", "[]", "[0, 1]", "'mean'".
  std::optional<std::string> default_text;
};

struct Signature {
  std::string text;
  // With its domain: "aten::elu".
  std::string name;
  std::vector<Parameter> parameters;
};

// Throws std::invalid_argument.
Signature ParseSignature(std::string_view text);

}  // namespace onnxmend
