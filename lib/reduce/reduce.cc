// Finds the last node that the failure needs by bisection, and then grows outwards from there,
// since most failures need only a node or two.
#include "onnxmend/reduce.h"

#include <set>

#include <absl/hash/hash.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "lib/ir/exceptions.h"
#include "lib/ir/storage.h"
#include "lib/ir/words.h"
#include "lib/ops/catalog.h"
#include "lib/reduce/cutter.h"
#include "lib/reduce/tester.h"
#include "lib/rewrite/findings.h"
#include "lib/shapes/inference.h"
#include "onnxmend/weights.h"

namespace onnxmend {
namespace reduce {
namespace {

constexpr size_t kMostSizesShrunk = 4;
constexpr int64_t kShrunkSize = 4;
constexpr int64_t kSmallEnough = 4096;
constexpr size_t kMostNodesAvoided = 6;
constexpr size_t kLinesOfOutput = 4;

int64_t CountOperations(const Model& model) {
  return std::ranges::count_if(model.graph().AllNodes(),
                               [](Node node) { return !node.Is("Constant"); });
}

int64_t CountMisfits(const Model& model) {
  Refresh(model.impl());
  return std::ranges::count_if(model.graph().nodes(),
                               [](Node node) { return !ExtrasOf(*node.impl()).failure.empty(); });
}

class Search {
 public:
  Search(const Model& model, const ReduceOptions& options, Tester& tester)
      : options_(options),
        tester_(tester),
        cutter_(model),
        best_{Operations(model.graph())},
        model_(model.Clone()) {}

  // The original, if no part of it fails.
  Model Run() {
    do {
      ShortenEnd();
      ShortenStart();
      DropChunks();
      Bypass();
    } while (Enter() || Hollow());
    // What is no node, such as unused weights, still has to go.
    if (!has_cut_) Try(best_, false);
    ShrinkWeights();
    return std::move(model_);
  }

  bool has_cut() const { return has_cut_; }

 private:
  bool Try(const Selection& wanted, bool must_lose_nodes = true) {
    const Selection selection = cutter_.Completed(wanted);
    const size_t key =
        absl::HashOf(selection.nodes, selection.bypassed.size(), selection.hollow.size(),
                     selection.has_weights_as_inputs, selection.sizes);
    if (selection.nodes.empty() || (must_lose_nodes && selection.nodes == best_.nodes) ||
        !tried_.insert(key).second)
      return false;
    Model part = cutter_.Cut(selection);
    if (CountOperations(part) > CountOperations(model_) ||
        CountMisfits(part) > CountMisfits(model_))
      return false;
    const bool fails = tester_.IsWanted(tester_.Run(part, tester_.FeedsFor(part)));
    if (fails) {
      best_ = selection;
      model_ = std::move(part);
      has_cut_ = true;
    }
    const std::optional<Model> hidden =
        fails && options_.anonymize ? std::optional(Anonymized(model_)) : std::nullopt;
    if (options_.on_try)
      options_.on_try(tester_.tries(), CountOperations(model_),
                      hidden  ? &*hidden
                      : fails ? &model_
                              : nullptr);
    return fails;
  }

  bool TryNodes(std::vector<Node> nodes) {
    Selection selection = best_;
    selection.nodes = std::move(nodes);
    return Try(selection);
  }

  // The shortest start of `order` that fails, given that the first `passing` nodes do not.
  size_t Bisect(const std::vector<Node>& order, size_t passing, size_t failing) {
    while (failing - passing > 1) {
      const size_t middle = (passing + failing) / 2;
      const std::vector<Node> start(order.begin(), order.begin() + static_cast<int64_t>(middle));
      // Completing it may give what is known to fail already.
      const bool fails =
          cutter_.Completed({start, best_.bypassed, best_.hollow}).nodes == best_.nodes ||
          TryNodes(start);
      (fails ? failing : passing) = middle;
    }
    return failing;
  }

  void ShortenEnd() {
    const std::vector<Node> order = best_.nodes;
    last_ = order.empty() ? Node() : order[Bisect(order, 0, order.size()) - 1];
  }

