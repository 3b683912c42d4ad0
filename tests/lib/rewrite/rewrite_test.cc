#include <algorithm>

#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

absl::StatusOr<Report> RunOnly(Model& model, Pass pass) {
  Registry registry;
  registry.AddPass(std::move(pass));
  return Mend(model, {.check_ir = true}, registry);
}

Pass OnForeign(std::function<Outcome(Node, Builder&)> rewrite) {
  return PatternPass("mine", "",
                     {{{}, "rewritten", [rewrite = std::move(rewrite)](Node node, Builder& b) {
                         return node.schema() ? NoMatch() : rewrite(node, b);
                       }}});
}

Model Foreign(int opset = 17) {
  return Parse(opset, R"(g (float[n] x) => (float[n] y) { ["/head/Gate"] y = acme.Gate(x) })",
               R"("acme": 1)");
}

TEST_CASE("a replacement is named after its node and adapted to the model's opset", "[rewrite]") {
  const int opset = GENERATE(9, 13, 21);
  Model model = Foreign(opset);
  const auto report =
      RunOnly(model, OnForeign([](Node node, Builder& b) -> Outcome {
                const Value column = b.Unsqueeze(node.input(0), {-1});
                return b.Reduce("ReduceMax", b.Where(column > 0, column * 2, -1), {1});
              }));

  REQUIRE(report.ok());
  CHECK(report->blockers() == 0);
  CHECK(model.opset() == opset);
  CHECK(model.opset("acme") == 0);
  CHECK(FirstOf(model, "Where").name() == "/head/Gate/Where");
  CHECK(FirstOf(model, "ReduceMax").name() == "/head/Gate");
  CheckOutputs(model, {{"x", Floats({2}, {-3, 4})}}, {Floats({2}, {-1, 8})});
}

TEST_CASE("a pattern that declines leaves no trace but its reason", "[rewrite]") {
  Model model = Foreign();
  const std::string before = ToBytes(model).value();
  const auto report = RunOnly(model, OnForeign([](Node node, Builder& b) -> Outcome {
                                const Value x = node.input(0) + 1.5;
                                return b.If(
                                    b.Reduce("ReduceSum", x, {}) > 0, [&] { return Values{x * x}; },
                                    [&]() -> Values { Decline("not {}", "today"); });
                              }));

  REQUIRE(report.ok());
  CHECK(report->findings.at(0).reason == "not today");
  CHECK((ToBytes(model).value() == before));
}

TEST_CASE("a replacement of another type is refused", "[rewrite]") {
  Model model = Parse(17, "g (float[n] x) => (float[n] y) { y = Relu(x) }");
  REQUIRE(
      RunOnly(
          model,
          PatternPass(
              "mine", "",
              {{{"Relu"}, "", [](Node node, Builder&) -> Outcome { return node.input(0) > 0; }}}))
          .ok());
  CHECK(model.graph().nodes().at(0).Is("Relu"));
}

TEST_CASE("the builder promotes as PyTorch does", "[rewrite]") {
  Model model = Parse(
      17, R"(g (int32[n] i, uint8[n] u, float16[n] h, int64 count, double real) => (int32[n] y)
    <double number = {0.5}> { y = acme.Gate(i, u, h, count, real, number) })",
      R"("acme": 1)");
  std::vector<DType> types;
  REQUIRE(RunOnly(model, OnForeign([&](Node node, Builder&) {
                    const Values v = node.inputs();
                    types = {CommonType({v[0], v[1]}), CommonType({v[0], v[3]}),
                             CommonType({v[0], v[4]}), CommonType({v[0], v[5]}),
                             CommonType({v[2], v[4]}), CommonType({v[1], 300}),
                             CommonType({v[0], v[2]})};
                    return NoMatch();
                  }))
              .ok());
  using enum DType;
  CHECK(types == std::vector{kInt32, kInt32, kFloat64, kFloat32, kFloat16, kUint8, kFloat16});
}

