#include "lib/edit/edits.h"

#include <map>

#include <fmt/format.h>

#include "lib/edit/settings.h"
#include "lib/ir/words.h"
#include "lib/rewrite/finalize.h"
#include "lib/rewrite/patch.h"
#include "lib/shapes/inference.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace edit {
namespace {

class Editor {
 public:
  Editor(Model& model, const Options& options, const Repairer& repair, std::vector<Change>& changes)
      : model_(model), graph_(model.graph()), rest_(options), repair_(repair), changes_(changes) {}

  Options Run() {
    const Baseline baseline(model_);
    Cut();
    for (const std::string& text : std::exchange(rest_.input_values, {}))
      Fix({"--input-value", text});
    Retype();
    Rename();
    ForgetFacts(model_.impl());
    CompleteStructure(model_, baseline, rest_.target, [](std::string_view /*what*/) {});
    AssignNames(model_);
    return rest_;
  }

 private:
  template <typename... Arguments>
  void Record(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    changes_.push_back({"edit", fmt::format(format, std::forward<Arguments>(arguments)...), 1});
  }

  int OutputCount() const { return static_cast<int>(graph_.impl()->outputs.size()); }

  std::vector<std::string> Interface(bool with_outputs) const {
    std::vector<std::string> names;
    for (Value input : graph_.inputs()) names.emplace_back(input.name());
    for (int i = 0; with_outputs && i < OutputCount(); ++i)
      names.emplace_back(graph_.output_name(i));
    return names;
  }

  Value InputNamed(std::string_view name) const {
    const Values inputs = graph_.inputs();
    const auto found = std::ranges::find(inputs, name, &Value::name);
    return found == inputs.end() ? Value() : *found;
  }

  // A node's name stands for its results.
  Values Find(std::string_view option, const std::vector<std::string>& names) const {
    Values found;
    for (const std::string& name : names) {
      Values values = graph_.inputs();
      std::ranges::copy(graph_.initializers(), std::back_inserter(values));
      Values of_node;
      for (Node node : graph_.AllNodes()) {
        std::ranges::copy_if(node.outputs(), std::back_inserter(values),
                             [](Value v) { return static_cast<bool>(v); });
        if (node.name() == name && !name.empty()) of_node = node.outputs();
      }
      std::ranges::stable_partition(values, [&](Value value) { return value.graph() == graph_; });
      const auto match = std::ranges::find(values, name, &Value::name);
      const Setting setting = {option, name};
      if (match == values.end() && of_node.empty()) {
        std::vector<std::string> known;
        for (Value value : values) known.emplace_back(value.name());
        setting.Fail("there is no such value" + OfferNearest(name, known));
      }
      for (Value value : match == values.end() ? of_node : Values{*match}) {
        if (value && value.graph() != graph_)
          setting.Fail(fmt::format("it lies inside the {} that gives '{}'",
                                   value.graph().parent().op_type(),
                                   value.graph().parent().output().name()));
        if (value && std::ranges::count(found, value) == 0) found.push_back(value);
      }
    }
    return found;
  }

  void Cut() {
    const Values starts = Find("--from", std::exchange(rest_.from_values, {}));
    const Values ends = Find("--to", std::exchange(rest_.to_values, {}));
    const Values exposed = Find("--add-output", std::exchange(rest_.add_outputs, {}));
    Values all = starts;
    for (const Values* more : {&ends, &exposed}) all.insert(all.end(), more->begin(), more->end());
    const DeclaredTypes types = TypesToDeclare(model_, all, repair_);

    std::vector<std::pair<Value, Declaration>> outputs;
    for (Value value : Values(all.begin() + std::ssize(starts), all.end()))
      outputs.emplace_back(value, DeclarationOf(value, types.at(value)));
    if (!ends.empty()) SetOutputs(*graph_.impl(), {});
    for (const auto& [value, declaration] : outputs) {
      if (value.is_output()) continue;
      AddGraphOutput(*graph_.impl(), value.impl(), declaration);
      Record("'{}' made an output", value.name());
    }
    Values inputs;
    for (Value value : starts) inputs.push_back(MakeInput(value, types.at(value)));
    if (!starts.empty() || !ends.empty()) DropWhatIsCutOff(inputs);
  }

  Value MakeInput(Value value, const DeclaredType& type) {
    if (value.is_input()) return value;
    if (type.dtype == DType::kUnknown)
      Setting{"--from", std::string(value.name())}.Fail(
          "its type is not known; declare it in the file");
    ValueImpl& input =
        *graph_.impl()->inputs.emplace_back(NewValue(*graph_.impl(), value.impl()->name));
    input.is_input = true;
    input.declaration =
        NewDeclaration(model_.impl(), {.name = input.name, .type = type, .value = &input});
    value.ReplaceAllUsesWith(Value(&input));
    Record("'{}' made an input", input.name);
    return Value(&input);
  }

  void DropWhatIsCutOff(const Values& wanted) {
    const std::vector<Node> nodes = graph_.nodes();
    for (size_t i = nodes.size(); i-- > 0;) {
      auto is_read = [](Value output) { return output.use_count() > 0; };
      if (std::ranges::none_of(nodes[i].outputs(), is_read)) nodes[i].Erase();
    }
    for (Value input : graph_.inputs()) {
      if (input.use_count() > 0 || std::ranges::count(wanted, input) > 0) continue;
      if (!input.initializer()) Record("input '{}' dropped", input.name());
      DropInput(input);
    }
    graph_.EraseUnusedInitializers();
  }

  void DropInput(Value input) {
    input.impl()->erased = true;
    std::erase(graph_.impl()->inputs, input.impl());
    std::erase_if(rest_.input_shapes, [&](const std::string& shape) {
      return shape.starts_with(std::string(input.name()) + "=");
    });
  }

