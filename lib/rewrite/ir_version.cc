#include "lib/rewrite/ir_version.h"

#include <algorithm>
#include <array>

#include "lib/ir/storage.h"
#include "lib/profiles/profile.h"

namespace onnxmend {
namespace {

// Pairs of the first thing that a version of the format brought, and that version; newest first.
template <typename T, size_t N>
int64_t IntroducedIn(const std::array<std::pair<T, int64_t>, N>& firsts, T thing) {
  for (auto [first, version] : firsts) {
    if (thing >= first) return version;
  }
  return 3;
}

constexpr auto kOpsets = std::to_array<std::pair<int, int64_t>>({{28, 14},
                                                                 {25, 13},
                                                                 {24, 12},
                                                                 {23, 11},
                                                                 {21, 10},
                                                                 {19, 9},
                                                                 {15, 8},
                                                                 {12, 7},
                                                                 {11, 6},
                                                                 {10, 5},
                                                                 {9, 4}});

constexpr auto kTypes = std::to_array<std::pair<DType, int64_t>>({{DType::kFloat6E2M3, 14},
                                                                  {DType::kUint2, 13},
                                                                  {DType::kFloat8E8M0, 12},
                                                                  {DType::kFloat4E2M1, 11},
                                                                  {DType::kUint4, 10},
                                                                  {DType::kFloat8E4M3FN, 9},
                                                                  {DType::kBFloat16, 4}});

// Metadata and device hints don't count: an older reader skips them and computes the same.
int64_t VersionInUse(const Model& model) {
  // From version 4 on, an initializer that is also an input can be overridden.
  int64_t version = std::clamp<int64_t>(model.ir_version(), 3, 4);
  auto need = [&](int64_t first) { version = std::max(version, first); };
  auto look_at = [&](Value value) {
    need(IntroducedIn(kTypes, value.dtype()));
    if (value.facts().has_element) need(8);
    // Its type may be one that a later version defines.
    const bool is_typed_in_file = value.initializer() || value.is_input();
    if (is_typed_in_file && value.facts().kind == ValueKind::kTensor &&
        value.dtype() == DType::kUnknown)
      need(model.ir_version());
  };
  for (GraphImpl* impl : AllGraphs(*model.impl().graph)) {
    const Graph graph(impl);
    for (Value input : graph.inputs()) look_at(input);
    for (Value weight : graph.initializers()) {
      look_at(weight);
      const bool is_sparse = !weight.initializer();
      if (is_sparse) need(6);
    }
    for (Node node : graph.nodes()) std::ranges::for_each(node.outputs(), look_at);
  }
  if (model.impl().has_training_info) need(7);
  for (const Function& function : model.impl().functions) {
    need(8);
    if (!function.defaults.empty()) need(9);
    if (!function.overload.empty()) need(10);
  }
  return version;
}

bool HasUnlistedWeight(const Model& model) {
  return std::ranges::any_of(AllGraphs(*model.impl().graph), [](GraphImpl* graph) {
    return !std::ranges::all_of(Graph(graph).initializers(), &Value::is_input);
  });
}

}  // namespace

int64_t ChooseIrVersion(const Model& model, int old_opset, const Target& target) {
  const int64_t stated = model.ir_version();
  const int64_t usual = IntroducedIn(kOpsets, model.opset());
  int64_t version = stated;
  if (model.opset() > old_opset) version = std::max(version, usual);
  if (model.opset() < old_opset) version = std::min(version, usual);
  // ONNX's checker refuses a version from its future, even where the target does not look.
  constexpr int64_t kWidelyRead = 13;
  version = std::min({version, target.profile().max_ir_version, std::max(usual, kWidelyRead)});
  if (version < stated) version = std::clamp(VersionInUse(model), version, stated);
  return std::max<int64_t>(version, HasUnlistedWeight(model) ? 4 : 3);
}

}  // namespace onnxmend
