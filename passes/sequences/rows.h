// A sequence of alike items whose length depends on a condition. It is held as a stack with room
// for all that it may get, and a mask of the rows that it did get. So an If can yield it and a Loop
// can stack it, with no size that depends on data, until it is read.
#pragma once

#include "onnxmend/builder.h"

namespace onnxmend::sequences {

struct Rows {
  // Null if there are none.
  Value stack;
  // Null if all are.
  Value is_item;
};

bool IsMasked(Value sequence);

// The caller knows that the items have one shape.
Rows RowsOf(Builder& b, Value sequence);
Value FromRows(Builder& b, const Rows& rows, DType dtype);

// How many rows RowsOf gives.
Dim CapacityOf(Value sequence);

// Declines unless the rows that are no items also have the shape of this sequence's items. An item
// that is appended only if a size is 0 has that size, and so has the padding in its place.
void RequireShapeOf(Value sequence, const Rows& rows);

Rows Appended(Builder& b, const Rows& head, const Rows& tail);

// The shape of the items of `sequence`, from what `holder` reads. Null if that does not suffice.
Value ItemShape(Builder& b, Value sequence, Node holder);

// With this shape for each row, and filled up with rows that are no items. It always has a mask.
Rows Padded(Builder& b, const Rows& rows, Value item_shape, Value capacity, DType dtype);

}  // namespace onnxmend::sequences
