// Matchers for Catch2 3, from the target onnxmend::testing. A failure names the node and says why.
//
//   CHECK_THAT(model, HasNoBlockers("tensorrt-8.6") && HasNoOperator("ATen"));
#pragma once

#include <functional>
#include <optional>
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
            const absl::StatusOr<Report> report = Check(model, options, registry);
            if (!report.ok()) return std::string(report.status().message());
            return report->blockers() == 0 ? Complaint() : report->ToText();
          }};
}

inline ModelMatcher HasNoBlockers(std::string_view target) {
  const absl::StatusOr<Target> parsed = Target::Parse(target);
  if (parsed.ok()) return HasNoBlockers(Options{.target = *parsed});
  return {"has no blockers", [=](const Model&) { return std::string(parsed.status().message()); }};
}

// In subgraphs and called functions neither. `name` is as for FindNodes.
inline ModelMatcher HasNoOperator(const std::string& name) {
  return {"has no operator " + name, [=](const Model& model) {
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

// In ONNX Runtime, as Verify compares them: a verdict of "cannot tell" fails. `reference` must
// outlive the matcher.
inline ModelMatcher HasSameOutputsAs(const Model& reference, const VerifyOptions& options = {}) {
  return {"has the reference's outputs", [&reference, options](const Model& model) -> Complaint {
            const absl::StatusOr<Runner> runner = LoadOnnxRuntime();
            const absl::StatusOr<Verification> result =
                runner.ok() ? Verify(reference, model, *runner, options) : runner.status();
            if (!result.ok()) return std::string(result.status().message());
            return result->verdict == Verdict::kEqual ? Complaint() : result->ToText();
          }};
}

// Mending a copy gives the graph of this model in ONNX's text syntax, as FindGraphDifference sees
// it.
inline ModelMatcher RewritesTo(const std::string& text, const Options& options = {},
                               const Registry& registry = BuiltinPasses()) {
  return {"rewrites to the given text", [=](const Model& model) -> Complaint {
            const absl::StatusOr<Model> expected = FromText(text);
            if (!expected.ok()) return "the text: " + std::string(expected.status().message());
            Model copy = model.Clone();
            const absl::StatusOr<Report> report = Mend(copy, options, registry);
            if (!report.ok()) return std::string(report.status().message());
            const Complaint difference = FindGraphDifference(copy, *expected);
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
