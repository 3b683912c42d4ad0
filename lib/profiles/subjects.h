// What a condition can ask about a node, apart from its types.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/operators.h"

namespace onnxmend {

// All that a subject is. A list has an entry for each element, and a constant input has its state
// beside them. What is not known has none.
struct Entries {
  std::vector<std::string> words;
  std::vector<double> numbers;
};

// The numbers of a constant input are read only if `wants_numbers`.
Entries EntriesOf(Node node, const Schema& schema, std::string_view subject, bool wants_numbers);

// Nothing if the subject is neither an input nor an attribute.
std::optional<bool> IsAbsent(Node node, const Schema& schema, std::string_view subject);

// Whether a node of this schema can have the subject, with these values.
bool CanBe(const Schema& schema, std::string_view subject, const std::vector<std::string>& words,
           bool are_numbers);

// Its position, or -1.
int InputNamed(const Schema& schema, std::string_view name);

}  // namespace onnxmend