  void ShortenStart() {
    absl::flat_hash_set<Node> left(best_.nodes.begin(), best_.nodes.end());
    if (left.erase(last_) == 0) return;
    std::vector<Node> order = {last_};
    for (size_t i = 0; i < order.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
      for (Value input : AllInputs(order[i], best_)) {
        if (left.erase(input.producer()) > 0) order.push_back(input.producer());
      }
    }
    std::copy_if(best_.nodes.rbegin(), best_.nodes.rend(), std::back_inserter(order),
                 [&](Node node) { return left.contains(node); });
    size_t count = 1;
    while (count < order.size() &&
           !TryNodes({order.begin(), order.begin() + static_cast<int64_t>(count)}))
      count *= 2;
    Bisect(order, count / 2, std::min(count, order.size()));
  }

  void DropChunks() {
    for (int64_t chunk = std::ssize(best_.nodes) / 2; chunk > 0; chunk /= 2) {
      for (int64_t start = 0; start < std::ssize(best_.nodes);) {
        std::vector<Node> rest = best_.nodes;
        rest.erase(rest.begin() + start, rest.begin() + std::min(start + chunk, std::ssize(rest)));
        const size_t before = best_.nodes.size();
        if (!TryNodes(std::move(rest)) || best_.nodes.size() >= before) start += chunk;
      }
    }
  }

  void Bypass() {
    for (Node node : std::vector<Node>(best_.nodes)) {
      Selection selection = best_;
      const Node before = node.input(0).producer();
      const bool is_inside =
          (std::ranges::count(best_.nodes, before) > 0 || best_.bypassed.contains(before)) &&
          node != best_.nodes.back();
      if (!is_inside || !cutter_.CanBypass(node) || std::erase(selection.nodes, node) == 0)
        continue;
      selection.bypassed.insert(node);
      Try(selection);
    }
  }

  // Puts the nodes of a subgraph in place of their holder.
  bool Enter() {
    for (Node holder : std::vector<Node>(best_.nodes)) {
      for (Graph subgraph :
           best_.hollow.contains(holder) ? std::vector<Graph>() : holder.subgraphs()) {
        std::vector<Node> nodes = best_.nodes;
        std::erase(nodes, holder);
        std::ranges::copy(Operations(subgraph), std::back_inserter(nodes));
        if (TryNodes(std::move(nodes))) return true;
      }
    }
    return false;
  }

  // For a failure that needs an If or a Loop, but nothing that it holds.
  bool Hollow() {
    Selection selection = best_;
    for (Node node : best_.nodes) {
      if (cutter_.CanHollow(node)) selection.hollow.insert(node);
    }
    return selection.hollow.size() > best_.hollow.size() && Try(selection, false);
  }

  std::set<int64_t, std::greater<>> LargeSizes() const {
    std::set<int64_t, std::greater<>> sizes;
    for (Value weight : model_.graph().initializers()) {
      if (ByteSize(*weight.initializer()) <= kSmallEnough) continue;
      for (const int64_t size : weight.initializer()->shape()) {
        if (size > 2 * kShrunkSize) sizes.insert(size);
      }
    }
    return sizes;
  }

  void ShrinkWeights() {
    for (size_t count = 0; const int64_t size : LargeSizes()) {
      Selection selection = best_;
      selection.sizes[size] = kShrunkSize;
      if (++count <= kMostSizesShrunk && !LargeSizes().empty()) Try(selection, false);
    }
    Selection selection = best_;
    selection.has_weights_as_inputs = true;
    if (!LargeSizes().empty()) Try(selection, false);
  }

