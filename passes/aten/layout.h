// What the families that move elements about have in common.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "passes/foreign/lowerings.h"

namespace onnxmend::aten {

// Adds one lowering under several names. `parameters` is a signature from its "(" on.
void AddSynonyms(Lowerings& lowerings, std::initializer_list<std::string_view> names,
                 std::string_view parameters, const Lower& lower, const std::string& limits = "");

// As AxisOf, but a scalar counts as a vector, as it does for PyTorch's `dim` arguments.
int64_t WrapDim(Value x, int64_t dim);
// The number of items in a vector. Declines if that varies.
int64_t LengthOf(Value vector);
// The permutation that undoes this one.
Ints InverseOrder(const Ints& perm);

// Adds axes in front until there are at least `rank`.
Value RaiseRank(Builder& b, Value x, int64_t rank);
Value Ravel(Builder& b, Value x);
// Makes one axis of those from `first` to `last`, inclusive.
Value MergeAxes(Builder& b, Value x, int64_t first, int64_t last);
// torch.movedim
Value MoveAxes(Builder& b, Value x, const Ints& from, const Ints& to);
// Turns a vector so that it broadcasts along this axis of a tensor of this rank.
Value AlongAxis(Builder& b, Value vector, int64_t axis, int64_t rank);
// Expands all to their common shape.
Values BroadcastTogether(Builder& b, Values tensors);

// The items of a list argument, of which there must be some, and none of them None.
Values TensorList(const Arguments& args, std::string_view name);
// Exporters either unpack a list that an operator returns into the node's outputs, or leave it as
// one. ListResult gives the items the form that the node has.
bool IsUnpacked(Node node);
Outcome ListResult(Builder& b, Node node, const Values& items);

}  // namespace onnxmend::aten
