// The model in memory: an SSA graph whose nodes are always in topological order.
//
// Graph, Node and Value are handles: cheap to copy, and valid as long as their Model. A null Node
// or Value answers every question with "nothing", so a match can follow a chain without checks:
//
//   if (node.input(0).producer().input(0).producer().Is("Shape")) ...
//
// A null Graph answers nothing: test what callee() and GetGraph() give. References and pointers
// into a model last until the next edit; handles last as long as the model.
//
// In every header, what is marked "Internal" serves the library itself and may change. Enums and
// variants may gain values, and structs may gain fields at their end.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "onnxmend/dim.h"
#include "onnxmend/tensor.h"

#pragma GCC visibility push(default)
namespace onnxmend {

struct GraphImpl;
struct ModelImpl;
struct NodeImpl;
struct Schema;
struct ValueImpl;
class Graph;
class Node;

// Internal, but for its test, its comparison and its hash.
template <typename Impl>
class Handle {
 public:
  Handle() = default;

  explicit operator bool() const { return impl_ != nullptr; }
  friend bool operator==(Handle a, Handle b) = default;
  template <typename H>
  friend H AbslHashValue(H state, Handle handle) {
    return H::combine(std::move(state), handle.impl_);
  }

  explicit Handle(Impl* impl) : impl_(impl) {}
  Impl* impl() const { return impl_; }

 protected:
  Impl* impl_ = nullptr;
};

enum class ValueKind : uint8_t { kUnknown, kTensor, kSequence, kOther };

// What the file says about a value. It binds on the model's inputs; elsewhere it may be stale.
struct DeclaredType {
  // A number, a name, or nothing.
  using Size = std::variant<std::monostate, int64_t, std::string>;

  ValueKind kind = ValueKind::kUnknown;
  bool optional = false;
  DType dtype = DType::kUnknown;
  std::optional<std::vector<Size>> shape;

  friend bool operator==(const DeclaredType&, const DeclaredType&) = default;
};

// What holds for a value on every run on which the model is defined.
struct Facts {
  ValueKind kind = ValueKind::kUnknown;
  DType dtype = DType::kUnknown;
  // Of a sequence: the shape of its items, with -1 where they may differ.
  std::optional<Shape> shape;
  // The elements of a small tensor of whole numbers, in row-major order.
  std::optional<std::vector<Dim>> elements;
  std::optional<Tensor> constant;
  // Of a sequence.
  std::optional<Dim> length;
  // Set only for an Optional, whose other facts describe its content.
  std::optional<Dim> has_element;

  std::optional<Ints> static_shape() const;

  friend bool operator==(const Facts&, const Facts&) = default;
};

struct Use;

class Value : public Handle<ValueImpl> {
 public:
  using Handle::Handle;

  // New values get their names when the passes have finished.
  std::string_view name() const;
  // Null for inputs and initializers.
  Node producer() const;
  // The position among the producer's outputs.
  int index() const;
  Graph graph() const;

  // The nodes that read it, those in subgraphs too.
  std::vector<Use> uses() const;
  // Counts graph outputs as well.
  int use_count() const;
  bool is_input() const;
  bool is_output() const;
  // Where it stands among the outputs of its own graph, in rising order.
  std::vector<int> output_positions() const;
  // Present also where a caller may override it, unlike constant().
  std::optional<Tensor> initializer() const;

  const Facts& facts() const;
  DType dtype() const { return facts().dtype; }
  std::optional<int> rank() const;
  const std::optional<Shape>& shape() const { return facts().shape; }
  std::optional<Ints> static_shape() const { return facts().static_shape(); }
  // Of initializers, Constant nodes, and small results that inference could work out.
  const std::optional<Tensor>& constant() const { return facts().constant; }
  // The elements of a constant integer or boolean tensor.
  std::optional<Ints> ints() const;
  // The element of a numeric constant that has just one.
  std::optional<double> number() const;
  // True if the sizes of the model's inputs settle its elements, whatever their data.
  bool follows_from_input_shapes() const;
  // True if it is an initializer or the output of a Constant node, as some runtimes demand.
  bool is_literal() const;

  // As a graph input, or in value_info.
  const DeclaredType& declared_type() const;
  void Declare(DeclaredType type) const;

  // A name that another value has gets a suffix when the passes have finished.
  void SetName(std::string name) const;
  void ReplaceAllUsesWith(Value other) const;
};

class Graph : public Handle<GraphImpl> {
 public:
  using Handle::Handle;

  std::string_view name() const;
  // The If, Loop or Scan that holds it. Null for the main graph.
  Node parent() const;
  std::vector<Value> inputs() const;
  std::vector<Value> outputs() const;
  std::vector<Value> initializers() const;
  // A snapshot: it is safe to edit the graph while iterating.
  std::vector<Node> nodes() const;
  // Every node, those of subgraphs too, each after the nodes that it holds.
  std::vector<Node> AllNodes() const;

  // These take constant time. Null if out of range.
  Value input(int index) const;
  Value output(int index) const;
  int num_outputs() const;
  std::string_view output_name(int index) const;
  const DeclaredType& output_type(int index) const;
  void DeclareOutput(int index, DeclaredType type) const;
  void SetOutput(int index, Value value) const;
  // Those from `index` on move back by one. In a subgraph, the caller adapts the holder.
  void InsertOutput(int index, std::string name, Value value) const;

