// The nodes that options name.
#include <fnmatch.h>

#include "lib/ir/storage.h"
#include "lib/ir/words.h"
#include "lib/ops/catalog.h"
#include "lib/targets/legality.h"

namespace onnxmend {
namespace {

bool IsOfOperator(Node node, std::string_view name) {
  return name == node.op_type() || (!node.domain().empty() && name == OperatorKey(node));
}

bool ComputesOnQuantizedValues(Node node) {
  const std::string_view op = node.op_type();
  const bool by_name = op.find("uantize") != op.npos || op.starts_with("QLinear") ||
                       op.find("Integer") != op.npos || op == "QAttention" || op == "QGemm" ||
                       op == "MatMulNBits";
  return by_name && SignatureOf(node);
}

}  // namespace

bool Options::Avoids(Node node) const {
  if (dequantize && ComputesOnQuantizedValues(node)) return true;
  if (avoid.empty()) return false;
  auto stands_for = [&](const auto& avoided) {
    return avoided.first == node.impl()->origin && avoided.second == node.op_type();
  };
  return std::ranges::any_of(avoid, [&](const auto& name) { return IsOfOperator(node, name); }) ||
         std::ranges::any_of(node.graph().impl()->model->avoided, stands_for);
}

bool Options::KeepsInFloat32(Node node) const {
  return std::ranges::any_of(keep_float32, [&](const std::string& pattern) {
    auto fits = [&](std::string_view name) {
      return name == pattern ||
             (!name.empty() && fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0);
    };
    return fits(node.op_type()) || fits(OperatorKey(node)) || fits(node.name()) ||
           fits(node.impl()->origin->name) || fits(node.output().name());
  });
}

absl::Status FindNamedNodes(Model& model, const Options& options) {
  if (options.avoid.empty() && options.keep_float32.empty()) return absl::OkStatus();
  std::vector<Node> nodes = model.graph().AllNodes();
  for (const Function& function : model.impl().functions)
    std::ranges::copy(Graph(function.body).AllNodes(), std::back_inserter(nodes));
  auto unknown = [&](std::string_view option, const std::string& name) {
    std::vector<std::string> known;
    for (Node node : nodes)
      known.insert(known.end(), {OperatorKey(node), std::string(node.name())});
    return absl::InvalidArgumentError(fmt::format("{}: there is no operator or node '{}'{}", option,
                                                  name, OfferNearest(name, known)));
  };
  // A defined operator may be named though it is absent, since a rewrite could bring it in.
  for (const std::string& name : options.avoid) {
    auto is_its_operator = [&](Node node) { return IsOfOperator(node, name); };
    const bool is_contributed = name.starts_with("com.microsoft::") &&
                                FindContributedSchema(name.substr(name.rfind(':') + 1));
    if (FindSchema(name, kNewestOpset) || is_contributed ||
        std::ranges::any_of(nodes, is_its_operator))
      continue;
    auto& avoided = model.impl().avoided;
    const size_t before = avoided.size();
    for (Node node : nodes) {
      if (!name.empty() && (node.name() == name || node.output().name() == name))
        avoided.emplace_back(node.impl()->origin, node.op_type());
    }
    if (avoided.size() == before) return unknown("--avoid", name);
  }
  for (const std::string& pattern : options.keep_float32) {
    const Options one = {.keep_float32 = {pattern}};
    if (!FindSchema(pattern, kNewestOpset) &&
        std::ranges::none_of(nodes, [&](Node node) { return one.KeepsInFloat32(node); }))
      return unknown("--keep-float32", pattern);
  }
  return absl::OkStatus();
}

}  // namespace onnxmend
