#include "lib/edit/settings.h"

#include <cmath>
#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/ir/tensor_impl.h"
#include "lib/ir/words.h"

namespace onnxmend::edit {
namespace {

constexpr int64_t kMostFilled = int64_t{1} << 26;

Tensor ParseNumber(const Setting& setting, std::string_view word, DType dtype) {
  std::string text = absl::AsciiStrToLower(std::string(word));
  if (text == "true" || text == "false") text = text == "true" ? "1" : "0";
  double real = 0;
  if (!absl::SimpleAtod(text, &real)) setting.Fail(fmt::format("'{}' is no number", word));
  int64_t whole = 0;
  const bool is_exact = !IsFloat(dtype) && absl::SimpleAtoi(text, &whole);
  Tensor number =
      is_exact ? Tensor::FromInts(dtype, {}, {whole}) : Tensor::FromFloats(dtype, {}, {real});
  const bool fits = IsFloat(dtype) ? std::isfinite(number.FloatAt(0)) == std::isfinite(real)
                                   : number.FloatAt(0) == real;
  if (!fits) setting.Fail(fmt::format("{} cannot hold {}", Name(dtype), word));
  return number;
}

}  // namespace

void Setting::Fail(std::string_view problem) const {
  throw std::invalid_argument(fmt::format("{} {}: {}", option, text, problem));
}

std::pair<std::string, std::string> Setting::Sides(const std::vector<std::string>& known) const {
  const std::string_view whole = text;
  std::string_view name;
  for (size_t mark = whole.find('='); mark != whole.npos; mark = whole.find('=', mark + 1)) {
    name = whole.substr(0, mark);
    for (const std::string_view spelling : {name, Trimmed(name)}) {
      if (std::ranges::count(known, spelling) > 0)
        return {std::string(spelling), std::string(Trimmed(whole.substr(mark + 1)))};
    }
  }
  if (name.empty()) Fail("write it as NAME=VALUE");
  Fail(fmt::format("the model has no input{} '{}'{}", option == "--input-value" ? "" : " or output",
                   name, OfferNearest(name, known)));
}

DType ParseType(const Setting& setting, std::string_view text) {
  static const std::map<std::string, DType> kOtherNames = {
      {"bf16", DType::kBFloat16},   {"f16", DType::kFloat16},     {"f32", DType::kFloat32},
      {"float32", DType::kFloat32}, {"float64", DType::kFloat64}, {"fp16", DType::kFloat16},
      {"fp32", DType::kFloat32},    {"half", DType::kFloat16},    {"long", DType::kInt64}};
  const std::string lower = absl::AsciiStrToLower(std::string(text));
  if (kOtherNames.contains(lower)) return kOtherNames.at(lower);
  std::vector<std::string_view> names;
  for (int number = 1; ToDType(number) != DType::kUnknown; ++number) {
    const DType dtype = ToDType(number);
    if (!IsFloat(dtype) && !IsInteger(dtype) && dtype != DType::kBool) continue;
    if (names.emplace_back(Name(dtype)) == lower) return dtype;
  }
  setting.Fail(fmt::format("the type must be one of {}", fmt::join(names, ", ")));
}

Tensor ParseValue(const Setting& setting, std::string_view text, const DeclaredType& type) {
  const DType dtype = type.dtype;
  if (type.kind != ValueKind::kTensor ||
      (!IsFloat(dtype) && !IsInteger(dtype) && dtype != DType::kBool))
    setting.Fail("that input is not a tensor of numbers");
  const std::vector<std::string_view> words = Pieces(text, ", []()");
  if (words.empty()) setting.Fail("the value is missing");
  const int64_t count = std::ssize(words);
  const bool is_list = count > 1 || text.starts_with('[');
  Ints shape;
  std::vector<size_t> free_axes;
  for (const auto& size : type.shape.value_or(std::vector<DeclaredType::Size>(is_list ? 1 : 0))) {
    const auto* fixed = std::get_if<int64_t>(&size);
    if (!fixed || *fixed < 0) free_axes.push_back(shape.size());
    shape.push_back(fixed && *fixed >= 0 ? *fixed : 1);
  }
  const int64_t each = CountElements(shape).value_or(INT64_MAX);
  if (each > kMostFilled) setting.Fail("that input is too large to be made a constant");
  if (!free_axes.empty()) {
    const bool is_settled =
        free_axes.size() == 1 && each > 0 && count % each == 0 && (is_list || shape.size() == 1);
    if (!is_settled)
      setting.Fail("the values do not settle that input's shape; give --input-shape");
    shape[free_axes[0]] = count / each;
  } else if (count != 1 && count != each) {
    setting.Fail(fmt::format("that input holds {} numbers, not {}", each, count));
  }
  std::string bytes;
  for (const std::string_view word : words) bytes += ParseNumber(setting, word, dtype).bytes();
  const std::string one = bytes;
  for (int64_t i = 1; count == 1 && i < each; ++i) bytes += one;
  return Tensor::FromBytes(dtype, shape, each == 0 ? "" : bytes);
}

}  // namespace onnxmend::edit
