// What to repair for, and how. Each field is an option of the command.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/target.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// What every RoiAlign node in the file was meant to be, whatever it states.
enum class RoiAlignMode : uint8_t { kAsStated, kAligned, kUnaligned };

struct Options {
  Target target;

  // These three let a rewrite rest on something that the file does not prove. The report lists
  // them. Names from KnownAssumptions(), or those that the registry adds.
  std::vector<std::string> assume;
  RoiAlignMode roi_align = RoiAlignMode::kAsStated;
  // Such as "images=1x3xHxW": a number pins a size, a name names it, and "?" leaves it alone.
  std::vector<std::string> input_shapes;

  // The opset to convert to. By default the model keeps its own, if the target reads that.
  std::optional<int> opset;
  // Foreign operators to leave for a plugin, as "DOMAIN::OP".
  std::vector<std::string> keep;
  // Files of ONNX functions, in text or binary, that define foreign operators.
  std::vector<std::string> define;

  // If set, only these passes run.
  std::optional<std::vector<std::string>> passes;
  std::vector<std::string> skip;
  // Internal. Checks the IR after each pass, which a debug build of the library always does.
  bool check_ir = false;

  // Pads every value whose size depends on data to a bound; see docs/fixed-sizes.md.
  bool fixed_size = false;
  // Such as "boxes=100", or "masks[2]=64" for one axis. Each is an assumption.
  std::vector<std::string> bounds;

  bool Assumes(std::string_view name) const;
  // Whether `keep` names this foreign node's operator.
  bool Keeps(Node node) const;
  // The opset that the model must not end above: the one asked for, or the target's newest.
  int highest_opset() const { return opset.value_or(target.max_opset()); }
};

struct Assumption {
  std::string_view name;
  std::string_view meaning;
  // Whether it is meant to change what a model computes. Verifying excuses only such changes.
  bool changes_values = false;
};

const std::vector<Assumption>& KnownAssumptions();

}  // namespace onnxmend
#pragma GCC visibility pop
