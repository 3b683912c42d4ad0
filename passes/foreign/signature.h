// Signatures in PyTorch's schema syntax, as Lowering::signature describes it.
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
