// The command line's grammar.
#include "cli/grammar.h"

#include <map>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "cli/arguments.h"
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
  CLI::App app(
      "Repairs ONNX models that ONNX Runtime, TensorRT, OpenVINO or OpenCV refuse or misread.",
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

  AddFixArguments(add("fix", "Repair or edit a model", RunFix), request);
  AddCheckArguments(add("check", "List every blocker, and whether fix repairs it", RunCheck),
                    request);
  AddVerifyArguments(
      add("verify", "Run two models in ONNX Runtime and compare their outputs", RunVerify),
      request);
  AddReduceArguments(
      add("reduce", "Shrink a model while a command or a runtime still fails on it", RunReduce),
      request);
  AddDiffArguments(
      add("diff", "List what differs between two models, whatever their nodes are named", RunDiff),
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
