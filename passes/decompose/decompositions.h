// A decomposition spells a standard operator with plainer ones. It may use an operator that is
// itself decomposed: the driver offers it the new nodes too.
#pragma once

#include <map>
#include <string>

#include "onnxmend/pass.h"

namespace onnxmend::decompose {

// It cures an operator that the target lacks, in these types or in this form, or at its opset.
struct Decomposition {
  Outcome (*rewrite)(Node, Builder&) = nullptr;
  // The rules about the operator that it cures as well.
  std::vector<std::string> rules;
  // False where another pass, or the conversion, has a better form for an older opset.
  bool is_for_old_opsets = true;
};

using Decompositions = std::map<std::string, Decomposition, std::less<>>;

// By the table, or else by the standard's definition. No match if there is neither.
Outcome Decompose(Node node, Builder& b);

void AddActivations(Decompositions& table);
void AddAlgebra(Decompositions& table);
void AddArithmetic(Decompositions& table);
void AddBitwise(Decompositions& table);
void AddElementary(Decompositions& table);
void AddLayout(Decompositions& table);
void AddNormalization(Decompositions& table);
void AddPatches(Decompositions& table);
void AddQuantized(Decompositions& table);
void AddRandom(Decompositions& table);
void AddRecent(Decompositions& table);
void AddRecurrent(Decompositions& table);
void AddReductions(Decompositions& table);
void AddRoiAlign(Decompositions& table);
void AddSampling(Decompositions& table);
void AddSelection(Decompositions& table);
void AddSignal(Decompositions& table);
void AddTrees(Decompositions& table);

// Half precision cannot count pixels or hold a long sum.
inline DType WorkingFloat(Value x) {
  return TypeOf(x) == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}

// 0, 1, ... along one axis of x, shaped to broadcast against x.
inline Value PositionsAlong(Builder& b, Value x, int64_t axis) {
  return b.Unsqueeze(b.Arange(b.SizeOf(x, axis)), Iota(1, RankOf(x) - AxisOf(x, axis)));
}

// A window's strides, dilations or pads.
inline Ints WindowList(Node node, std::string_view name, int64_t length, int64_t least) {
  Ints list = node.GetInts(name, Ints(length, least));
  Require(std::ssize(list) == length, "it has {} {}, not {}", list.size(), name, length);
  for (const int64_t entry : list)
    Require(entry >= least && entry <= INT32_MAX, "its {} hold {}", name, entry);
  return list;
}

}  // namespace onnxmend::decompose