  // Internal.
  // Turns inputs that have an initializer into plain weights. Returns how many there were.
  int FreezeInitializers() const;
  // Returns how many there were.
  int EraseUnusedInitializers() const;
};

class Attribute {
 public:
  // Kept as it is in the file: sparse tensors, lists of tensors or of types.
  struct Opaque {
    friend bool operator==(Opaque, Opaque) = default;
  };
  // In a function's body: the attribute of the call that has this name.
  struct Reference {
    std::string name;
    friend bool operator==(const Reference&, const Reference&) = default;
  };
  using Data = std::variant<Opaque, int64_t, float, std::string, Tensor, Graph, Ints,
                            std::vector<float>, std::vector<std::string>, DeclaredType, Reference>;

  Attribute(std::string name, Data data) : name_(std::move(name)), data_(std::move(data)) {}
  Attribute(std::string name, std::integral auto value)
      : name_(std::move(name)), data_(static_cast<int64_t>(value)) {}
  Attribute(std::string name, std::floating_point auto value)
      : name_(std::move(name)), data_(static_cast<float>(value)) {}
  Attribute(std::string name, DType dtype)
      : Attribute(std::move(name), static_cast<int64_t>(dtype)) {}

  const std::string& name() const { return name_; }
  const Data& data() const { return data_; }
  // Null if it holds another type.
  template <typename T>
  const T* get() const {
    return std::get_if<T>(&data_);
  }

 private:
  friend struct AttributeEncoding;

  std::string name_;
  Data data_;
  // The file's bytes for everything but the name and a graph or tensor.
  std::string encoded_;
};

using Attributes = std::vector<Attribute>;

class Node : public Handle<NodeImpl> {
 public:
  using Handle::Handle;

  std::string_view op_type() const;
  // Empty for ONNX's own, however the file spells it.
  std::string_view domain() const;
  std::string_view name() const;
  std::string_view doc_string() const;
  Graph graph() const;
  Node next() const;
  bool is_erased() const;
  // True for this operator of ONNX's own domain.
  bool Is(std::string_view op_type) const;

  // The version of its domain that it is written in. While passes run, nodes may differ in this;
  // afterwards they are all brought to one.
  int opset() const;
  // False for foreign operators and calls of local functions.
  bool is_standard() const { return schema() != nullptr; }
  // The body of the local function that it calls, or null.
  Graph callee() const;

  int num_inputs() const;
  int num_outputs() const;
  // Null if omitted or out of range.
  Value input(int index) const;
  Value output(int index = 0) const;
  std::vector<Value> inputs() const;
  std::vector<Value> outputs() const;
  std::vector<Graph> subgraphs() const;

  const Attributes& attributes() const;
  const Attribute* FindAttribute(std::string_view name) const;
  // Nothing if it is absent or of another type.
  template <typename T>
  std::optional<T> Get(std::string_view name) const {
    const Attribute* attribute = FindAttribute(name);
    const T* value = attribute ? attribute->get<T>() : nullptr;
    return value ? std::optional<T>(*value) : std::nullopt;
  }
  int64_t GetInt(std::string_view name, int64_t fallback) const;
  float GetFloat(std::string_view name, float fallback) const;
  std::string GetString(std::string_view name, std::string_view fallback) const;
  Ints GetInts(std::string_view name, Ints fallback = {}) const;
  Graph GetGraph(std::string_view name) const;
  // A list that older opsets hold in an attribute and newer ones in an input, such as `axes`.
  // Empty if there is neither, and nothing if the input is not a constant.
  std::optional<Ints> GetIntsOrInput(std::string_view name, int input) const;

  // Grows the list of inputs if need be. A null value omits the input.
  void SetInput(int index, Value value) const;
  void SetInputs(const std::vector<Value>& values) const;
  // Not for graphs.
  void SetAttribute(Attribute attribute) const;
  void RemoveAttribute(std::string_view name) const;
  void SetDocString(std::string text) const;
  // Its outputs must be unused.
  void Erase() const;

  // What the standard says of its operator at its opset; see onnxmend/operators.h. Null if nothing.
  const Schema* schema() const;

  // Internal.
  // Changes only how the node is read: the caller makes it right for that version.
  void SetOpset(int opset) const;
};

struct Use {
  Node node;
  int index;
};

// For one thread at a time, even if it is const: facts are worked out when they are first asked
// for.
class Model {
 public:
  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();

  // Shares the weights.
  Model Clone() const;

  Graph graph() const;
  int64_t ir_version() const;
  // Zero if the model does not import the domain.
  int opset(std::string_view domain = "") const;
  std::string_view producer_name() const;
  std::string_view producer_version() const;
  bool has_functions() const;
  // False if no node has this op_type(), in any domain or graph. It takes constant time.
  bool MayContain(std::string_view op_type) const;

  // Internal.
  explicit Model(std::unique_ptr<ModelImpl> impl);
  ModelImpl& impl() const { return *impl_; }
  void set_ir_version(int64_t version);

 private:
  std::unique_ptr<ModelImpl> impl_;
};

}  // namespace onnxmend
#pragma GCC visibility pop
