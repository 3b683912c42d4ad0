#include "fuzz/mutator.h"

#include <array>
#include <cmath>
#include <cstring>
#include <random>

#include <onnx/defs/schema.h>

#include "passes/foreign/lowerings.h"

namespace onnxmend::fuzz {
namespace {

using onnx::AttributeProto;
using onnx::GraphProto;
using onnx::NodeProto;
using onnx::TensorProto;

constexpr auto kExtremeIntegers =
    std::to_array<int64_t>({64, 1000, 65536, -65536, INT32_MAX, INT32_MIN, 1LL << 32, 1LL << 40,
                            1LL << 62, INT64_MAX, INT64_MIN});
constexpr auto kFloats =
    std::to_array<float>({0, 1, -1, 0.5, 2, 1e-30, 1e9, 1e30, -1e30, INFINITY, -INFINITY, NAN});
constexpr auto kWords = std::to_array<const char*>({"",
                                                    "constant",
                                                    "reflect",
                                                    "edge",
                                                    "wrap",
                                                    "nearest",
                                                    "linear",
                                                    "cubic",
                                                    "bilinear",
                                                    "none",
                                                    "add",
                                                    "sum",
                                                    "mean",
                                                    "max",
                                                    "avg",
                                                    "floor",
                                                    "SAME_UPPER",
                                                    "SAME_LOWER",
                                                    "VALID",
                                                    "half_pixel",
                                                    "align_corners",
                                                    "bidirectional",
                                                    "CRD",
                                                    "ij,jk->ik",
                                                    "...ii->...i",
                                                    "\x1B[2J\"\xFF"});
constexpr auto kCommonTypes = std::to_array<int>({1, 1, 1, 1, 7, 7, 9, 6, 10, 11, 2});

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, unsigned seed) : model_(model), random_(seed) {}

  void EditOnce() {
    graph_ = model_.mutable_graph();
    while (OneIn(2) && EnterSubgraph()) {
    }
    if (graph_->node().empty()) return AppendNode();
    position_ = Below(graph_->node_size());
    NodeProto& node = *graph_->mutable_node(position_);
    switch (Below(16)) {
      case 0:
        return MakeStandard(node);
      case 1:
        return MakeForeign(node);
      case 2:
        return AppendNode();
      case 3:
      case 4:
      case 5:
        return EditAttribute(node);
      case 6:
        return EditArity(node);
      case 7:
      case 8:
        return Rewire(node);
      case 9:
      case 10:
        return EditInput();
      case 11:
      case 12:
        return EditConstant();
      case 13:
        return EditOpset();
      case 14:
        return WrapInSubgraph(node);
      default:
        return WrapInFunction(node);
    }
  }

  bool OneIn(int count) { return Below(count) == 0; }

 private:
  int Below(int64_t count) { return static_cast<int>(random_() % count); }
  template <typename List>
  auto& Pick(List& list) {
    return *std::next(list.begin(), Below(std::ssize(list)));
  }
  int64_t Integer() { return OneIn(4) ? Pick(kExtremeIntegers) : Below(8) - 2; }
  int Type() { return OneIn(8) ? Below(28) : Pick(kCommonTypes); }
  std::string FreshName() { return "v" + std::to_string(Below(1 << 20)); }

