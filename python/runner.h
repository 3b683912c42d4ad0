// Tensors and runtimes between Python and the library.
#pragma once

#include <nanobind/nanobind.h>

#include "onnxmend/verify.h"

namespace onnxmend::python {

// A tensor crosses as (ONNX's type number, shape, bytes or a list of bytes). These need the GIL.
Inputs ToInputs(nanobind::handle tensors_by_name);
Outputs ToOutputs(nanobind::handle tensor_lists_by_name);

// Calls Python from code that has released the GIL. Make and destroy it with the GIL held.
class PythonRunner {
 public:
  // `open` takes a path and whether to optimize, and returns a function from inputs to outputs.
  explicit PythonRunner(nanobind::object open) : open_(std::move(open)) {}

  Runner AsRunner(bool optimizes);
  // The library takes any failure for a model that does not run, but Ctrl-C must reach the user.
  void RethrowInterruption();

 private:
  template <typename Job>
  auto WithGil(Job job) -> absl::StatusOr<decltype(job())>;

  nanobind::object open_;
  std::exception_ptr interruption_;
};

}  // namespace onnxmend::python
