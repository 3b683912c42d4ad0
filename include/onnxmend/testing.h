// Matchers for Catch2 3: link onnxmend::testing, and Catch2 itself. A failure names the node and
// says why. An error, such as a misspelled target, throws, so that a negated matcher fails too.
//
//   CHECK_THAT(model, HasNoBlockers("tensorrt-8.6") && HasNoOperator("ATen"));
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <catch2/catch_tostring.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#include <fmt/format.h>

#include "onnxmend/mend.h"
#include "onnxmend/verify.h"

namespace onnxmend::testing {

// What is wrong with a model, or nothing.
using Complaint = std::optional<std::string>;

// Internal.
template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

// Each function below makes one, and so can you.
class ModelMatcher : public Catch::Matchers::MatcherBase<Model> {
 public:
  ModelMatcher(std::string claim, std::function<Complaint(const Model&)> check)
      : claim_(std::move(claim)), check_(std::move(check)) {}

  bool match(const Model& model) const override {
    complaint_ = check_(model);
    return !complaint_;
  }
  std::string describe() const override {
    return complaint_ ? fmt::format("{}, but\n{}\n", claim_, *complaint_) : claim_;
  }

 private:
  std::string claim_;
  std::function<Complaint(const Model&)> check_;
  mutable Complaint complaint_;
};

// The model as it stands has no known blocker. Warnings pass.
inline ModelMatcher HasNoBlockers(const Options& options = {},
                                  const Registry& registry = BuiltinPasses()) {
  return {"has no blockers for " + options.target.name(), [=](const Model& model) -> Complaint {
            const Report report = ValueOrThrow(Check(model, options, registry));
            return report.blockers() == 0 ? Complaint() : report.ToText();
          }};
}

inline ModelMatcher HasNoBlockers(std::string_view target) {
  return HasNoBlockers(Options{.target = ValueOrThrow(Target::Parse(target))});
}

// In subgraphs and called functions neither. `name` is as for FindNodes.
inline ModelMatcher HasNoOperator(const std::string& name) {
  return {"has no operator " + name, [=](const Model& model) {
            if (const auto meant = CorrectOperatorName(model, name))
              throw std::runtime_error(
                  fmt::format("there is no operator {}; did you mean {}?", name, *meant));
            Complaint complaint;
            for (Node node : FindNodes(model, name)) {
              const std::string_view label =
                  node.name().empty() ? node.output().name() : node.name();
              complaint = fmt::format("{}{} is node '{}'", complaint ? *complaint + '\n' : "", name,
                                      Printable(label));
            }
            return complaint;
          }};
}

// In ONNX Runtime, in this process, as Verify compares them. "Cannot tell" is an error.
inline ModelMatcher HasSameOutputsAs(const Model& reference, const VerifyOptions& options = {}) {
  const auto copy = std::make_shared<const Model>(reference.Clone());
  return {"has the reference's outputs", [=](const Model& model) -> Complaint {
            VerifyOptions both = options;
            if (!both.optimizing) both.optimizing = ValueOrThrow(LoadOptimizingOnnxRuntime());
            const Verification result =
                ValueOrThrow(Verify(*copy, model, ValueOrThrow(LoadOnnxRuntime()), both));
            if (result.verdict == Verdict::kCannotTell) throw std::runtime_error(result.ToText());
            return result.verdict == Verdict::kEqual ? Complaint() : result.ToText();
          }};
}

// Mending a copy gives the graph of this model in ONNX's text syntax, as FindGraphDifference sees
// it.
inline ModelMatcher RewritesTo(const std::string& text, const Options& options = {},
                               const Registry& registry = BuiltinPasses()) {
  return {"rewrites to the given text", [=](const Model& model) -> Complaint {
            Model copy = model.Clone();
            ValueOrThrow(Mend(copy, options, registry));
            const Complaint difference = FindGraphDifference(copy, ValueOrThrow(FromText(text)));
            if (!difference) return std::nullopt;
            return fmt::format("{}, in\n{}", *difference, Show(copy, {}, options).value_or(""));
          }};
}

}  // namespace onnxmend::testing

template <>
struct Catch::StringMaker<onnxmend::Model> {
  static std::string convert(const onnxmend::Model& model) {  // NOLINT(*-identifier-naming)
    return fmt::format("the model '{}'", onnxmend::Printable(model.graph().name()));
  }
};
