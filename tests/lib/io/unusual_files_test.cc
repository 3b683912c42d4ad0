// Protobuf's generated classes are the oracle here.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <onnx/onnx_pb.h>

#include "lib/io/wire.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

// Cuts the message at the end of this path of field numbers in two, after its first field.
std::string CutInTwo(std::string_view message, std::span<const int> path) {
  Message result;
  for (const Field& field : Fields(message)) {
    if (field.number != path.front()) {
      result.AddEncoded(field.whole);
    } else if (path.size() > 1) {
      result.AddBytes(field.number, CutInTwo(field.bytes(), path.subspan(1)));
    } else {
      const size_t first = (*Fields(field.bytes())).whole.size();
      result.AddBytes(field.number, field.bytes().substr(0, first));
      result.AddBytes(field.number, field.bytes().substr(first));
    }
  }
  return result.Flatten();
}

TEST_CASE("a message that comes in pieces is merged, as protobuf does it", "[io]") {
  const std::string whole = ToBytes(Parse(17, R"(
    g (float[n, 2] x, bool c) => (float[n, 2] y) {
      w = Constant <value = float[2] {1, 2}> ()
      y = If (c) <then_branch = t () => (float[n, 2] p) { s = Sin (x)  p = Add (s, w) },
                  else_branch = e () => (float[n, 2] q) { q = Neg (x) }> })"))
                                .value();
  // The graph; a Constant's tensor; a branch; an input's type, its tensor type, and its shape.
  const std::vector<int> path = GENERATE(values<std::vector<int>>(
      {{7}, {7, 1, 5, 5}, {7, 1, 5, 6}, {7, 11, 2}, {7, 11, 2, 1}, {7, 11, 2, 1, 2}}));
  const std::string pieces = CutInTwo(whole, path);
  REQUIRE(pieces != whole);
  onnx::ModelProto merged;
  REQUIRE(merged.ParseFromString(pieces));
  CHECK(ToBytes(FromBytes(pieces).value()).value() ==
        ToBytes(FromBytes(merged.SerializeAsString()).value()).value());
  CHECK_THAT(std::string(FromBytes(whole + whole).status().message()),
             ContainsSubstring("two graphs"));
}

onnx::ModelProto WithWeight(int type, const std::string& location) {
  onnx::ModelProto proto;
  REQUIRE(proto.ParseFromString(ToBytes(Parse(17, "g (float x) => (float x) {}")).value()));
  onnx::TensorProto& weight = *proto.mutable_graph()->add_initializer();
  weight.set_name("w");
  weight.set_data_type(type);
  weight.add_dims(5);
  if (location.empty()) return proto;
  weight.set_data_location(onnx::TensorProto::EXTERNAL);
  weight.add_external_data()->set_key("location");
  weight.mutable_external_data(0)->set_value(location);
  return proto;
}

TEST_CASE("external data without a length keeps its bytes, whatever its type", "[io]") {
  const Scratch scratch;
  // Five of float6 take four bytes. The other type is from the future.
  WriteFile(scratch / "m.onnx", WithWeight(GENERATE(27, 28, 99), "w.bin").SerializeAsString());
  WriteFile(scratch / "w.bin", "abc\x01");
  onnx::ModelProto proto;
  REQUIRE(proto.ParseFromString(ToBytes(Load(scratch / "m.onnx").value()).value()));
  CHECK(proto.graph().initializer(0).raw_data() == "abc\x01");
}

TEST_CASE("float6 that is stored as integers is read as packed bits", "[io]") {
  onnx::ModelProto proto = WithWeight(27, "");
  for (const int code : {1, 2, 3, 63, 5})
    proto.mutable_graph()->mutable_initializer(0)->add_int32_data(code);
  const Model model = FromBytes(proto.SerializeAsString()).value();
  CHECK(model.graph().initializers()[0].initializer()->bytes() == "\x81\x30\xFC\x05");
}

TEST_CASE("a data file that is not where or what it should be is told why", "[io]") {
  const Scratch scratch;
  const auto [location, cause] = GENERATE(table<std::string, std::string>(
      {{"data\\w.bin", "backslashes"}, {"data/w.bin", "git lfs pull"}}));
  std::filesystem::create_directory(scratch / "data");
  WriteFile(scratch / "data/w.bin",
            "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 20\n");
  WriteFile(scratch / "m.onnx", WithWeight(1, location).SerializeAsString());
  CHECK_THAT(std::string(Load(scratch / "m.onnx").status().message()), ContainsSubstring(cause));
}

}  // namespace
}  // namespace onnxmend::testing
