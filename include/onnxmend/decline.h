// How a pattern, a rule or a shape function gives up.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/format.h>

#pragma GCC visibility push(default)
namespace onnxmend {

enum class DeclineKind : uint8_t {
  // No exact rewrite is known for this form.
  kNoRewrite,
  // A type or a rank is not known. Repairing what computes the value may bring it to light.
  kNotInferred,
  // The reason ends with what the user can do.
  kAdvised,
  // The target would not take the rewrite's result either.
  kIllegalResult,
  // The pattern threw a std::logic_error.
  kBug,
};

// Ends the running pattern and discards what it built. The driver catches it, so a pattern needs no
// status checks. The user sees the reason if the node stays a blocker.
class Declined : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  Declined(DeclineKind kind, const std::string& reason) : std::runtime_error(reason), kind_(kind) {}

  DeclineKind kind() const { return kind_; }

 private:
  DeclineKind kind_ = DeclineKind::kNoRewrite;
};

template <typename... Arguments>
[[noreturn]] void Decline(DeclineKind kind, fmt::format_string<Arguments...> reason,
                          Arguments&&... arguments) {
  throw Declined(kind, fmt::format(reason, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
[[noreturn]] void Decline(fmt::format_string<Arguments...> reason, Arguments&&... arguments) {
  Decline(DeclineKind::kNoRewrite, reason, std::forward<Arguments>(arguments)...);
}

template <typename... Arguments>
void Require(bool condition, DeclineKind kind, fmt::format_string<Arguments...> reason,
             Arguments&&... arguments) {
  if (!condition) Decline(kind, reason, std::forward<Arguments>(arguments)...);
}

template <typename... Arguments>
void Require(bool condition, fmt::format_string<Arguments...> reason, Arguments&&... arguments) {
  if (!condition) Decline(reason, std::forward<Arguments>(arguments)...);
}

}  // namespace onnxmend
#pragma GCC visibility pop
