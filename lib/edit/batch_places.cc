// A batch of 1 leaves no trace in a Reshape that merges it, so there are several places to try. A
// choice that a later node cannot take is taken back.
#include "lib/edit/batch_places.h"

#include "lib/ops/catalog.h"
#include "onnxmend/analysis.h"

namespace onnxmend::edit {
namespace {

// How many of the choices on the way to a node may be at fault for it.
constexpr size_t kMostSuspects = 6;
constexpr int64_t kVisitsPerNode = 64;
constexpr int kDeepestLook = 16;

struct Obstacle {
  std::string reason;
  bool is_unknown = false;
};

std::optional<Dim> Quotient(Dim a, Dim b) {
  if (a == b) return 1;
  if (b == 0) return std::nullopt;
  const Dim quotient = FloorDiv(a, b);
  return quotient * b == a ? std::optional(quotient) : std::nullopt;
}

Dim After(const Shape& shape, int64_t axis) {
  return Product({shape.begin() + axis + 1, shape.end()});
}

int64_t PositionOf(const Ints& labels, int64_t label) {
  const auto found = std::ranges::find(labels, label);
  return found == labels.end() ? -1 : found - labels.begin();
}

bool Repeats(Value value, const Place& place, int64_t samples, int depth = 0) {
  if (samples == 1 || DimsOf(value)[place.axis] == 1) return true;
  const Node node = value.producer();
  if (const std::optional<Tensor>& tensor = value.constant()) {
    const Dim run = After(DimsOf(value), place.axis) * place.inner;
    for (int64_t i = 0; run.constant() && tensor->is_numeric() && i < tensor->size(); ++i) {
      const int64_t first = i - i / *run.constant() % samples * *run.constant();
      if (tensor->FloatAt(i) != tensor->FloatAt(first)) return false;
    }
    return run.constant() && tensor->is_numeric();
  }
  if (node.Is("ConstantOfShape") ||
      (node.Is("Tile") && DimsOf(node.input(0))[place.axis] == place.inner))
    return true;
  const std::optional<AxisLabels> labels =
      node && depth < kDeepestLook ? LabelAxes(node) : std::nullopt;
  const int64_t label = labels ? labels->outputs[value.index()][place.axis] : AxisLabels::kMixed;
  if (label == AxisLabels::kMixed) return node.Is("Expand") && labels;
  for (int i = 0; i < node.num_inputs(); ++i) {
    const int64_t axis = PositionOf(labels->inputs[i], label);
    if (axis >= 0 && !Repeats(node.input(i), {axis, place.inner}, samples, depth + 1)) return false;
  }
  return true;
}

class Tracker {
 public:
  explicit Tracker(Graph main) : leader_(LeadingInput(main)), nodes_(main.nodes()) {
    found_.size = *DimsOf(leader_)[0].constant();
    for (Value input : main.inputs()) {
      if (!input.initializer()) inputs_.push_back(input);
    }
    choices_.resize(inputs_.size() + nodes_.size());
  }

  BatchPlaces Run() {
    int64_t budget = kVisitsPerNode * std::ssize(choices_) + 100'000;
    size_t furthest = 0;
    for (size_t step = 0; step < choices_.size(); --budget) {
      std::vector<size_t> suspects;
      const std::optional<Obstacle> obstacle = Visit(step, suspects);
      if (!obstacle) {
        ++step;
        continue;
      }
      if (step > furthest) {
        furthest = step;
        found_.obstacle = nodes_[step - inputs_.size()];
        found_.reason = obstacle->reason;
        found_.is_unknown = obstacle->is_unknown;
      }
      for (; !suspects.empty() && !choices_[suspects.back()].Advance(); suspects.pop_back())
        continue;
      if (suspects.empty() || budget < 0 || obstacle->is_unknown) return std::move(found_);
      step = suspects.back();
    }
    found_.obstacle = {};
    return std::move(found_);
  }

 private:
  struct Choice {
    size_t taken = 0;
    size_t count = 0;

    // False if it has come round to the first again.
    bool Advance() {
      taken = taken + 1 < count ? taken + 1 : 0;
      return taken != 0;
    }
  };

  void Choose(size_t step, Value value, const std::vector<std::optional<Place>>& options,
              std::vector<size_t> suspects) {
    Choice& choice = choices_[step];
    choice.count = options.size();
    if (options.size() > 1) suspects.push_back(step);
    if (const std::optional<Place>& place = options[choice.taken % options.size()])
      found_.of[value] = *place;
    suspects_[value] = std::move(suspects);
  }

