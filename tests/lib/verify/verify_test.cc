#include "onnxmend/verify.h"

#include <algorithm>
#include <csignal>
#include <set>

#include <catch2/generators/catch_generators.hpp>

#include "lib/ir/storage.h"
#include "lib/ir/tensor_impl.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

Runner Ort() { return LoadOnnxRuntime().value(); }

bool Says(const Verification& result, std::string_view part) {
  UNSCOPED_INFO(result.ToText());
  return result.ToText().find(part) != std::string::npos;
}

TEST_CASE("verify tells equal models from different ones", "[verify]") {
  struct Case {
    std::string header, first, second;
    Verdict verdict;
    std::string_view says;
  };
  const std::string matrix = "g (float[N, M] x) => (float[?, ?] y)";
  const std::string square = "g (float[4, 4] x) => (float[?, ?] y)";
  using enum Verdict;
  for (const Case& c : std::vector<Case>{
           {matrix, "y = Add(x, x)", "two = Constant<value = float {2}>() y = Mul(x, two)", kEqual,
            "Equal to the first model on 6 samples"},
           {matrix, "a = Neg(x) b = Relu(a) y = Exp(b)", "a = Neg(x) b = Abs(a) y = Exp(b)",
            kDifferent, "First value that differs: 'b', from Relu"},
           {matrix, "y = Identity(x)", "y = Transpose(x)", kDifferent,
            "float[6, 2] instead of float[2, 6]"},
           // Only a size of 1 tells these apart.
           {"g (float[N, M] x) => (y)", "y = Identity(x)", "y = Squeeze(x)", kDifferent, "x=1x1"},
           {matrix, "y = Neg(x)", "y = MatMul(x, x)", kDifferent, "it fails to run"},
           {matrix, "y = MatMul(x, x)", "y = Gemm(x, x)", kEqual, "x=11x11"},
           {square, "y = Sqrt(x)", "a = Abs(x) y = Sqrt(a)", kDifferent, "nan"},
           {square, "y = Sqrt(x)", "y = Sqrt(x)", kEqual, "on 3 samples"},
           {square, "y = Sub(x, x)", "y = Sub(x, x)", kCannotTell, "always constant"},
           {"g (float[N, 3] x) => (float[N, 3] y) <float[3] b = {1, 2, 4}>",
            "z = Sub(x, x) y = Add(z, b)", "", kCannotTell, "always constant"},
           {"g (float[4, 4] x) => (y)", "y = Neg(x)", "n = Neg(x) y = SequenceConstruct(n)",
            kDifferent, "a sequence in only one"},
           // A narrow type elsewhere loosens nothing here.
           {"g (float[4] x) => (float[4] y, float16[4] h)", "h = Cast<to = 10>(x) y = Identity(x)",
            "h = Cast<to = 10>(x) k = Constant<value = float {1.005}>() y = Mul(x, k)", kDifferent,
            "in 'y'"},
           {square, "z = Sub(x, x) y = Div(z, z)", "", kCannotTell, "always NaN"},
           {"g (float[4] x) => (int64[1, ?] y)", "z = Sub(x, x) y = NonZero(z)", "", kCannotTell,
            "always empty"},
           {"g (float[4] x) => (float[4] y, float[4] r)", "y = Neg(x) r = RandomNormalLike(x)",
            "r = RandomNormalLike(x) y = Neg(x)", kEqual, "random from run to run: 'r'"},
           {"g (float[N, 2] x) => (seq(float[1, 2]) y)", "y = SplitToSequence(x)",
            "n = Neg(x) y = SplitToSequence(n)", kDifferent, "item 0: "},
           {"g (string[N] x) => (string[?] y)", "y = Concat<axis = 0>(x, x)", "", kEqual, "string"},
           {"g (int64[N] a, int64[N] b) => (int64[N] y)", "y = Div(a, b)", "", kEqual, "6 samples"},
           {"g (float[] x) => (float[] y)", "y = Neg(x)", "", kCannotTell, "give --input-shape"},
           {square, "y = Unheard(x)", "y = Neg(x)", kCannotTell, "first model does not run"},
           {square, "y = Neg(x)", "y = Unheard(x)", kCannotTell, "refuses the second model"}}) {
    INFO(c.first << " | " << c.second);
    auto parse = [&](const std::string& body) { return Parse(17, c.header + "{" + body + "}"); };
    const Verification result =
        Verify(parse(c.first), parse(c.second.empty() ? c.first : c.second), Ort()).value();
    CHECK(Says(result, c.says));
    CHECK(result.verdict == c.verdict);
  }
}

