// The command line's grammar.
#include "cli/grammar.h"

#include <map>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/completion.h"
#include "lib/os/temporary.h"
#include "lib/os/terminal.h"
#include "onnxmend/plugin.h"

namespace onnxmend::cli {
namespace {

using Command = std::function<absl::StatusOr<ExitStatus>(const Request&)>;

ExitStatus Fail(std::string_view message) {
  fmt::print(stderr, "onnxmend: {}\n", Printable(message));
  return kError;
}

void AddPlugins(CLI::App& command, Request& request) {
  command
      .add_option("--plugin", request.plugins,
                  "Load passes, operators, rules or targets from a library")
      ->type_name("FILE")
      ->allow_extra_args(false);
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

void AddOutputOptions(CLI::App& command, Request& request) {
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
  command.add_flag("--time-passes", request.time_passes, "Print where the time went");
}

void AddRepairOptions(CLI::App& command, Request& request) {
  Options& options = request.options;
  std::string assumptions = "Let repairs rest on something that the file does not prove:";
  for (const Assumption& known : KnownAssumptions())
    assumptions += fmt::format("\n{}: {}", known.name, known.meaning);
  command.add_option("--assume", options.assume, assumptions)
      ->type_name("NAME")
      ->delimiter(',')
      ->allow_extra_args(false);
  command
      .add_option_function<std::string>(
          "--roi-align",
          [&options](const std::string& mode) {
            options.roi_align =
                mode == "aligned" ? RoiAlignMode::kAligned : RoiAlignMode::kUnaligned;
          },
          "What every RoiAlign in the file was meant to be")
      ->check(CLI::IsMember({"aligned", "unaligned"}));
  command
      .add_option("--input-shape", options.input_shapes,
                  "Pin an input's sizes, as in images=1x3xHxW")
      ->type_name("NAME=SHAPE")
      ->allow_extra_args(false);
  command
      .add_option(
          "--opset", options.opset,
          "Convert to this opset; by default the model keeps its own, if the target reads it")
      ->type_name("N");
  command.add_flag("--fixed-size", options.fixed_size,
                   "Pad all whose size depends on data; an output X_shape gives the shape of X");
  command
      .add_option("--bound", options.bounds,
                  "With --fixed-size: a size of this value is at most N, as in boxes=100")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
  auto set_passes = [&options](const std::vector<std::string>& names) {
    options.passes = names == std::vector<std::string>{"none"} ? std::vector<std::string>() : names;
  };
  command
      .add_option_function<std::vector<std::string>>("--passes", set_passes,
                                                     "Run only these passes, or none")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--skip", options.skip, "Leave these passes out")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--keep", options.keep, "Leave this foreign operator to a plugin")
      ->type_name("DOMAIN::OP")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--define", options.define, "Lower foreign operators by these ONNX functions")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command.add_option("--report", request.report, "Write the report as JSON")->type_name("FILE");
  command.add_flag("--json", request.json, "Print the report as JSON");
  command.add_flag("-q,--quiet", request.quiet, "Print nothing but errors");
}

void AddSampleOptions(CLI::App& command, VerifyRequest& verify) {
  command
      .add_option("--inputs", verify.inputs,
                  "Verify on these, not on random ones: an .npz, a folder of input_N.pb or of such "
                  "folders, or [NAME=]FILE.npy for each input")
      ->type_name("PATH")
      ->allow_extra_args(false);
  command
      .add_option(
          "--runtime", verify.runtime,
          "Verify in this runtime too: openvino, opencv, tensorrt-rtx, or an adapter's Python file")
      ->type_name("NAME");
  command.add_option("--atol", verify.options.atol, "Absolute tolerance; 1e-4 for float");
  command.add_option("--rtol", verify.options.rtol, "Relative tolerance; 1e-3 for float");
  command.add_option("--seed", verify.options.seed, "For the random inputs");
}

void AddVerifyToFix(CLI::App& fix, VerifyRequest& verify) {
  fix.add_flag("--verify", verify.wanted,
               "Compare with the original in ONNX Runtime, and write nothing if they differ");
  fix.add_option("--expect", verify.expected,
                 "Verify against the framework's outputs, in the forms of --inputs")
      ->type_name("PATH")
      ->allow_extra_args(false);
  AddSampleOptions(fix, verify);
}

void AddVerifyArguments(CLI::App& command, Request& request) {
  command.add_option("first", request.input, "The model that is taken to be right")->required();
  command.add_option("second", request.verify.second_model, "The model to compare")->required();
  AddSampleOptions(command, request.verify);
  command
      .add_option("--input-shape", request.verify.options.input_shapes,
                  "Sizes of a random input, as in images=1x3x?x?")
      ->type_name("NAME=SHAPE")
      ->allow_extra_args(false)
      ->excludes("--inputs");
  command.add_flag("--json", request.json, "Print the result as JSON");
  command.add_flag("-q,--quiet", request.quiet, "Print nothing but errors");
  command.footer("Exit status: 0 equal; 1 different; 2 could not tell.");
}

std::vector<Subcommand> ListSubcommands(const CLI::App& app) {
  std::vector<Subcommand> subcommands;
  for (const CLI::App* command : app.get_subcommands({})) {
    Subcommand subcommand{command->get_name(), command->get_description()};
    for (const CLI::Option* option : command->get_options()) {
      Flag flag{{}, option->get_description(), option->get_items_expected_max() > 0};
      for (const std::string& name : option->get_snames()) flag.spellings.push_back("-" + name);
      for (const std::string& name : option->get_lnames()) flag.spellings.push_back("--" + name);
      if (!flag.spellings.empty()) subcommand.flags.push_back(std::move(flag));
    }
    subcommands.push_back(std::move(subcommand));
  }
  return subcommands;
}

int ParseAndRun(int argc, const char* const* argv) {
  CLI::App app("Repairs ONNX models that ONNX Runtime, TensorRT or OpenVINO refuse or misread.",
               "onnxmend");
  app.set_version_flag("--version", fmt::format("onnxmend {}", LibraryVersion()));
  app.footer(
      "Exit status: 0 no known blocker; 1 blockers remain; 2 an error, and no model was written.");
  app.require_subcommand(0, 1);
  Request request;
  std::map<const CLI::App*, Command> commands;
  auto add = [&](const std::string& name, const std::string& summary, Command run) -> CLI::App& {
    CLI::App* command = app.add_subcommand(name, summary);
    commands[command] = std::move(run);
    return *command;
  };

  CLI::App& fix = add("fix", "Repair a model", RunFix);
  AddModel(fix, request);
  AddOutputOptions(fix, request);
  AddRepairOptions(fix, request);
  AddVerifyToFix(fix, request.verify);

  CLI::App& check = add("check", "List every blocker, and whether fix repairs it", RunCheck);
  AddModel(check, request);
  AddRepairOptions(check, request);

  AddVerifyArguments(
      add("verify", "Run two models in ONNX Runtime and compare their outputs", RunVerify),
      request);

  add("ops", "List the foreign operators that are lowered, with their limits", RunOps)
      .add_flag("--markdown", request.markdown, "As the manual's table");

  CLI::App& show = add("show", "Print the graph with its symbolic shapes and blockers", RunShow);
  AddModel(show, request);
  show.add_option("--around", request.show.around, "Only the part around this node or value")
      ->type_name("NODE");
  show.add_option("--radius", request.show.radius, "How many edges to follow from there")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  show.add_flag("--dot", request.show.dot, "For Graphviz: pipe it into `dot -Tsvg`");

  AddPlugins(add("passes", "List the passes, in the order in which they run", RunPasses), request);
  CLI::App& targets = add(
      "targets", "List the targets' releases and rules, with the runtimes' messages", RunTargets);
  targets.add_option("target", request.target, "Only those of this target");
  AddPlugins(targets, request);
  auto complete = [&app](const Request& parsed) {
    fmt::print("{}", CompletionScript(parsed.input, ListSubcommands(app)));
    return kNoKnownBlocker;
  };
  add("completion", "Print the script that lets a shell complete this command", complete)
      .add_option("shell", request.input)
      ->check(CLI::IsMember({"bash", "zsh", "fish"}))
      ->required();

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : Fail(error.what());
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kError;
  }
  for (const std::string& plugin : request.plugins) {
    if (const absl::Status status = LoadPlugin(plugin, request.registry); !status.ok())
      return Fail(std::string(status.message()));
  }
  // Only now, since a plugin may have added it.
  if (request.target) {
    const absl::StatusOr<Target> target = request.registry.FindTarget(*request.target);
    if (!target.ok()) return Fail(std::string(target.status().message()));
    request.options.target = *target;
  }
  const absl::StatusOr<ExitStatus> status = commands.at(app.get_subcommands().front())(request);
  return status.ok() ? *status : Fail(std::string(status.status().message()));
}

}  // namespace

int Run(int argc, const char* const* argv) {
  SurviveFailedWrites();
  try {
    CleanUpWhenInterrupted();
    const int status = ParseAndRun(argc, argv);
    if (status == kError || (std::fflush(stdout) == 0 && std::ferror(stdout) == 0)) return status;
    return Fail("cannot write to standard output");
  } catch (const std::exception& error) {
    return Fail(error.what());
  }
}

}  // namespace onnxmend::cli
