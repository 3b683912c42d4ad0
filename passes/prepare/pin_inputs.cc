#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "passes/passes.h"
#include "passes/prepare/shape_syntax.h"

namespace onnxmend {
namespace {

using Size = DeclaredType::Size;

template <typename... Arguments>
absl::Status Invalid(const std::string& option, fmt::format_string<Arguments...> problem,
                     Arguments&&... arguments) {
  return absl::InvalidArgumentError(fmt::format(
      "--input-shape {}: {}", option, fmt::format(problem, std::forward<Arguments>(arguments)...)));
}

// A name that the pinned input gave to a size, and what it now stands for in all inputs.
using Renames = std::map<std::string, Size>;

absl::Status Pin(Graph graph, const std::string& option, Renames& renames) {
  const size_t equals = option.rfind('=');
  if (equals == std::string::npos) return Invalid(option, "write it as NAME=1x3xHxW");
  const Values inputs = graph.inputs();
  const auto input = std::ranges::find(inputs, option.substr(0, equals), &Value::name);
  if (input == inputs.end()) return Invalid(option, "the model has no input of that name");

  DeclaredType type = input->declared_type();
  if (type.kind != ValueKind::kTensor) return Invalid(option, "that input is not a tensor");
  const absl::StatusOr<std::vector<Size>> sizes = prepare::ParseShape(
      option.substr(equals + 1), type.shape ? std::optional(type.shape->size()) : std::nullopt);
  if (!sizes.ok()) return Invalid(option, "{}", std::string(sizes.status().message()));
  if (!type.shape) type.shape.emplace(sizes->size());

  for (size_t i = 0; i < sizes->size(); ++i) {
    const Size& size = (*sizes)[i];
    if (size == Size()) continue;
    Size& old = (*type.shape)[i];
    if (const auto* fixed = std::get_if<int64_t>(&old); fixed && *fixed >= 0 && old != size) {
      return Invalid(option, "axis {} of that input is fixed at {}", i, *fixed);
    }
    const auto* name = std::get_if<std::string>(&old);
    if (name && renames.try_emplace(*name, size).first->second != size) {
      return Invalid(option, "the size '{}' is given two values", *name);
    }
    old = size;
  }
  input->Declare(std::move(type));
  return absl::OkStatus();
}

DeclaredType Renamed(DeclaredType type, const Renames& renames) {
  for (size_t i = 0; type.shape && i < type.shape->size(); ++i) {
    const auto* name = std::get_if<std::string>(&(*type.shape)[i]);
    if (name && renames.contains(*name)) (*type.shape)[i] = renames.at(*name);
  }
  return type;
}

void RenameOutputs(Graph graph, const Renames& renames) {
  for (int i = 0; i < graph.num_outputs(); ++i)
    graph.DeclareOutput(i, Renamed(graph.output_type(i), renames));
}

// ONNX Runtime takes sizes of one name for equal, so a name that stands for several must go.
int SeparateSharedNames(Graph graph) {
  std::map<std::string, std::vector<Dim>> sizes_by_name;
  for (Value input : graph.inputs()) {
    // A weight has the shape of its data, whatever is declared.
    const auto& declared = input.declared_type().shape;
    if (!declared || input.rank() != std::ssize(*declared)) continue;
    for (size_t i = 0; i < declared->size(); ++i) {
      const auto* name = std::get_if<std::string>(&(*declared)[i]);
      if (name && !name->empty()) sizes_by_name[*name].push_back((*input.shape())[i]);
    }
  }
  Renames ambiguous;
  for (const auto& [name, sizes] : sizes_by_name) {
    if (std::ranges::count(sizes, sizes.front()) < std::ssize(sizes)) ambiguous[name] = {};
  }
  for (Value input : ambiguous.empty() ? Values() : graph.inputs()) {
    DeclaredType type = input.declared_type();
    for (size_t i = 0; type.shape && i < type.shape->size(); ++i) {
      const auto* name = std::get_if<std::string>(&(*type.shape)[i]);
      if (name && ambiguous.contains(*name))
        (*type.shape)[i] = fmt::format("{}_{}", input.name(), i);
    }
    input.Declare(std::move(type));
  }
  RenameOutputs(graph, ambiguous);
  return static_cast<int>(ambiguous.size());
}

absl::StatusOr<bool> PinAll(PassContext& context) {
  const Graph graph = context.model().graph();
  const int separated = SeparateSharedNames(graph);
  context.Record("name of several different sizes replaced", separated);

  Renames renames;
  for (const std::string& option : context.options().input_shapes) {
    if (absl::Status status = Pin(graph, option, renames); !status.ok()) return status;
  }
  // A new name may be another size's old one, which must then not be renamed again.
  for (Value input : renames.empty() ? Values() : graph.inputs()) {
    auto is_pinned = [&](const std::string& option) {
      return option.starts_with(std::string(input.name()) + "=");
    };
    if (std::ranges::none_of(context.options().input_shapes, is_pinned))
      input.Declare(Renamed(input.declared_type(), renames));
  }
  RenameOutputs(graph, renames);
  return separated > 0 || !context.options().input_shapes.empty();
}

}  // namespace

Pass PinInputs() {
  return {
      "pin-inputs",
      "Applies --input-shape, and gives sizes that only share a placeholder names of their own.",
      PinAll, Pass::Stage::kPrepare};
}

}  // namespace onnxmend
