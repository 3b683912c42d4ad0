#include <algorithm>

#include "lib/ir/storage.h"

namespace onnxmend {

std::optional<Ints> Facts::static_shape() const {
  if (kind != ValueKind::kTensor || !shape || std::ranges::any_of(*shape, &Dim::expr))
    return std::nullopt;
  Ints sizes;
  sizes.reserve(shape->size());
  for (Dim dim : *shape) sizes.push_back(*dim.constant());
  return sizes;
}

std::string_view Value::name() const { return impl_ ? impl_->name : std::string_view(); }
Node Value::producer() const { return Node(impl_ ? impl_->producer : nullptr); }
int Value::index() const { return impl_ ? impl_->index : 0; }
Graph Value::graph() const { return Graph(impl_ ? impl_->graph : nullptr); }
int Value::use_count() const { return impl_ ? static_cast<int>(impl_->readers.size()) : 0; }
bool Value::is_input() const { return impl_ && impl_->is_input; }
bool Value::is_output() const { return impl_ && impl_->output_uses > 0; }
std::optional<Tensor> Value::initializer() const {
  return impl_ ? impl_->initializer : std::nullopt;
}
bool Value::is_literal() const { return impl_ && (IsWeight(*impl_) || producer().Is("Constant")); }

std::vector<Use> Value::uses() const {
  std::vector<Use> uses;
  if (!impl_) return uses;
  for (auto [node, index] : impl_->readers) {
    if (node != node->graph->end) uses.push_back({Node(node), index});
  }
  return uses;
}

std::vector<int> Value::output_positions() const {
  std::vector<int> positions;
  if (!is_output()) return positions;
  for (auto [node, index] : impl_->readers) {
    if (node == impl_->graph->end) positions.push_back(index);
  }
  std::ranges::sort(positions);
  return positions;
}

std::optional<int> Value::rank() const {
  const Facts& known = facts();
  if (known.kind != ValueKind::kTensor || !known.shape) return std::nullopt;
  return static_cast<int>(known.shape->size());
}

bool Value::follows_from_input_shapes() const {
  return !impl_ || constant() || !impl_->elements_from_data;
}

std::optional<Ints> Value::ints() const {
  const std::optional<Tensor>& tensor = constant();
  if (!tensor || !tensor->is_numeric() || IsFloat(tensor->dtype())) return std::nullopt;
  return tensor->ints();
}

std::optional<double> Value::number() const {
  const std::optional<Tensor>& tensor = constant();
  if (!tensor || !tensor->is_numeric() || tensor->size() != 1) return std::nullopt;
  return tensor->FloatAt(0);
}

const DeclaredType& Value::declared_type() const {
  static const DeclaredType kNothing;
  return impl_ && impl_->declaration ? impl_->declaration->type : kNothing;
}

void Value::Declare(DeclaredType type) const {
  if (type == declared_type()) return;
  if (!impl_->declaration) {
    impl_->declaration = NewDeclaration(*impl_->graph->model, {.value = impl_});
    impl_->graph->value_info.push_back(impl_->declaration);
  }
  impl_->declaration->type = std::move(type);
  impl_->declaration->encoded_type.reset();
  // Only what the model's own inputs declare is a fact.
  if (impl_->is_input && impl_->graph == impl_->graph->model->graph) {
    for (ValueImpl* input : impl_->graph->inputs) {
      input->has_facts = false;
      MarkReadersStale(*input);
    }
  }
}

void Value::SetName(std::string name) const {
  impl_->name = std::move(name);
  ++impl_->graph->model->edits;
}

void Value::ReplaceAllUsesWith(Value other) const {
  if (other == *this) return;
  while (!impl_->readers.empty()) {
    auto [node, index] = impl_->readers.back();
    Node(node).SetInput(index, other);
  }
}

}  // namespace onnxmend