  void VisitInput(size_t step) {
    const Value input = inputs_[step];
    std::vector<std::optional<Place>> options;
    for (int64_t axis = 0; axis < (input == leader_ ? 1 : input.rank().value_or(0)); ++axis) {
      if (DimsOf(input)[axis] == found_.size) options.emplace_back(Place{axis});
    }
    // A single number may be a setting for all samples.
    const bool is_setting = input.rank() <= 1 && found_.size == 1;
    if (input != leader_ && (options.empty() || is_setting)) options.emplace_back();
    found_.of.erase(input);
    Choose(step, input, options, {});
  }

  std::optional<Obstacle> Visit(size_t step, std::vector<size_t>& suspects) {
    if (step < inputs_.size()) return VisitInput(step), std::nullopt;
    const Node node = nodes_[step - inputs_.size()];
    Values read = node.inputs();
    std::ranges::copy(CapturedValues(node), std::back_inserter(read));
    for (Value input : read) std::ranges::copy(suspects_[input], std::back_inserter(suspects));
    std::ranges::sort(suspects);
    suspects.erase(std::unique(suspects.begin(), suspects.end()), suspects.end());
    if (suspects.size() > kMostSuspects)
      suspects.erase(suspects.begin(), suspects.end() - kMostSuspects);
    for (Value output : node.outputs()) {
      found_.of.erase(output);
      if (output) suspects_[output] = suspects;
    }
    auto has_batch = [&](Value value) { return found_.of.contains(value); };
    if (node.Is("CastLike")) read.pop_back();
    if (std::ranges::none_of(read, has_batch) || node.Is("Shape") || node.Is("Size")) return {};

    const bool regroups = (node.Is("Reshape") || node.Is("Flatten")) && has_batch(node.input(0)) &&
                          !has_batch(node.input(1)) && node.output().rank();
    std::optional<Obstacle> obstacle;
    if (StepBetweenSamples(node, found_)) {
      found_.of[node.output()] = {};
    } else {
      obstacle = regroups ? Regroup(step, node, suspects) : Pass(node);
    }
    for (Value output : obstacle ? Values() : node.outputs()) {
      if (!output.is_output() || !has_batch(output)) continue;
      const Place& place = found_.of.at(output);
      const Dim size = DimsOf(output)[place.axis];
      if (size != found_.size && (place.axis != 0 || size != place.inner * found_.size))
        return Obstacle{fmt::format("the samples would be interleaved in '{}'", output.name())};
    }
    return obstacle;
  }

  std::optional<Obstacle> Regroup(size_t step, Node node, const std::vector<size_t>& suspects) {
    const Place from = found_.of.at(node.input(0));
    const Dim after = After(DimsOf(node.input(0)), from.axis) * from.inner;
    const Shape& shape = DimsOf(node.output());
    std::vector<std::optional<Place>> own_axes;
    std::vector<std::optional<Place>> merged;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const std::optional<Dim> inner = Quotient(after, After(shape, axis));
      if (!inner || !Quotient(shape[axis], *inner * found_.size)) continue;
      if (shape[axis] == found_.size) {
        own_axes.emplace_back(Place{axis});
      } else {
        merged.emplace(merged.begin(), Place{axis, *inner});
      }
    }
    if (from.axis == 0 && !own_axes.empty() && own_axes[0]->axis == 0) own_axes.resize(1);
    if (own_axes.empty() && merged.empty())
      return Obstacle{"it splits the batch over several axes"};
    Choose(step, node.output(), own_axes.empty() ? merged : own_axes, suspects);
    return std::nullopt;
  }

