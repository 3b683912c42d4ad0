// Einsum with only what every release of TensorRT reads: lower-case labels, each once in a term,
// and no ellipsis or broadcasting. Or, for opsets before 12, no Einsum at all.
#include <algorithm>
#include <map>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "passes/legalize/remedies.h"

namespace onnxmend::legalize {
namespace {

// The axes of an ellipsis are labelled from this digit on.
constexpr char kFirstHidden = '0';
constexpr int64_t kMostHidden = 10;

struct Equation {
  std::vector<std::string> terms;
  std::string result;
};

// With the result and the ellipses written out.
Equation Parse(Node node) {
  const std::vector<std::string> sides = absl::StrSplit(
      absl::StrReplaceAll(node.GetString("equation", ""), {{" ", ""}, {"...", "."}}), "->");
  Equation equation = {absl::StrSplit(sides[0], ','), sides.size() > 1 ? sides[1] : "."};
  Require(std::ssize(equation.terms) == node.num_inputs(), "its equation does not fit its inputs");
  if (sides.size() == 1) {
    for (char label = 'A'; label <= 'z'; ++label) {
      if (std::ranges::count(sides[0], label) == 1) equation.result += label;
    }
  }
  int64_t widest = 0;
  auto expand = [](std::string& term, int64_t count) {
    std::string labels;
    for (int64_t i = kMostHidden - count; i < kMostHidden; ++i)
      labels += static_cast<char>(kFirstHidden + i);
    term = absl::StrReplaceAll(term, {{".", labels}});
  };
  for (int i = 0; i < node.num_inputs(); ++i) {
    std::string& term = equation.terms[i];
    const int64_t hidden = RankOf(node.input(i)) - std::ssize(term) + 1;
    if (term.find('.') != std::string::npos && hidden <= kMostHidden) {
      expand(term, hidden);
      widest = std::max(widest, hidden);
    }
    Require(std::ssize(term) == RankOf(node.input(i)) && term.find('.') == std::string::npos,
            "its equation does not fit its inputs");
  }
  expand(equation.result, widest);
  return equation;
}

// Of two equal axes, flattened, the diagonal is every (n + 1)th element.
Value TakeDiagonals(Builder& b, Value x, std::string& term) {
  for (int64_t first = 0; first < std::ssize(term); ++first) {
    const char label = term[first];
    const size_t second = term.find(label, first + 1);
    if (second == std::string::npos) continue;
    x = b.MoveAxis(b.MoveAxis(x, static_cast<int64_t>(second), -1), first, -1);
    const Value n = b.SizeOf(x, -1);
    x = b.Gather(b.Reshape(x, {b.ShapeOf(x, 0, -2), n * n}), b.Arange(n) * (n + 1), -1);
    term.erase(second, 1).erase(first, 1).push_back(label);
    return TakeDiagonals(b, x, term);
  }
  return x;
}

// An axis of length 1 contributes the same to every position of its label, so it can go.
void DropBroadcastAxes(Builder& b, Values& inputs, std::vector<std::string>& terms) {
  std::string long_labels;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (size_t axis = 0; axis < terms[i].size(); ++axis) {
      if (DimsOf(inputs[i]).at(axis) != 1) long_labels += terms[i][axis];
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    Ints axes;
    std::string kept;
    for (int64_t axis = 0; const char label : terms[i]) {
      if (DimsOf(inputs[i]).at(axis) == 1 && long_labels.find(label) != std::string::npos) {
        axes.push_back(axis);
      } else {
        kept += label;
      }
      ++axis;
    }
    inputs[i] = b.Squeeze(inputs[i], axes);
    terms[i] = kept;
  }
}

// The labels of `term` that are, or are not, among `others`.
std::string Filter(std::string term, const std::string& others, bool are_among) {
  std::erase_if(term,
                [&](char label) { return (others.find(label) == std::string::npos) == are_among; });
  return term;
}

// Sums over the labels that `order` lacks, and gives the others its order, with axes of length 1
// for those that `term` lacks.
Value Arrange(Builder& b, Value x, const std::string& term, const std::string& order) {
  Ints summed;
  for (const char label : Filter(term, order, false))
    summed.push_back(static_cast<int64_t>(term.find(label)));
  if (!summed.empty()) x = b.Reduce("ReduceSum", x, summed);
  const std::string left = Filter(term, order, true);
  Ints perm;
  Ints added;
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    const size_t place = left.find(order[i]);
    if (place == std::string::npos) {
      added.push_back(i);
    } else {
      perm.push_back(static_cast<int64_t>(place));
    }
  }
  return b.Unsqueeze(b.Transpose(x, perm), added);
}

// MatMul does not broadcast along what it sums over, and a free size may turn out to be 1.
Value Stretch(Builder& b, Value x, Value other, int64_t first) {
  const Shape& own = DimsOf(x);
  auto is_settled = [](Dim size, Dim others) { return size == others || Proven(AtLeast(size, 2)); };
  if (std::equal(own.begin() + first, own.end(), DimsOf(other).begin() + first, is_settled))
    return x;
  return b.Op("Expand", {x, b.ShapeOf(other, first)});
}

// One label of each side spans the matrices, and MatMul broadcasts over all others that are
// `needed`. `term` becomes that of the product.
Value Contract(Builder& b, Value x, std::string& term, Value y, const std::string& other,
               const std::string& needed) {
  const std::string inner = Filter(Filter(term, other, true), needed, false);
  const std::string all = Filter(term + Filter(other, term, false), needed, true);
  if (inner.empty()) {
    const Value product = Arrange(b, x, term, all) * Arrange(b, y, other, all);
    term = all;
    return product;
  }
  // The two stand-ins are labels that no equation has, so they become axes of length 1.
  const char row = ("<" + Filter(all, other, false)).back();
  const char column = (">" + Filter(all, term, false)).back();
  const std::string batch = Filter(all, {row, column}, false);
  x = Arrange(b, x, term, batch + row + inner);
  y = Arrange(b, y, other, batch + column + inner);
  const int64_t kept = std::ssize(batch) + 1;
  auto matrices = [&](Value side) {
    Value depth = b.SizeOf(side, kept);
    for (int64_t axis = kept + 1; axis < RankOf(side); ++axis) depth = depth * b.SizeOf(side, axis);
    return b.Reshape(side, {b.ShapeOf(side, 0, kept), depth});
  };
  const Value rows = matrices(Stretch(b, x, y, kept));
  const Value columns = matrices(Stretch(b, y, x, kept));
  const Value product = b.Op("MatMul", {rows, b.MoveAxis(columns, -1, -2)});
  term = batch + row + column;
  Ints stand_ins;
  if (row == '<') stand_ins.push_back(std::ssize(batch));
  if (column == '>') stand_ins.push_back(std::ssize(batch) + 1);
  term = Filter(term, "<>", false);
  return b.Squeeze(product, stand_ins);
}

}  // namespace

