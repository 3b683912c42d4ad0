#include "lib/eval/movement.h"

#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "lib/eval/indexing.h"
#include "onnxmend/operators.h"

namespace onnxmend {
namespace {

using Picks = std::vector<Pick>;

struct Move {
  Node node;
  InputFacts inputs;
  std::vector<Ints> input_shapes;
  const std::vector<Ints>& output_shapes;
  int output;

  const Ints& shape(int input = 0) const { return input_shapes.at(input); }
  const Ints& result_shape() const { return output_shapes.at(output); }
  int64_t rank() const { return std::ssize(shape()); }
  int64_t Axis(int64_t fallback) const { return Wrap(node.GetInt("axis", fallback), rank()); }
  bool Has(int input) const { return input < std::ssize(inputs) && inputs[input]; }
  const Tensor& Constant(int input) const { return inputs[input]->constant.value(); }
  Ints List(std::string_view attribute, int input) const {
    return Has(input) ? Constant(input).ints() : node.GetInts(attribute);
  }
  Ints AxesOrAll(int input, size_t count) const {
    Ints axes = List("axes", input);
    for (int64_t& axis : axes) axis = Wrap(axis, rank());
    if (axes.empty()) axes.resize(count), std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }

  // `source` turns an index of the result into its pick.
  template <typename Source>
  Picks Map(Source source) const {
    Picks picks;
    picks.reserve(SizeOf(result_shape()));
    ForEachIndex(result_shape(), [&](const Ints& index) { picks.push_back(source(index)); });
    return picks;
  }
  Pick At(const Ints& index, int input = 0) const { return {input, OffsetOf(index, shape(input))}; }
  Picks Copy() const {
    return Map([&](const Ints& index) { return At(index); });
  }
};

Picks Concat(const Move& m) {
  const int64_t axis = m.Axis(1);
  return m.Map([&](Ints index) {
    int input = 0;
    for (; SizeOf(m.shape(input)) == 0 || index.at(axis) >= m.shape(input).at(axis); ++input) {
      if (SizeOf(m.shape(input)) > 0) index[axis] -= m.shape(input)[axis];
    }
    return m.At(index, input);
  });
}

Picks Split(const Move& m) {
  const int64_t axis = m.Axis(0);
  int64_t start = 0;
  for (int i = 0; i < m.output; ++i) start += m.output_shapes[i].at(axis);
  return m.Map([&](Ints index) {
    index[axis] += start;
    return m.At(index);
  });
}

Picks Slice(const Move& m) {
  const Ints starts = m.List("starts", 1);
  const Ints axes = m.AxesOrAll(3, starts.size());
  const Ints steps = m.Has(4) ? m.Constant(4).ints() : Ints(starts.size(), 1);
  return m.Map([&](Ints index) {
    for (size_t i = 0; i < starts.size(); ++i) {
      const int64_t size = m.shape().at(axes.at(i));
      const int64_t start = starts[i] < 0 ? starts[i] + size : starts[i];
      index[axes[i]] = std::clamp<int64_t>(start, 0, size - 1) + index[axes[i]] * steps.at(i);
    }
    return m.At(index);
  });
}

Picks Transpose(const Move& m) {
  Ints perm = m.node.GetInts("perm");
  if (perm.empty()) perm.resize(m.rank()), std::iota(perm.rbegin(), perm.rend(), 0);
  Ints source(m.rank());
  return m.Map([&](const Ints& index) {
    for (size_t i = 0; i < index.size(); ++i) source.at(perm.at(i)) = index[i];
    return m.At(source);
  });
}

Picks Expand(const Move& m) {
  return m.Map([&](const Ints& index) { return Pick{0, BroadcastOffset(index, m.shape())}; });
}

Picks Tile(const Move& m) {
  return m.Map([&](Ints index) {
    for (size_t i = 0; i < index.size(); ++i) index[i] %= m.shape().at(i);
    return m.At(index);
  });
}

Picks Gather(const Move& m) {
  const int64_t axis = m.Axis(0);
  const Tensor& indices = m.Constant(1);
  return m.Map([&](Ints index) {
    const auto first = index.begin() + axis;
    const auto last = first + std::ssize(m.shape(1));
    const int64_t position = indices.IntAt(OffsetOf(Ints(first, last), m.shape(1)));
    index.insert(index.erase(first, last), position);
    return m.At(index);
  });
}

Picks GatherElements(const Move& m) {
  const int64_t axis = m.Axis(0);
  return m.Map([&](Ints index) {
    index.at(axis) = m.Constant(1).IntAt(OffsetOf(index, m.shape(1)));
    return m.At(index);
  });
}

// The place in the data that GatherND reads, or ScatterND writes, for a place in the slices.
Ints LookUpND(const Move& m, const Ints& index, int64_t batch_dims) {
  const int64_t outer = std::ssize(m.shape(1)) - 1;
  if (outer < batch_dims || outer > std::ssize(index)) throw NoResult();
  Ints row(index.begin(), index.begin() + outer);
  row.push_back(0);
  Ints place(index.begin(), index.begin() + batch_dims);
  for (; row.back() < m.shape(1).back(); ++row.back()) {
    place.push_back(m.Constant(1).IntAt(OffsetOf(row, m.shape(1))));
  }
  place.insert(place.end(), index.begin() + outer, index.end());
  return place;
}

Picks GatherND(const Move& m) {
  const int64_t batch_dims = Wrap(m.node.GetInt("batch_dims", 0), m.rank());
  return m.Map([&](const Ints& index) { return m.At(LookUpND(m, index, batch_dims)); });
}

Picks Scatter(const Move& m) {
  if (m.node.GetString("reduction", "none") != "none") throw NoResult();
  Picks picks = m.Copy();
  if (SizeOf(m.shape(2)) > std::max<int64_t>(m.Constant(1).size(), 1) * std::ssize(picks))
    throw NoResult();
  ForEachIndex(m.shape(2), [&](const Ints& index) {
    Ints place = index;
    if (m.node.Is("ScatterND")) {
      place = LookUpND(m, index, 0);
    } else {
      place.at(m.Axis(0)) = m.Constant(1).IntAt(OffsetOf(index, m.shape(1)));
    }
    picks.at(OffsetOf(place, m.shape())) = m.At(index, 2);
  });
  return picks;
}

Picks OneHot(const Move& m) {
  const int64_t axis = Wrap(m.node.GetInt("axis", -1), m.rank() + 1);
  const int64_t depth = m.result_shape().at(axis);
  return m.Map([&](Ints index) {
    const int64_t position = index[axis];
    index.erase(index.begin() + axis);
    const int64_t hot = m.Constant(0).IntAt(OffsetOf(index, m.shape()));
    return Pick{2, hot == position || hot == position - depth ? 1 : 0};
  });
}

Picks Pad(const Move& m) {
  if (m.node.GetString("mode", "constant") != "constant" || m.node.GetFloat("value", 0) != 0) {
    throw NoResult();
  }
  const Ints pads = m.List("pads", 1);
  const Ints axes = m.AxesOrAll(3, m.rank());
  return m.Map([&](Ints index) {
    for (size_t i = 0; i < axes.size(); ++i) {
      index.at(axes[i]) -= pads.at(i);
      if (index[axes[i]] < 0 || index[axes[i]] >= m.shape()[axes[i]]) {
        return Pick{m.Has(2) ? 2 : Pick::kZero, 0};
      }
    }
    return m.At(index);
  });
}

Picks Trilu(const Move& m) {
  const int64_t k = m.Has(1) ? m.Constant(1).IntAt(0) : 0;
  const bool upper = m.node.GetInt("upper", 1) != 0;
  return m.Map([&](const Ints& index) {
    const int64_t diagonal = index.at(m.rank() - 1) - index.at(m.rank() - 2);
    return (upper ? diagonal >= k : diagonal <= k) ? m.At(index) : Pick{Pick::kZero, 0};
  });
}

Picks Where(const Move& m) {
  return m.Map([&](const Ints& index) {
    const int input = m.Constant(0).IntAt(BroadcastOffset(index, m.shape())) != 0 ? 1 : 2;
    return Pick{input, BroadcastOffset(index, m.shape(input))};
  });
}

struct Mover {
  Picks (*find)(const Move&);
  // A bit for each input that must be constant.
  unsigned indices;
};

const Mover* FindMover(Node node) {
  static const auto* const movers = new absl::flat_hash_map<std::string_view, Mover>{
      {"Concat", {Concat, 0}},
      {"Expand", {Expand, 0}},
      {"Gather", {Gather, 0b10}},
      {"GatherElements", {GatherElements, 0b10}},
      {"GatherND", {GatherND, 0b10}},
      {"OneHot", {OneHot, 0b1}},
      {"Pad", {Pad, 0b1010}},
      {"Scatter", {Scatter, 0b10}},
      {"ScatterElements", {Scatter, 0b10}},
      {"ScatterND", {Scatter, 0b10}},
      {"Slice", {Slice, 0b11010}},
      {"Split", {Split, 0}},
      {"Tile", {Tile, 0}},
      {"Transpose", {Transpose, 0}},
      {"Trilu", {Trilu, 0b10}},
      {"Where", {Where, 0b1}},
  };
  auto found = movers->find(node.op_type());
  return found != movers->end() && node.domain().empty() ? &found->second : nullptr;
}

}  // namespace

bool IsView(Node node) { return node.schema() && HasTrait(node, OpTrait::kView); }

std::optional<Picks> FindPicks(Node node, InputFacts inputs, const std::vector<Ints>& shapes,
                               int output) {
  const Mover* mover = FindMover(node);
  if (!mover) return std::nullopt;
  Move move{node, inputs, {}, shapes, output};
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::optional<Ints> shape = inputs[i] ? inputs[i]->static_shape() : Ints();
    const bool is_index = i < 8 && (mover->indices >> i & 1) != 0;
    if (!shape || (is_index && inputs[i] && !inputs[i]->constant)) return std::nullopt;
    move.input_shapes.push_back(*std::move(shape));
  }
  try {
    return mover->find(move);
  } catch (const NoResult&) {
    return std::nullopt;
  } catch (const std::out_of_range&) {
    // One of the file's lists, read with at(), is too short.
    return std::nullopt;
  }
}

}  // namespace onnxmend
