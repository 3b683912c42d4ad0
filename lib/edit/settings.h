// The values of the edits' options, as people type them. All throw std::invalid_argument.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/ir.h"

namespace onnxmend::edit {

// An option and its text, for messages.
struct Setting {
  std::string_view option;
  std::string text;

  [[noreturn]] void Fail(std::string_view problem) const;
  // The two sides of NAME=VALUE. A name among `known` may itself hold an equals sign.
  std::pair<std::string, std::string> Sides(const std::vector<std::string>& known) const;
};

// "float16", "fp16" and "half" alike.
DType ParseType(const Setting& setting, std::string_view text);

// One number, which fills the shape, or a list of them.
Tensor ParseValue(const Setting& setting, std::string_view text, const DeclaredType& type);

}  // namespace onnxmend::edit
