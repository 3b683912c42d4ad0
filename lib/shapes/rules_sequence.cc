// Sequences and Optionals. Of a sequence's items, only the sizes that all share are kept.
#include "lib/shapes/declared.h"
#include "lib/shapes/site.h"

namespace onnxmend {
namespace {

std::optional<Shape> Common(const std::optional<Shape>& a, const std::optional<Shape>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  Shape shape = *a;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != (*b)[i]) shape[i] = kAnySize;
  }
  return shape;
}

Dim Length(const Site& s) {
  if (!s.in(0).length) throw NotEnoughKnown();
  return *s.in(0).length;
}

// Every result starts from the first input's element type.
Facts& Start(Site& s, ValueKind kind) {
  return s.outputs[0] = {.kind = kind, .dtype = s.in(0).dtype};
}

void Empty(Site& s) {
  s.outputs[0].dtype = ToDType(s.node.GetInt("dtype", 1));
  s.outputs[0].length = 0;
}

void Construct(Site& s) {
  Facts& out = Start(s, ValueKind::kSequence);
  out.length = s.node.num_inputs();
  out.shape = s.in(0).shape;
  for (const Facts* item : s.inputs) out.shape = Common(out.shape, item->shape);
}

void Insert(Site& s) {
  Facts& out = Start(s, ValueKind::kSequence);
  out.length = Length(s) + 1;
  out.shape = Length(s) == 0 ? s.in(1).shape : Common(s.in(0).shape, s.in(1).shape);
}

void Erase(Site& s) {
  Start(s, ValueKind::kSequence).shape = s.in(0).shape;
  s.outputs[0].length = s.Size(Length(s) - 1);
}

void SplitToSequence(Site& s) {
  Facts& out = Start(s, ValueKind::kSequence);
  Shape shape = s.shape();
  const int64_t axis = Site::Axis(s.node.GetInt("axis", 0), s.rank());
  const Dim whole = std::exchange(shape[axis], s.Has(1) ? kAnySize : 1);
  if (!s.Has(1) && s.node.GetInt("keepdims", 1) == 0) shape.erase(shape.begin() + axis);
  out.shape = std::move(shape);
  if (!s.Has(1)) {
    out.length = whole;
  } else {
    out.length = s.rank(1) == 0 ? CeilDiv(whole, s.Size(s.elements(1).at(0), 1)) : s.shape(1)[0];
  }
}

void ConcatFromSequence(Site& s) {
  Facts& out = Start(s, ValueKind::kTensor);
  if (!s.in(0).shape) return;
  Shape shape = *s.in(0).shape;
  const int64_t stacks = s.node.GetInt("new_axis", 0) != 0 ? 1 : 0;
  const int64_t axis = Site::Axis(s.node.GetInt("axis", 0), std::ssize(shape) + stacks);
  if (stacks == 1) shape.insert(shape.begin() + axis, 1);
  if (shape[axis] != kAnySize) shape[axis] = shape[axis] * Length(s);
  out.shape = std::move(shape);
}

void MakeOptional(Site& s) {
  s.outputs[0] =
      s.Has(0) ? s.in(0) : FromDeclared(s.node.Get<DeclaredType>("type").value_or(DeclaredType()));
  s.outputs[0].has_element = s.Has(0) ? 1 : 0;
  s.outputs[0].constant.reset();
  s.outputs[0].elements.reset();
}

void HasElement(Site& s) {
  s.SetShape({});
  if (s.Has(0) && s.in(0).kind == ValueKind::kUnknown) return;
  s.outputs[0].elements = {{s.Has(0) ? s.in(0).has_element.value_or(1) : 0}};
}

void GetElement(Site& s) {
  s.outputs[0] = s.in(0);
  s.outputs[0].has_element.reset();
  Site::Require(s.in(0).has_element != Dim(0), "the Optional is empty");
}

}  // namespace

void AddSequenceRules(RuleTable& table) {
  table["ConcatFromSequence"] = ConcatFromSequence;
  table["Optional"] = MakeOptional;
  table["OptionalGetElement"] = GetElement;
  table["OptionalHasElement"] = HasElement;
  table["SequenceAt"] = [](Site& s) { Start(s, ValueKind::kTensor).shape = s.in(0).shape; };
  table["SequenceConstruct"] = Construct;
  table["SequenceEmpty"] = Empty;
  table["SequenceErase"] = Erase;
  table["SequenceInsert"] = Insert;
  table["SequenceLength"] = [](Site& s) {
    s.SetShape({});
    s.outputs[0].elements = {{Length(s)}};
  };
  table["SplitToSequence"] = SplitToSequence;
}

}  // namespace onnxmend
