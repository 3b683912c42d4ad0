#include "passes/fixed_size/padder.h"

#include <fmt/ranges.h>

#include "onnxmend/fixed_size.h"
#include "onnxmend/hypothesis.h"
#include "passes/fixed_size/demand.h"

namespace onnxmend::fixed_size {
namespace {

constexpr int64_t kLargestBuffer = int64_t{1} << 30;

bool IsUnit(const Padded& x, int64_t axis) {
  return !x.counts[axis] && DimsOf(x.buffer)[axis] == 1;
}

}  // namespace

bool Padded::IsPaddedFrom(int64_t axis) const {
  return axis < std::ssize(counts) && std::any_of(
                                          counts.begin() + axis, counts.end(),
                                          [](Value count) { return static_cast<bool>(count); });
}

Dim DimOf(Value scalar) {
  const std::optional<std::vector<Dim>>& elements = scalar.facts().elements;
  Require(elements && elements->size() == 1, DeclineKind::kNotInferred,
          "one of its sizes is not known to be a single integer");
  return elements->front();
}

Operand Extreme(Value x, bool greatest) {
  const DType dtype = TypeOf(x);
  if (IsFloat(dtype)) return greatest ? INFINITY : -INFINITY;
  if (dtype == DType::kBool) return Operand(greatest);
  if (IsUnsigned(dtype)) return greatest ? -1 : 0;
  const int64_t most = INT64_MAX >> (64 - BitWidth(dtype));
  return greatest ? most : -most - 1;
}

Padded Padder::Of(Value value) const {
  if (!value) return {};
  const Values parts = b.PartsOf(value);
  return {parts[0], {parts.begin() + 1, parts.end()}};
}

Value Padder::Scalar(const Operand& x) const { return b.Reshape(b.Cast(x, DType::kInt64), {}); }

Value Padder::Least(const Operand& x, const Operand& y) const {
  const Value first = Scalar(x);
  const Value second = Scalar(y);
  if (Proven(AtLeast(DimOf(second), DimOf(first)))) return first;
  return Proven(AtLeast(DimOf(first), DimOf(second))) ? second : b.Min(first, second);
}

Value Padder::Most(const Operand& x, const Operand& y) const {
  const Value first = Scalar(x);
  const Value second = Scalar(y);
  if (Proven(AtLeast(DimOf(first), DimOf(second)))) return first;
  return Proven(AtLeast(DimOf(second), DimOf(first))) ? second : b.Max(first, second);
}

Value Padder::Entry(Value list, int64_t index) const {
  const Value entry = Scalar(RankOf(list) == 0 ? list : b.Gather(Of(list).buffer, index, 0));
  const Value clean = DimOf(entry).follows_from_input_shapes() ? Compute(DimOf(entry)) : Value();
  return clean ? clean : entry;
}

Value Padder::Compute(Dim size) const {
  if (size.constant()) return Scalar(*size.constant());
  Values sources = ledger.HoldersOf(size);
  for (Value input : node.inputs()) {
    if (ledger.joins.contains(input.producer())) sources.push_back(Of(input).buffer);
  }
  const Value list = b.Materialize({size}, sources);
  return list ? Scalar(list) : list;
}

Value Padder::Count(const Padded& x, int64_t axis) const {
  return x.counts.at(axis) ? x.counts[axis] : Length(x, axis);
}

Values Padder::Counts(const Padded& x) const {
  Values counts;
  for (int64_t axis = 0; axis < std::ssize(x.counts); ++axis) counts.push_back(Count(x, axis));
  return counts;
}

Value Padder::IsBelow(Value buffer, int64_t axis, Value count) const {
  return b.Unsqueeze(b.Arange(b.SizeOf(buffer, axis)) < count, Iota(1, RankOf(buffer) - axis));
}

Value Padder::Masked(const Padded& x, const Operand& fill, const std::optional<Ints>& axes) const {
  Value is_real;
  for (const int64_t axis : axes.value_or(Iota(0, std::ssize(x.counts)))) {
    if (!x.counts.at(axis)) continue;
    const Value is_below = IsBelow(x.buffer, axis, x.counts[axis]);
    is_real = is_real ? is_real & is_below : is_below;
  }
  if (!is_real) return x.buffer;
  const Value filler = b.CastLike(fill, x.buffer);
  if (TypeOf(x.buffer) == DType::kBool && filler.number())
    return filler.number() == 0.0 ? x.buffer & is_real : x.buffer | ~is_real;
  return b.Op("Where", {is_real, x.buffer, filler});
}

Value Padder::Fit(Value buffer, int64_t axis, Value length) const {
  if (Proven(AtLeast(DimsOf(buffer)[axis], DimOf(length)))) return b.Slice(buffer, axis, 0, length);
  const bool only_grows = Proven(AtLeast(DimOf(length), DimsOf(buffer)[axis]));
  const Value more = only_grows ? length - b.SizeOf(buffer, axis) : length;
  const Value zeros =
      b.Full({b.ShapeOf(buffer, 0, axis), more, b.ShapeOf(buffer, axis + 1)}, 0, TypeOf(buffer));
  return b.Slice(b.Concat({buffer, zeros}, axis), axis, 0, length);
}

Value Padder::Readable(Value buffer, int64_t axis, Value indices) const {
  const Dim length = DimsOf(buffer)[axis];
  const Dim reads = Product(DimsOf(indices));
  if (Proven(AtLeast(length, 1)) || Proven(AtLeast(length, reads))) return buffer;
  Hypothesis if_empty(node.graph());
  if_empty.Assume(Equal(length, 0));
  if (if_empty.Simplify(reads) == 0) return buffer;
  return Fit(buffer, axis, b.SizeOf(buffer, axis) + 1);
}

Value Padder::Pick(Value buffer, int64_t axis, Value positions) const {
  const Value source = Readable(buffer, axis, positions);
  return b.Gather(source, b.Max(b.Min(positions, b.SizeOf(source, axis) - 1), 0), axis);
}

Extent Padder::Align(const std::vector<std::pair<Padded*, int64_t>>& axes) const {
  Extent extent;
  for (const auto& [x, axis] : axes) {
    const Value length = Length(*x, axis);
    if (!x->counts[axis]) {
      extent = {{}, length};
      break;
    }
    extent = extent.count ? Extent{extent.count, Least(extent.length, length)}
                          : Extent{x->counts[axis], length};
  }
  for (const auto& [x, axis] : axes) {
    if (x->counts[axis]) x->buffer = Fit(x->buffer, axis, extent.length);
    x->counts[axis] = extent.count;
  }
  return extent;
}

Extent Padder::Broadcast(const std::vector<std::pair<Padded*, int64_t>>& axes) const {
  auto wide = axes;
  std::erase_if(wide, [](const auto& each) { return IsUnit(*each.first, each.second); });
  auto is_padded = [](const auto& each) { return bool(each.first->counts[each.second]); };
  if (std::ranges::none_of(wide, is_padded)) return {};
  auto size_of = [&](const auto& each) { return DimOf(Count(*each.first, each.second)); };
  auto is_same = [&](const auto& each) { return size_of(each) == size_of(wide[0]); };
  if (std::ranges::all_of(wide, is_same)) return Align(wide);

  Extent extent;
  for (const auto& [x, axis] : wide) {
    const Value count = Count(*x, axis);
    const Value length = Length(*x, axis);
    if (!x->counts[axis] && Proven(!Equal(DimOf(count), 1))) {
      extent = {{}, length};
      break;
    }
    extent = extent.count ? Extent{b.Where(b.Equal(count, 1), extent.count, count),
                                   Most(extent.length, length)}
                          : Extent{count, length};
  }
  for (const auto& [x, axis] : wide) {
    if (!x->counts[axis] && DimOf(Length(*x, axis)) == DimOf(extent.length)) continue;
    const Value step = b.Cast(Count(*x, axis) > 1, DType::kInt64);
    x->buffer = Pick(x->buffer, axis, b.Arange(extent.length) * step);
    x->counts[axis] = extent.count;
  }
  return extent;
}

Value Padder::WholeSize(Value value, int64_t axis) const {
  for (const Dim size : ledger.Readings(value, axis)) {
    if (const Value computed = size.follows_from_input_shapes() ? Compute(size) : Value())
      return computed;
  }
  return {};
}

Value Padder::Bound(Value result, int64_t axis, Value at_most) const {
  if (const Value size = WholeSize(result, axis)) return size;
  Value least = at_most;
  auto offer = [&](std::optional<Dim> bound) {
    if (!bound || (least && Proven(AtLeast(*bound, DimOf(least))))) return;
    if (const Value computed = Compute(Max(*bound, 0)))
      least = least ? Least(least, computed) : computed;
  };
  for (const Dim size : ledger.Readings(result, axis)) {
    // An expression that only may be tighter is not worth its nodes.
    const std::optional<Dim> bound = BoundOf(size);
    if (bound && (!least || Proven(AtLeast(DimOf(least), *bound)))) offer(bound);
    offer(NumericBoundOf(size));
  }
  offer(ledger.Given(result, axis));
  std::optional<Dim> read = 0;
  for (Value output : node.Is("TopK") ? node.outputs() : Values{result}) {
    const std::optional<Dim> own = Demand(output, axis, true);
    read = read && own ? std::optional(Max(*read, *own)) : std::nullopt;
  }
  if (read) offer(Max(*read, 1));
  if (least) return least;
  std::vector<std::string> options;
  for (int64_t other = axis; other < RankOf(result); ++other) {
    if (other == axis || (!BoundOf(DimsOf(result)[other]) && !ledger.Given(result, other)))
      options.push_back(ledger.OptionFor(result, other));
  }
  Decline(DeclineKind::kAdvised, "no bound on the size of '{}' can be proved; give {}",
          result.name(), fmt::join(options, " "));
}

Extent Padder::ExtentOf(int64_t axis, Value size) const {
  if (DimOf(size).follows_from_input_shapes()) return {{}, size};
  const std::optional<Dim> bound = BoundOf(DimOf(size));
  return {Most(size, 0), Bound(node.output(), axis, bound ? Compute(Max(*bound, 0)) : Value())};
}

Value Padder::Finish(Padded x, Value like) {
  if (!like) like = node.output();
  x.counts.resize(RankOf(x.buffer));
  for (int64_t axis = 0; axis < std::ssize(x.counts); ++axis) {
    Value& count = x.counts[axis];
    if (!count) continue;
    Value size = like.rank() ? WholeSize(like, axis) : Value();
    if (!size && DimOf(count).follows_from_input_shapes()) size = Compute(DimOf(count));
    if (size) {
      x.buffer = Fit(x.buffer, axis, size);
      count = {};
    } else if (const std::optional<int64_t> most = ledger.Given(like, axis)) {
      if (!Proven(AtLeast(*most, DimOf(count)))) excesses_.push_back(count > *most);
      count = Least(count, *most);
      x.buffer = b.Slice(x.buffer, axis, 0, *most);
    }
  }
  Require(!IsSizedByData(x.buffer), DeclineKind::kAdvised,
          "the shapes of its inputs are not known; if the file states them, give --assume "
          "declared-shapes");
  if (!x.IsPaddedFrom(0)) return x.buffer;

  const Dim bytes = Product(DimsOf(x.buffer)) * std::max(BitWidth(TypeOf(x.buffer)) / 8, 1);
  if (Proven(AtLeast(bytes, kLargestBuffer + 1))) {
    int64_t axis = 0;
    while (!x.counts[axis]) ++axis;
    Decline(DeclineKind::kAdvised,
            "with the bound {} on axis {}, '{}' would be {}, which is over 1 GiB; give {}",
            DimsOf(x.buffer)[axis].ToString(), axis, like.name(), ToString(x.buffer.facts()),
            ledger.OptionFor(like, axis));
  }
  x.counts.insert(x.counts.begin(), x.buffer);
  return b.Join(x.counts, like);
}

void Padder::RaiseFlags() const {
  for (Value excess : excesses_) b.RaiseFlag(kBoundExceeded, excess);
}

}  // namespace onnxmend::fixed_size
