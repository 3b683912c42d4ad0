// Reshape and its kin. The axes that change are merged into one and split again. Either step is
// free if only the outermost of its axes is padded, and takes a Gather otherwise.
#include "passes/fixed_size/padder.h"

namespace onnxmend::fixed_size {
namespace {

Value ProductOf(const Padder& p, const Values& factors, int64_t first, int64_t last) {
  Value product = p.Scalar(1);
  for (int64_t i = first; i < last; ++i) {
    if (DimOf(factors[i]) != 1) product = DimOf(product) == 1 ? factors[i] : product * factors[i];
  }
  return product;
}

// The first of these axes that may be longer than 1, or else `last`.
int64_t Outermost(const Values& sizes, int64_t first, int64_t last) {
  while (first < last && DimOf(sizes[first]) == 1) ++first;
  return first;
}

bool IsFromData(Value size) { return !DimOf(size).follows_from_input_shapes(); }

// The axes from `first` to before `last` as one, whose true entries come first.
Value Merged(const Padder& p, const Padded& x, int64_t first, int64_t last) {
  Builder& b = p.b;
  const Values counts = p.Counts(x);
  const Values lengths = p.Counts({x.buffer, Values(counts.size())});
  const Value total = ProductOf(p, lengths, first, last);
  const Value flat =
      b.Reshape(x.buffer, {b.ShapeOf(x.buffer, 0, first), total, b.ShapeOf(x.buffer, last)});
  const int64_t outermost = Outermost(counts, first, last);
  if (outermost == last || std::none_of(x.counts.begin() + outermost + 1, x.counts.begin() + last,
                                        [](Value count) { return static_cast<bool>(count); }))
    return flat;
  Value rest = b.Arange(total);
  Value sources = p.Scalar(0);
  for (int64_t axis = last - 1; axis > outermost; --axis) {
    const Value count = p.Most(counts[axis], 1);
    const Value outer = rest / count;
    sources = sources + (rest - outer * count) * ProductOf(p, lengths, axis + 1, last);
    rest = outer;
  }
  return p.Pick(flat, first, sources + rest * ProductOf(p, lengths, outermost + 1, last));
}

Outcome Regroup(Padder& p, const Padded& x, const Values& sizes) {
  Builder& b = p.b;
  const Values counts = p.Counts(x);
  int64_t first = 0;
  int64_t end_before = std::ssize(counts);
  int64_t end = std::ssize(sizes);
  auto is_same = [&](int64_t i, int64_t j) { return DimOf(counts[i]) == DimOf(sizes[j]); };
  while (first < std::min(end_before, end) && is_same(first, first)) ++first;
  while (first < std::min(end_before, end) && is_same(end_before - 1, end - 1)) --end_before, --end;

  Value flat = Merged(p, x, first, end_before);
  const Value total = b.SizeOf(flat, first);
  const int64_t outermost = Outermost(sizes, first, end);
  const int64_t from_data = std::count_if(sizes.begin() + first, sizes.begin() + end, IsFromData);
  Values lengths = sizes;
  Padded result = {{}, {x.counts.begin(), x.counts.begin() + first}};
  for (int64_t axis = first; axis < end; ++axis) {
    result.counts.push_back(IsFromData(sizes[axis]) ? sizes[axis] : Value());
    if (!result.counts.back()) continue;
    lengths[axis] = p.Scalar(1);
    const Value others = from_data == 1 ? ProductOf(p, lengths, first, end) : Value();
    const bool divides = others && Proven(AtLeast(DimOf(others), 1));
    lengths[axis] = p.Bound(p.node.output(), axis, divides ? total / others : Value());
  }
  result.counts.insert(result.counts.end(), x.counts.begin() + end_before, x.counts.end());

  if (from_data == 0 || (from_data == 1 && IsFromData(sizes[outermost]))) {
    flat = p.Fit(flat, first, ProductOf(p, lengths, first, end));
  } else {
    Value sources = p.Scalar(0);
    for (int64_t axis = first; axis < end; ++axis) {
      const Value offsets = b.Arange(lengths[axis]) * ProductOf(p, sizes, axis + 1, end);
      sources = sources + b.Unsqueeze(offsets, Iota(1, end - axis));
    }
    flat = p.Pick(flat, first, b.Reshape(sources, {ProductOf(p, lengths, first, end)}));
  }
  Operands shape = {b.ShapeOf(x.buffer, 0, first)};
  shape.insert(shape.end(), lengths.begin() + first, lengths.begin() + end);
  shape.emplace_back(b.ShapeOf(x.buffer, end_before));
  result.buffer = b.Reshape(flat, shape);
  return p.Finish(result);
}

Outcome Reshape(Padder& p) {
  const Node node = p.node;
  const Padded x = p.Input(0);
  const Values counts = p.Counts(x);
  const bool copies = node.GetInt("allowzero", 0) == 0;
  Values sizes;
  std::optional<int64_t> rest;
  for (int64_t axis = 0; axis < RankOf(node.output()); ++axis) {
    const Dim inferred = DimsOf(node.output())[axis];
    Value size = inferred.follows_from_input_shapes() ? p.Compute(inferred) : Value();
    const auto same = std::ranges::find(counts, inferred, DimOf);
    if (!size) size = same != counts.end() ? *same : p.Entry(node.input(1), axis);
    if (DimOf(size) == 0 && inferred != 0 && copies) size = counts.at(axis);
    if (DimOf(size) == -1) rest = axis, size = p.Scalar(1);
    Require(Proven(AtLeast(DimOf(size), 0)), DeclineKind::kAdvised,
            "its shape is data, in which -1 could stand anywhere; make that a constant in the "
            "source model");
    sizes.push_back(size);
  }
  if (rest) {
    sizes[*rest] = ProductOf(p, counts, 0, std::ssize(counts)) /
                   p.Most(ProductOf(p, sizes, 0, std::ssize(sizes)), 1);
  }
  return Regroup(p, x, sizes);
}

Outcome Flatten(Padder& p) {
  const Padded x = p.Input(0);
  const Values counts = p.Counts(x);
  const int64_t stated = p.node.GetInt("axis", 1);
  const int64_t axis = stated < 0 ? stated + std::ssize(counts) : stated;
  const Value rows = ProductOf(p, counts, 0, axis);
  const Value columns = ProductOf(p, counts, axis, std::ssize(counts));
  auto if_padded = [](Value size) { return IsFromData(size) ? size : Value(); };
  Padded half = {Merged(p, x, axis, std::ssize(counts)),
                 {x.counts.begin(), x.counts.begin() + axis}};
  half.counts.push_back(if_padded(columns));
  return p.Finish({Merged(p, half, 0, axis), {if_padded(rows), if_padded(columns)}});
}

Outcome SqueezeOrUnsqueeze(Padder& p) {
  const Node node = p.node;
  Padded x = p.Input(0);
  std::optional<Ints> axes = node.GetIntsOrInput("axes", 1);
  Require(axes && !axes->empty(), "its rank depends on data");
  for (int64_t& axis : *axes) axis = AxisOf(node.Is("Squeeze") ? x.buffer : node.output(), axis);
  std::ranges::sort(*axes);
  if (node.Is("Unsqueeze")) {
    for (const int64_t axis : *axes) x.counts.insert(x.counts.begin() + axis, Value());
    return p.Finish({p.b.Unsqueeze(x.buffer, *axes), x.counts});
  }
  for (int64_t dropped = 0; const int64_t axis : *axes) {
    const auto count = x.counts.begin() + axis - dropped++;
    if (*count) x.buffer = p.Fit(x.buffer, axis, p.Scalar(1));
    x.counts.erase(count);
  }
  return p.Finish({p.b.Squeeze(x.buffer, *axes), x.counts});
}

Outcome ShapeOrSize(Padder& p) {
  const Values counts = p.Counts(p.Input(0));
  if (p.node.Is("Size")) return ProductOf(p, counts, 0, std::ssize(counts));
  return p.b.Slice(p.b.Vector({counts.begin(), counts.end()}), 0, p.node.GetInt("start", 0),
                   p.node.GetInt("end", INT32_MAX));
}

}  // namespace

void AddReshapes(Rules& rules) {
  rules["Flatten"] = Flatten;
  rules["Reshape"] = Reshape;
  rules["Shape"] = rules["Size"] = ShapeOrSize;
  rules["Squeeze"] = rules["Unsqueeze"] = SqueezeOrUnsqueeze;
}

}  // namespace onnxmend::fixed_size
