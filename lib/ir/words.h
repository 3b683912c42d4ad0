// For reading what people type.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxmend {

std::string_view Trimmed(std::string_view text);
// The pieces between separators, trimmed, without the empty ones.
std::vector<std::string_view> Pieces(std::string_view text, std::string_view separators);
// What stands before the first `separator`, trimmed. `text` keeps what follows it.
std::string_view TakeUntil(std::string_view& text, std::string_view separator);

// The known name that `typed` is most likely a slip for, whatever the case of its letters.
std::optional<std::string> NearestName(std::string_view typed,
                                       const std::vector<std::string>& known);
// "; the nearest: 'a', 'b', 'c'", to end an error. Empty if no name is known.
std::string OfferNearest(std::string_view typed, const std::vector<std::string>& known);

// In quotes, so that a shell reads it as it is.
std::string ShellWord(std::string_view text);

}  // namespace onnxmend
