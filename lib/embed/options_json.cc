#include "lib/embed/options_json.h"

#include <algorithm>
#include <cstdint>
#include <map>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace onnxmend {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

absl::Status Needs(const std::string& key, std::string_view what) {
  return absl::InvalidArgumentError(fmt::format("the option '{}' takes {}", key, what));
}

const std::map<std::string, Names Options::*> kLists = {{"add_outputs", &Options::add_outputs},
                                                        {"assume", &Options::assume},
                                                        {"avoid", &Options::avoid},
                                                        {"bounds", &Options::bounds},
                                                        {"define", &Options::define},
                                                        {"from_values", &Options::from_values},
                                                        {"input_shapes", &Options::input_shapes},
                                                        {"input_values", &Options::input_values},
                                                        {"keep", &Options::keep},
                                                        {"keep_float32", &Options::keep_float32},
                                                        {"rename", &Options::rename},
                                                        {"retype", &Options::retype},
                                                        {"skip", &Options::skip},
                                                        {"to_values", &Options::to_values}};
const std::map<std::string, bool Options::*> kSwitches = {{"convert_io", &Options::convert_io},
                                                          {"dequantize", &Options::dequantize},
                                                          {"fixed_size", &Options::fixed_size},
                                                          {"fuse", &Options::fuse}};
const std::map<std::string, Precision> kPrecisions = {{"bfloat16", Precision::kBFloat16},
                                                      {"float16", Precision::kFloat16},
                                                      {"float32", Precision::kFloat32}};

Names* FindList(const std::string& key, Options& options) {
  if (kLists.contains(key)) return &(options.*kLists.at(key));
  return key == "passes" ? &options.passes.emplace() : nullptr;
}

absl::Status Set(const std::string& key, const Json& value, Options& options) {
  if (key == "target") {
    if (!value.is_string()) return Needs(key, "a string");
    const absl::StatusOr<Target> target = Target::Parse(value.get<std::string>());
    if (!target.ok()) return target.status();
    options.target = *target;
  } else if (key == "roi_align") {
    if (value != "aligned" && value != "unaligned") return Needs(key, "'aligned' or 'unaligned'");
    options.roi_align = value == "aligned" ? RoiAlignMode::kAligned : RoiAlignMode::kUnaligned;
  } else if (key == "opset") {
    if (!value.is_number_unsigned() || value > INT32_MAX) return Needs(key, "an opset's number");
    options.opset = value.get<int>();
  } else if (Names* list = FindList(key, options)) {
    if (!value.is_array() || !std::ranges::all_of(value, &Json::is_string))
      return Needs(key, "a list of strings");
    *list = value.get<Names>();
  } else if (kSwitches.contains(key)) {
    if (!value.is_boolean()) return Needs(key, "true or false");
    options.*kSwitches.at(key) = value.get<bool>();
  } else if (kPrecisions.contains(key)) {
    if (!value.is_boolean()) return Needs(key, "true or false");
    if (value == true &&
        std::exchange(options.precision, kPrecisions.at(key)) != Precision::kAsItIs)
      return absl::InvalidArgumentError("float16, bfloat16 and float32 exclude each other");
  } else if (key == "free_batch") {
    if (!value.is_boolean() && !value.is_string())
      return Needs(key, "true, or a name for the size");
    if (value != false) options.free_batch = value.is_string() ? value.get<std::string>() : "batch";
  } else {
    std::string known = "target, roi_align, opset, passes, float16, bfloat16, float32, free_batch";
    for (const auto& [name, list] : kLists) known += ", " + name;
    for (const auto& [name, flag] : kSwitches) known += ", " + name;
    return absl::InvalidArgumentError(
        fmt::format("there is no option '{}'; there are {}", key, known));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Options> OptionsFromJson(std::string_view text) {
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return absl::InvalidArgumentError("the options are not a JSON object");
  Options options;
  for (const auto& [key, value] : json.items()) {
    if (value.is_null()) continue;
    if (absl::Status status = Set(key, value, options); !status.ok()) return status;
  }
  return options;
}

}  // namespace onnxmend
