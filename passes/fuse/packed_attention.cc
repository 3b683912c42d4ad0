#include <algorithm>
#include <array>

#include <absl/container/flat_hash_set.h>
#include <fmt/ranges.h>

#include "onnxmend/weights.h"
#include "passes/fuse/attention.h"
#include "passes/fuse/layout.h"

namespace onnxmend::fuse {
namespace {

// Some of the columns of input * weight + bias.
struct Projection {
  Value input;
  Value weight;
  Value bias;
  bool is_weight_transposed = false;
  // Whether the rows go through the batch faster than through the positions.
  bool is_batch_inner = false;
  Ints columns;
  // The values from the product to the heads.
  Values path;
};

std::optional<Projection> AsLinearLayer(Value value) {
  Projection p;
  Value product = value;
  const m::Matcher weight = m::Capture(p.weight, m::Constant());
  const m::Matcher bias = m::Capture(p.bias, m::Constant());
  const m::Matcher matmul = m::Capture(product, m::Op("MatMul", m::Capture(p.input), weight));
  if (!Match(value, m::AnyOf(matmul, m::Op("Add", matmul, bias),
                             m::Op("Gemm", m::Capture(p.input), weight, bias))))
    return std::nullopt;
  const Node node = product.producer();
  if (node.GetFloat("alpha", 1) != 1 || node.GetFloat("beta", 1) != 1 ||
      node.GetInt("transA", 0) != 0 || p.weight.rank() != 2 ||
      p.weight.dtype() != DType::kFloat32 || p.input.rank() < 2)
    return std::nullopt;
  p.is_weight_transposed = node.GetInt("transB", 0) != 0;
  const Dim width = DimsOf(p.weight)[p.is_weight_transposed ? 0 : 1];
  if (p.bias &&
      (p.bias.rank() < 1 || DimsOf(p.bias).back() != width || Product(DimsOf(p.bias)) != width))
    return std::nullopt;
  p.path = {product};
  return p;
}

// `positions` and `width` are axes of `shape`, whose first two are the batch and the heads.
std::optional<Projection> AsProjection(const Layout& layout, const Shape& shape, int positions,
                                       int width) {
  std::optional<Projection> p = AsLinearLayer(layout.source);
  if (!p) return std::nullopt;
  const Dim row = DimsOf(layout.source).back();
  auto has_stride = [&](int axis, Dim stride) {
    return shape[axis] == 1 || layout.StrideOf(axis) == stride;
  };
  p->is_batch_inner = !has_stride(0, shape[positions] * row) || !has_stride(positions, row);
  if (p->is_batch_inner && !(has_stride(0, row) && has_stride(positions, shape[0] * row)))
    return std::nullopt;
  if (Product(DimsOf(layout.source)) != shape[0] * shape[positions] * row) return std::nullopt;

  const std::optional<int64_t> first = layout.offset.constant();
  const std::optional<int64_t> by_head = layout.StrideOf(1).value_or(-1).constant();
  const std::optional<int64_t> by_entry = layout.StrideOf(width).value_or(-1).constant();
  if (!first || by_head < 0 || by_entry < 0 || !Proven(AtLeast(row, shape[1] * shape[width])))
    return std::nullopt;
  for (int64_t head = 0; head < shape[1].constant(); ++head) {
    for (int64_t entry = 0; entry < shape[width].constant(); ++entry)
      p->columns.push_back(*first + head * *by_head + entry * *by_entry);
  }
  if (p->columns.empty() || std::ranges::max(p->columns) >= row.constant()) return std::nullopt;
  p->path.insert(p->path.end(), layout.path.begin(), layout.path.end());
  return p;
}

using Projections = std::array<Projection, 3>;

// Otherwise the products would be computed, and their weights stored, twice.
bool ServeNothingElse(const Projections& all, const std::vector<Node>& readers) {
  absl::flat_hash_set<Node> inside(readers.begin(), readers.end());
  for (const Projection& p : all) {
    for (Value value : p.path) inside.insert(value.producer());
  }
  return std::ranges::all_of(all, [&](const Projection& p) {
    return std::ranges::all_of(p.path, [&](Value value) {
      return !value.is_output() &&
             std::ranges::all_of(value.uses(), [&](Use use) { return inside.contains(use.node); });
    });
  });
}

Tensor JoinColumns(const Projections& all, int64_t rows) {
  struct Pick {
    Ints columns;
    int64_t by_row;
    int64_t by_column;
  };
  std::vector<Tensor> weights;
  std::vector<Pick> picks;
  for (const Projection& p : all) {
    weights.push_back(*p.weight.constant());
    const int64_t length = weights.back().shape()[1];
    picks.push_back(
        {p.columns, p.is_weight_transposed ? 1 : length, p.is_weight_transposed ? length : 1});
  }
  const int64_t width = 3 * std::ssize(all[0].columns);
  return DeriveFromAll(weights, DType::kFloat32, {rows, width}, [=](const auto& sources) {
    std::string joined(rows * width * sizeof(float), '\0');
    char* next = joined.data();
    for (int64_t row = 0; row < rows; ++row) {
      for (size_t i = 0; i < picks.size(); ++i) {
        for (const int64_t column : picks[i].columns) {
          const size_t place =
              (row * picks[i].by_row + column * picks[i].by_column) * sizeof(float);
          next = std::copy_n(sources[i].data() + place, sizeof(float), next);
        }
      }
    }
    return joined;
  });
}

Value JoinWeights(Builder& b, const Projections& all, int64_t rows, JoinedWeights& joined) {
  Ints columns;
  std::string key;
  for (const Projection& p : all) {
    columns.insert(columns.end(), p.columns.begin(), p.columns.end());
    key += fmt::format("{} {} {};", fmt::ptr(p.weight.impl()), p.is_weight_transposed,
                       fmt::join(p.columns, " "));
  }
  auto is_first = [&](const Projection& p) {
    return p.weight == all[0].weight && !p.is_weight_transposed;
  };
  if (std::ranges::all_of(all, is_first) &&
      columns == Iota(0, *DimsOf(all[0].weight)[1].constant()))
    return all[0].weight;
  if (rows * std::ssize(columns) > kLargestDerived / 4) return {};
  Value& known = joined[key];
  if (known.use_count() == 0) known = b.Constant(JoinColumns(all, rows));
  return known;
}

Value JoinBiases(Builder& b, const Projections& all) {
  std::vector<double> biases;
  for (const Projection& p : all) {
    for (const int64_t column : p.columns)
      biases.push_back(p.bias ? p.bias.constant()->FloatAt(column) : 0);
  }
  return b.Constant(Tensor::FromFloats(DType::kFloat32, {std::ssize(biases)}, biases));
}

}  // namespace

Value WritePacked(Fuser& fuser, Builder& b, const Attention& attention, JoinedWeights& joined) {
  const std::array heads = {attention.query, attention.transposed_keys, attention.values};
  const Shape& shape = DimsOf(attention.query);
  Projections all;
  double scale = attention.scale;
  for (int i = 0; i < 3; ++i) {
    const Layout layout = LayoutOf(heads[i]);
    const int positions = i == 1 ? 3 : 2;
    const std::optional<Projection> found =
        AsProjection(layout, DimsOf(heads[i]), positions, 5 - positions);
    if (!found || DimsOf(heads[i])[positions] != shape[2] || (i == 2 && layout.scale != 1))
      return {};
    all[i] = *found;
    scale *= layout.scale;
    if (found->input != all[0].input || found->is_batch_inner != all[0].is_batch_inner ||
        found->columns.size() != all[0].columns.size())
      return {};
  }
  const std::optional<int64_t> rows =
      DimsOf(all[0].weight)[all[0].is_weight_transposed ? 1 : 0].constant();
  if (!IsScale(scale) || !ServeNothingElse(all, attention.readers)) return {};

  const bool is_batch_inner = all[0].is_batch_inner;
  Value input = all[0].input;
  const Shape wanted = {shape[is_batch_inner ? 2 : 0], shape[is_batch_inner ? 0 : 2], *rows};
  if (input.shape() != wanted) {
    const Value sizes = b.Materialize(wanted, {input});
    if (!sizes) return {};
    input = b.Reshape(input, {sizes});
  }
  if (is_batch_inner) input = b.Transpose(input, {1, 0, 2});
  const Value weight = JoinWeights(b, all, *rows, joined);
  if (!weight) return {};
  return fuser.Contributed(b, "Attention",
                           {input, weight, JoinBiases(b, all), Value(), Value(), attention.mask},
                           {{"num_heads", *shape[1].constant()}, {"scale", scale}});
}

}  // namespace onnxmend::fuse