Outcome EinsumByMatMul(Node node, Builder& b) {
  Equation equation = Parse(node);
  std::vector<std::string>& terms = equation.terms;
  Values inputs = node.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = TakeDiagonals(b, inputs[i], terms[i]);
  DropBroadcastAxes(b, inputs, terms);

  Value result = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) {
    std::string needed = equation.result;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later];
    result = Contract(b, result, terms[0], inputs[i], terms[i], needed);
  }
  return Arrange(b, result, terms[0], equation.result);
}

Outcome SimplifyEinsum(Node node, Builder& b) {
  Equation equation = Parse(node);
  Values inputs = node.inputs();
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = TakeDiagonals(b, inputs[i], equation.terms[i]);
  DropBroadcastAxes(b, inputs, equation.terms);

  std::string text = absl::StrJoin(equation.terms, ",") + "->" + equation.result;
  std::map<char, char> letters;
  for (char& c : text) {
    if (c == ',' || c == '-' || c == '>') continue;
    c = letters.try_emplace(c, static_cast<char>('a' + letters.size())).first->second;
    Require(c <= 'z', "it has more labels than there are lower-case letters");
  }
  return b.Op("Einsum", {inputs.begin(), inputs.end()}, {{"equation", text}});
}

}  // namespace onnxmend::legalize