  const ReduceOptions& options_;
  Tester& tester_;
  Cutter cutter_;
  Selection best_;
  Model model_;
  Node last_;
  bool has_cut_ = false;
  absl::flat_hash_set<size_t> tried_;
};

// Each is tried on the small model, so none is a guess.
std::string FindWorkaround(const Model& small, const Inputs& inputs, const Target& target,
                           Tester& tester) {
  std::vector<std::string> choices = {""};
  for (Node node : Operations(small.graph())) {
    const bool is_new = std::ranges::count(choices, OperatorKey(node)) == 0;
    if (is_new && choices.size() <= kMostNodesAvoided) choices.push_back(OperatorKey(node));
  }
  for (const std::string& avoided : choices) {
    Model mended = small.Clone();
    Options options = {.target = target};
    if (!avoided.empty()) options.avoid = {avoided};
    const absl::StatusOr<Report> report = Mend(mended, options);
    if (!report.ok() || report->changes.empty() || report->blockers() > 0 ||
        tester.Run(mended, inputs))
      continue;
    const bool is_plain =
        avoided.find_first_not_of(
            "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.:") ==
        std::string::npos;
    return fmt::format("--target {}{}{}", target.name(), avoided.empty() ? "" : " --avoid ",
                       is_plain ? avoided : ShellWord(avoided));
  }
  return "";
}

std::string Listing(const Model& model) {
  std::string text = Show(model).value_or("");
  for (Node node : model.graph().AllNodes()) {
    Finding place;
    Locate(place, node);
    if (place.module.empty() && place.source.empty()) continue;
    text += Printable(fmt::format("{} '{}' is from {}{}{}", place.op_type, place.node, place.module,
                                  place.module.empty() || place.source.empty() ? "" : ", ",
                                  place.source)) +
            '\n';
  }
  return text;
}

// Its first line, and the last few, where a program says what went wrong.
std::string Abridged(const std::string& text) {
  std::vector<std::string_view> lines = Pieces(text, "\n");
  if (lines.size() > kLinesOfOutput)
    lines.erase(lines.begin() + 1, lines.end() - (kLinesOfOutput - 1));
  return fmt::format("{}", fmt::join(lines, " | ")).substr(0, 1000);
}

absl::StatusOr<Reduction> Run(const Model& model, const ReduceOptions& options) {
  if (const auto secret = options.anonymize ? FindSecret(model) : std::nullopt)
    return absl::InvalidArgumentError("--anonymize cannot hide " + *secret);
  Tester tester(model, options);
  if (!tester.wanted()) {
    return absl::FailedPreconditionError(
        options.match.empty() ? "the model does not fail, so there is nothing to reduce"
                              : "the model does not fail with a text that --match finds");
  }
  Search search(model, options, tester);
  Reduction result = {search.Run()};
  if (!search.has_cut())
    result.notes.emplace_back(
        "no part of the model fails in the same way, so the cause may lie in its file");
  result.inputs = tester.FeedsFor(result.model);
  result.failure = Abridged(tester.wanted()->text);
  result.nodes_before = CountOperations(model);
  result.nodes_after = CountOperations(result.model);
  result.listing = Listing(result.model);
  result.workaround = FindWorkaround(result.model, result.inputs, options.target, tester);
  if (options.anonymize) {
    result.model = Anonymized(result.model, &result.inputs);
    if (!tester.Run(result.model, result.inputs))
      result.notes.emplace_back(
          "the anonymized model does not fail, so the failure needs the real names or weights");
    // They come from the user's data.
    result.inputs.clear();
  }
  result.tries = tester.tries();
  return result;
}

}  // namespace
}  // namespace reduce

std::string Reduction::ToText() const {
  std::string text = listing + Printable("Fails with: " + failure) + '\n';
  for (const std::string& note : notes) text += Printable("Note: " + note) + '\n';
  text += workaround.empty()
              ? "No --avoid works round it. Change these nodes in the source model, or cut them "
                "out with --to and --from."
              : Printable("To work round it: onnxmend fix MODEL -o OUT " + workaround);
  return text + fmt::format("\n{} -> {} node{}, in {} tries.\n", nodes_before, nodes_after,
                            nodes_after == 1 ? "" : "s", tries);
}

std::string Reduction::ToJson() const {
  using Json = nlohmann::ordered_json;
  const Json json = {{"format", 1},
                     {"failure", failure},
                     {"tries", tries},
                     {"nodes_before", nodes_before},
                     {"nodes_after", nodes_after},
                     {"listing", listing},
                     {"workaround", workaround},
                     {"notes", notes}};
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

absl::StatusOr<Reduction> Reduce(const Model& model, const ReduceOptions& options) {
  return WithoutExceptions([&]() -> absl::StatusOr<Reduction> {
    try {
      return reduce::Run(model, options);
    } catch (const std::invalid_argument& fault) {
      return absl::InvalidArgumentError(fault.what());
    }
  });
}

}  // namespace onnxmend
