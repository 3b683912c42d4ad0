#pragma once

#include <exception>
#include <new>

#include <absl/status/status.h>

namespace onnxmend {

// The library's entry points report every failure as a status.
template <typename Job>
auto WithoutExceptions(Job job) -> decltype(job()) {
  try {
    return job();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  } catch (...) {
    return absl::InternalError("an exception of an unknown type");
  }
}

}  // namespace onnxmend
