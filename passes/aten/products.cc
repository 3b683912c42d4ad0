// Products of vectors, matrices and tensors.
#include <algorithm>
#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "passes/aten/families.h"
#include "passes/aten/layout.h"

namespace onnxmend::aten {
namespace {

using Multiply = Value (*)(Builder&, Value, Value);

// ONNX Runtime fails to broadcast a batch axis of 1, or a missing one, against an empty one.
Value MatchBatch(Builder& b, Value x, Value other) {
  for (int64_t back = 3; x.rank() && back <= other.rank(); ++back) {
    const bool is_single = back > RankOf(x) || DimsOf(x).end()[-back] == 1;
    if (is_single && !Proven(AtLeast(DimsOf(other).end()[-back], 1))) {
      return b.Expand(x, {b.ShapeOf(other, 0, -2), 1, 1});
    }
  }
  return x;
}

Value MatMul(Builder& b, Value x, Value y) {
  if (x.rank() == 0 || y.rank() == 0) Decline("it multiplies a scalar as a matrix");
  // ONNX Runtime mistakes the shape of the result when a vector is empty.
  if (y.rank() == 1) {
    const Value column = MatMul(b, x, b.Unsqueeze(y, {1}));
    return b.Squeeze(column, {-1});
  }
  if (x.rank() == 1) return b.Squeeze(MatMul(b, b.Unsqueeze(x, {0}), y), {-2});
  x = MatchBatch(b, x, y);
  return b.Op("MatMul", {x, y.rank() == 2 ? y : MatchBatch(b, y, x)});
}

Value Outer(Builder& b, Value x, Value y) { return b.Unsqueeze(x, {1}) * y; }

Value SumOfProducts(Builder& b, Value x, Value y) {
  return b.Reduce("ReduceSum", MatMul(b, x, y), {0});
}

Lower Plain(Multiply multiply) {
  return
      [=](Builder& b, const Arguments& args) { return multiply(b, args["self"], args["other"]); };
}

// beta * self + alpha * product, where a beta of 0 also hides a NaN in self.
Lower Accumulating(Multiply multiply) {
  return [=](Builder& b, const Arguments& args) -> Outcome {
    Value product = multiply(b, args["first"], args["second"]);
    const Values terms = b.Promote({args["self"], product});
    product = terms[1] * b.CastLike(args["alpha"], terms[1]);
    const Value beta = b.CastLike(args["beta"], product);
    if (beta.number() == 0.0) return product;
    return product + beta * (beta.constant() ? terms[0] : b.Where(b.Equal(beta, 0), 0, terms[0]));
  };
}

Outcome Linear(Builder& b, const Arguments& args) {
  const Value x = args["input"];
  const Value weight = args["weight"];
  const Value bias = args["bias"];
  // Gemm reads the weight as it lies.
  if (x.rank() == 2 && RankOf(weight) == 2 && IsFloat(TypeOf(x))) {
    return b.Op("Gemm", {x, weight, bias}, {{"transB", 1}});
  }
  const Value product = MatMul(b, x, b.MoveAxis(weight, 0, -1));
  return bias ? product + bias : product;
}

Outcome MultiplyAll(Builder& b, const Arguments& args) {
  Value product;
  for (Value x : TensorList(args, "tensors")) product = product ? MatMul(b, product, x) : x;
  return product;
}

// An Einsum from any numbers as labels, in the one spelling that all runtimes read: lower-case
// letters, no ellipsis, and a stated result.
Value Contract(Builder& b, const Values& tensors, const std::vector<Ints>& labels,
               const Ints& result) {
  std::map<int64_t, char> letters;
  std::string equation;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (i > 0) equation += ',';
    for (const int64_t label : labels[i]) {
      Require(letters.contains(label) || letters.size() < 26, "it needs more than 26 labels");
      equation += letters.emplace(label, static_cast<char>('a' + letters.size())).first->second;
    }
  }
  equation += "->";
  for (const int64_t label : result) {
    Require(letters.contains(label) && std::ranges::count(result, label) == 1,
            "a label of its result is repeated, or belongs to no operand");
    equation += letters[label];
  }
  const Values promoted = b.Promote({tensors.begin(), tensors.end()});
  return b.Op("Einsum", {promoted.begin(), promoted.end()}, {{"equation", equation}});
}

// Letters are their own labels. The axes of an ellipsis count back from -1, as they broadcast.
Ints LabelsOf(std::string_view term, int64_t ellipsis_rank) {
  Ints labels;
  for (const char letter : term) {
    Require(letter == '*' || absl::ascii_isalpha(letter), "its equation holds '{}'", letter);
    for (const int64_t label : letter == '*' ? Iota(-ellipsis_rank, 0) : Ints{letter}) {
      labels.push_back(label);
    }
  }
  return labels;
}

Outcome Einsum(Builder& b, const Arguments& args) {
  const Values tensors = TensorList(args, "tensors");
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(args.String("equation"), {{" ", ""}, {"...", "*"}}), "->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  Require(sides.size() <= 2 && terms.size() == tensors.size(),
          "its equation does not fit {} operands", tensors.size());
  std::vector<Ints> labels;
  std::map<int64_t, int> uses;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int64_t rank = RankOf(tensors[i]);
    labels.push_back(LabelsOf(terms[i], rank - std::ssize(terms[i]) + 1));
    Require(std::ssize(labels[i]) == rank, "'{}' does not fit a tensor of rank {}", terms[i], rank);
    for (const int64_t label : labels[i]) ++uses[label];
  }
  Ints implied;
  for (const auto& [label, count] : uses) {
    if (label < 0 || count == 1) implied.push_back(label);
  }
  const int64_t ellipsis_rank = uses.empty() ? 0 : -uses.begin()->first;
  return Contract(b, tensors, labels,
                  sides.size() == 2 ? LabelsOf(sides[1], ellipsis_rank) : implied);
}