  bool EnterSubgraph() {
    std::vector<GraphProto*> subgraphs;
    for (NodeProto& node : *graph_->mutable_node()) {
      for (AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) subgraphs.push_back(attribute.mutable_g());
      }
    }
    if (!subgraphs.empty()) graph_ = Pick(subgraphs);
    return !subgraphs.empty();
  }

  void Import(const std::string& domain) {
    for (const auto& import : model_.opset_import()) {
      if (import.domain() == domain) return;
    }
    auto& import = *model_.add_opset_import();
    import.set_domain(domain);
    import.set_version(1);
  }

  void Fill(TensorProto& tensor, int type, int rank) {
    const std::string name = tensor.name();
    tensor.Clear();
    tensor.set_name(name);
    tensor.set_data_type(type);
    int64_t count = 1;
    for (int axis = 0; axis < rank; ++axis) {
      tensor.add_dims(Below(5));
      count *= tensor.dims(axis);
    }
    if (count == 0 && OneIn(2)) tensor.add_dims(Pick(kExtremeIntegers));
    const DType dtype = ToDType(type);
    for (int64_t i = 0; i < count; ++i) {
      if (dtype == DType::kString) {
        tensor.add_string_data(Pick(kWords));
      } else if (dtype == DType::kFloat32) {
        tensor.add_float_data(Pick(kFloats));
      } else if (dtype == DType::kFloat64) {
        tensor.add_double_data(Pick(kFloats));
      } else {
        const int64_t number = Integer();
        tensor.mutable_raw_data()->append(reinterpret_cast<const char*>(&number),
                                          std::min(BitWidth(dtype) / 8, 8));
      }
    }
  }

  std::string NewConstant(int type, int rank) {
    TensorProto& tensor = *graph_->add_initializer();
    tensor.set_name(FreshName());
    Fill(tensor, type, rank);
    return tensor.name();
  }

  std::string SomeValue() {
    std::vector<std::string> names;
    for (const auto& input : model_.graph().input()) names.push_back(input.name());
    for (const auto& input : graph_->input()) names.push_back(input.name());
    for (const auto& weight : graph_->initializer()) names.push_back(weight.name());
    for (int i = 0; i < position_; ++i) {
      for (const std::string& output : graph_->node(i).output()) names.push_back(output);
    }
    return names.empty() || OneIn(3) ? NewConstant(Type(), Below(OneIn(3) ? 5 : 2)) : Pick(names);
  }

  void Fill(AttributeProto& attribute, std::string name, AttributeProto::AttributeType type) {
    attribute.Clear();
    attribute.set_name(std::move(name));
    attribute.set_type(type);
    if (type == AttributeProto::INT) attribute.set_i(Integer());
    if (type == AttributeProto::FLOAT) attribute.set_f(Pick(kFloats));
    if (type == AttributeProto::STRING) attribute.set_s(Pick(kWords));
    if (type == AttributeProto::TENSOR) Fill(*attribute.mutable_t(), Type(), Below(3));
    if (type == AttributeProto::GRAPH) attribute.mutable_g()->add_output()->set_name(SomeValue());
    for (int left = Below(5); left > 0; --left) {
      if (type == AttributeProto::INTS) attribute.add_ints(Integer());
      if (type == AttributeProto::FLOATS) attribute.add_floats(Pick(kFloats));
      if (type == AttributeProto::STRINGS) attribute.add_strings(Pick(kWords));
    }
  }

  const onnx::OpSchema* SchemaOf(const std::string& op_type, const std::string& domain) const {
    for (const auto& import : model_.opset_import()) {
      if (import.domain() != domain) continue;
      return onnx::OpSchemaRegistry::Schema(op_type, static_cast<int>(import.version()), domain);
    }
    return nullptr;
  }

  void MakeStandard(NodeProto& node) {
    static const auto* const all = new std::vector(onnx::OpSchemaRegistry::get_all_schemas());
    const onnx::OpSchema& newest = Pick(*all);
    Import(newest.domain());
    const onnx::OpSchema* schema = SchemaOf(newest.Name(), newest.domain());
    if (!schema) schema = &newest;
    node.set_op_type(schema->Name());
    node.set_domain(schema->domain());
    const int inputs = std::min(schema->min_input() + Below(4), schema->max_input());
    while (node.input_size() > inputs) node.mutable_input()->RemoveLast();
    while (node.input_size() < inputs) node.add_input(SomeValue());
    while (node.output_size() < schema->min_output()) node.add_output(FreshName());
    node.clear_attribute();
    for (const auto& [name, spec] : schema->attributes()) {
      if (spec.required || OneIn(3)) Fill(*node.add_attribute(), name, spec.type);
    }
  }

  // With arguments that fit a signature, or no lowering would ever run.
  void MakeForeign(NodeProto& node) {
    using Kind = Parameter::Type;
    const Signature& signature = Pick(Pick(BuiltinLowerings().all()).second).signature;
    const size_t colons = signature.name.find("::");
    const std::string domain = signature.name.substr(0, colons);
    node.set_domain(domain == "aten" ? "org.pytorch.aten" : domain);
    node.set_op_type(signature.name.substr(colons + 2));
    Import(node.domain());
    const std::string first = node.input().empty() ? SomeValue() : node.input(0);
    node.clear_input();
    node.clear_attribute();
    for (const Parameter& parameter : signature.parameters) {
      if (parameter.type == Kind::kTensor || parameter.type == Kind::kAny) {
        node.add_input(node.input().empty() || OneIn(3) ? first : SomeValue());
        continue;
      }
      if (parameter.default_text && OneIn(2)) continue;
      auto type = parameter.is_list ? AttributeProto::INTS : AttributeProto::INT;
      if (parameter.type == Kind::kString) type = AttributeProto::STRING;
      if (parameter.type == Kind::kFloat || (parameter.type == Kind::kScalar && OneIn(2))) {
        type = parameter.is_list ? AttributeProto::FLOATS : AttributeProto::FLOAT;
      }
      Fill(*node.add_attribute(), parameter.name, type);
    }
  }

  void AppendNode() {
    position_ = graph_->node_size();
    NodeProto& node = *graph_->add_node();
    node.add_output(FreshName());
    OneIn(2) ? MakeStandard(node) : MakeForeign(node);
    const bool replace = !graph_->output().empty() && graph_ != &model_.graph();
    (replace ? &Pick(*graph_->mutable_output()) : graph_->add_output())->set_name(node.output(0));
  }

  void EditAttribute(NodeProto& node) {
    const onnx::OpSchema* schema = SchemaOf(node.op_type(), node.domain());
    if (schema && !schema->attributes().empty() && (node.attribute().empty() || OneIn(3))) {
      const auto& [name, spec] = Pick(schema->attributes());
      return Fill(*node.add_attribute(), name, spec.type);
    }
    if (node.attribute().empty()) return Rewire(node);
    AttributeProto& attribute = Pick(*node.mutable_attribute());
    if (OneIn(10)) return node.mutable_attribute()->RemoveLast();
    if (!attribute.ints().empty() && !OneIn(3)) {
      Pick(*attribute.mutable_ints()) = Integer();
    } else if (attribute.has_t() && !OneIn(3)) {
      EditTensor(*attribute.mutable_t());
    } else {
      const auto other = static_cast<AttributeProto::AttributeType>(1 + Below(8));
      Fill(attribute, attribute.name(), OneIn(8) ? other : attribute.type());
    }
  }

  void EditArity(NodeProto& node) {
    switch (Below(5)) {
      case 0:
        return node.add_input(SomeValue());
      case 1:
        return node.add_output(OneIn(4) ? "" : FreshName());
      case 2:
        return graph_->add_output()->set_name(SomeValue());
      case 3:
        if (!node.output().empty()) Pick(*node.mutable_output()) = SomeValue();
        return;
      default:
        if (!node.input().empty()) node.mutable_input()->RemoveLast();
    }
  }

  void Rewire(NodeProto& node) {
    if (!node.input().empty()) Pick(*node.mutable_input()) = OneIn(10) ? "" : SomeValue();
  }

  void EditInput() {
    if (graph_->input().empty()) return;
    onnx::ValueInfoProto& input = Pick(*graph_->mutable_input());
    auto& type = *input.mutable_type()->mutable_tensor_type();
    auto& dims = *type.mutable_shape()->mutable_dim();
    switch (Below(8)) {
      case 0:
        return type.set_elem_type(Type());
      case 1:
        return type.clear_shape();
      case 2:
        if (!dims.empty()) dims.RemoveLast();
        return;
      case 3: {
        TensorProto& weight = *graph_->add_initializer();
        weight.set_name(input.name());
        input.set_name(FreshName());
        return Fill(weight, type.elem_type(), std::min(dims.size(), 4));
      }
      default:
        auto& dim = dims.empty() || OneIn(4) ? *dims.Add() : Pick(dims);
        OneIn(3) ? dim.set_dim_param(OneIn(2) ? "n" : "m") : dim.set_dim_value(Integer());
    }
  }

  void EditTensor(TensorProto& tensor) {
    std::string& raw = *tensor.mutable_raw_data();
    if (tensor.data_type() == TensorProto::INT64 && raw.size() >= 8 && !OneIn(4)) {
      const int64_t number = Integer();
      std::memcpy(&raw[size_t{8} * Below(std::ssize(raw) / 8)], &number, 8);
    } else if (!tensor.int64_data().empty() && !OneIn(4)) {
      Pick(*tensor.mutable_int64_data()) = Integer();
      tensor.clear_raw_data();
    } else {
      Fill(tensor, OneIn(4) ? Type() : tensor.data_type(),
           OneIn(4) ? Below(4) : std::min(tensor.dims_size(), 4));
    }
  }

  void EditConstant() {
    if (graph_->initializer().empty()) return EditInput();
    EditTensor(Pick(*graph_->mutable_initializer()));
  }

  void EditOpset() {
    if (model_.opset_import().empty() || OneIn(8)) return model_.set_ir_version(Below(14));
    Pick(*model_.mutable_opset_import()).set_version(OneIn(16) ? Integer() : 1 + Below(27));
  }

  void WrapInSubgraph(NodeProto& node) {
    NodeProto holder;
    *holder.mutable_output() = node.output();
    const bool is_loop = OneIn(3);
    holder.set_op_type(is_loop ? "Loop" : "If");
    if (is_loop) holder.add_input(NewConstant(TensorProto::INT64, 0));
    holder.add_input(OneIn(3) ? NewConstant(TensorProto::BOOL, 0) : SomeValue());
    for (const char* name :
         is_loop ? std::vector{"body"} : std::vector{"then_branch", "else_branch"}) {
      AttributeProto& attribute = *holder.add_attribute();
      attribute.set_name(name);
      attribute.set_type(AttributeProto::GRAPH);
      GraphProto& body = *attribute.mutable_g();
      for (int i = 0; is_loop && i < 2; ++i) body.add_input()->set_name(FreshName());
      if (is_loop) body.add_output()->set_name(body.input(1).name());
      NodeProto& inner = *body.add_node() = node;
      for (std::string& output : *inner.mutable_output())
        body.add_output()->set_name(output = FreshName());
      if (OneIn(2)) Rewire(inner);
    }
    node = holder;
  }

  void WrapInFunction(NodeProto& node) {
    Import("local");
    onnx::FunctionProto& function = *model_.add_functions();
    function.set_domain("local");
    function.set_name("F" + std::to_string(Below(8)));
    *function.mutable_opset_import() = model_.opset_import();
    *function.mutable_input() = node.input();
    *function.mutable_output() = node.output();
    for (AttributeProto& attribute : *(*function.add_node() = node).mutable_attribute()) {
      if (attribute.has_g() || OneIn(2)) continue;
      function.add_attribute(attribute.name());
      attribute.set_ref_attr_name(attribute.name());
    }
    node.set_domain("local");
    node.set_op_type(function.name());
  }

  onnx::ModelProto& model_;
  std::mt19937 random_;
  // Where the current edit happens.
  GraphProto* graph_ = nullptr;
  int position_ = 0;
};

}  // namespace

void Mutate(onnx::ModelProto& model, unsigned seed) {
  Mutator mutator(model, seed);
  do {
    mutator.EditOnce();
  } while (mutator.OneIn(2));
}

}  // namespace onnxmend::fuzz
