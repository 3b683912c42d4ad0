#include "lib/ir/clone.h"
#include "lib/ir/storage.h"

namespace onnxmend {

Model::Model(std::unique_ptr<ModelImpl> impl) : impl_(std::move(impl)) {}
Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

Model Model::Clone() const {
  auto copy = std::make_unique<ModelImpl>();
  copy->ir_version = impl_->ir_version;
  copy->imports = impl_->imports;
  copy->producer_name = impl_->producer_name;
  copy->producer_version = impl_->producer_version;
  copy->has_training_info = impl_->has_training_info;
  copy->encoded = impl_->encoded;
  copy->buffers = impl_->buffers;
  copy->source_path = impl_->source_path;
  copy->external_files = impl_->external_files;
  copy->trust_declared_shapes = impl_->trust_declared_shapes;
  copy->added_operators = impl_->added_operators;
  copy->avoided = impl_->avoided;
  copy->functions = impl_->functions;
  copy->function_index = impl_->function_index;

  Cloner cloner;
  copy->graph = cloner.CloneGraph(*impl_->graph, *copy, 0);
  for (Function& function : copy->functions) {
    function.body = cloner.CloneGraph(*function.body, *copy, 0);
    for (Attribute& fallback : function.defaults) {
      if (const auto* graph = fallback.get<Graph>()) {
        fallback = {fallback.name(), Graph(cloner.CloneGraph(*graph->impl(), *copy, 1))};
      }
    }
  }
  return Model(std::move(copy));
}

Graph Model::graph() const { return Graph(impl_->graph); }
int64_t Model::ir_version() const { return impl_->ir_version; }
int Model::opset(std::string_view domain) const { return ImportedVersion(impl_->imports, domain); }
std::string_view Model::producer_name() const { return impl_->producer_name; }
std::string_view Model::producer_version() const { return impl_->producer_version; }
bool Model::has_functions() const { return !impl_->functions.empty(); }

bool Model::MayContain(std::string_view op_type) const {
  const auto found = impl_->census.find(absl::string_view(op_type.data(), op_type.size()));
  return found != impl_->census.end() && found->second > 0;
}

void Model::set_ir_version(int64_t version) {
  // From version 4 on, a caller could override the weights that older files must list as inputs.
  if (impl_->ir_version < 4 && version >= 4) graph().FreezeInitializers();
  impl_->ir_version = version;
}

}  // namespace onnxmend