  std::optional<Obstacle> Pass(Node node) {
    const std::optional<AxisLabels> labels =
        node.subgraphs().empty() ? LabelAxes(node) : std::nullopt;
    if (!labels) return Obstacle{"it is not known what it does with a batch", true};
    std::optional<Place> label;
    Dim size = 0;
    for (int i = 0; i < (node.Is("CastLike") ? 1 : node.num_inputs()); ++i) {
      const auto own = found_.of.find(node.input(i));
      if (own == found_.of.end()) continue;
      const Place here = {labels->inputs[i][own->second.axis], own->second.inner};
      const Dim length = DimsOf(node.input(i))[own->second.axis];
      if (here.axis == AxisLabels::kMixed || (label && (*label != here || size != length)))
        return Obstacle{"it mixes the samples, or picks among them"};
      label = here;
      size = length;
    }
    for (int i = 0; i < node.num_outputs(); ++i) {
      const int64_t axis = PositionOf(labels->outputs[i], label->axis);
      if (node.output(i).use_count() == 0) continue;
      if (axis < 0 || DimsOf(node.output(i))[axis] != size)
        return Obstacle{"it mixes the samples, or repeats them"};
      found_.of[node.output(i)] = {axis, label->inner};
    }
    for (int i = 0; i < node.num_inputs(); ++i) {
      const Value input = node.input(i);
      const int64_t axis = PositionOf(labels->inputs[i], label->axis);
      if (axis < 0 || found_.of.contains(input) || (labels->broadcasts && DimsOf(input)[axis] == 1))
        continue;
      if (!size.constant() || DimsOf(input)[axis] != size ||
          !Repeats(input, {axis, label->inner}, found_.size))
        return Obstacle{fmt::format("'{}' holds something else for each sample", input.name())};
    }
    return std::nullopt;
  }

  Value leader_;
  Values inputs_;
  std::vector<Node> nodes_;
  // One for each input, and then for each node.
  std::vector<Choice> choices_;
  absl::flat_hash_map<Value, std::vector<size_t>> suspects_;
  BatchPlaces found_;
};

}  // namespace

Value LeadingInput(Graph main) {
  for (const int least : {2, 1}) {
    for (Value input : main.inputs()) {
      if (!input.initializer() && input.facts().kind == ValueKind::kTensor && input.rank() >= least)
        return input;
    }
  }
  return {};
}

bool RepeatsForEachSample(Value value, const Place& place, int64_t samples) {
  return Repeats(value, place, samples);
}

BatchPlaces FindBatchPlaces(Graph main) { return Tracker(main).Run(); }

std::optional<Ints> StepBetweenSamples(Node node, const BatchPlaces& places) {
  const auto data = places.of.find(node.input(0));
  const Value indices = node.input(1);
  if (data == places.of.end() || data->second.axis != 0 || !node.output().rank() ||
      indices.rank().value_or(0) == 0 || DimsOf(indices)[0] != places.size ||
      DimsOf(node.input(0))[0] != data->second.inner * places.size)
    return std::nullopt;
  const std::optional<int64_t> inner = data->second.inner.constant();
  const std::optional<int64_t> depth = DimsOf(indices).back().constant();
  Ints step;
  if (node.Is("Gather") && node.GetInt("axis", 0) == 0 && inner > 1) step = {*inner};
  if (node.Is("GatherND") && node.GetInt("batch_dims", 0) == 0 && inner == 1 && depth > 1 &&
      indices.rank() > 1) {
    step.resize(*depth);
    step[0] = 1;
  }
  const auto own = places.of.find(indices);
  if (step.empty() || (own != places.of.end() && own->second != Place())) return std::nullopt;
  const std::optional<Ints> numbers = indices.ints();
  if (!numbers) return places.size == 1 ? std::optional(step) : std::nullopt;
  const int64_t row = std::ssize(*numbers) / places.size;
  for (int64_t i = 0; i < std::ssize(*numbers); ++i) {
    const int64_t stride = step[i % step.size()];
    const int64_t first = (*numbers)[i % row];
    if ((*numbers)[i] != first + i / row * stride || (stride > 0 && (first < 0 || first >= stride)))
      return std::nullopt;
  }
  return step;
}

Ints AxesBesideBatch(Node node, const BatchPlaces& places) {
  Ints axes(node.num_inputs(), -1);
  const std::optional<AxisLabels> labels = LabelAxes(node);
  for (int i = 0; labels && i < node.num_inputs(); ++i) {
    const auto own = places.of.find(node.input(i));
    const int64_t label =
        own == places.of.end() ? AxisLabels::kMixed : labels->inputs[i][own->second.axis];
    for (int k = 0; label != AxisLabels::kMixed && k < node.num_inputs(); ++k) {
      const int64_t axis = PositionOf(labels->inputs[k], label);
      const bool fits_as_it_is = axis < 0 || places.of.contains(node.input(k)) ||
                                 (labels->broadcasts && DimsOf(node.input(k))[axis] == 1);
      if (!fits_as_it_is) axes[k] = axis;
    }
  }
  return axes;
}

}  // namespace onnxmend::edit
