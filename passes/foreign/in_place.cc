#include "passes/foreign/in_place.h"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "passes/foreign/lowerings.h"

namespace onnxmend {
namespace {

// The operators whose results may share memory with their first operand.
constexpr const char* kAtenViews =
    "__getitem__ _reshape_alias _unsafe_view adjoint alias alpha_dropout as_strided as_tensor "
    "atleast_1d atleast_2d atleast_3d broadcast_to chunk conj conj_physical contiguous detach "
    "diagonal dropout dsplit einsum expand expand_as feature_alpha_dropout feature_dropout flatten "
    "hsplit "
    "lift_fresh linalg_diagonal mH mT matrix_H moveaxis movedim narrow numpy_T permute positive "
    "ravel real reshape reshape_as resolve_conj resolve_neg select slice split split_with_sizes "
    "squeeze sum_to_size swapaxes swapdims t tensor_split to transpose type_as unbind unflatten "
    "unfold unsafe_chunk unsafe_split unsafe_split_with_sizes unsqueeze view view_as vsplit";
// What exporters write for those.
constexpr const char* kStandardViews =
    "Cast Dropout Expand Flatten Identity Reshape SequenceAt Slice Split SplitToSequence Squeeze "
    "Transpose Unsqueeze";

bool IsView(Node node) {
  static const std::set<std::string> kAten = absl::StrSplit(kAtenViews, ' ');
  static const std::set<std::string> kStandard = absl::StrSplit(kStandardViews, ' ');
  if (node.Is("Gather")) return node.input(1).rank().value_or(0) == 0;
  if (node.Is("Einsum")) return node.num_inputs() == 1;
  if (node.schema()) return kStandard.contains(std::string(node.op_type()));
  const std::string name = QualifiedName(node);
  if (name == "prim::ListUnpack" || name == "prim::ConstantChunk") return true;
  return kAten.contains(std::string(absl::StripPrefix(name, "aten::"))) || name == "prim::data" ||
         name == "prim::unchecked_cast";
}

// These may hand on any value that they read.
bool IsContainer(Node node) {
  if (node.schema())
    return node.Is("SequenceConstruct") || node.Is("SequenceInsert") || node.Is("If") ||
           node.Is("Loop");
  const std::string name = QualifiedName(node);
  return name == "prim::ListConstruct" || name == "aten::broadcast_tensors" ||
         name == "aten::meshgrid" || !BuiltinLowerings().all().contains(PureFormOf(name).name);
}

bool IsWrite(Node node) { return !node.schema() && PureFormOf(QualifiedName(node)).is_in_place; }

// Follows one graph's values to the memory that they share.
class Memory {
 public:
  explicit Memory(Graph graph) : graph_(graph) {
    for (Node node : graph.nodes()) positions_.emplace(node, std::ssize(positions_));
  }

  void Visit(Node node, absl::flat_hash_map<Node, std::string>& reasons) {
    const bool writes = IsWrite(node);
    if (!node.input(0) || !(writes || IsView(node))) return;
    Block& block = BlockOf(node.input(0));
    if (const char* problem = writes ? ProblemWithWriting(block, node) : nullptr) {
      reasons[node] = fmt::format(
          "it writes in place to {}; use the operator's pure form and export again", problem);
      for (Node view : std::exchange(block.views, {}))
        reasons[view] = "it shares memory with a write in place that cannot be lowered";
    }
    if (!writes) block.views.push_back(node);
    for (Value output : node.outputs()) {
      if (output) Join(block, output);
    }
  }

 private:
  static constexpr int64_t kAfterAll = INT64_MAX;

  struct Block {
    Value owner;
    int64_t last_read = -1;
    std::vector<Node> views;
  };

  const char* ProblemWithWriting(const Block& block, Node write) const {
    const Node source = block.owner.producer();
    if (block.owner.initializer() || source.Is("Constant")) return "a weight";
    if (block.owner.graph() != graph_ || (!source && graph_.parent()))
      return "a tensor from outside its subgraph";
    if (source && IsContainer(source)) return "a tensor that may be a view of another";
    return block.last_read > positions_.at(write) ? "a tensor that is read again" : nullptr;
  }

  Block& BlockOf(Value value) {
    if (!blocks_.contains(value)) Join(all_blocks_.emplace_back(Block{value}), value);
    return *blocks_.at(value);
  }

  void Join(Block& block, Value value) {
    blocks_[value] = &block;
    if (value.is_output()) block.last_read = kAfterAll;
    if (value.graph() != graph_) return;
    for (const Use& use : value.uses()) {
      Node reader = use.node;
      while (reader && reader.graph() != graph_) reader = reader.graph().parent();
      // What has gone into a container can be read at any time.
      const bool escapes = !reader || IsContainer(reader);
      block.last_read = std::max(block.last_read, escapes ? kAfterAll : positions_.at(reader));
    }
  }

  Graph graph_;
  absl::flat_hash_map<Node, int64_t> positions_;
  std::deque<Block> all_blocks_;
  absl::flat_hash_map<Value, Block*> blocks_;
};

}  // namespace

PureForm PureFormOf(const std::string& name) {
  if (!name.starts_with("aten::") || !name.ends_with('_')) return {name};
  if (!name.starts_with("aten::__")) return {name.substr(0, name.size() - 1), true};
  // Exporters take Python's operators for in-place ones, and drop an underscore: __and_.
  std::string whole = name.ends_with("__") ? name : name + "_";
  constexpr std::string_view kAugmented = "aten::__i";
  if (!whole.starts_with(kAugmented)) return {whole};
  const std::string pure = "aten::__" + whole.substr(kAugmented.size());
  return BuiltinLowerings().all().contains(pure) ? PureForm{pure, true} : PureForm{whole};
}

absl::flat_hash_map<Node, std::string> FindVisibleWrites(Graph graph) {
  absl::flat_hash_map<Graph, bool> is_done;
  absl::flat_hash_map<Node, std::string> reasons;
  for (Node write : graph.AllNodes()) {
    if (!IsWrite(write) || std::exchange(is_done[write.graph()], true)) continue;
    Memory memory(write.graph());
    for (Node node : write.graph().nodes()) memory.Visit(node, reasons);
  }
  return reasons;
}

}  // namespace onnxmend
