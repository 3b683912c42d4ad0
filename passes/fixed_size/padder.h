// A value whose size depends on data is held as a buffer and counts. The padding may hold anything,
// NaN and wild indices too, so it is masked with Where wherever it could show.
#pragma once

#include <functional>
#include <map>

#include "onnxmend/conversion.h"
#include "passes/fixed_size/ledger.h"

namespace onnxmend::fixed_size {

struct Padded {
  // Its shape follows from those of the model's inputs. It may be shorter than a count, if nothing
  // reads further.
  Value buffer;
  // For each axis the true size, as an int64 scalar. Null where the axis has no padding.
  Values counts;

  bool IsPaddedFrom(int64_t axis) const;
};

// One axis of a Padded.
struct Extent {
  Value count;
  Value length;
};

// The one element of a small integer tensor.
Dim DimOf(Value scalar);

// Serves the rule for one node.
class Padder {
 public:
  Padder(Node node, ConversionBuilder& builder, Ledger& ledger)
      : node(node), b(builder), ledger(ledger) {}

  // These two decline if what computes the value was not converted.
  Padded Of(Value value) const;
  Padded Input(int index) const { return Of(node.input(index)); }

  // These work on int64 scalars, and build nothing where the answer is proven.
  Value Scalar(const Operand& x) const;
  Value Least(const Operand& x, const Operand& y) const;
  Value Most(const Operand& x, const Operand& y) const;
  // An entry of a list of sizes. If it does not depend on data, neither do the nodes that give it.
  Value Entry(Value list, int64_t index) const;
  // Null if it cannot be computed from values without padding.
  Value Compute(Dim size) const;

  Value Length(const Padded& x, int64_t axis) const { return b.SizeOf(x.buffer, axis); }
  Value Count(const Padded& x, int64_t axis) const;
  Values Counts(const Padded& x) const;
  // Whether an entry lies below `count`, shaped to broadcast against the buffer.
  Value IsBelow(Value buffer, int64_t axis, Value count) const;
  // With `fill` in the padding of these axes, or of all.
  Value Masked(const Padded& x, const Operand& fill, const std::optional<Ints>& axes = {}) const;
  // Cut or extended.
  Value Fit(Value buffer, int64_t axis, Value length) const;
  // The entries at `positions`, a vector. Those that lie outside give anything.
  Value Pick(Value buffer, int64_t axis, Value positions) const;
  // With a spare entry if the axis could be empty while `indices` are not.
  Value Readable(Value buffer, int64_t axis, Value indices) const;

  // Gives axes that have the same true size the same length.
  Extent Align(const std::vector<std::pair<Padded*, int64_t>>& axes) const;
  // The same for axes that broadcast. The length is null if none of them is padded.
  Extent Broadcast(const std::vector<std::pair<Padded*, int64_t>>& axes) const;

  // The tightest length for an axis of a result. Declines if there is none.
  Value Bound(Value result, int64_t axis, Value at_most = {}) const;
  // For an axis of the node's result that has this true size.
  Extent ExtentOf(int64_t axis, Value size) const;

  // What replaces `like`: by default the node's first output.
  Value Finish(Padded x, Value like = {});
  // Call this last: it tells the model's flag of the bounds that were given.
  void RaiseFlags() const;

  const Node node;
  ConversionBuilder& b;
  Ledger& ledger;

 private:
  // The size, if it does not depend on data.
  Value WholeSize(Value value, int64_t axis) const;

  Values excesses_;
};

// No match means that the operator is decomposed instead.
using Rules = std::map<std::string, std::function<Outcome(Padder&)>, std::less<>>;

Outcome Elementwise(Padder& p);
void AddControlFlow(Rules& rules);
void AddIndexing(Rules& rules);
void AddLayers(Rules& rules);
void AddLayout(Rules& rules);
void AddReductions(Rules& rules);
void AddReshapes(Rules& rules);
void AddSources(Rules& rules);
void AddWindows(Rules& rules);

// Makes a ScatterElements of whole rows a ScatterND, since an index for each element of the buffer
// would be the largest tensor of the model.
Outcome ScatterRows(Node node, Builder& b);

// The positions of a boolean vector's true entries in their order, and then those of the others.
Padded Compact(const Padder& p, Value mask);
// The least or the greatest value of the tensor's type.
Operand Extreme(Value x, bool greatest);

}  // namespace onnxmend::fixed_size
