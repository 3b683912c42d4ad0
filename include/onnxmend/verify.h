// Runs two models on the same inputs, in the Runner that you give, and compares what they give.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "onnxmend/mend.h"

#pragma GCC visibility push(default)
namespace onnxmend {

using Inputs = std::map<std::string, Tensor>;
// A tensor is a list of one. A sequence is its items, and a map its keys and then its values.
using Outputs = std::map<std::string, std::vector<Tensor>>;

// A loaded model. It gives all of its outputs, or fails if it does not run on these inputs.
using Session = std::function<absl::StatusOr<Outputs>(const Inputs&)>;
// Loads a model's file, which stays as long as the session. Fails if the runtime refuses it: with
// kUnimplemented if that is only for want of a kernel.
using Runner = std::function<absl::StatusOr<Session>(const std::filesystem::path& model)>;

// In seconds, for one load or one run.
inline constexpr double kUsualTimeLimit = 300;

// ONNX Runtime on the CPU, without its graph optimizations. The shared library is `library`, or
// else the one that $ONNXMEND_ONNXRUNTIME names, or else the one on the loader's path.
// It runs in this process. The runtime has one environment to a process: if you want yours, with
// its logger and threads, create it first.
absl::StatusOr<Runner> LoadOnnxRuntime(const std::string& library = "");
// The same with all its optimizations on, as in a default session.
absl::StatusOr<Runner> LoadOptimizingOnnxRuntime(const std::string& library = "");

// Another runtime, through its adapter: "openvino", "opencv", "tensorrt-rtx", or a Python file as
// docs/adding-a-runtime.md describes. It runs in a process of `python`, or else of the program that
// $ONNXMEND_PYTHON names, or else of python3. Where it only builds, its sessions fail with
// kUnimplemented. A load or a run fails with kDeadlineExceeded after `seconds`.
absl::StatusOr<Runner> LoadAdapter(const std::string& adapter, const std::string& python = "",
                                   double seconds = kUsualTimeLimit);

// Forks for each session, so that a crash or a hang of the runtime is only a run that fails. For
// programs that have no other threads.
Runner InOwnProcess(Runner runner, double seconds = kUsualTimeLimit);

struct Sample {
  // For the report.
  std::string name;
  Inputs inputs;
  // What the framework gave, for any of the outputs.
  Outputs expected;
};

// Each path is an .npz file, a folder of input_N.pb and output_N.pb, or a folder of such folders.
// Single tensors, as "[NAME=]FILE.npy" or .pb, make one sample together. The n-th sample of
// `expected` belongs to the n-th of `inputs`; without `inputs`, it must hold its own.
absl::StatusOr<std::vector<Sample>> ReadSamples(const Model& model,
                                                const std::vector<std::string>& inputs,
                                                const std::vector<std::string>& expected = {});

// For Options::measure_peaks. It sees the values of the main graph.
std::function<absl::StatusOr<Peaks>(const Model&)> MeasurePeaks(Runner runner,
                                                                std::vector<Sample> samples);

struct VerifyOptions {
  // Floats agree if |a - b| <= atol + rtol * |a|. The defaults follow the narrowest float in use.
  std::optional<double> atol;
  std::optional<double> rtol;
  // If there are none, the inputs are random.
  std::vector<Sample> samples;
  uint64_t seed = 0;
  // For random inputs; as in Options.
  std::vector<std::string> input_shapes;
  // The runtime as people run it. If it is set, a model that is equal must stay so in this one too,
  // wherever its reference does. A repair for another runtime than ONNX Runtime is exempt.
  Runner optimizing;
  // The target's own runtime. If it is set, the second model must give the same outputs there too.
  Runner runtime;
  // A float output also agrees if its Comparison::norm_error is at most this. Unless a tolerance is
  // given, that applies to quantized models, and to repairs that narrow or dequantize.
  std::optional<double> norm_tol;
};

enum class Verdict : uint8_t { kEqual, kDifferent, kCannotTell };

// One output on one sample.
struct Comparison {
  std::string sample;
  std::string output;
  // Of the reference: "float[2, 3]".
  std::string type;
  double max_absolute_error = 0;
  double max_relative_error = 0;
  // Empty if they agree.
  std::string difference;
  // Of a whole tensor: |a - b| / |a|, and the cosine of the angle between the two.
  double norm_error = 0;
  double cosine = 1;
};

struct Verification {
  Verdict verdict = Verdict::kCannotTell;
  // False if the verdict leaves some of a repair's passes unchecked; the notes say which.
  bool complete = true;
  // The verdict and its cause, in a sentence.
  std::string summary;
  // The loosest that any output has.
  double atol = 0;
  double rtol = 0;
  std::vector<Comparison> comparisons;
  // After a difference, where they are known: the first value that differs and the pass at fault.
  std::string first_divergence;
  std::string pass;
  // What was not covered, what changed on purpose, and what proves little.
  std::vector<std::string> notes;
  double norm_tol = 0;

  std::string ToText() const;
  // With a report, the result is that report's JSON with the key "verification" added.
  std::string ToJson(const Report* report = nullptr) const;
};

// Whether `b` gives the outputs of `a`. The samples' expected outputs play no part.
absl::StatusOr<Verification> Verify(const Model& a, const Model& b, const Runner& runner,
                                    const VerifyOptions& options = {});

// The first place where two models' graphs differ, or nothing. It runs nothing, and ignores names,
// declared types, the order of nodes, and whether a constant is a node or an initializer.
// Sparse initializers are compared as they are stored.
std::optional<std::string> FindGraphDifference(const Model& actual, const Model& expected);

// Whether `mended`, which Mend made of `original` with `repair` and `registry`, gives the samples'
// expected outputs, or else those of the original. To find the pass at fault, or the first state
// that runs if the original does not, it runs the passes again.
absl::StatusOr<Verification> VerifyRepair(const Model& original, const Model& mended,
                                          const Options& repair, const Runner& runner,
                                          const VerifyOptions& options = {},
                                          const Registry& registry = BuiltinPasses());

}  // namespace onnxmend
#pragma GCC visibility pop
