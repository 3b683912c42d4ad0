#include "cli/completion.h"

#include <map>
#include <set>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/profiles/profile.h"
#include "onnxmend/mend.h"

namespace onnxmend::cli {
namespace {

using Choices = std::map<std::string, std::set<std::string>>;

// The words that may follow a flag or subcommand. After any other comes a file.
Choices ListChoices() {
  Choices choices = {{"--roi-align", {"aligned", "unaligned"}},
                     {"completion", {"bash", "fish", "zsh"}}};
  for (const Target& target : KnownReleases()) {
    const std::string name = target.name();
    for (const char* word : {"-t", "--target", "targets"})
      choices[word].insert({name, name.substr(0, name.find('-'))});
  }
  for (const Assumption& known : KnownAssumptions()) choices["--assume"].emplace(known.name);
  const Registry registry = BuiltinPasses();
  for (const Pass& pass : registry.passes()) choices["--skip"].insert(pass.name);
  choices["--passes"] = choices["--skip"];
  choices["--passes"].insert("none");
  return choices;
}

std::string ForBash(const std::vector<Subcommand>& subcommands) {
  std::vector<std::string> names;
  std::string flags;
  for (const Subcommand& subcommand : subcommands) {
    names.push_back(subcommand.name);
    flags += fmt::format("      {}) candidates='", subcommand.name);
    for (const Flag& flag : subcommand.flags)
      flags += fmt::format(" {}", fmt::join(flag.spellings, " "));
    flags += "' ;;\n";
  }
  std::string values;
  for (const auto& [word, choices] : ListChoices())
    values += fmt::format("      {}) candidates='{}' ;;\n", word, fmt::join(choices, " "));
  return fmt::format(R"(_onnxmend() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} candidates=
  # Bash makes three words of --flag=value.
  [[ $word != '=' ]] || word=
  [[ $before != '=' ]] || before=${{COMP_WORDS[COMP_CWORD - 2]}}
  if ((COMP_CWORD == 1)); then
    candidates='{} --help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  else
    case $before in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$candidates" -- "$word"))
}}
complete -o default -F _onnxmend onnxmend
)",
                     fmt::join(names, " "), flags, values);
}

std::string Quoted(const std::string& text) {
  const std::string line = text.substr(0, text.find('\n'));
  return "'" + absl::StrReplaceAll(line, {{"\\", "\\\\"}, {"'", "\\'"}}) + "'";
}

std::string ForFish(const std::vector<Subcommand>& subcommands) {
  const Choices choices = ListChoices();
  auto offer = [&](const std::string& word) {
    return choices.contains(word) ? fmt::format(" -f -a '{}'", fmt::join(choices.at(word), " "))
                                  : "";
  };
  std::string script;
  for (const Subcommand& subcommand : subcommands) {
    script += fmt::format("complete -c onnxmend -n __fish_use_subcommand -f -a {} -d {}\n",
                          subcommand.name, Quoted(subcommand.summary));
    const std::string within =
        fmt::format("complete -c onnxmend -n '__fish_seen_subcommand_from {}'", subcommand.name);
    if (choices.contains(subcommand.name)) script += within + offer(subcommand.name) + '\n';
    for (const Flag& flag : subcommand.flags) {
      script += within;
      for (const std::string& spelling : flag.spellings)
        script +=
            spelling.starts_with("--") ? " -l " + spelling.substr(2) : " -s " + spelling.substr(1);
      script += fmt::format("{}{} -d {}\n", flag.takes_value ? " -r" : "",
                            offer(flag.spellings.back()), Quoted(flag.summary));
    }
  }
  return script;
}

}  // namespace

std::string CompletionScript(std::string_view shell, const std::vector<Subcommand>& subcommands) {
  if (shell == "fish") return ForFish(subcommands);
  const std::string for_zsh =
      "(( $+functions[compdef] )) || { autoload -U compinit && compinit; }\n"
      "autoload -U +X bashcompinit && bashcompinit\n";
  return (shell == "zsh" ? for_zsh : "") + ForBash(subcommands);
}

}  // namespace onnxmend::cli
