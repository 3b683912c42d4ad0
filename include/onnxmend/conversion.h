// A conversion changes how some values are held: each becomes one or more others, its parts. A rule
// takes the parts of a node's inputs, and joins the parts of its results. A join that only rules
// read dies unused. So the old form stays only at the model's own inputs and outputs, and beside
// nodes that no rule took. The driver carries the parts through If and Loop.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "onnxmend/pass.h"

#pragma GCC visibility push(default)
namespace onnxmend {

struct ConversionRun;

class ConversionBuilder : public Builder {
 public:
  // Those that it was joined from, or else what `split` makes of it.
  Values PartsOf(Value value);
  // A value of the form of `like`. From a Loop's stacked results it has one axis more. Parts may be
  // null, unless the three functions below are to carry them.
  Value Join(const Values& parts, Value like);

  // Rebuilds an If or a Loop with parts in place of the values that change. No match if none does.
  Outcome CarryParts(Node node);

  // These two do the same, for a rule that treats some results itself. They return the node's
  // results, with null for those listed in `apart`, and then one for each value that `yield` gave.
  //
  // `yield` builds at the end of a branch, from the converted results of it and of the other one.
  Values ConvertIf(Node node, const Ints& apart,
                   const std::function<Values(const Values& own, const Values& other)>& yield);
  // A value that is apart is not carried: each trip starts from its entry in `restarts`. `yield`
  // gets the body and what a trip leaves in each carried place. What it gives is stacked.
  // `limit` replaces the most trips.
  Values ConvertLoop(Node loop, const Ints& apart, const Values& restarts,
                     const std::function<Values(Graph body, const Values& carried)>& yield,
                     Value limit = {});

  // Internal.
  ConversionBuilder(Patch& patch, ConversionRun& run) : Builder(patch), run_(run) {}

 private:
  ConversionRun& run_;
};

struct ValueConversion {
  // As a Pattern. An If or a Loop is offered before the nodes inside it.
  struct Rule {
    std::vector<std::string> op_types;
    std::string description;
    std::function<Outcome(Node, ConversionBuilder&)> rewrite;
  };

  std::function<bool(Value)> changes;
  // `like` is the value whose form the parts must have: `value`, or the result that it flows into.
  std::function<Values(Builder&, Value value, Value like)> split;
  std::function<Value(Builder&, const Values& parts, Value like)> join;
  std::vector<Rule> rules;
};

}  // namespace onnxmend
#pragma GCC visibility pop
