// What to repair for, and how. Each field is an option of the command.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/target.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// What every RoiAlign node in the file was meant to be, whatever it states.
enum class RoiAlignMode : uint8_t { kAsStated, kAligned, kUnaligned };

// The type to compute floats in.
enum class Precision : uint8_t { kAsItIs, kFloat16, kBFloat16, kFloat32 };

// By a value's name, the largest finite magnitude that it was seen to hold.
using Peaks = std::map<std::string, double>;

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

  // An assumption; see docs/precision.md.
  Precision precision = Precision::kAsItIs;
  // Has the model's float inputs and outputs take that type too.
  bool convert_io = false;
  // Operators or nodes that are not to be narrowed. `*` and `?` are wildcards.
  std::vector<std::string> keep_float32;
  // If set, what would overflow or vanish in float16 is not narrowed. See MeasurePeaks in verify.h.
  std::function<absl::StatusOr<Peaks>(const Model&)> measure_peaks;
  // An assumption: replaces all that is quantized by float.
  bool dequantize = false;

  // Operators or nodes to treat as refused.
  std::vector<std::string> avoid;

  // Edits, which come before all repairs; see docs/recipes.md. The first three list values.
  std::vector<std::string> from_values;
  std::vector<std::string> to_values;
  std::vector<std::string> add_outputs;
  // Such as "sr=16000", "old=new" and "images=uint8".
  std::vector<std::string> input_values;
  std::vector<std::string> rename;
  std::vector<std::string> retype;
  // The name for a batch size that is to be made dynamic.
  std::optional<std::string> free_batch;

  // Makes one operator of each normalization, activation and attention that is spelt out. It may
  // raise the opset; see docs/fusion.md.
  bool fuse = false;

  bool Assumes(std::string_view name) const;
  // Whether `keep` names this foreign node's operator.
  bool Keeps(Node node) const;
  // Whether `avoid` names this node or its operator, or `dequantize` rules it out.
  bool Avoids(Node node) const;
  bool KeepsInFloat32(Node node) const;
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
