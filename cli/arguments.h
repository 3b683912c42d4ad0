// The options of each subcommand, in the groups that --help shows.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/commands.h"

namespace onnxmend::cli {

void AddPlugins(CLI::App& command, Request& request);
// The model, its target and plugins.
void AddModel(CLI::App& command, Request& request);

void AddFixArguments(CLI::App& command, Request& request);
void AddCheckArguments(CLI::App& command, Request& request);
void AddVerifyArguments(CLI::App& command, Request& request);
void AddReduceArguments(CLI::App& command, Request& request);
void AddDiffArguments(CLI::App& command, Request& request);

}  // namespace onnxmend::cli
