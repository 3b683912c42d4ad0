// Row-major index arithmetic.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <utility>

#include "onnxmend/tensor.h"

namespace onnxmend {

// The standard gives no result for these inputs, or the evaluator does not cover them.
struct NoResult {};

inline int64_t SizeOf(const Ints& shape) {
  int64_t size = 1;
  for (int64_t dim : shape) size *= dim;
  return size;
}

// Counts a negative index from the end. Throws NoResult.
inline int64_t Wrap(int64_t index, int64_t size) {
  if (index < -size || index >= size) throw NoResult();
  return index < 0 ? index + size : index;
}

inline int64_t OffsetOf(const Ints& index, const Ints& shape) {
  if (index.size() != shape.size()) throw NoResult();
  int64_t offset = 0;
  for (size_t i = 0; i < shape.size(); ++i) offset = offset * shape[i] + Wrap(index[i], shape[i]);
  return offset;
}

// The offset in a tensor of `shape` that broadcasts to the place `index`.
inline int64_t BroadcastOffset(const Ints& index, const Ints& shape) {
  int64_t offset = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    const int64_t position = index.at(index.size() - shape.size() + i);
    offset = offset * shape[i] + (shape[i] == 1 ? 0 : Wrap(position, shape[i]));
  }
  return offset;
}

template <typename Visit>
void ForEachIndex(const Ints& shape, Visit visit) {
  Ints index(shape.size());
  for (int64_t left = SizeOf(shape); left > 0; --left) {
    visit(std::as_const(index));
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

}  // namespace onnxmend
