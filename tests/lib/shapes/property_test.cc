// Random shape computations and guards, against ONNX Runtime at random sizes, 0 and 1 among them.
#include <algorithm>
#include <cstdlib>
#include <random>

#include <fmt/ranges.h>

#include "onnxmend/analysis.h"
#include "onnxmend/hypothesis.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// Writes a graph over x[a, b, 3]: numbers (int64[1]) computed from sizes, and tensors of rank 3
// that are cut and grown by those numbers.
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed) {
    for (const int axis : {0, 1}) numbers_.push_back(SizeOf("x", axis));
    for (int step = 0; step < 14; ++step) Between(0, 2) == 0 ? AddTensor() : AddNumber();
    AddGuard();
  }

  Model Build() const {
    std::vector<std::string> outputs;
    for (const std::string& name : numbers_) outputs.push_back("int64[1] " + name);
    for (size_t i = 1; i < tensors_.size(); ++i) outputs.push_back("float[?, ?, ?] " + tensors_[i]);
    return Parse(17, fmt::format("g (float[a, b, 3] x) => ({}, float {}) {{\n{}}}",
                                 fmt::join(outputs, ", "), total_, body_));
  }

 private:
  int Between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  std::string Any(const std::vector<std::string>& choices) {
    return choices[random_() % choices.size()];
  }

  std::string Emit(const std::string& op, const std::vector<std::string>& inputs) {
    std::string name = fmt::format("v{}", next_++);
    body_ += fmt::format("{} = {} ({})\n", name, op, fmt::join(inputs, ", "));
    return name;
  }
  std::string Literal(int value) {
    return Emit(fmt::format("Constant <value = int64[1] {{{}}}>", value), {});
  }
  std::string SizeOf(const std::string& tensor, int axis) {
    return Emit("Gather", {Emit("Shape", {tensor}), Literal(axis)});
  }
  std::string Number() { return Between(0, 3) == 0 ? Literal(Between(-4, 6)) : Any(numbers_); }
  std::string Small(int low) {
    return Emit("Max", {Emit("Min", {Number(), Literal(3)}), Literal(low)});
  }

  std::string Condition() {
    std::string compared = Emit(Any({"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"}),
                                {Any(numbers_), Number()});
    if (Between(0, 3) > 0) return compared;
    return Emit(Any({"And", "Or", "Xor"}),
                {Emit("Not", {compared}), Emit("Less", {Number(), Any(numbers_)})});
  }

  std::string NewNumber() {
    switch (Between(0, 7)) {
      case 0:
        return Emit(Any({"Div", "Mod", "Mod <fmod = 1>"}),
                    {Any(numbers_), Literal(Between(0, 3) == 0 ? Between(-3, -1) : Between(1, 5))});
      case 1: {
        const int k = Between(2, 4);
        return Emit("Mul", {Emit("Div", {Emit("Add", {Any(numbers_), Literal(k - 1)}), Literal(k)}),
                            Literal(k)});
      }
      case 2:
        return Emit("Where", {Condition(), Number(), Number()});
      case 3:
        return Emit(Any({"Neg", "Abs", "Sign"}), {Any(numbers_)});
      case 4: {
        const std::string pair = Emit("Concat <axis = 0>", {Number(), Number()});
        const std::string written =
            Emit("ScatterElements", {pair, Literal(Between(-2, 1)), Number()});
        return Emit("Gather", {written, Literal(Between(-2, 1))});
      }
      case 5:
        return Emit("Div", {Any(numbers_), Small(1)});
      default:
        return Emit(Any({"Add", "Sub", "Sub", "Mul", "Min", "Max"}), {Any(numbers_), Number()});
    }
  }
  void AddNumber() { numbers_.push_back(NewNumber()); }

  std::string NewTensor(const std::string& x) {
    const std::string zero = Literal(0);
    const std::string one = Literal(1);
    switch (Between(0, 6)) {
      case 0:
        return Emit("Pad",
                    {x, Emit("Concat <axis = 0>", {zero, Small(0), zero, Small(0), zero, zero})});
      case 1:
        return Emit("Tile", {x, Emit("Concat <axis = 0>", {one, Small(1), one})});
      case 2:
        return Emit("Transpose <perm = [1, 0, 2]>", {Emit("Concat <axis = 1>", {x, x})});
      case 3:
        return Emit(
            fmt::format(
                "MaxPool <kernel_shape = [2], strides = [{}], pads = [1, 1], ceil_mode = {}>",
                Between(1, 3), Between(0, 1)),
            {x});
      default:
        return Emit("Slice", {x, Number(), Number(), Literal(Between(0, 1)),
                              Literal(Between(0, 2) == 0 ? Between(-2, -1) : Between(1, 2))});
    }
  }
  void AddTensor() {
    tensors_.push_back(NewTensor(Any(tensors_)));
    numbers_.push_back(SizeOf(tensors_.back(), Between(-3, 2)));
  }

  void AddGuard() {
    const std::string x = tensors_.back();
    const std::string axis = Literal(Between(0, 1));
    const std::string is_one =
        Emit("Equal", {Emit("Gather", {Emit("Shape", {x}), axis}), Literal(1)});
    const std::string squeezed =
        Emit(fmt::format("If <then_branch = t () => (float[] p) {{ p = Squeeze({0}, {1}) }}, "
                         "else_branch = e () => (float[] q) {{ q = Identity({0}) }}>",
                         x, axis),
             {is_one});
    const std::string flipped =
        Emit(fmt::format("If <then_branch = t () => (float[] r) {{ r = Neg({0}) }}, "
                         "else_branch = e () => (float[] s) {{ s = Relu({0}) }}>",
                         squeezed),
             {Condition()});
    total_ = Emit("ReduceSum <keepdims = 0>", {flipped});
  }

  std::mt19937 random_;
  int next_ = 0;
  std::string body_;
  std::string total_;
  std::vector<std::string> numbers_;
  std::vector<std::string> tensors_ = {"x"};
};

