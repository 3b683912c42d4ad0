#include "python/runner.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace onnxmend::python {
namespace {

namespace nb = nanobind;

std::string ToString(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

Tensor ToTensor(nb::handle parts) {
  const DType dtype = ToDType(nb::cast<int64_t>(parts[0]));
  Ints shape = nb::cast<Ints>(parts[1]);
  if (dtype != DType::kString)
    return Tensor::FromBytes(dtype, std::move(shape), ToString(parts[2]));
  std::vector<std::string> strings;
  for (nb::handle item : nb::object(parts[2])) strings.push_back(ToString(item));
  return Tensor::FromStrings(std::move(shape), std::move(strings));
}

nb::tuple FromTensor(const Tensor& tensor) {
  nb::list strings;
  for (const std::string& text : tensor.strings())
    strings.append(nb::bytes(text.data(), text.size()));
  const nb::object data = tensor.dtype() == DType::kString
                              ? nb::object(strings)
                              : nb::bytes(tensor.bytes().data(), tensor.bytes().size());
  return nb::make_tuple(static_cast<int>(tensor.dtype()), tensor.shape(), data);
}

nb::dict FromInputs(const Inputs& inputs) {
  nb::dict tensors;
  for (const auto& [name, tensor] : inputs) tensors[name.c_str()] = FromTensor(tensor);
  return tensors;
}

void DeleteWithGil(nb::object* object) {
  const nb::gil_scoped_acquire gil;
  delete object;
}

}  // namespace

Inputs ToInputs(nb::handle tensors_by_name) {
  Inputs inputs;
  for (const auto& [name, parts] : nb::cast<nb::dict>(tensors_by_name))
    inputs.emplace(nb::cast<std::string>(name), ToTensor(parts));
  return inputs;
}

Outputs ToOutputs(nb::handle tensor_lists_by_name) {
  Outputs outputs;
  for (const auto& [name, list] : nb::cast<nb::dict>(tensor_lists_by_name)) {
    std::vector<Tensor>& tensors = outputs[nb::cast<std::string>(name)];
    for (nb::handle parts : list) tensors.push_back(ToTensor(parts));
  }
  return outputs;
}

template <typename Job>
auto PythonRunner::WithGil(Job job) -> absl::StatusOr<decltype(job())> {
  const nb::gil_scoped_acquire gil;
  if (interruption_) return absl::CancelledError("interrupted");
  try {
    return job();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) interruption_ = std::current_exception();
    using enum absl::StatusCode;
    return absl::Status(error.matches(PyExc_NotImplementedError) ? kUnimplemented
                        : error.matches(PyExc_TimeoutError)      ? kDeadlineExceeded
                                                                 : kFailedPrecondition,
                        nb::str(error.value()).c_str());
  }
}

Runner PythonRunner::AsRunner(bool optimizes) {
  return [this, optimizes](const std::filesystem::path& model) {
    return WithGil([&]() -> Session {
      const std::shared_ptr<nb::object> session(new nb::object(open_(model, optimizes)),
                                                DeleteWithGil);
      return [this, session](const Inputs& inputs) {
        return WithGil([&] { return ToOutputs((*session)(FromInputs(inputs))); });
      };
    });
  };
}

void PythonRunner::RethrowInterruption() {
  if (interruption_) std::rethrow_exception(interruption_);
}

}  // namespace onnxmend::python
