// A profile's text, cut into statements.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "lib/profiles/profile.h"

namespace onnxmend {

struct Statement {
  int line = 0;
  // The release under whose heading it stands.
  Version since;
  std::string keyword;
  std::vector<std::string_view> words;
  // What stands in quotes.
  std::string_view message;
  // The text of the last `source` before it.
  std::string_view source;
};

struct ProfileText {
  // `text` must outlive it. Throws ProfileError.
  ProfileText(std::string_view text, std::string where, bool is_builtin = false);

  // Throws a ProfileError that names the line.
  [[noreturn]] void Fail(int line, std::string_view fault) const;

  // A path, or what stands for one in messages.
  std::string where;
  bool is_builtin = false;
  // The runtime's name, and then other spellings. Empty in a file that is only included.
  std::vector<std::string_view> names;
  // The releases that it describes, oldest first, and the one that the bare name means.
  std::vector<Version> releases;
  std::optional<Version> usual;
  std::vector<Statement> statements;
};

// "10.3", "v10.3.0.26", or "10" with a minor number of -1.
std::optional<Version> ParseVersion(std::string_view text);

// "7" or "7-13". Throws std::invalid_argument.
std::pair<int, int> ParseRange(std::string_view text);

// Adds what a statement about the runtime says. Throws std::invalid_argument.
void ApplyStatement(const Statement& statement, const ProfileText& text, Profile& profile);

}  // namespace onnxmend