// What inference claims for any size, at one size.
void CheckFacts(const Model& model, const Sizes& sizes, const std::vector<Tensor>& actual) {
  const Shape input = *model.graph().inputs()[0].shape();
  Hypothesis at_size(model.graph());
  at_size.Assume(Equal(input[0], sizes.at("a")));
  at_size.Assume(Equal(input[1], sizes.at("b")));
  auto check = [&](const std::vector<Dim>& claimed, const Ints& found) {
    REQUIRE(claimed.size() == found.size());
    for (size_t i = 0; i < found.size(); ++i) {
      INFO(claimed[i].ToString());
      if (claimed[i].follows_from_input_shapes())
        CHECK(at_size.Simplify(claimed[i]).constant() == found[i]);
    }
  };
  for (size_t i = 0; Value output : model.graph().outputs()) {
    INFO(output.name());
    REQUIRE(output.shape());
    check(*output.shape(), actual[i].shape());
    if (output.dtype() == DType::kInt64) check(output.facts().elements.value(), actual[i].ints());
    ++i;
  }
}

TEST_CASE("inferred shapes and values hold at random sizes, and repairs keep the outputs",
          "[shapes][property]") {
  const char* more = std::getenv("ONNXMEND_PROPERTY_SEEDS");
  const unsigned seeds = more ? std::stoul(more) : 60;
  unsigned runs = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const Model model = RandomGraph(seed).Build();
    INFO("seed " << seed << '\n' << Show(model).value());
    const Mended mended = MendCopy(model, For("tensorrt-8.6"));
    CHECK(mended.Findings("shape-tensor").empty());
    CHECK(mended.Findings("uneven-if").empty());

    std::mt19937 random(seed);
    auto any_size = [&] { return static_cast<int64_t>(random() % 12); };
    for (const Sizes& sizes :
         {Sizes{{"a", 0}, {"b", any_size()}}, Sizes{{"a", any_size()}, {"b", 0}},
          Sizes{{"a", 1}, {"b", 1}}, Sizes{{"a", any_size()}, {"b", 1}},
          Sizes{{"a", any_size()}, {"b", any_size()}}}) {
      INFO("a = " << sizes.at("a") << ", b = " << sizes.at("b"));
      const Feeds feeds = RandomFeeds(model, sizes);
      const std::optional<std::vector<Tensor>> expected = TryRun(model, feeds);
      if (!expected) continue;
      ++runs;
      CheckFacts(model, sizes, *expected);
      CheckOutputs(mended.model, feeds, *expected, 1e-4);
    }
  }
  // Pooling an empty tensor is the only way for a graph to fail.
  CHECK(runs > 3 * seeds);
}

}  // namespace
}  // namespace onnxmend::testing