TEST_CASE("the tolerance and the sizes can be chosen", "[verify]") {
  const Model a = Parse(17, "g (float[N] x) => (float[N] y) { y = Identity(x) }");
  const Model b = Parse(17, "g (float[N] x) => (float[N] y) <float k = {1.01}> { y = Mul(x, k) }");
  CHECK(Verify(a, b, Ort())->verdict == Verdict::kDifferent);
  CHECK(Verify(a, b, Ort(), {.rtol = 0.02})->verdict == Verdict::kEqual);
  CHECK(Verify(a, b, Ort(), {.atol = 0.04})->verdict == Verdict::kEqual);
  CHECK_FALSE(Verify(a, b, Ort(), {.atol = -1}).ok());
  CHECK(Says(*Verify(a, a, Ort(), {.input_shapes = {"x=77"}}), "float[77]"));
  CHECK_FALSE(Verify(a, a, Ort(), {.input_shapes = {"z=77"}}).ok());
  const Model pinned = Parse(17, "g (float[9] x) => (float[9] y) { y = Identity(x) }");
  CHECK(Verify(a, pinned, Ort(), {.input_shapes = {"x=9"}})->verdict == Verdict::kEqual);
  CHECK(Verify(a, pinned, Ort())->verdict == Verdict::kDifferent);
  CHECK(Says(*Verify(a, pinned, Ort()), "fixes sizes of 'x'"));
}

TEST_CASE("a caller's runner gets seeded inputs whose indices are in range", "[verify]") {
  const Model model = Parse(17, R"(
    g (float[1000, 2] table, int32[64] ids, float[N] row, int64[64] at) => (y, z) {
      wide = Cast<to = 7>(ids)
      y = Gather(table, wide)
      z = GatherElements(row, at)
    })");
  auto feeds = [&](uint64_t seed) {
    std::vector<Inputs> seen;
    const Runner runner = [&](const std::filesystem::path& file) -> absl::StatusOr<Session> {
      CHECK(Load(file).ok());
      return Session([&](const Inputs& inputs) {
        seen.push_back(inputs);
        return Outputs{{"y", {inputs.at("ids")}}};
      });
    };
    CHECK(Verify(model, model, runner, {.seed = seed})->verdict == Verdict::kEqual);
    return seen;
  };
  std::set<int64_t> sizes;
  for (const Inputs& inputs : feeds(0)) {
    const int64_t size = *sizes.insert(inputs.at("row").size()).first;
    const auto [low, high] = std::ranges::minmax(inputs.at("ids").ints());
    CHECK((low >= 0 && high > 500 && high < 1000));
    if (size > 0) CHECK(std::ranges::max(inputs.at("at").ints()) == size - 1);
  }
  CHECK(sizes.size() >= 3);
  CHECK(feeds(0) == feeds(0));
  CHECK(feeds(0) != feeds(1));
}

TEST_CASE("weights in an external file are compared too", "[verify]") {
  const Scratch scratch;
  auto with_weight = [&](double last, const std::string& name) {
    const Model model =
        Parse(17, "g (float[2] x) => (float[2] y) <float[2] w = {0, 0}> { y = Mul(x, w) }");
    auto weight = std::make_shared<TensorImpl>(Floats({2}, {1, last}).impl());
    weight->external = true;
    model.graph().initializers().at(0).impl()->initializer = Tensor(weight);
    REQUIRE(Save(model, scratch / name).ok());
    REQUIRE(std::filesystem::exists(scratch / (name + ".data")));
    return Load(scratch / name).value();
  };
  const Model a = with_weight(2, "a.onnx");
  CHECK(Verify(a, with_weight(2, "b.onnx"), Ort())->verdict == Verdict::kEqual);
  CHECK(Verify(a, with_weight(3, "c.onnx"), Ort())->verdict == Verdict::kDifferent);
}

TEST_CASE("in its own process, a runtime that crashes only loses that sample", "[verify]") {
  const Model model = Parse(17, "g (float[N] x) => (float[N] y) { y = Identity(x) }");
  const Runner fragile = [](const std::filesystem::path&) -> absl::StatusOr<Session> {
    return Session([](const Inputs& inputs) {
      std::signal(SIGTERM, SIG_DFL);
      if (inputs.at("x").size() == 1) std::raise(SIGTERM);
      return Outputs{{"y", {inputs.at("x")}}};
    });
  };
  const std::vector<Sample> samples = {{"fatal", {{"x", Floats({1}, {1})}}},
                                       {"fine", {{"x", Floats({2}, {1, 2})}}}};
  const Verification result = *Verify(model, model, InOwnProcess(fragile), {.samples = samples});
  CHECK(Says(result, "'fatal' fails: the runtime crashed"));
  CHECK(Says(result, "Equal to the first model on 1 sample."));
}

