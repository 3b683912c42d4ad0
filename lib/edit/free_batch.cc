// Rewrites the constants that hold the batch size. Meanwhile the inputs keep their sizes, and a
// stand-in gives the new one: otherwise inference would conclude from the nodes that are not yet
// rewritten that the batch can only be what it was.
#include "lib/edit/batch_places.h"
#include "lib/edit/edits.h"
#include "lib/rewrite/patch.h"
#include "lib/shapes/inference.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace edit {
namespace {

// What a node was like before any was rewritten.
struct Job {
  // Of its first input that has the batch, and of its first result if that has it.
  Place from;
  Dim length;
  std::optional<Place> to;
  Shape result;
  Ints beside;
  // The axes of size 1 of its first input.
  Ints ones;
  std::optional<Ints> step;
  bool has_own_indices = false;
};

absl::Status Refusal(Node node, std::string_view reason) {
  return absl::InvalidArgumentError(fmt::format(
      "--free-batch: the batch cannot pass {} '{}': {}. Export it with a dynamic batch, or cut the "
      "model before that node with --to",
      node.op_type(), node.name().empty() ? node.output().name() : node.name(), reason));
}

class Rewriter {
 public:
  Rewriter(PassContext& context, const BatchPlaces& places)
      : context_(context), main_(context.model().graph()), places_(places) {
    for (Value output : main_.outputs())
      output_places_.push_back(places.of.contains(output) ? std::optional(places.of.at(output))
                                                          : std::nullopt);
    for (Node node : main_.nodes()) {
      const Values inputs = node.inputs();
      const auto first =
          std::ranges::find_if(inputs, [&](Value v) { return places.of.contains(v); });
      if (first == inputs.end()) continue;
      const Place from = places.of.at(*first);
      Job& job = jobs_[node] = {from, DimsOf(*first)[from.axis]};
      for (int64_t axis = 0; axis < RankOf(*first); ++axis) {
        if (DimsOf(*first)[axis] == 1) job.ones.push_back(axis);
      }
      job.beside = AxesBesideBatch(node, places);
      job.step = StepBetweenSamples(node, places);
      job.has_own_indices = places.of.contains(node.input(1));
      if (!places.of.contains(node.output())) continue;
      job.to = places.of.at(node.output());
      job.result = DimsOf(node.output());
    }
  }

  absl::StatusOr<bool> Run() {
    const Value leader = LeadingInput(main_);
    ValueImpl& stand_in = *main_.impl()->inputs.emplace_back(NewValue(*main_.impl()));
    stand_in.is_input = true;
    batch_ = Value(&stand_in);
    batch_.Declare({ValueKind::kTensor, false, DType::kInt64, std::vector<DeclaredType::Size>()});
    absl::Status refusal;
    auto rewrite = [&](Node node, Builder& b) -> Outcome {
      const auto job = jobs_.extract(node);
      try {
        return job ? Rewrite(node, b, job.mapped()) : NoMatch();
      } catch (const Declined& declined) {
        refusal.Update(Refusal(node, declined.what()));
        throw;
      }
    };
    absl::StatusOr<bool> changed =
        context_.Apply({{{}, "constant that held the batch size rewritten", rewrite}});
    if (!changed.ok() || !refusal.ok()) return refusal.ok() ? changed.status() : refusal;

    SpreadOutputs();
    Declare();
    Patch patch(*main_.impl()->first, context_.options());
    if (batch_.use_count() > 0) batch_.ReplaceAllUsesWith(Builder(patch).SizeOf(leader, 0));
    stand_in.erased = true;
    main_.impl()->inputs.pop_back();
    ForgetFacts(context_.model().impl());
    return true;
  }

 private:
  // What was made to the batch's size, as by `zeros_like`, no longer depends on the inputs.
  void SpreadOutputs() {
    Patch patch(*main_.impl()->end, context_.options());
    Builder b(patch);
    const Values outputs = main_.outputs();
    for (int i = 0; i < std::ssize(outputs); ++i) {
      if (output_places_[i]) continue;
      const Value output = outputs[i];
      if (output.rank() > 1 && DimsOf(output)[0] == places_.size &&
          RepeatsForEachSample(output, {}, places_.size)) {
        main_.SetOutput(i, Spread(b, output, 0, {{}, places_.size}));
        output_places_[i] = Place();
      } else {
        context_.Record(
            fmt::format("output '{}' left as it is, even if it holds the old batch size",
                        main_.output_name(i)));
      }
    }
  }

