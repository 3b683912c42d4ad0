#pragma once

#include <memory_resource>

namespace onnxmend {

// Gives large blocks in huge pages, where the system has them. A walk over a million nodes
// otherwise spends much of its time on page faults and on translating addresses.
std::pmr::memory_resource* HugePages();

}  // namespace onnxmend
