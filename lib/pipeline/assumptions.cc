#include "lib/pipeline/assumptions.h"

#include <algorithm>

#include <fmt/format.h>

#include "onnxmend/fixed_size.h"

namespace onnxmend {

namespace {

std::vector<Assumption> AllAssumptions(const Registry& registry) {
  std::vector<Assumption> all = KnownAssumptions();
  all.insert(all.end(), registry.assumptions().begin(), registry.assumptions().end());
  return all;
}

}  // namespace

bool Options::Assumes(std::string_view name) const { return std::ranges::count(assume, name) > 0; }

const std::vector<Assumption>& KnownAssumptions() {
  static const std::vector<Assumption> kKnown = {
      {"declared-shapes",
       "the file's types and shapes are right for the outputs of unknown operators"},
      {"float32", "float is precise enough where the target cannot compute in double", true},
      {"frozen-weights", "no caller overrides the weights that are listed as inputs"},
      {"maskrcnn-benchmark", "a bare nms node is maskrcnn-benchmark's, as it runs on the CPU"},
      {"pytorch-pooling",
       "averages with ceil_mode are PyTorch's, and a Pad before one is its own padding", true},
      {"torchvision", "a bare nms node is torchvision's"},
  };
  return kKnown;
}

absl::StatusOr<std::vector<std::string>> ListAssumptions(const Options& options,
                                                         const Registry& registry) {
  const std::vector<Assumption> all = AllAssumptions(registry);
  std::vector<std::string> lines;
  std::string names;
  for (const Assumption& known : all) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", known.name);
    if (options.Assumes(known.name))
      lines.push_back(fmt::format("{} (--assume {})", known.meaning, known.name));
  }
  for (const std::string& name : options.assume) {
    if (std::ranges::count(all, name, &Assumption::name) > 0) continue;
    return absl::InvalidArgumentError(
        fmt::format("there is no assumption '{}'; choose from {}", name, names));
  }
  if (options.Assumes("maskrcnn-benchmark") && options.Assumes("torchvision")) {
    return absl::InvalidArgumentError("nms cannot be both maskrcnn-benchmark's and torchvision's");
  }
  if (options.roi_align != RoiAlignMode::kAsStated) {
    lines.push_back(
        fmt::format("every RoiAlign in the file was meant to be {0} (--roi-align {0})",
                    options.roi_align == RoiAlignMode::kAligned ? "aligned" : "unaligned"));
  }
  for (const std::string& shape : options.input_shapes) {
    lines.push_back(fmt::format("the input always has this shape (--input-shape {})", shape));
  }
  for (const std::string& bound : options.bounds) {
    lines.push_back(fmt::format("the size is never larger, or else '{}' is true (--bound {})",
                                kBoundExceeded, bound));
  }
  if (options.precision == Precision::kFloat16 || options.precision == Precision::kBFloat16) {
    lines.push_back(fmt::format("{0} is precise enough (--{0})",
                                options.precision == Precision::kFloat16 ? "float16" : "bfloat16"));
  }
  if (options.precision == Precision::kFloat32)
    lines.emplace_back("the model does not count on 16-bit rounding (--float32)");
  if (options.dequantize)
    lines.emplace_back("the model does not count on its activations being rounded (--dequantize)");
  if (options.fuse)
    lines.emplace_back(
        "attention gets finite numbers, and at least one sample and one key (--fuse)");
  return lines;
}

std::optional<Options> WithoutChangesOfValue(const Options& options, const Registry& registry) {
  Options exact = options;
  exact.roi_align = RoiAlignMode::kAsStated;
  for (const Assumption& known : AllAssumptions(registry)) {
    if (known.changes_values) std::erase(exact.assume, known.name);
  }
  if (exact.roi_align == options.roi_align && exact.assume == options.assume) return std::nullopt;
  return exact;
}

}  // namespace onnxmend