  void Fix(const Setting& setting) {
    const auto [name, text] = setting.Sides(Interface(false));
    const Value input = InputNamed(name);
    const Tensor tensor = ParseValue(setting, text, input.declared_type());
    input.ReplaceAllUsesWith(Value(AddInitializer(*graph_.impl(), tensor, name)));
    DropInput(input);
    Record("input '{}' fixed at {}", name, text);
  }

  Value AddCast(Value value, DType dtype, NodeImpl& before) {
    NodeImpl& cast = *NewNode(*graph_.impl(), "Cast");
    cast.opset = model_.opset() >= 6 ? model_.opset() : Builder::kOpset;
    cast.origin = std::make_shared<Origin>();
    cast.attributes = {{"to", dtype}};
    Node(&cast).SetInput(0, value);
    LinkBefore(cast, before);
    return Value(AddOutput(cast));
  }

  void Retype() {
    std::map<std::string, DType> wanted;
    const DType floats = rest_.precision == Precision::kFloat16    ? DType::kFloat16
                         : rest_.precision == Precision::kBFloat16 ? DType::kBFloat16
                                                                   : DType::kFloat32;
    auto offer = [&](std::string_view name, const DeclaredType& type) {
      const int bits = floats == DType::kFloat32 ? 16 : 32;
      if (type.kind == ValueKind::kTensor && IsFloat(type.dtype) && BitWidth(type.dtype) == bits)
        wanted[std::string(name)] = floats;
    };
    if (rest_.convert_io && rest_.precision != Precision::kAsItIs) {
      rest_.convert_io = false;
      for (Value input : graph_.inputs()) {
        if (!input.initializer()) offer(input.name(), input.declared_type());
      }
      for (int i = 0; i < OutputCount(); ++i) offer(graph_.output_name(i), graph_.output_type(i));
    }
    for (const std::string& text : std::exchange(rest_.retype, {})) {
      const Setting setting = {"--retype", text};
      const auto [name, type] = setting.Sides(Interface(true));
      wanted[name] = ParseType(setting, type);
    }
    for (const auto& [name, dtype] : wanted) Retype(name, dtype);
  }

  void Retype(const std::string& name, DType dtype) {
    auto changed = [&](DeclaredType type) {
      if (type.kind != ValueKind::kTensor || type.optional || InputNamed(name).initializer())
        Setting{"--retype", name}.Fail("only a tensor that is no weight can take another type");
      type.dtype = dtype;
      return type;
    };
    const Value input = InputNamed(name);
    if (input && input.declared_type().dtype != dtype) {
      const std::vector<Use> uses = input.uses();
      const Value inner = AddCast(input, input.declared_type().dtype, *graph_.impl()->first);
      for (const Use use : uses) use.node.SetInput(use.index, inner);
      for (int i = 0; Value output : graph_.outputs()) {
        if (output == input && graph_.output_name(i) != name) graph_.SetOutput(i, inner);
        ++i;
      }
      input.Declare(changed(input.declared_type()));
    }
    for (int i = 0; i < OutputCount(); ++i) {
      if (graph_.output_name(i) != name || graph_.output_type(i).dtype == dtype) continue;
      graph_.DeclareOutput(i, changed(graph_.output_type(i)));
      if (!input) graph_.SetOutput(i, AddCast(graph_.output(i), dtype, *graph_.impl()->end));
    }
    Record("'{}' made {}", name, Name(dtype));
  }

  // All at once, so that two names can be swapped.
  void Rename() {
    const std::vector<std::string> old_names = Interface(true);
    std::map<std::string, std::string> renames;
    const std::vector<std::string> texts = std::exchange(rest_.rename, {});
    for (const std::string& text : texts) {
      const Setting setting = {"--rename", text};
      const auto [old, now] = setting.Sides(old_names);
      if (now.empty()) setting.Fail("the new name is missing");
      if (now.find('=') != std::string::npos) setting.Fail("give --rename once for each name");
      if (renames.try_emplace(old, now).first->second != now) setting.Fail("it is given two names");
    }
    auto renamed = [&](const std::string& name) {
      return renames.contains(name) ? renames.at(name) : name;
    };
    for (const auto& [old, now] : renames) {
      for (const std::string& other : old_names) {
        if (other != old && renamed(other) == now)
          Setting{"--rename", old + "=" + now}.Fail("another input or output has that name");
      }
      Record("'{}' renamed '{}'", old, now);
    }
    for (ValueImpl* input : graph_.impl()->inputs) input->name = renamed(input->name);
    for (Declaration* output : graph_.impl()->outputs) output->name = renamed(output->name);
    for (std::string& shape : rest_.input_shapes) {
      const std::string name = shape.substr(0, shape.rfind('='));
      if (!InputNamed(name)) shape.replace(0, name.size(), renamed(name));
    }
    for (std::string& bound : rest_.bounds) {
      const std::string name = bound.substr(0, bound.find_first_of("[="));
      bound.replace(0, name.size(), renamed(name));
    }
  }

  Model& model_;
  Graph graph_;
  Options rest_;
  const Repairer& repair_;
  std::vector<Change>& changes_;
};

}  // namespace
}  // namespace edit

Options ApplyEdits(Model& model, const Options& options, const Repairer& repair,
                   std::vector<Change>& changes) {
  const bool has_edits = options.convert_io || !options.from_values.empty() ||
                         !options.to_values.empty() || !options.add_outputs.empty() ||
                         !options.input_values.empty() || !options.rename.empty() ||
                         !options.retype.empty();
  return has_edits ? edit::Editor(model, options, repair, changes).Run() : options;
}

}  // namespace onnxmend
