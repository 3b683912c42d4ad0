// Lowers the calls in tests/data/aten_calls, and compares with the results that
// tools/record_calls.py took from PyTorch. That script describes the notation.
#include <algorithm>
#include <cmath>

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <catch2/generators/catch_generators.hpp>
#include <fmt/ranges.h>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Strings = std::vector<std::string>;

Strings Split(const std::string& text, const char* separator) {
  return absl::StrSplit(text, separator, absl::SkipEmpty());
}

std::string Inside(const std::string& text, char open, char close) {
  const size_t start = text.find(open) + 1;
  return text.substr(start, text.rfind(close) - start);
}

DType TypeOfKind(char kind) {
  if (kind == 'b') return DType::kBool;
  return kind == 'l' || kind == 'i' || kind == 'r' ? DType::kInt64 : DType::kFloat32;
}

Ints ShapeAt(const std::string& tensor, int64_t n) {
  Ints shape;
  for (const std::string& size : Split(Inside(tensor, '[', ']'), ",")) {
    shape.push_back(size == "n" ? n : std::stoll(size));
  }
  return shape;
}

Tensor Input(const std::string& tensor, int64_t n, int64_t seed) {
  const Ints shape = ShapeAt(tensor, n);
  const int64_t count = Product({shape.begin(), shape.end()}).constant().value();
  const char kind = tensor[0];
  std::vector<double> values;
  for (int64_t k = 0; k < count; ++k) {
    const int64_t mixed = (k * k * k + 4 * k + 5 * seed) % 17;
    int64_t value = kind == 'r' ? count - 1 - k : mixed - 8;
    if (kind == 'i' || kind == 'b') value = mixed % (kind == 'i' ? 3 : 2);
    auto number = static_cast<double>(value) / (kind == 'g' ? 4 : 1);
    if (kind == 'u' || kind == 'p') number = kind == 'u' ? number / 8 : (number + 9) / 32;
    values.push_back(kind == 'q' && k % 4 == 1 ? NAN : number);
  }
  return Tensor::FromFloats(TypeOfKind(kind), shape, values);
}

std::vector<Tensor> Results(const std::string& line) {
  std::vector<Tensor> results;
  for (const std::string& text : Split(line.substr(line.find(':') + 2), "; ")) {
    const Strings words = Split(text, " ");
    std::vector<double> values;
    for (size_t i = 1; i < words.size(); ++i) values.push_back(std::stod(words[i]));
    results.push_back(Tensor::FromFloats(TypeOfKind(text[0]), ShapeAt(words[0], 0), values));
  }
  return results;
}

// A call as the exporters' fallback writes it, with a free size for `n`.
class Call {
 public:
  Call(const std::string& text, const std::vector<Tensor>& results) {
    Strings operands;
    for (const std::string& argument : Split(Inside(text, '(', ')'), ", ")) {
      operands.push_back(Operand(argument));
    }
    Strings names;
    for (const Tensor& result : results) {
      names.push_back(fmt::format("y{}", names.size()));
      const Strings sizes(result.shape().size(), "?");
      outputs_.push_back(
          Declaration(result.dtype(), fmt::to_string(fmt::join(sizes, ",")), names.back()));
    }
    nodes_ +=
        fmt::format(R"({} = org.pytorch.aten.ATen <operator = "{}"> ({}))", fmt::join(names, ", "),
                    text.substr(0, text.find('(')), fmt::join(operands, ", "));
  }

  Model ToModel(int opset) const {
    Strings inputs;
    for (const std::string& tensor : tensors_) {
      inputs.push_back(Declaration(TypeOfKind(tensor[0]), Inside(tensor, '[', ']'),
                                   fmt::format("x{}", inputs.size())));
    }
    return Parse(opset, fmt::format("g ({}) => ({}) {{ {} }}", fmt::join(inputs, ", "),
                                    fmt::join(outputs_, ", "), nodes_));
  }

  Feeds FeedsAt(int64_t n) const {
    Feeds feeds;
    for (int64_t i = 0; i < std::ssize(tensors_); ++i) {
      feeds.emplace(fmt::format("x{}", i), Input(tensors_[i], n, i));
    }
    return feeds;
  }

 private:
  static std::string Declaration(DType dtype, const std::string& sizes, const std::string& name) {
    return fmt::format("{}{} {}", Name(dtype), sizes.empty() ? "" : "[" + sizes + "]", name);
  }

  static std::string Literal(const std::string& text) {
    if (text[0] == '\'') return '"' + Inside(text, '\'', '\'') + '"';
    const char* type = text.find('.') == std::string::npos ? "int64" : "double";
    if (absl::StrContains(text, "True") || absl::StrContains(text, "False")) type = "bool";
    const std::string items =
        absl::StrReplaceAll(text, {{"@", ""}, {"[", ""}, {"]", ""}, {"True", "1"}, {"False", "0"}});
    const int64_t count = std::ssize(Split(items, ","));
    const int64_t rows = std::ranges::count(text, '[') - 1;
    std::string shape = rows == 0 ? fmt::format("[{}]", count) : "";
    if (rows > 0) shape = fmt::format("[{},{}]", rows, count / rows);
    return fmt::format("{}{} {{{}}}", type, shape, items);
  }

  std::string AddNode(const std::string& call) {
    std::string name = fmt::format("c{}", nodes_.size());
    nodes_ += fmt::format("{} = {}\n", name, call);
    return name;
  }

  std::string Operand(const std::string& text) {
    if (text == "None") return R"("")";
    if (text[0] == '{') {
      Strings items = Split(Inside(text, '{', '}'), " ");
      for (std::string& item : items) item = Operand(item);
      return AddNode(fmt::format("prim.ListConstruct ({})", fmt::join(items, ", ")));
    }
    if (text[0] == '@' || text.find('[') != 1) {
      return AddNode(fmt::format("Constant <value = {}> ()", Literal(text)));
    }
    tensors_.push_back(text);
    return fmt::format("x{}", tensors_.size() - 1);
  }

  Strings tensors_;
  Strings outputs_;
  std::string nodes_;
};

TEST_CASE("recorded calls give PyTorch's results at every size", "[aten][calls]") {
  const std::string family =
      GENERATE("views", "rearranging", "diagonals", "joining_and_splitting", "indexing", "padding",
               "linear_algebra", "elementwise", "reductions", "creation", "pooling", "resampling",
               "normalization", "convolution", "attention", "recurrent", "spectral", "losses");
  const auto [target, opset] = GENERATE(std::pair("onnxruntime", 9), std::pair("tensorrt-8.6", 17));
  const Strings lines =
      Split(ReadFile(SourcePath("tests/data/aten_calls/" + family + ".txt")), "\n");
  REQUIRE(lines.size() > 1);
  for (size_t i = 0; i + 1 < lines.size(); ++i) {
    if (lines[i].starts_with(' ')) continue;
    CAPTURE(lines[i], target);
    const Call call(lines[i], Results(lines[i + 1]));
    const Mended mended = MendCopy(call.ToModel(opset), For(target));
    INFO(mended.report.ToText());
    CHECK(mended.report.blockers() == 0);
    for (size_t j = i + 1; j < lines.size() && lines[j].starts_with(' '); ++j) {
      CAPTURE(lines[j]);
      CheckOutputs(mended.model, call.FeedsAt(std::stoll(lines[j])), Results(lines[j]), 1e-4);
    }
  }
}

}  // namespace
}  // namespace onnxmend::testing