TEST_CASE("sizes at which the runtime miscomputes a wrapping Pad are no reference", "[verify]") {
  const Model pad = Parse(19, R"(g (float[N] x) => (float[?] y) <int64[2] pads = {2, 0}> {
    y = Pad<mode = "wrap">(x, pads)
  })");
  const Model spelled_out = Parse(19, R"(g (float[N] x) => (float[?] y)
      <int64[1] from = {-2}, int64[1] to = {1000}> {
    twice = Concat<axis = 0>(x, x)
    tail = Slice(twice, from, to)
    y = Concat<axis = 0>(tail, x)
  })");
  const Verification result = *Verify(pad, spelled_out, Ort());
  CHECK(Says(result, "Equal to the first model"));
  CHECK_FALSE(Says(result, "x=1\n"));
}

TEST_CASE("a missing runtime is named", "[verify]") {
  const std::string message(LoadOnnxRuntime("libnothing.so").status().message());
  CHECK(message.find("libnothing.so") != std::string::npos);
  CHECK(message.find("ONNXMEND_ONNXRUNTIME") != std::string::npos);
}

Registry Planting(const std::string& op_type, const std::string& replacement) {
  Registry registry = BuiltinPasses();
  registry.AddPass(
      PatternPass("planted", "Is wrong.", {{{op_type}, "", [=](Node node, Builder& b) -> Outcome {
                                              return b.Op(replacement, {node.input(0)});
                                            }}}));
  return registry;
}

Verification MendAndVerify(const Model& model, const Registry& registry, const Options& repair = {},
                           const VerifyOptions& options = {}) {
  Model mended = model.Clone();
  REQUIRE(Mend(mended, repair, registry).ok());
  return VerifyRepair(model, mended, repair, Ort(), options, registry).value();
}

TEST_CASE("a wrong pass is caught and named", "[verify]") {
  const Model model = Parse(17, R"(
    g (float[N, 4] x) => (float[N, 4] y) {
      same = Identity(x)
      dead = Exp(x)
      a = Neg(same)
      b = Neg(same)
      r = Relu(a)
      y = Add(r, b)
    })");
  CHECK(MendAndVerify(model, BuiltinPasses()).verdict == Verdict::kEqual);
  Registry spoiling = BuiltinPasses();
  spoiling.AddPass(
      PatternPass("planted", "Is wrong.", {{{"Relu"}, "", [](Node node, Builder&) -> Outcome {
                                              node.SetAttribute({"unheard", 1});
                                              return Updated();
                                            }}}));
  // Other values, a failure when it runs, and a model that the runtime refuses.
  for (const Registry& registry :
       {Planting("Relu", "Abs"), Planting("Relu", "Transpose"), spoiling}) {
    const Verification result = MendAndVerify(model, registry);
    INFO(result.ToText());
    CHECK(result.verdict == Verdict::kDifferent);
    CHECK(result.pass == "planted");
  }
  CHECK(MendAndVerify(model, Planting("Relu", "Abs")).first_divergence.starts_with("'r'"));
}

TEST_CASE("an original that cannot run is checked from the first state that can", "[verify]") {
  const Model model = Parse(17, R"(
    g (float[N] x, int64[N] k) => (float[N] y) {
      sum = Add(x, k)
      same = Identity(sum)
      y = Relu(same)
    })");
  const Verification right = MendAndVerify(model, BuiltinPasses());
  CHECK(right.verdict == Verdict::kEqual);
  CHECK_FALSE(right.complete);
  CHECK(Says(right, "not covered: the first changes by insert-casts"));
  CHECK(MendAndVerify(model, Planting("Relu", "Abs")).pass == "planted");
  CHECK(MendAndVerify(model, BuiltinPasses(), {.passes = {{"insert-casts"}}}).verdict ==
        Verdict::kCannotTell);

  auto expecting = [](double last) {
    const Inputs inputs = {{"x", Floats({2}, {-3, 0.5})}, {"k", Int64s({2}, {1, 2})}};
    return VerifyOptions{.samples = {{"mine", inputs, {{"y", {Floats({2}, {0, last})}}}}}};
  };
  const Verification expected = MendAndVerify(model, BuiltinPasses(), {}, expecting(2.5));
  CHECK(expected.verdict == Verdict::kEqual);
  CHECK(expected.notes.empty());
  CHECK(expected.complete);
  CHECK(MendAndVerify(model, Planting("Relu", "Abs"), {}, expecting(2.5)).pass == "planted");
  const Verification early = MendAndVerify(model, BuiltinPasses(), {}, expecting(2));
  CHECK(early.verdict == Verdict::kDifferent);
  CHECK(early.pass == "insert-casts");
}

