#include "passes/foreign/signature.h"

#include <map>
#include <stdexcept>

#include <absl/strings/ascii.h>

namespace onnxmend {
namespace {

using Type = Parameter::Type;

Parameter ParseParameter(std::string text) {
  static const std::map<std::string, Type> kTypes = {
      {"Tensor", Type::kTensor}, {"Scalar", Type::kScalar}, {"int", Type::kInt},
      {"float", Type::kFloat},   {"bool", Type::kBool},     {"str", Type::kString},
      {"Any", Type::kAny}};
  absl::StripAsciiWhitespace(&text);
  const std::string type = text.substr(0, text.find(' '));
  const std::string rest = text.substr(type.size() + 1);
  const auto base = kTypes.find(type.substr(0, type.find_first_of("?[")));
  if (base == kTypes.end()) throw std::invalid_argument("unknown type in '" + text + "'");

  Parameter parameter{.name = rest.substr(0, rest.find('=')), .type = base->second};
  if (rest.size() > parameter.name.size())
    parameter.default_text = rest.substr(parameter.name.size() + 1);
  if (const size_t bracket = type.find('['); bracket != std::string::npos) {
    parameter.is_list = true;
    if (type[bracket + 1] != ']') parameter.repeat = std::stoi(type.substr(bracket + 1));
  }
  parameter.optional = type.find('?') != std::string::npos || parameter.type == Type::kAny;
  return parameter;
}

}  // namespace

Signature ParseSignature(std::string_view text) {
  const size_t open = text.find('(');
  if (open == std::string_view::npos || !text.ends_with(')')) {
    throw std::invalid_argument("'" + std::string(text) + "' is not a signature");
  }
  Signature signature{std::string(text), std::string(text.substr(0, open)), {}};
  if (signature.name.find("::") == std::string::npos) signature.name.insert(0, "aten::");

  std::string piece;
  int depth = 0;
  for (const char c : text.substr(open + 1)) {
    depth += (c == '[' ? 1 : 0) - (c == ']' ? 1 : 0);
    if (c != ')' && (c != ',' || depth > 0)) {
      piece += c;
    } else if (!piece.empty()) {
      signature.parameters.push_back(ParseParameter(std::move(piece)));
      piece.clear();
    }
  }
  return signature;
}

}  // namespace onnxmend