  void Declare() const {
    const std::string& name = *context_.options().free_batch;
    auto freed = [&](DeclaredType type, const std::optional<Place>& place) {
      if (!place || !type.shape || std::ssize(*type.shape) <= place->axis) return type;
      DeclaredType::Size& size = (*type.shape)[place->axis];
      size = size == DeclaredType::Size(places_.size) ? DeclaredType::Size(name)
                                                      : DeclaredType::Size();
      return type;
    };
    for (Value input : main_.inputs()) {
      if (!places_.of.contains(input)) continue;
      input.Declare(freed(input.declared_type(), places_.of.at(input)));
      context_.Record(
          fmt::format("axis {} of '{}' made '{}'", places_.of.at(input).axis, input.name(), name));
    }
    for (int i = 0; i < std::ssize(output_places_); ++i)
      main_.DeclareOutput(i, freed(main_.output_type(i), output_places_[i]));
    main_.impl()->value_info.clear();
    for (Node node : main_.nodes()) {
      for (ValueImpl* output : node.impl()->outputs) {
        if (output) output->declaration = nullptr;
      }
    }
  }

  Value Grown(Dim old) const {
    Require(old.constant().has_value(), "the batch shares an axis with a dynamic size");
    return batch_ * (*old.constant() / places_.size);
  }

  static Value WithEntry(Builder& b, Value list, int64_t index, const Operand& entry) {
    return b.Vector({b.Slice(list, 0, 0, index), entry, b.Slice(list, 0, index + 1, INT32_MAX)});
  }

  // What reads a shape goes on seeing the old one, since its other uses were folded with that.
  Value OldShape(Builder& b, Value x, const Job& job) const {
    const Operand old = job.length.constant()
                            ? Operand(*job.length.constant())
                            : b.SizeOf(x, job.from.axis) / b.Max(batch_, 1) * places_.size;
    return WithEntry(b, b.ShapeOf(x), job.from.axis, old);
  }

  Value Regrouped(Node node, Builder& b, const Job& job) const {
    const Value x = node.input(0);
    const int64_t axis = job.to->axis;
    const auto& given = node.input(1).facts().elements;
    Operands sizes;
    bool infers_other = false;
    for (int64_t i = 0; i < std::ssize(job.result); ++i) {
      const Dim entry = given ? given->at(i) : Dim(-1);
      if (job.result[i].constant() || i == axis) {
        sizes.emplace_back(job.result[i].constant().value_or(-1));
      } else if (entry == 0) {
        sizes.emplace_back(b.Gather(OldShape(b, x, job), i, 0));
      } else {
        infers_other |= entry == -1;
        sizes.emplace_back(node.input(1) ? b.Gather(node.input(1), i, 0) : Operand(-1));
      }
    }
    sizes[axis] = infers_other ? Operand(Grown(job.result[axis])) : Operand(-1);
    return b.Vector(sizes);
  }

  // Gives an operand that is the same for all samples one copy for each.
  Value Spread(Builder& b, Value x, int64_t axis, const Job& job) const {
    if (job.length == places_.size) {
      Operands sizes(RankOf(x), 1);
      sizes[axis] = batch_;
      return b.Expand(b.Slice(x, axis, 0, 1), sizes);
    }
    const int64_t inner = job.from.inner.constant().value();
    const Value position = b.Arange(Grown(job.length));
    return b.Gather(
        x, position / (batch_ * inner) * (places_.size * inner) + b.Op("Mod", {position, inner}),
        axis);
  }

  Value Stepped(Builder& b, Value indices, const Job& job) const {
    if (!job.has_own_indices) indices = b.Slice(indices, 0, 0, 1);
    indices = b.Cast(indices, DType::kInt64);
    const Value step = b.Vector({*job.step});
    const Value sample = b.Unsqueeze(b.Arange(batch_), Iota(1, RankOf(indices)));
    return (indices.constant() ? indices : b.Where(indices < 0, indices + step, indices)) +
           sample * step;
  }

