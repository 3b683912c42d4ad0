#include "cli/arguments.h"

#include <fmt/format.h>

namespace onnxmend::cli {
namespace {

using Names = std::vector<std::string>;

void BeginGroup(CLI::App& command, const std::string& title) {
  command.option_defaults()->group(title);
}

// It may be repeated, and takes one word each time.
CLI::Option* AddList(CLI::App& command, const std::string& flag, Names& list,
                     const std::string& form, const std::string& help) {
  return command.add_option(flag, list, help)->type_name(form)->allow_extra_args(false);
}

void AddPrinting(CLI::App& command, Request& request) {
  command.add_flag("--json", request.json, "Print the result as JSON");
  command.add_flag("-q,--quiet", request.quiet, "Print nothing but errors");
}

void AddOutput(CLI::App& command, Request& request) {
  BeginGroup(command, "The file to write");
  command
      .add_option("-o,--output", request.output,
                  "Where to write the model: as text if it ends in .onnxtxt; - is standard output")
      ->required()
      ->type_name("FILE");
  CLI::Option* external = command.add_flag_callback(
      "--external-data", [&request] { request.weights = WeightLayout::kExternalData; },
      "Write the weights to FILE.data, as happens anyway past 2 GiB");
  command
      .add_flag_callback(
          "--single-file", [&request] { request.weights = WeightLayout::kSingleFile; },
          "Write external weights into the model")
      ->excludes(external);
}

void AddRepairs(CLI::App& command, Options& options) {
  BeginGroup(command, "What to repair");
  command
      .add_option(
          "--opset", options.opset,
          "Convert to this opset; by default the model keeps its own, if the target reads it")
      ->type_name("N");
  AddList(command, "--avoid", options.avoid, "OP|NODE", "Treat this operator or node as refused");
  command.add_flag("--fixed-size", options.fixed_size,
                   "Pad all whose size depends on data; an output X_shape gives the shape of X");
  command.add_flag(
      "--fuse", options.fuse,
      "Make one operator of each normalization, activation and attention; it may raise the opset");
  AddList(command, "--keep", options.keep, "DOMAIN::OP", "Leave this foreign operator to a plugin")
      ->delimiter(',');
  AddList(command, "--define", options.define, "FILE",
          "Lower foreign operators by these ONNX functions");
  auto set_passes = [&options](const Names& names) {
    options.passes = names == Names{"none"} ? Names() : names;
  };
  command.add_option_function<Names>("--passes", set_passes, "Run only these passes, or none")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false);
  AddList(command, "--skip", options.skip, "A,B", "Leave these passes out")->delimiter(',');
}

void AddAssumptions(CLI::App& command, Options& options) {
  BeginGroup(command, "What to assume");
  std::string assumptions = "Let repairs rest on something that the file does not prove:";
  for (const Assumption& known : KnownAssumptions())
    assumptions += fmt::format("\n{}: {}", known.name, known.meaning);
  AddList(command, "--assume", options.assume, "NAME", assumptions)->delimiter(',');
  auto set_mode = [&options](const std::string& mode) {
    options.roi_align = mode == "aligned" ? RoiAlignMode::kAligned : RoiAlignMode::kUnaligned;
  };
  command
      .add_option_function<std::string>("--roi-align", set_mode,
                                        "What every RoiAlign in the file was meant to be")
      ->check(CLI::IsMember({"aligned", "unaligned"}));
  AddList(command, "--input-shape", options.input_shapes, "NAME=SHAPE",
          "Pin an input's sizes, as in images=1x3xHxW");
  AddList(command, "--bound", options.bounds, "NAME=N",
          "With --fixed-size: a size of this value is at most N, as in boxes=100");
}

void AddPrecision(CLI::App& command, Options& options) {
  BeginGroup(command, "Precision");
  auto add = [&](const std::string& flag, Precision precision, const std::string& help) {
    return command.add_flag_callback(
        flag, [&options, precision] { options.precision = precision; }, help);
  };
  CLI::Option* half =
      add("--float16", Precision::kFloat16,
          "Compute in float16 where that is safe; with --inputs, ranges are measured");
  CLI::Option* brain =
      add("--bfloat16", Precision::kBFloat16, "The same in bfloat16")->excludes(half);
  add("--float32", Precision::kFloat32, "Compute in float32 what is in 16 bits")
      ->excludes(half, brain);
  AddList(command, "--keep-float32", options.keep_float32, "PATTERN",
          "Do not narrow these operators or nodes; * and ? are wildcards");
  command.add_flag("--convert-io", options.convert_io,
                   "Give the float inputs and outputs the new type too");
  command.add_flag("--dequantize", options.dequantize, "Make a quantized model a float one");
}

void AddEdits(CLI::App& command, Options& options) {
  BeginGroup(command, "Edits");
  AddList(command, "--from", options.from_values, "VALUE",
          "Make this value an input, and drop what led to it");
  AddList(command, "--to", options.to_values, "VALUE",
          "Make these values the outputs, and drop the rest");
  AddList(command, "--add-output", options.add_outputs, "VALUE", "Make this value an output too");
  AddList(command, "--input-value", options.input_values, "NAME=VALUE",
          "Fix an input, as in sr=16000 or scales=0.667,1,0.8");
  command.add_flag("--free-batch{batch}", options.free_batch,
                   "Make a fixed batch size dynamic; --free-batch=NAME names it");
  AddList(command, "--rename", options.rename, "OLD=NEW", "Rename an input or output");
  AddList(command, "--retype", options.retype, "NAME=TYPE",
          "Give an input or output another element type");
}

void AddRepairArguments(CLI::App& command, Request& request) {
  AddRepairs(command, request.options);
  AddAssumptions(command, request.options);
  AddPrecision(command, request.options);
  AddEdits(command, request.options);
  BeginGroup(command, "The report");
  command.add_option("--report", request.report, "Write the report as JSON")->type_name("FILE");
  AddPrinting(command, request);
}

void AddSamples(CLI::App& command, VerifyRequest& verify) {
  AddList(
      command, "--inputs", verify.inputs, "PATH",
      "Run on these, not on random ones: an .npz, a folder of input_N.pb or of such folders, or "
      "[NAME=]FILE.npy for each input");
  command.add_option("--atol", verify.options.atol, "Absolute tolerance; 1e-4 for float");
  command.add_option("--rtol", verify.options.rtol, "Relative tolerance; 1e-3 for float");
  command.add_option("--norm-tol", verify.options.norm_tol,
                     "Tolerance for a whole output's error, relative to its norm");
  command.add_option("--seed", verify.options.seed, "For the random inputs");
  command.add_option("--timeout", verify.seconds, "For each load or run")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
}

void AddSecondRuntime(CLI::App& command, VerifyRequest& verify) {
  command
      .add_option(
          "--runtime", verify.runtime,
          "Verify in this runtime too: openvino, opencv, tensorrt-rtx, or an adapter's Python file")
      ->type_name("NAME");
}

}  // namespace