TEST_CASE("an output without an expected value is compared with the original's", "[verify]") {
  const Model model =
      Parse(17, "g (float[2] x) => (float[2] y, float[2] z) { y = Relu(x) z = Neg(x) }");
  const VerifyOptions only_z = {
      .samples = {{"mine", {{"x", Floats({2}, {-3, 1})}}, {{"z", {Floats({2}, {3, -1})}}}}}};
  const Verification right = MendAndVerify(model, BuiltinPasses(), {}, only_z);
  CHECK((right.verdict == Verdict::kEqual && right.complete));
  CHECK(MendAndVerify(model, Planting("Relu", "Abs"), {}, only_z).pass == "planted");
}

TEST_CASE("an assumption may change values, and excuses no other pass", "[verify]") {
  const Model model = Parse(11, R"(
    g (float[1, 2, 8, 8] x) => (float[1, 2, 2, 2] y)
      <float[1, 4] boxes = {1, 1, 5, 6}, int64[1] image = {0}> {
      cells = RoiAlign<output_height = 2, output_width = 2, sampling_ratio = 2>(x, boxes, image)
      y = Relu(cells)
    })");
  const Options aligned = {.roi_align = RoiAlignMode::kAligned};
  const Verification result = MendAndVerify(model, BuiltinPasses(), aligned);
  CHECK(result.verdict == Verdict::kEqual);
  CHECK(Says(result, "set-roi-align-mode changes values on purpose"));
  CHECK(MendAndVerify(model, Planting("Relu", "Abs"), aligned).pass == "planted");
}

TEST_CASE("verify reads the types that the runtime numbers otherwise", "[verify]") {
  // Both models give the first four elements alike, so only the later bytes tell them apart.
  auto quantizing = [type = GENERATE(25, 26)](std::string_view last) {
    return Parse(
        25, fmt::format(R"(g (float[8] x) => ({}[8] y) <float[8] k = {{1, 1, 1, 1, 1, 1, 1, {}}}> {{
      a = Abs (x)  c = Ceil (a)  s = Sign (c)  m = Mul (s, k)  y = Cast <to = {}> (m) }})",
                        type == 25 ? "uint2" : "int2", last, type));
  };
  const Verification result = Verify(quantizing("1"), quantizing("0"), Ort()).value();
  CHECK(result.verdict == Verdict::kDifferent);
  CHECK(Says(result, "int2[8]"));
}

TEST_CASE("verify says where both sides are NaN", "[verify]") {
  const Model root = Parse(17, "g (float[2] x) => (float[2] y) { y = Sqrt (x) }");
  VerifyOptions options;
  options.samples = {{"positive", {{"x", Floats({2}, {1, 4})}}},
                     {"negative", {{"x", Floats({2}, {-1, -4})}}}};
  const Verification result = Verify(root, root, Ort(), options).value();
  CHECK(result.verdict == Verdict::kEqual);
  CHECK(Says(result, "NaN on both sides in 2 of 2 elements on 'negative'"));
}

TEST_CASE("verify tries the default session too", "[verify]") {
  auto padded_with = [](std::string_view fill) {
    return Parse(
        17,
        fmt::format(
            R"(g (float[2, 2, 6] x) => (float[2, 2, 4] y) <int64[6] p = {{0, 0, 1, 0, 0, 1}}, float z = {{{}}}> {{
      a = Pad (x, p, z)  y = MaxPool <kernel_shape = [2], strides = [2]> (a) }})",
            fill));
  };
  const VerifyOptions both = {.optimizing = LoadOptimizingOnnxRuntime().value()};
  CHECK(Verify(padded_with("-0.0"), padded_with("0.0"), Ort()).value().verdict == Verdict::kEqual);
  const Verification worse = Verify(padded_with("-0.0"), padded_with("0.0"), Ort(), both).value();
  CHECK(worse.verdict == Verdict::kDifferent);
  CHECK(Says(worse, "optimizer on"));
  CHECK(Says(Verify(padded_with("0.0"), padded_with("0.0"), Ort(), both).value(), "neither model"));
  CHECK(VerifyRepair(padded_with("-0.0"), padded_with("0.0"), {}, Ort(), both).value().verdict ==
        Verdict::kDifferent);
}

}  // namespace
}  // namespace onnxmend::testing
