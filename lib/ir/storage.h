// What the handles of onnxmend/ir.h point to. Only lib/ includes this.
#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>

#include "lib/os/buffer.h"
#include "lib/os/huge_pages.h"
#include "onnxmend/ir.h"
#include "onnxmend/report.h"

namespace onnxmend {

class Builder;
struct Analysis;

// Subgraphs and calls may nest this deep. Real models stay below ten.
constexpr int kMaxNesting = 64;

// Wherever a struct below has `encoded` bytes, they are protobuf fields that the IR does not model
// or that hold their default. They are written first, so that a modelled field overrides them.

struct AttributeEncoding {
  static std::string& Of(Attribute& attribute) { return attribute.encoded_; }
  static const std::string& Of(const Attribute& attribute) { return attribute.encoded_; }
};

// A ValueInfoProto.
struct Declaration {
  std::string name;
  DeclaredType type;
  // The TypeProto as it was read, until `type` is changed.
  std::optional<std::string_view> encoded_type;
  std::string encoded;
  // Null in a value_info entry that names no value.
  ValueImpl* value = nullptr;
};

// The node in the file that a node is, or stands in for.
struct Origin {
  std::string name;
  std::string_view doc_string;
  std::vector<std::pair<std::string_view, std::string_view>> metadata;
  std::string encoded;
};

// In this struct and the next, what every walk reads comes first, to share a cache line.
struct ValueImpl {
  struct Reader {
    NodeImpl* node;
    int index;
  };

  NodeImpl* producer = nullptr;
  GraphImpl* graph = nullptr;
  int index = 0;
  int output_uses = 0;
  bool is_input = false;
  bool erased = false;
  // Named by a part of the file that the IR keeps encoded, so neither renamed nor removed.
  bool pinned = false;
  bool has_facts = false;
  // Whether its elements, and those of its sizes that inference cannot express, may depend on more
  // than the shapes of the model's inputs.
  bool elements_from_data = true;
  bool sizes_from_data = true;
  absl::InlinedVector<Reader, 2> readers;
  std::optional<Tensor> initializer;
  Facts facts;

  int64_t id = 0;
  std::string name;
  Declaration* declaration = nullptr;
};

// What the passes have to say about a node that they left. Few nodes have any.
struct Notes {
  // Why a pattern last declined to rewrite it.
  std::string decline_reason;
  // Whether that reason says what to do next.
  bool is_advised = false;
  // The repairs that declined it, each with the rule that it was to cure.
  std::vector<std::pair<std::string, TriedRepair>> tried;
};

// What else most nodes lack. Unlike the notes, it outlasts an edit of the node.
struct Extras {
  // Why it cannot run, where inference has proven that.
  std::string failure;
  // Which overload of a local function it calls.
  std::string overload;
  // If not empty, it is written in place of the origin's.
  std::string doc_string;
  // The repairs that it came from, each as a hash.
  std::vector<size_t> lineage;
};

struct NodeImpl {
  struct Input {
    ValueImpl* value = nullptr;
    // Its place in value->readers, so that a use is removed in constant time.
    int reader = 0;
  };

  NodeImpl* next = nullptr;
  GraphImpl* graph = nullptr;
  bool erased = false;

  // Caches of the layers above, reset by every edit.
  bool has_schema = false;
  bool stale = true;
  bool well_formed = false;
  // FindTypeError has found none since it was last inferred.
  bool is_known_well_typed = false;
  // Inferred while it was tentative, and worth inferring again once it is part of the model.
  bool may_learn_more = false;
  // For an If: whether the one branch that can run is the first.
  std::optional<bool> decided;
  const Schema* schema = nullptr;
  // How many rewrites of the running pass led to it.
  int generation = 0;

  int opset = 0;
  Attributes attributes;
  std::string op_type;
  absl::InlinedVector<Input, 2> inputs;
  absl::InlinedVector<ValueImpl*, 2> outputs;
  std::string domain;
  NodeImpl* previous = nullptr;
  // Its operator's entry in the model's census, while it is linked.
  int64_t* tally = nullptr;

  std::string name;
  std::shared_ptr<const Origin> origin;

  // Of the nodes that replace one, only the last is written with its doc string and metadata.
  bool writes_origin = false;
  // False until a new node has been named after its origin.
  bool named = false;

  // It kept the last conversion from an opset that the options or the target demand.
  bool bars_conversion = false;
  std::shared_ptr<Notes> notes;
  std::shared_ptr<Extras> extras;
};

// These two make them if need be.
Notes& NotesOf(NodeImpl& node);
Extras& EditExtras(NodeImpl& node);
const Extras& ExtrasOf(const NodeImpl& node);

struct GraphImpl {
  ModelImpl* model = nullptr;
  NodeImpl* parent = nullptr;
  // How many If, Loop and Scan nodes enclose it.
  int depth = 0;
  std::string name;
  std::vector<ValueImpl*> inputs;
  // May hold erased values.
  std::vector<ValueImpl*> initializers;
  std::vector<Declaration*> value_info;
  std::vector<Declaration*> outputs;
  NodeImpl* first = nullptr;
  // Ends the list of nodes, and reads the graph's outputs as its inputs.
  NodeImpl* end = nullptr;
  // False if none of its nodes ever held a subgraph.
  bool may_hold_graphs = false;
  // The file's order, if that was not topological. It is written back until a pass edits the model.
  std::vector<NodeImpl*> file_order;
  std::string encoded;

