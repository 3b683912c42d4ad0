// Whatever bytes a model's names hold, they stay text in all that we print.
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>
#include <onnx/onnx_pb.h>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

// Clears the screen, forges a line, closes a string, and holds NUL, DEL, a C1 control, a mark that
// reverses text, invalid UTF-8 and a backslash at the end.
const std::string kName =
    std::string("a\x1B[2J\r\nforged\"];{}") + '\0' + "\x7F\xC2\x9B\xE2\x80" + "\xAE\xFF\xC0\xAF\\";

// Has the name in every place that a report or a picture quotes.
onnx::ModelProto WithHostileNames() {
  onnx::ModelProto proto;
  REQUIRE(proto.ParseFromString(
      ToBytes(Parse(17, "g (float[n] x) => (float[n] y) { y = Unknown <mode = \"m\"> (x) }"))
          .value()));
  onnx::GraphProto& graph = *proto.mutable_graph();
  onnx::NodeProto& node = *graph.mutable_node(0);
  graph.mutable_input(0)->set_name(*node.mutable_input(0) = "in" + kName);
  graph.mutable_output(0)->set_name(*node.mutable_output(0) = "out" + kName);
  graph.mutable_input(0)
      ->mutable_type()
      ->mutable_tensor_type()
      ->mutable_shape()
      ->mutable_dim(0)
      ->set_dim_param(kName);
  node.set_name(kName);
  node.set_op_type(kName);
  node.set_domain(kName);
  node.set_doc_string(kName + ".py(3): forward");
  node.mutable_attribute(0)->set_name(kName);
  node.mutable_attribute(0)->set_s(kName);
  return proto;
}

void CheckIsPlainText(const std::string& text) {
  INFO(Printable(text));
  CHECK_THAT(text, ContainsSubstring("forged") && !ContainsSubstring("\nforged"));
  CHECK(std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
}

// As Graphviz reads them.
std::string WithoutStrings(std::string_view dot) {
  std::string rest;
  bool inside = false;
  for (size_t i = 0; i < dot.size(); ++i) {
    if (dot[i] == '"') inside = !inside;
    if (!inside) rest += dot[i];
    if (inside && dot[i] == '\\') ++i;
  }
  return rest;
}

TEST_CASE("only what could drive a terminal is escaped", "[hostile][names]") {
  CHECK(Printable(kName) ==
        R"(a\x1b[2J\x0d\x0aforged"];{}\x00\x7f\xc2\x9b\xe2\x80\xae\xff\xc0\xaf\)");
  const std::string ordinary = "mod\xC3\xA8le/\xE5\xB1\x82 \xF0\x9F\x99\x82";
  CHECK(Printable(ordinary) == ordinary);
  CHECK(Printable("\xED\xA0\x80\xE5\xB1") == R"(\xed\xa0\x80\xe5\xb1)");
}

TEST_CASE("names stay text in reports, pictures and errors", "[hostile][names]") {
  const Scratch scratch;
  const std::string in = scratch / "in.onnx";
  onnx::ModelProto proto = WithHostileNames();
  WriteFile(in, proto.SerializeAsString());

  CheckIsPlainText(RunCommand({"check", in}).out);
  CheckIsPlainText(RunCommand({"show", in}).out);
  CheckIsPlainText(RunCommand({"fix", in, "-o", scratch / "out.onnx"}).out);
  CHECK(Load(scratch / "out.onnx").value().graph().nodes().at(0).name() == kName);

  const std::string json = RunCommand({"check", in, "--json"}).out;
  CheckIsPlainText(json);
  const std::string node = nlohmann::json::parse(json).at("findings").at(0).at("node");
  CHECK(node.starts_with(kName.substr(0, kName.find('\xFF'))));

  // With its strings taken out, nothing of the names is left in the picture.
  const std::string dot = RunCommand({"show", in, "--dot"}).out;
  CheckIsPlainText(dot);
  const std::string bare = WithoutStrings(dot);
  CHECK_THAT(bare, !ContainsSubstring("forged"));
  CHECK(std::ranges::count(bare, '}') == 1);

  proto.mutable_graph()->mutable_node(0)->set_input(0, kName);
  WriteFile(in, proto.SerializeAsString());
  const Exit refused = RunCommand({"check", in});
  CHECK(refused.status == 2);
  CheckIsPlainText(refused.err);
}

}  // namespace
}  // namespace onnxmend::testing
