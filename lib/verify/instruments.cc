#include "lib/verify/instruments.h"

#include <numbers>

#include <absl/container/flat_hash_set.h>

#include "lib/ir/exceptions.h"
#include "lib/ir/storage.h"
#include "lib/opsets/convert.h"
#include "lib/rewrite/pass_manager.h"
#include "lib/verify/rig.h"
#include "onnxmend/weights.h"

namespace onnxmend {
namespace {

absl::StatusOr<Model> Rewritten(const Model& model, Patterns patterns) {
  Model copy = model.Clone();
  // In the middle of a repair they are out of date.
  for (GraphImpl* graph : AllGraphs(*copy.impl().graph)) graph->value_info.clear();
  Registry registry;
  Pass pass = PatternPass("instrument", "", std::move(patterns));
  pass.stage = Pass::Stage::kPrepare;
  registry.AddPass(std::move(pass));
  const auto results = RunPasses(copy, {}, registry, ConvertToOpset);
  if (!results.ok()) return results.status();
  return copy;
}

bool DrawsNoise(Node node) { return node.schema() && node.op_type().starts_with("Random"); }

// It depends on an element's position along each axis, so padding at their ends does not move it.
Outcome FixedNoise(Node node, Builder& b) {
  if (!DrawsNoise(node)) return NoMatch();
  const Value shape = node.input(0) ? b.ShapeOf(node.input(0)) : b.Vector({node.GetInts("shape")});
  const int64_t rank = RankOf(node.output());
  Value phase = b.Cast(1, DType::kFloat32);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Value steps = b.Cast(b.Arange(b.Gather(shape, axis, 0)), DType::kFloat32);
    phase =
        phase + b.Unsqueeze(steps * (1.75 + 0.5 * static_cast<double>(axis)), Iota(1, rank - axis));
  }
  const Value wave = b.Op("Sin", {phase});
  const double low = node.GetFloat("low", 0);
  const Value noise =
      node.op_type().starts_with("RandomNormal")
          ? wave * (std::numbers::sqrt2 * node.GetFloat("scale", 1)) + node.GetFloat("mean", 0)
          : (wave * 0.499 + 0.5) * (node.GetFloat("high", 1) - low) + low;
  return b.CastLike(noise, node.output());
}

// Each value is reduced at once, so that not all of them have to fit in memory.
absl::StatusOr<Peaks> Measure(const Model& model, const Runner& runner,
                              const std::vector<Sample>& samples) {
  constexpr std::string_view kPrefix = "peak of ";
  absl::flat_hash_set<Value> seen;
  auto watch = [&](Node node, Builder& b) -> Outcome {
    bool has_added = false;
    for (Value x : node.graph().parent() ? Values() : node.inputs()) {
      if (x.dtype() != DType::kFloat32 || x.facts().kind != ValueKind::kTensor || x.constant() ||
          x.name().empty() || !seen.insert(x).second)
        continue;
      const Value size = b.Op("Abs", {x});
      const Value flat = b.Reshape(b.Where(size < INFINITY, size, 0), {b.CountOf(x)});
      const Value peak = b.Reduce("ReduceMax", b.Concat({flat, b.Full({1}, 0, x.dtype())}, 0), {});
      AddGraphOutput(
          *node.graph().impl(), peak.impl(),
          {fmt::format("{}{}", kPrefix, x.name()), {ValueKind::kTensor, false, x.dtype()}});
      has_added = true;
    }
    return has_added ? Outcome(Updated()) : NoMatch();
  };
  const absl::StatusOr<Model> watched = Rewritten(model, {{{}, "", watch}});
  if (!watched.ok()) return watched.status();
  auto failure = [](const absl::Status& status) {
    return absl::InvalidArgumentError(
        "cannot measure the ranges of values, since ONNX Runtime says: " +
        std::string(status.message()));
  };
  const Tolerances unused({}, model);
  const absl::StatusOr<Session> session = Rig(runner, unused).Open(*watched);
  if (!session.ok()) return failure(session.status());
  Peaks peaks;
  for (const Sample& sample : samples) {
    const absl::StatusOr<Outputs> outputs = (*session)(sample.inputs);
    if (!outputs.ok()) return failure(outputs.status());
    for (const auto& [name, tensors] : *outputs) {
      if (tensors.size() != 1 || tensors[0].dtype() != DType::kFloat32) continue;
      double& peak = peaks[name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0)];
      peak = std::max(peak, PeakOf(tensors[0]));
    }
  }
  return peaks;
}

}  // namespace

std::function<absl::StatusOr<Peaks>(const Model&)> MeasurePeaks(Runner runner,
                                                                std::vector<Sample> samples) {
  return [runner = std::move(runner), samples = std::move(samples)](const Model& model) {
    return WithoutExceptions([&] { return Measure(model, runner, samples); });
  };
}

absl::StatusOr<Verification> WithFixedNoiseIfNeeded(
    const Model& a, const Model& b,
    const std::function<absl::StatusOr<Verification>(const Model&, const Model&)>& job) {
  absl::StatusOr<Verification> result = job(a, b);
  if (!result.ok() || result->verdict != Verdict::kCannotTell ||
      std::ranges::none_of(a.graph().AllNodes(), DrawsNoise) ||
      std::ranges::none_of(b.graph().AllNodes(), DrawsNoise))
    return result;
  const absl::StatusOr<Model> first = Rewritten(a, {{{}, "", FixedNoise}});
  const absl::StatusOr<Model> second = Rewritten(b, {{{}, "", FixedNoise}});
  absl::StatusOr<Verification> again = first.ok() && second.ok() ? job(*first, *second) : result;
  if (!again.ok() || again->verdict == Verdict::kCannotTell) return result;
  again->notes.emplace_back("both models were given one fixed pattern in place of random numbers");
  return again;
}

}  // namespace onnxmend
