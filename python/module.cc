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
#include "lib/embed/reduce_json.h"
#include "lib/pipeline/edited.h"
#include "lib/verify/read_samples.h"
#include "onnxmend/diff.h"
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

// The samples are of the interface that the edits among `repair` give the model.
std::vector<Sample> FitSamples(const Model& model, const Options& repair, const nb::list& samples) {
  std::vector<Sample> fitted;
  if (samples.empty()) return fitted;
  Model edited = model.Clone();
  ValueOf(Edit(edited, repair, BuiltinPasses()));
  for (nb::handle sample : samples) {
    fitted.push_back(ValueOf(FitSample(edited, {fmt::format("sample {}", fitted.size()),
                                                ToInputs(sample[0]), ToOutputs(sample[1])})));
  }
  return fitted;
}

Options Measuring(Options repair, PythonRunner& runner, const std::vector<Sample>& samples) {
  if (!samples.empty()) repair.measure_peaks = MeasurePeaks(runner.AsRunner(false), samples);
  return repair;
}

// The runner's own reason to stop goes before any that follows from it.
template <typename Job>
auto Unlocked(PythonRunner& runner, Job job) {
  auto result = [&] {
    const nb::gil_scoped_release unlocked;
    return job();
  }();
  runner.RethrowInterruption();
  return ValueOf(std::move(result));
}

Texts MendModel(Model& model, std::string_view text, nb::object open, const nb::list& samples) {
  PythonRunner runner(std::move(open));
  const Options plain = ValueOf(OptionsFromJson(text));
  const Options options = Measuring(plain, runner, FitSamples(model, plain, samples));
  const Report report = Unlocked(runner, [&] { return Mend(model, options); });
  return {report.ToText(), report.ToJson()};
}

Texts CheckModel(const Model& model, std::string_view options) {
  const Report report = ValueOf(Check(model, ValueOf(OptionsFromJson(options))));
  return {report.ToText(INT32_MAX), report.ToJson()};
}

// With `repair`, the options by which the second was made of the first.
Texts Compare(const Model& first, const Model& second, nb::object open, const nb::list& samples,
              std::optional<double> atol, std::optional<double> rtol,
              std::optional<double> norm_tol, uint64_t seed, std::vector<std::string> input_shapes,
              const std::optional<std::string>& repair, const std::optional<std::string>& runtime,
              const std::string& python, double seconds) {
  const Options how = ValueOf(OptionsFromJson(repair.value_or("{}")));
  PythonRunner runner(std::move(open));
  VerifyOptions options{atol,
                        rtol,
                        FitSamples(first, how, samples),
                        seed,
                        std::move(input_shapes),
                        runner.AsRunner(true)};
  options.norm_tol = norm_tol;
  const Verification verification = Unlocked(runner, [&] {
    if (runtime) options.runtime = ValueOf(LoadAdapter(*runtime, python, seconds));
    return repair ? VerifyRepair(first, second, Measuring(how, runner, options.samples),
                                 runner.AsRunner(false), options)
                  : Verify(first, second, runner.AsRunner(false), options);
  });
  return {verification.ToText(), verification.ToJson()};
}

std::pair<Model, Texts> ReduceModel(const Model& model, std::string_view text, nb::object open,
                                    const nb::list& samples, const nb::callable& on_try,
                                    const std::optional<nb::callable>& test,
                                    const std::string& python) {
  PythonRunner runner(std::move(open));
  ReduceOptions options = ValueOf(ReduceOptionsFromJson(text, model, python));
  options.comparing.samples = FitSamples(model, {}, samples);
  if (options.runtime) options.reference = runner.AsRunner(false);
  std::exception_ptr raised;
  auto with_gil = [&](auto job) {
    const nb::gil_scoped_acquire gil;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      return job();
    } catch (const nb::python_error&) {
      raised = std::current_exception();
      throw Error("interrupted");
    }
  };
  options.on_try = [&](int /*tries*/, int64_t /*nodes*/, const Model* smaller) {
    with_gil([&] {
      if (smaller) on_try(smaller->Clone());
    });
  };
  if (test) {
    options.test = [&](const fs::path& path) {
      return with_gil([&] { return nb::cast<std::optional<std::string>>((*test)(path)); });
    };
  }
  Reduction reduction = Unlocked(runner, [&] {
    absl::StatusOr<Reduction> result = Reduce(model, options);
    if (raised) std::rethrow_exception(raised);
    return result;
  });
  const Texts texts = {reduction.ToText(), reduction.ToJson()};
  return {std::move(reduction.model), texts};
}

Texts DiffModels(const Model& a, const Model& b) {
  const ModelDiff diff = ValueOf(Diff(a, b));
  return {diff.ToText(), diff.ToJson()};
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
      .def("diff", DiffModels, WithoutGil())
      .def("mend", MendModel)
      .def("reduce", ReduceModel, nb::arg("options"), nb::arg("open"), nb::arg("samples"),
           nb::arg("on_try"), nb::arg("test").none(), nb::arg("python"))
      .def("check", CheckModel, WithoutGil());
  module.def("compare", Compare, nb::arg("first"), nb::arg("second"), nb::arg("open"),
             nb::arg("samples"), nb::arg("atol").none(), nb::arg("rtol").none(),
             nb::arg("norm_tol").none(), nb::arg("seed"), nb::arg("input_shapes"),
             nb::arg("repair").none(), nb::arg("runtime").none(), nb::arg("python"),
             nb::arg("seconds"));
  module.def("run_command", RunCommand);
}

}  // namespace
}  // namespace onnxmend::python

NB_MODULE(_core, module) { onnxmend::python::Define(module); }  // NOLINT