  Outcome Rewrite(Node node, Builder& b, const Job& job) const {
    if (node.Is("Size")) return b.Reduce("ReduceProd", OldShape(b, node.input(0), job), {});
    if (node.Is("Shape"))
      return b.Slice(OldShape(b, node.input(0), job), 0, node.GetInt("start", 0),
                     node.GetInt("end", INT32_MAX));
    // Without axes it would drop a batch of 1 too.
    if (node.Is("Squeeze") && node.GetIntsOrInput("axes", 1) == Ints())
      return b.Squeeze(node.input(0), job.ones);
    std::vector<std::pair<int, Value>> inputs;
    if (node.Is("Flatten")) {
      const int64_t axis = node.GetInt("axis", 1);
      const bool is_before = job.from.axis < (axis < 0 ? axis + RankOf(node.input(0)) : axis);
      if (!job.to || is_before == (job.to->axis == 0)) return NoMatch();
      return b.Op("Reshape", {node.input(0), Regrouped(node, b, job)});
    }
    if (job.step) inputs.emplace_back(1, Stepped(b, node.input(1), job));
    if (node.Is("Reshape") && job.to) inputs.emplace_back(1, Regrouped(node, b, job));
    if (node.Is("Expand") && job.to && job.length != 1) {
      const int64_t index =
          job.to->axis - std::ssize(job.result) + DimsOf(node.input(1))[0].constant().value();
      if (index >= 0) inputs.emplace_back(1, WithEntry(b, node.input(1), index, 1));
    }
    if (node.Is("Resize") && node.input(3)) {
      Ints axes = node.GetInts("axes", Iota(0, RankOf(node.input(0))));
      for (int64_t i = 0; i < std::ssize(axes); ++i) {
        if (AxisOf(node.input(0), axes[i]) == job.from.axis)
          inputs.emplace_back(3, WithEntry(b, node.input(3), i, Grown(job.length)));
      }
    }
    for (int i = 0; i < node.num_inputs(); ++i) {
      if (job.beside[i] >= 0) inputs.emplace_back(i, Spread(b, node.input(i), job.beside[i], job));
    }
    for (const auto& [index, value] : inputs) node.SetInput(index, value);
    if (node.Is("Reshape") && job.to) node.RemoveAttribute("allowzero");
    return inputs.empty() ? Outcome(NoMatch()) : Updated();
  }

  PassContext& context_;
  Graph main_;
  const BatchPlaces& places_;
  absl::flat_hash_map<Node, Job> jobs_;
  std::vector<std::optional<Place>> output_places_;
  Value batch_;
};

bool HasFixedBatch(const Model& model) {
  const Value leader = LeadingInput(model.graph());
  const auto& declared = leader ? leader.declared_type().shape : std::nullopt;
  return declared && std::holds_alternative<int64_t>(declared->front()) &&
         DimsOf(leader)[0].constant() > 0;
}

absl::StatusOr<bool> Free(PassContext& context) {
  if (!context.options().free_batch || !HasFixedBatch(context.model())) return false;
  const BatchPlaces places = FindBatchPlaces(context.model().graph());
  if (!places.obstacle) return Rewriter(context, places).Run();
  // Another pass may yet replace that node.
  if (places.is_unknown) return false;
  return Refusal(places.obstacle, places.reason);
}

}  // namespace
}  // namespace edit

Pass FreeBatch() {
  return {"free-batch", "Makes a batch size that is a number dynamic, under --free-batch.",
          edit::Free};
}

absl::Status CheckBatchIsFixed(const Model& model, const Options& options) {
  if (options.free_batch && options.free_batch->empty())
    return absl::InvalidArgumentError("--free-batch: the name of the size is empty");
  for (Value input : options.free_batch ? model.graph().inputs() : Values()) {
    const auto& shape = input.declared_type().shape;
    if (!shape || shape->empty() ||
        std::count(shape->begin() + 1, shape->end(), DeclaredType::Size(*options.free_batch)) == 0)
      continue;
    return absl::InvalidArgumentError(fmt::format(
        "--free-batch: '{}' has another size named '{}'; choose a name with --free-batch=NAME",
        input.name(), *options.free_batch));
  }
  if (!options.free_batch || edit::HasFixedBatch(model)) return absl::OkStatus();
  const std::string name(edit::LeadingInput(model.graph()).name());
  auto pins_it = [&](const std::string& shape) {
    return name.empty() || shape.starts_with(name + "=");
  };
  if (std::ranges::any_of(options.input_shapes, pins_it)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      name.empty() ? "--free-batch: no input has an axis; give --input-shape"
                   : fmt::format("--free-batch: the first size of '{}' is no number. If the model "
                                 "still runs at only one, name that with --input-shape",
                                 name));
}

absl::Status CheckBatchIsFree(const Model& model, const Options& options) {
  if (!options.free_batch || !edit::HasFixedBatch(model)) return absl::OkStatus();
  const edit::BatchPlaces places = edit::FindBatchPlaces(model.graph());
  if (places.obstacle) return edit::Refusal(places.obstacle, places.reason);
  return absl::InvalidArgumentError(
      "--free-batch could not be applied; run it again on the result of a plain fix");
}

}  // namespace onnxmend
