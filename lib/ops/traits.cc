// The traits of ONNX's own operators.
#include "lib/ir/words.h"
#include "lib/ops/catalog.h"

namespace onnxmend {
namespace {

constexpr std::pair<OpTrait, std::string_view> kOperatorsByTrait[] = {
    {OpTrait::kElementwise,
     "Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr "
     "BitwiseXor Cast Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater "
     "GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less LessOrEqual Log Max "
     "Min Mish Mod Mul Neg Not Or Pow Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus "
     "Softsign Sqrt Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor"},
    {OpTrait::kCommutative,
     "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Max Mean Min Mul Or Sum Xor"},
    {OpTrait::kView, "Flatten Identity Reshape Squeeze Unsqueeze"},
    {OpTrait::kSelects,
     "ArgMax ArgMin Clip Compress Concat DepthToSpace Equal Expand Flatten Gather GatherElements "
     "GatherND Greater GreaterOrEqual Identity Less LessOrEqual Max MaxPool Min NonZero Pad "
     "ReduceMax ReduceMin Relu Reshape Resize Scatter ScatterElements ScatterND Slice SpaceToDepth "
     "Split Squeeze Tile TopK Transpose Trilu Unique Unsqueeze Upsample Where"},
    {OpTrait::kRandom,
     "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"},
};

// Some operators have a trait only with certain attributes, or in certain opsets.
bool KeepsTrait(Node node, OpTrait trait) {
  if (trait == OpTrait::kElementwise || trait == OpTrait::kCommutative) return node.opset() >= 7;
  if (trait != OpTrait::kSelects) return true;
  if (node.Is("Resize") || node.Is("Upsample")) {
    return node.GetString("mode", "nearest") == "nearest" &&
           node.GetString("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  }
  return node.GetString("reduction", "none") == "none";
}

}  // namespace

const OpDef* StandardDefinitionOf(std::string_view op_type) {
  static const auto* const definitions = [] {
    auto* all = new std::map<std::string_view, OpDef>{{"", {}}};
    for (const auto& [trait, op_types] : kOperatorsByTrait) {
      for (const std::string_view name : Pieces(op_types, " "))
        (*all)[name].traits.push_back(trait);
    }
    for (const char* name : {"Expand", "OneHot", "Pad", "Reshape", "Split", "Tile", "Upsample"})
      (*all)[name].size_inputs = {1};
    (*all)["ConstantOfShape"].size_inputs = {0};
    (*all)["Range"].size_inputs = {0, 1, 2};
    (*all)["Resize"].size_inputs = {2, 3};
    (*all)["Slice"].size_inputs = {1, 2, 3, 4};
    return all;
  }();
  const auto found = definitions->find(op_type);
  return found == definitions->end() ? &definitions->at("") : &found->second;
}

std::vector<std::string> Reductions() {
  return {"ReduceL1",   "ReduceL2",  "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
          "ReduceMean", "ReduceMin", "ReduceProd",   "ReduceSum",       "ReduceSumSquare"};
}

bool HasTrait(Node node, OpTrait trait) {
  const Schema* schema = SignatureOf(node);
  return schema && std::ranges::count(schema->definition->traits, trait) > 0 &&
         (!node.schema() || KeepsTrait(node, trait));
}

}  // namespace onnxmend
