// An operator that the target has, but not for this number of axes.
#include "passes/conversions/fewer_axes.h"
#include "passes/forms/forms.h"

namespace onnxmend::forms {
namespace {

// Puts `count` copies of `filler` before the entry at `place`.
Ints WithFiller(Ints list, int64_t place, int64_t count, int64_t filler) {
  list.insert(list.begin() + place, count, filler);
  return list;
}

// The new axes are spatial ones, of size 1.
Outcome AsHigherWindow(Node node, Builder& b, int64_t added) {
  const int64_t spatial = RankOf(node.input(0)) - 2;
  if (spatial < 0 || node.FindAttribute("output_shape")) return NoMatch();
  const Ints axes = Iota(2, 2 + added);
  Call call(node, b);
  call[0] = b.Unsqueeze(call[0], axes);
  if (node.op_type().starts_with("Conv")) call[1] = b.Unsqueeze(call[1], axes);
  for (const std::string name :
       {"kernel_shape", "strides", "dilations", "output_padding", "pads"}) {
    if (!node.FindAttribute(name)) continue;
    Ints list = node.GetInts(name);
    Require(std::ssize(list) == (name == "pads" ? 2 : 1) * spatial, "its {} do not fit its rank",
            name);
    if (name == "pads") list = WithFiller(list, spatial, added, 0);
    call.Set(name, WithFiller(list, 0, added, name.find("pad") == name.npos ? 1 : 0));
  }
  Values results = call.Build();
  for (Value& result : results) result = RankOf(result) > 1 ? b.Squeeze(result, axes) : result;
  return results;
}

// The arguments that count or list axes, for `added` more in front. False if that is not known.
bool ShiftArguments(Node node, Builder& b, Call& call, int64_t added) {
  const int64_t rank = RankOf(node.input(0));
  auto shifted = [&](Ints axes) {
    for (int64_t& axis : axes) axis = AxisOf(node.input(0), axis) + added;
    return axes;
  };
  if (const std::optional<Ints> axes = AxesOf(node, b); axes && !axes->empty()) {
    call.Set(AxisArgument(node), shifted(*axes));
  } else if (IsOneOf(node, {"Hardmax", "LayerNormalization", "LogSoftmax", "RMSNormalization",
                            "Softmax"})) {
    call.Set("axis", shifted(call.Get("axis").value()));
  } else if (node.Is("Slice")) {
    const int64_t count = node.opset() < 10 ? std::ssize(node.GetInts("starts"))
                                            : node.input(1).static_shape().value().at(0);
    call.Set("axes", shifted(node.input(3) ? node.input(3).ints().value()
                                           : node.GetInts("axes", Iota(0, count))));
  } else if (node.Is("Transpose") && node.FindAttribute("perm")) {
    Ints perm = Iota(0, added);
    std::ranges::copy(shifted(node.GetInts("perm")), std::back_inserter(perm));
    call.Set("perm", perm);
  } else if (node.Is("Pad") && node.input(1) && !node.input(3)) {
    call[1] = b.Vector({Ints(added), b.Slice(call[1], 0, 0, rank), Ints(added),
                        b.Slice(call[1], 0, rank, 2 * rank)});
  } else if (node.Is("Tile") ||
             (node.Is("Resize") && node.opset() >= 11 && !node.FindAttribute("axes") &&
              node.GetString("coordinate_transformation_mode", "") != "tf_crop_and_resize")) {
    Value& factors = call[node.Is("Tile") ? 1 : node.input(3) ? 3 : 2];
    factors = b.Concat({b.CastLike(Ints(added, 1), factors), factors}, 0);
    if (node.Is("Resize") && node.input(1)) call[1] = b.CastLike(Ints(), call[1]);
  } else {
    return node.Is("Trilu") || node.Is("Det");
  }
  return true;
}

Outcome WithLeadingAxes(Node node, Builder& b, int64_t rank) {
  Call call(node, b);
  auto raised = [&](Value x) { return b.Unsqueeze(x, Iota(0, rank - RankOf(x))); };
  int64_t added = rank - RankOf(node.input(0));
  if (HasTrait(node, OpTrait::kElementwise) || node.Is("MatMul")) {
    const int count = node.Is("Clip") ? 1 : node.num_inputs();
    for (int i = 0; i < count; ++i) {
      if (RankOf(call[i]) > rank || (node.Is("MatMul") && RankOf(call[i]) < 2)) return NoMatch();
      call[i] = raised(call[i]);
    }
    added = rank - RankOf(node.output());
  } else {
    if (added <= 0 || !ShiftArguments(node, b, call, added)) return NoMatch();
    for (int i = 0; i < InputsAlongAxes(node); ++i) call[i] = raised(call[i]);
  }
  Values results = call.Build();
  for (Value& result : results) result = b.Squeeze(result, Iota(0, added));
  return results;
}

Outcome WithMoreAxes(Node node, Builder& b, int64_t rank) {
  if (!node.schema() || !node.input(0).rank() || !b.target().ObjectsTo(node, "rank"))
    return NoMatch();
  const bool has_channels =
      IsOneOf(node, {"AveragePool", "BatchNormalization", "Conv", "ConvTranspose",
                     "GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "GroupNormalization",
                     "InstanceNormalization", "LRN", "LpPool", "MaxPool"});
  if (!has_channels) return WithLeadingAxes(node, b, rank);
  const int64_t added = rank - RankOf(node.input(0));
  return added > 0 ? AsHigherWindow(node, b, added) : NoMatch();
}

Outcome WithFewerAxes(Node node, Builder& b, int64_t rank) {
  if (!node.schema() || !b.target().ObjectsTo(node, "rank")) return NoMatch();
  if (std::max(node.input(0).rank(), node.output().rank()) <= rank) return NoMatch();
  return fewer_axes::Compute(node, b, rank);
}

Outcome VectorsAsMatrices(Node node, Builder& b) {
  const bool is_row = node.input(0).rank() == 1;
  const bool is_column = node.input(1).rank() == 1;
  if (!is_row && !is_column) return NoMatch();
  const Value product = b.Op("MatMul", {b.Unsqueeze(node.input(0), is_row ? Ints{0} : Ints()),
                                        b.Unsqueeze(node.input(1), is_column ? Ints{1} : Ints())});
  return b.Squeeze(product,
                   Iota(RankOf(product) - (is_row ? 2 : 1), RankOf(product) - (is_column ? 0 : 1)));
}

}  // namespace

RepairDefs RankRepairs() {
  const std::vector<std::string> form = {rules::kOperatorForm};
  RepairDefs repairs = {{form, {"MatMul"}, "vector multiplied as a matrix", VectorsAsMatrices}};
  for (const int64_t rank : {1, 2, 3, 4, 5}) {
    repairs.push_back(
        {form, {}, fmt::format("node computed with {} axes", rank), [rank](Node node, Builder& b) {
           return WithMoreAxes(node, b, rank);
         }});
  }
  for (const int64_t rank : {5, 4, 3, 2}) {
    repairs.push_back({form,
                       {},
                       fmt::format("node's axes merged into {} at most", rank),
                       [rank](Node node, Builder& b) { return WithFewerAxes(node, b, rank); }});
  }
  return repairs;
}

}  // namespace onnxmend::forms
