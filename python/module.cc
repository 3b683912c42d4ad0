// onnxmend._core: the library as it is. The package around it gives it Python's manners.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "cli/grammar.h"
#include "lib/embed/options_json.h"
#include "lib/verify/read_samples.h"
#include "python/runner.h"

namespace onnxmend::python {
namespace {

namespace nb = nanobind;
namespace fs = std::filesystem;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
// For a person, and as JSON.
using Texts = std::pair<std::string, std::string>;

struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};

void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw Error(Printable(std::string(status.message())));
}

template <typename T>
T ValueOf(absl::StatusOr<T> result) {
  ThrowIfError(result.status());
  return *std::move(result);
}

Model ParseBytes(const nb::bytes& bytes) {
  const std::string_view view(bytes.c_str(), bytes.size());
  const nb::gil_scoped_release unlocked;
  return ValueOf(FromBytes(std::string(view)));
}

nb::bytes Serialize(const Model& model) {
  std::string bytes;
  {
    const nb::gil_scoped_release unlocked;
    bytes = ValueOf(ToBytes(model));
  }
  return nb::bytes(bytes.data(), bytes.size());
}

void SaveAs(const Model& model, const fs::path& path, std::optional<bool> external) {
  using enum WeightLayout;
  ThrowIfError(Save(model, path,
                    {!external   ? kAutomatic
                     : *external ? kExternalData
                                 : kSingleFile}));
}

std::vector<std::string> NamesOfNodes(const Model& model, std::string_view name) {
  std::vector<std::string> names;
  for (Node node : FindNodes(model, name))
    names.push_back(Printable(node.name().empty() ? node.output().name() : node.name()));
  return names;
}

Texts MendModel(Model& model, std::string_view options) {
  const Report report = ValueOf(Mend(model, ValueOf(OptionsFromJson(options))));
  return {report.ToText(), report.ToJson()};
}

Texts CheckModel(const Model& model, std::string_view options) {
  const Report report = ValueOf(Check(model, ValueOf(OptionsFromJson(options))));
  return {report.ToText(INT32_MAX), report.ToJson()};
}

// With `repair`, the options by which the second was made of the first.
Texts Compare(const Model& first, const Model& second, nb::object open, const nb::list& samples,
              std::optional<double> atol, std::optional<double> rtol, uint64_t seed,
              std::vector<std::string> input_shapes, const std::optional<std::string>& repair,
              const std::optional<std::string>& runtime, const std::string& python) {
  VerifyOptions options{atol, rtol, {}, seed, std::move(input_shapes)};
  for (nb::handle sample : samples) {
    const Sample given = {fmt::format("sample {}", options.samples.size()), ToInputs(sample[0]),
                          ToOutputs(sample[1])};
    options.samples.push_back(ValueOf(FitSample(first, given)));
  }
  PythonRunner runner(std::move(open));
  options.optimizing = runner.AsRunner(true);
  absl::StatusOr<Verification> result;
  {
    const nb::gil_scoped_release unlocked;
    if (runtime) options.runtime = ValueOf(LoadAdapter(*runtime, python));
    result = repair ? VerifyRepair(first, second, ValueOf(OptionsFromJson(*repair)),
                                   runner.AsRunner(false), options)
                    : Verify(first, second, runner.AsRunner(false), options);
  }
  runner.RethrowInterruption();
  const Verification verification = ValueOf(std::move(result));
  return {verification.ToText(), verification.ToJson()};
}

int RunCommand(const nb::list& arguments) {
  std::vector<const char*> argv;
  for (nb::handle argument : arguments) argv.push_back(nb::cast<nb::bytes>(argument).c_str());
  const int status = cli::Run(static_cast<int>(argv.size()), argv.data());
  std::fflush(stdout);
  return status;
}

void Define(nb::module_& module) {
  const nb::exception<Error> error(module, "Error");
  error.attr("__module__") = "onnxmend";
  module.attr("version") = LibraryVersion();

  nb::class_<Model>(module, "Model")
      .def_static(
          "load", [](const fs::path& path) { return ValueOf(Load(path)); }, WithoutGil())
      .def_static("parse", ParseBytes)
      .def("clone", &Model::Clone, WithoutGil())
      .def("serialize", Serialize)
      .def("save", SaveAs, nb::arg("path"), nb::arg("external_data").none(), WithoutGil())
      .def(
          "show", [](const Model& model) { return ValueOf(Show(model)); }, WithoutGil())
      .def("find_nodes", NamesOfNodes, WithoutGil())
      .def("correct_operator_name", CorrectOperatorName, WithoutGil())
      .def("find_difference", FindGraphDifference, WithoutGil())
      .def("mend", MendModel, WithoutGil())
      .def("check", CheckModel, WithoutGil());
  module.def("compare", Compare, nb::arg("first"), nb::arg("second"), nb::arg("open"),
             nb::arg("samples"), nb::arg("atol").none(), nb::arg("rtol").none(), nb::arg("seed"),
             nb::arg("input_shapes"), nb::arg("repair").none(), nb::arg("runtime").none(),
             nb::arg("python"));
  module.def("run_command", RunCommand);
}

}  // namespace
}  // namespace onnxmend::python

NB_MODULE(_core, module) { onnxmend::python::Define(module); }  // NOLINT