Value TensorDot(Builder& b, Value x, Value y, const Ints& x_dims, const Ints& y_dims) {
  Require(x_dims.size() == y_dims.size(), "its lists of axes differ in length");
  if (x_dims.empty()) return b.Unsqueeze(x, Iota(RankOf(x), RankOf(x) + RankOf(y))) * y;
  Ints result = Iota(0, RankOf(x) + RankOf(y));
  Ints y_labels = Iota(RankOf(x), std::ssize(result));
  for (size_t i = 0; i < x_dims.size(); ++i) {
    int64_t& label = y_labels[AxisOf(y, y_dims[i])];
    std::erase(result, label);
    label = AxisOf(x, x_dims[i]);
    std::erase(result, label);
  }
  return Contract(b, {x, y}, {Iota(0, RankOf(x)), y_labels}, result);
}

Value Inner(Builder& b, Value x, Value y) {
  return RankOf(x) == 0 || RankOf(y) == 0 ? x * y : TensorDot(b, x, y, {-1}, {-1});
}

Outcome Bilinear(Builder& b, const Arguments& args) {
  const Value x = args["input1"];
  const Value weight = args["weight"];
  // [..., out, in2], and then [..., out, 1]
  const Value half = MatMul(b, x, MergeAxes(b, b.Transpose(weight, {1, 0, 2}), 1, 2));
  const Value matrices =
      b.Reshape(half, {b.ShapeOf(x, 0, -1), b.SizeOf(weight, 0), b.SizeOf(weight, 2)});
  const Value y = b.Squeeze(MatMul(b, matrices, b.Unsqueeze(args["input2"], {-1})), {-1});
  return args.Has("bias") ? y + args["bias"] : y;
}

Value Kronecker(Builder& b, Value x, Value y) {
  if (RankOf(x) == 0 || RankOf(y) == 0) return x * y;
  const int64_t rank = std::max(RankOf(x), RankOf(y));
  x = RaiseRank(b, x, rank);
  y = RaiseRank(b, y, rank);
  Ints even;
  Ints odd;
  for (const int64_t axis : Iota(0, 2 * rank)) (axis % 2 == 0 ? even : odd).push_back(axis);
  return b.Reshape(b.Unsqueeze(x, odd) * b.Unsqueeze(y, even), {b.ShapeOf(x) * b.ShapeOf(y)});
}

int64_t FirstAxisOfThree(Value x) {
  for (const int64_t axis : Iota(0, RankOf(x))) {
    const Dim is_three = Equal(DimsOf(x).at(axis), 3);
    if (Proven(is_three)) return axis;
    Require(Proven(!is_three), DeclineKind::kAdvised,
            "without 'dim' it takes the first axis of size 3, which axis {} may or may not be; "
            "give the size with --input-shape",
            axis);
  }
  Decline("no axis has size 3");
}

Outcome Cross(Builder& b, const Arguments& args) {
  const Value x = args["self"];
  const Value y = args["other"];
  const int64_t axis =
      (args.Has("dim") ? AxisOf(x, args.Int("dim")) : FirstAxisOfThree(x)) - RankOf(x);
  auto next = [&](Value v) { return b.Gather(v, Ints{1, 2, 0}, axis); };
  return next(x * next(y) - next(x) * y);
}

Outcome VectorDot(Builder& b, const Arguments& args) {
  return b.Reduce("ReduceSum", RaiseRank(b, args["x"] * args["y"], 1), {args.Int("dim")});
}

}  // namespace

void AddProducts(Lowerings& lowerings) {
  const std::string two = "(Tensor self, Tensor other)";
  AddSynonyms(lowerings, {"matmul", "linalg_matmul", "mm", "bmm", "mv", "dot", "vdot"}, two,
              Plain(MatMul));
  AddSynonyms(lowerings, {"outer", "ger"}, two, Plain(Outer));
  lowerings.Add("inner" + two, Plain(Inner));
  lowerings.Add("kron" + two, Plain(Kronecker));

  const std::string three =
      "(Tensor self, Tensor first, Tensor second, Scalar beta=1, Scalar alpha=1)";
  AddSynonyms(lowerings, {"addmm", "addmv", "baddbmm"}, three, Accumulating(MatMul));
  lowerings.Add("addbmm" + three, Accumulating(SumOfProducts));
  lowerings.Add("addr" + three, Accumulating(Outer));

  lowerings.Add("linear(Tensor input, Tensor weight, Tensor? bias=None)", Linear);
  lowerings.Add("bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None)",
                Bilinear);
  AddSynonyms(lowerings, {"linalg_multi_dot", "chain_matmul"}, "(Tensor[] tensors)", MultiplyAll);
  lowerings.Add("einsum(str equation, Tensor[] tensors)", Einsum);
  lowerings.Add("einsum(str equation, Tensor[] tensors, int[]? path)", Einsum);
  lowerings.Add("tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other)",
                [](Builder& b, const Arguments& args) {
                  return TensorDot(b, args["self"], args["other"], args.IntList("dims_self"),
                                   args.IntList("dims_other"));
                });
  lowerings.Add("cross(Tensor self, Tensor other, int? dim=None)", Cross,
                "without `dim`, known sizes up to the first 3");
  lowerings.Add("linalg_cross(Tensor self, Tensor other, int dim=-1)", Cross);
  lowerings.Add("linalg_vecdot(Tensor x, Tensor y, int dim=-1)", VectorDot);
}

}  // namespace onnxmend::aten