  // Conditions that hold while it runs, and whether it holds a stale node.
  std::vector<Dim> conditions;
  bool stale = true;
};

struct OpsetImport {
  std::string domain;
  int64_t version = 0;
  std::string encoded;
};

// Passes inline or remove a function but never edit it, so it is written as it was read.
struct Function {
  std::string domain;
  std::string name;
  std::string overload;
  GraphImpl* body = nullptr;
  Attributes defaults;
  std::vector<OpsetImport> imports;
  std::string_view encoded;
};

struct ModelImpl {
  int64_t ir_version = 0;
  std::vector<OpsetImport> imports;
  GraphImpl* graph = nullptr;
  std::vector<Function> functions;
  absl::flat_hash_map<std::string, size_t> function_index;
  std::string_view producer_name;
  std::string_view producer_version;
  // Training updates initializers, so they are no constants then.
  bool has_training_info = false;
  std::string encoded;

  // Keep the string_views above valid.
  std::vector<std::shared_ptr<const Buffer>> buffers;
  std::filesystem::path source_path;
  std::vector<std::filesystem::path> external_files;

  // Erased things stay here, so a handle never dangles. Nodes and values each lie in the order in
  // which they were made, so that a walk reads memory forward.
  std::pmr::monotonic_buffer_resource value_memory{HugePages()};
  std::pmr::monotonic_buffer_resource node_memory{HugePages()};
  std::pmr::monotonic_buffer_resource declaration_memory{HugePages()};
  std::pmr::deque<ValueImpl> values{&value_memory};
  std::pmr::deque<NodeImpl> nodes{&node_memory};
  // How many nodes there are of each op_type.
  absl::node_hash_map<std::string, int64_t> census;
  std::deque<GraphImpl> graphs;
  std::pmr::deque<Declaration> declarations{&declaration_memory};

  // Goes up with every edit, also with one that is taken back.
  int64_t edits = 0;
  // After so many edits, all names were made unique.
  int64_t named_at = -1;
  // The main graph's AllNodes() after so many edits. Following the links is slow in a large model.
  std::vector<Node> listed;
  int64_t listed_at = -1;
  std::shared_ptr<Analysis> analysis;
  bool trust_declared_shapes = false;
  // Those of the registry that it was last mended or checked with.
  std::vector<std::shared_ptr<const Schema>> added_operators;
  // The nodes that --avoid names. A node that stands in for one must be of another operator.
  std::vector<std::pair<std::shared_ptr<const Origin>, std::string>> avoided;
  // Serves the operators on Value while a pattern runs.
  Builder* builder = nullptr;
  // Small constants that builders have made, by content.
  absl::flat_hash_map<std::string, ValueImpl*> constants;
};

GraphImpl* NewGraph(ModelImpl& model, int depth);
ValueImpl* NewValue(GraphImpl& graph, std::string name = "");
// The node is in no graph's list until it is linked.
NodeImpl* NewNode(GraphImpl& graph, std::string op_type);
ValueImpl* AddOutput(NodeImpl& node, std::string name = "");
void LinkBefore(NodeImpl& node, NodeImpl& position);
void AdoptSubgraphs(NodeImpl& node);
Declaration* NewDeclaration(ModelImpl& model, Declaration declaration = {});
void AddGraphOutput(GraphImpl& graph, ValueImpl* value, Declaration declaration = {});
ValueImpl* AddInitializer(GraphImpl& graph, Tensor tensor, std::string name = "");

// Most walks glance at each node and its result. In a large model, waiting for those takes longer
// than the glance, so they ask for them one node ahead.
inline void Prefetch(const NodeImpl& node) {
  constexpr size_t kLine = 64;
  constexpr size_t kLinesRead = 4;
  for (size_t line = 0; line < kLinesRead; ++line) {
    __builtin_prefetch(reinterpret_cast<const char*>(node.next ? node.next : &node) + line * kLine);
    if (!node.outputs.empty() && node.outputs[0])
      __builtin_prefetch(reinterpret_cast<const char*>(node.outputs[0]) + line * kLine);
  }
}

// Tells inference to look at the node again.
void MarkStale(NodeImpl& node);
void MarkReadersStale(const ValueImpl& value);

bool IsDefaultDomain(std::string_view domain);
int ImportedVersion(const std::vector<OpsetImport>& imports, std::string_view domain);
const Function* FindFunction(const NodeImpl& call);
void IndexFunctions(ModelImpl& model);
// An initializer that no caller can override.
bool IsWeight(const ValueImpl& value);
// The main graph and all that it holds, outer ones first.
std::vector<GraphImpl*> AllGraphs(GraphImpl& root);

}  // namespace onnxmend