TEST_CASE("a pass that goes wrong is named", "[rewrite]") {
  Model model = Parse(17, "g (float[n] x) => (float[n] y) { a = Relu(x) y = Neg(a) }");
  auto error_of = [&](Pass pass) {
    return std::string(RunOnly(model, std::move(pass)).status().message());
  };

  SECTION("by rewriting without end") {
    CHECK(error_of(PatternPass("mine", "",
                               {{{"Neg"},
                                 "again",
                                 [](Node node, Builder&) -> Outcome { return -node.input(0); }}}))
              .starts_with("pass 'mine': the pattern \"again\" rewrites Neg"));
  }
  SECTION("by breaking the graph") {
    CHECK(error_of({"mine", "", [](PassContext& context) {
                      FirstOf(context.model(), "Relu").Erase();
                      return true;
                    }}) == "pass 'mine': Neg '' reads 'a', which is not defined there");
  }
}

TEST_CASE("passes repeat until nothing changes, but not for ever", "[rewrite]") {
  Model model = Foreign();
  const int changes = GENERATE(0, 3, 1000000);
  int runs = 0;
  const Report report =
      RunOnly(model, {"mine", "", [&](PassContext&) { return ++runs <= changes; }}).value();
  CHECK(runs == std::min(changes + 1, 64));
  const auto unsettled = std::ranges::find(report.findings, "unsettled-stage", &Finding::rule);
  REQUIRE((unsettled != report.findings.end()) == (changes > 64));
  if (changes > 64) CHECK(unsettled->detail.starts_with("'optimize' was stopped while mine"));
}

TEST_CASE("a finding names the module and the line that made the node", "[report]") {
  // A field appended to a node's name: doc_string, or a metadata entry.
  auto finding_with = [](const std::string& fields) {
    auto message = [](char tag, const std::string& payload) {
      const size_t size = payload.size();
      return std::string{tag, static_cast<char>(size % 128 + 128), static_cast<char>(size / 128)} +
             payload;
    };
    const std::string node =
        message('\x12', "y") + message('\x1A', "/head/pool.0/Gate") + message('\x22', "Gate");
    std::string extra = fields.starts_with("pkg") ? "" : message('\x32', fields);
    for (size_t at = 0; fields.starts_with("pkg") && at < fields.size();) {
      const size_t equals = fields.find('=', at);
      const size_t end = fields.find('|', at);
      extra += message('\x4A', message('\x0A', fields.substr(at, equals - at)) +
                                   message('\x12', fields.substr(equals + 1, end - equals - 1)));
      at = end + 1;
    }
    const std::string graph = message('\x0A', node + extra) + message('\x62', message('\x0A', "y"));
    const Model model =
        FromBytes("\x08\x08" + message('\x3A', graph) + message('\x42', "\x10\x11")).value();
    const std::vector<Finding> findings = Check(model).value().findings;
    return *std::ranges::find(findings, "foreign-operator", &Finding::rule);
  };

  const Finding traced = finding_with(
      "/lib/torch/nn/functional.py(4235): grid_sample\n/app/head.py(17): forward\n/app/net.py(3): "
      "run\n");
  CHECK(traced.module == "head.pool.0");
  CHECK(traced.source == "/app/head.py:17 in forward");

  const Finding exported = finding_with(
      "pkg.torch.onnx.name_scopes=['', 'net', 'net.head', 'gate']|pkg.torch.onnx.stack_trace=File "
      "\"net.py\", line 3, in run\n    head(x)\n"
      "  File \"head.py\", line 17, in forward\n    gate(x)\n  File \"/lib/torch/nn/x.py\", line "
      "1, in gate|");
  CHECK(exported.module == "net.head");
  CHECK(exported.source == "head.py:17 in forward");
}

TEST_CASE("names from a file cannot drive a terminal", "[report]") {
  CHECK(Printable("a\x1B[2Jb\n") == "a\\x1b[2Jb\\x0a");
  CHECK(Printable("gr\xC3\xBCn \xFF\xC2\x9B") == "gr\xC3\xBCn \\xff\\xc2\\x9b");
}

}  // namespace
}  // namespace onnxmend::testing
