#include "lib/io/text.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <sstream>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include "lib/io/wire.h"
#include "onnxmend/tensor.h"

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

// Calls `visit` with each attribute and each graph in or below these nodes.
template <typename Nodes, typename Visit>
void VisitNodes(Nodes& nodes, const Visit& visit) {
  for (onnx::NodeProto& node : nodes) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      visit(attribute);
      if (!attribute.has_g()) continue;
      visit(*attribute.mutable_g());
      VisitNodes(*attribute.mutable_g()->mutable_node(), visit);
    }
  }
}

template <typename Visit>
void VisitModel(onnx::ModelProto& model, const Visit& visit) {
  if (model.has_graph()) {
    visit(*model.mutable_graph());
    VisitNodes(*model.mutable_graph()->mutable_node(), visit);
  }
  for (onnx::FunctionProto& function : *model.mutable_functions())
    VisitNodes(*function.mutable_node(), visit);
}

// The parser reads `alpha: float = 2` into two fields, which runtimes refuse.
struct AfterParsing {
  void operator()(onnx::AttributeProto& attribute) const {
    if (attribute.type() == onnx::AttributeProto::FLOAT) attribute.clear_i();
  }
  void operator()(onnx::GraphProto& /*unused*/) const {}
};

// The printer reads raw data of only four types, and has no syntax for sparse initializers.
struct BeforePrinting {
  void operator()(onnx::TensorProto& tensor) const {
    const DType dtype = ToDType(tensor.data_type());
    const size_t width = std::max(BitWidth(dtype) / 8, 1);
    const bool is_unsigned = IsUnsigned(dtype);
    if (!tensor.has_raw_data() || (width > 2 && !is_unsigned)) return;
    const std::string& raw = tensor.raw_data();
    for (size_t at = 0; at + width <= raw.size(); at += width) {
      uint64_t bits = 0;
      std::memcpy(&bits, &raw[at], width);
      if (width > 2) {
        tensor.add_uint64_data(bits);
      } else {
        const bool is_signed = dtype == DType::kInt8 || dtype == DType::kInt16;
        const bool is_negative = is_signed && bits >> (8 * width - 1) != 0;
        tensor.add_int32_data(static_cast<int32_t>(bits) - (is_negative ? 1 << (8 * width) : 0));
      }
    }
    tensor.clear_raw_data();
  }
  void operator()(onnx::AttributeProto& attribute) const {
    if (attribute.has_t()) (*this)(*attribute.mutable_t());
  }
  void operator()(onnx::GraphProto& graph) const {
    if (graph.sparse_initializer_size() > 0) throw std::invalid_argument("it has sparse weights");
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) (*this)(tensor);
  }
};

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
    VisitModel(model, AfterParsing());
    if (status.IsOK() && parser.EndOfInput()) return model.SerializeAsString();
    problem = status.IsOK() ? "there is more text after the model" : status.ErrorMessage();
  } catch (const std::exception& error) {
    problem = error.what();
  }
  return absl::InvalidArgumentError("the text is not ONNX syntax: " +
                                    absl::StrReplaceAll(problem, {{"\n", " "}, {"\r", ""}}));
}

template <typename ModelProto>
absl::StatusOr<std::string> PrintModel(ModelProto& model) {
  if constexpr (!requires(std::ostream& stream) { stream << model; }) {
    return absl::UnimplementedError("the ONNX library of this build is too old to print a model");
  } else {
    std::ostringstream text;
    text.precision(std::numeric_limits<double>::max_digits10);
    try {
      VisitModel(model, BeforePrinting());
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

std::string MergeSplitMessages(std::string_view bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromString(std::string(bytes)))
    throw FormatError("a part of it is given twice, and protobuf cannot merge the pieces");
  return model.SerializeAsString();
}

absl::StatusOr<std::string> BinaryToText(const std::string& bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) {
    return absl::InvalidArgumentError("the model is too large or too deeply nested for text");
  }
  return PrintModel(model);
}

}  // namespace onnxmend