void AddPlugins(CLI::App& command, Request& request) {
  AddList(command, "--plugin", request.plugins, "FILE",
          "Load passes, operators, rules or targets from a library");
}

void AddModel(CLI::App& command, Request& request) {
  command.add_option("model", request.input, "The model, in binary or text; - is standard input")
      ->required();
  command
      .add_option("-t,--target", request.target,
                  "onnxruntime (the default), tensorrt, tensorrt-rtx, openvino or opencv, each "
                  "with an optional -X.Y; or a profile's file")
      ->type_name("TARGET");
  AddPlugins(command, request);
}

void AddFixArguments(CLI::App& command, Request& request) {
  AddModel(command, request);
  AddOutput(command, request);
  AddRepairArguments(command, request);
  command.add_flag("--time-passes", request.time_passes, "Print where the time went");
  BeginGroup(command, "Verifying");
  command.add_flag("--verify", request.verify.wanted,
                   "Compare with the original in ONNX Runtime, and write nothing if they differ");
  AddList(command, "--expect", request.verify.expected, "PATH",
          "Verify against the framework's outputs, in the forms of --inputs");
  AddSecondRuntime(command, request.verify);
  AddSamples(command, request.verify);
}

void AddCheckArguments(CLI::App& command, Request& request) {
  AddModel(command, request);
  AddRepairArguments(command, request);
}

void AddVerifyArguments(CLI::App& command, Request& request) {
  command.add_option("first", request.input, "The model that is taken to be right")->required();
  command.add_option("second", request.verify.second_model, "The model to compare")->required();
  AddSecondRuntime(command, request.verify);
  AddSamples(command, request.verify);
  AddList(command, "--input-shape", request.verify.options.input_shapes, "NAME=SHAPE",
          "Sizes of a random input, as in images=1x3x?x?")
      ->excludes("--inputs");
  AddPrinting(command, request);
  command.footer("Exit status: 0 equal; 1 different; 2 could not tell.");
}

void AddReduceArguments(CLI::App& command, Request& request) {
  AddModel(command, request);
  command.add_option("-o,--output", request.output, "Where to write the smallest model that fails")
      ->required()
      ->type_name("FILE");
  command.add_flag("--anonymize", request.reduce.anonymize,
                   "Replace its names, metadata and weights");
  AddPrinting(command, request);
  BeginGroup(command, "What fails");
  command
      .add_option("--command", request.reduce.command,
                  "A command in which {model} stands for the model's path")
      ->type_name("CMD");
  command
      .add_option(
          "--runtime,--adapter", request.verify.runtime,
          "Or a runtime, which also fails by giving other values than ONNX Runtime: openvino, "
          "opencv, tensorrt-rtx, or an adapter's Python file")
      ->type_name("NAME")
      ->excludes("--command");
  command
      .add_option(
          "--match", request.reduce.match,
          "The failure is the same if its text holds this; by default, if its exit status is")
      ->type_name("REGEX");
  AddSamples(command, request.verify);
  command.footer("Exit status: 0 a model was written; 2 an error, or the model does not fail.");
}

void AddDiffArguments(CLI::App& command, Request& request) {
  command.add_option("first", request.input, "A model")->required();
  command.add_option("second", request.verify.second_model, "Another")->required();
  AddPrinting(command, request);
  command.footer("Exit status: 0 the same; 1 different; 2 an error.");
}

}  // namespace onnxmend::cli
