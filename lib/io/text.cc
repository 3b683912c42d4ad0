#include "lib/io/text.h"

#include <algorithm>
#include <limits>
#include <sstream>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

namespace onnxmend {
namespace {

// ONNX's parser recurses without a limit.
bool NestsTooDeep(std::string_view text) {
  constexpr int kDeepest = 256;
  int depth = 0;
  for (size_t i = 0; i < text.size() && depth <= kDeepest; ++i) {
    const char c = text[i];
    if (c == '#') i = std::min(text.find('\n', i), text.size());
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    }
    if (c == '{' || c == '(' || c == '<') ++depth;
    const bool is_arrow = c == '>' && i > 0 && text[i - 1] == '=';
    if (c == '}' || c == ')' || (c == '>' && !is_arrow)) --depth;
  }
  return depth > kDeepest;
}

template <typename Read>
absl::StatusOr<std::string> ParseToBinary(std::string_view text, Read read) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (NestsTooDeep(text)) return absl::InvalidArgumentError("the text nests too deep");
  const std::string terminated(text);
  std::string problem;
  try {
    onnx::ModelProto model;
    onnx::OnnxParser parser(terminated.c_str());
    const auto status = read(parser, model);
    if (status.IsOK() && parser.EndOfInput()) return model.SerializeAsString();
    problem = status.IsOK() ? "there is more text after the model" : status.ErrorMessage();
  } catch (const std::exception& error) {
    problem = error.what();
  }
  return absl::InvalidArgumentError("the text is not ONNX syntax: " +
                                    absl::StrReplaceAll(problem, {{"\n", " "}, {"\r", ""}}));
}

template <typename ModelProto>
absl::StatusOr<std::string> PrintModel(const ModelProto& model) {
  if constexpr (!requires(std::ostream& stream) { stream << model; }) {
    return absl::UnimplementedError("the ONNX library of this build is too old to print a model");
  } else {
    std::ostringstream text;
    text.precision(std::numeric_limits<double>::max_digits10);
    try {
      text << model << '\n';
    } catch (const std::exception& error) {
      return absl::InvalidArgumentError(std::string("the model has no text form: ") + error.what());
    }
    return std::move(text).str();
  }
}

}  // namespace

bool IsTextPath(const std::filesystem::path& path) {
  return absl::AsciiStrToLower(path.extension().string()) == ".onnxtxt";
}

absl::StatusOr<std::string> TextToBinary(std::string_view text) {
  return ParseToBinary(
      text, [](onnx::OnnxParser& parser, onnx::ModelProto& model) { return parser.Parse(model); });
}

absl::StatusOr<std::string> FunctionsTextToBinary(std::string_view text) {
  if (text.find("ir_version") != std::string_view::npos) return TextToBinary(text);
  return ParseToBinary(text, [](onnx::OnnxParser& parser, onnx::ModelProto& model) {
    decltype(parser.Parse(model)) status;
    while (status.IsOK() && !parser.EndOfInput()) status = parser.Parse(*model.add_functions());
    return status;
  });
}

absl::StatusOr<std::string> BinaryToText(const std::string& bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) {
    return absl::InvalidArgumentError("the model is too large or too deeply nested for text");
  }
  return PrintModel(model);
}

}  // namespace onnxmend
