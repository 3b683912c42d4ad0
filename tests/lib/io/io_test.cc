// Protobuf's generated classes are the oracle here.
#include <catch2/generators/catch_generators.hpp>
#include <google/protobuf/util/message_differencer.h>
#include <onnx/onnx_pb.h>

#include "onnxmend/weights.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

namespace fs = std::filesystem;

onnx::ModelProto ToProto(const std::string& bytes) {
  onnx::ModelProto proto;
  REQUIRE(proto.ParseFromString(bytes));
  return proto;
}

onnx::ModelProto Sample() {
  return ToProto(ToBytes(Parse(17, R"(
    g (float[n, 2] x, bool c) => (float[n, 2] y) <float[2] w = {1.5, -2}, int32[2] k = {-1, 7}, float[n, 2] a> {
      a = local.Scale <by = 2.0> (x)
      y = If(c) <then_branch = t () => (float[n, 2] p) { p = Add(a, w) },
                 else_branch = e () => (float[n, 2] q) { q = Neg(a) }>
    }
    <domain: "local", opset_import: ["": 17]>
    Scale <by> (v) => (r) { f = Constant <value_float: float = @by> () r = Mul(v, f) })",
                               R"("local": 1)"))
                     .value());
}

std::string ErrorOf(const std::string& bytes) {
  return std::string(FromBytes(bytes).status().message());
}

onnx::ModelProto WithExternalWeight(const std::string& location, const std::string& offset = "4") {
  onnx::ModelProto proto = Sample();
  onnx::TensorProto& weight = *proto.mutable_graph()->mutable_initializer(0);
  weight.clear_float_data();
  weight.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair{"location", location}, {"offset", offset}}) {
    weight.add_external_data()->set_key(key);
    weight.mutable_external_data()->rbegin()->set_value(value);
  }
  return proto;
}

const std::string kWeights = "skip" + std::string(Floats({2}, {3, 4}).bytes());

std::vector<double> FirstWeight(const fs::path& path) {
  return Load(path).value().graph().initializers()[0].constant()->floats();
}

TEST_CASE("what no pass touched comes back as it was", "[io]") {
  onnx::ModelProto proto = Sample();
  onnx::GraphProto& graph = *proto.mutable_graph();
  proto.set_doc_string("");
  proto.add_metadata_props()->set_key("licence");
  proto.mutable_unknown_fields()->AddVarint(999, 5);
  graph.mutable_node(0)->set_doc_string("model.py(3): forward");
  graph.mutable_node(0)->mutable_unknown_fields()->AddLengthDelimited(77, "future");
  graph.mutable_node(1)->set_name("");
  graph.mutable_node()->SwapElements(0, 1);
  graph.mutable_initializer(0)->set_doc_string("weights");
  graph.mutable_input(0)->mutable_type()->set_denotation("IMAGE");
  graph.add_value_info()->set_name("nobody");
  graph.add_sparse_initializer()->mutable_values()->set_name("sparse");

  const Model loaded = FromBytes(proto.SerializeAsString()).value();
  CHECK(loaded.graph().nodes().at(1).Is("If"));
  Model copy = loaded.Clone();
  REQUIRE(Mend(copy, {.passes = std::vector<std::string>()}).ok());
  CHECK(google::protobuf::util::MessageDifferencer::Equals(ToProto(ToBytes(copy).value()), proto));
}

TEST_CASE("a repair keeps metadata, and hands a node's to its replacement", "[io]") {
  onnx::ModelProto proto = ToProto(
      ToBytes(
          Parse(
              17,
              R"(g (float[n] x, int64[1] i) => (float[1] y) { y = ATen <operator = "index"> (x, i) })"))
          .value());
  proto.add_metadata_props()->set_key("licence");
  proto.mutable_graph()->mutable_node(0)->set_doc_string("model.py(3): forward");
  proto.mutable_graph()->mutable_output(0)->set_doc_string("the pick");

  const onnx::ModelProto mended =
      ToProto(ToBytes(Repair(FromBytes(proto.SerializeAsString()).value()).model).value());
  CHECK(mended.metadata_props(0).key() == "licence");
  CHECK(mended.graph().node(0).op_type() == "Gather");
  CHECK(mended.graph().node(0).doc_string() == "model.py(3): forward");
  CHECK(mended.graph().output(0).doc_string() == "the pick");
}

TEST_CASE("text goes out and comes back, to the last bit of a float", "[io]") {
  const Scratch scratch;
  const Model model = Parse(
      17,
      R"(g (float[n] x) => (float[n] y) <float w = {0.123456789}> { "/a/b" = Mul(x, w) y = Elu <alpha = 0.33333334> ("/a/b") })");
  REQUIRE(Save(model, scratch / "m.onnxtxt").ok());
  WriteFile(scratch / "marked.ONNXTXT", "\xEF\xBB\xBF" + ReadFile(scratch / "m.onnxtxt"));
  CheckSameOutputs(model, Load(scratch / "marked.ONNXTXT").value(), {{{"n", 9}}}, {}, 0);
}

TEST_CASE("a file that is no graph gets an error that names the cause", "[io]") {
  onnx::ModelProto proto = Sample();
  onnx::GraphProto& graph = *proto.mutable_graph();
  std::string expected;
  SECTION("cycle") {
    graph.mutable_node(0)->set_input(0, "y");
    expected = "has a cycle";
  }
  SECTION("undefined value") {
    graph.mutable_node(0)->set_input(0, "ghost");
    expected = "reads 'ghost', which nothing defines";
  }
  SECTION("short data") {
    graph.mutable_initializer(0)->set_dims(0, 3);
    expected = "tensor 'w': float[3] needs 12 bytes, but there are 8";
  }
  SECTION("negative size") {
    graph.mutable_initializer(0)->set_dims(0, -2);
    expected = "negative or too large";
  }
  SECTION("recursion") {
    proto.mutable_functions(0)->mutable_node(1)->set_op_type("Scale");
    proto.mutable_functions(0)->mutable_node(1)->set_domain("local");
    expected = "'Scale' calls itself";
  }
  INFO(ErrorOf(proto.SerializeAsString()));
  CHECK(ErrorOf(proto.SerializeAsString()).find(expected) != std::string::npos);
}

TEST_CASE("no prefix of a model loads", "[io]") {
  onnx::ModelProto proto = Sample();
  proto.clear_functions();
  proto.mutable_opset_import()->DeleteSubrange(1, proto.opset_import_size() - 1);
  const std::string bytes = proto.SerializeAsString();
  for (size_t size = 0; size < bytes.size(); ++size)
    REQUIRE_FALSE(FromBytes(bytes.substr(0, size)).ok());
  CHECK(ErrorOf("version https://git-lfs.example/spec/v1\n").find("Git LFS pointer") !=
        std::string::npos);
}

TEST_CASE("external data is read, and written beside the output", "[io]") {
  const Scratch scratch;
  const std::string data = GENERATE("weights.bin", "in.onnx.data", "out.onnx.data");
  WriteFile(scratch / "in.onnx", WithExternalWeight(data).SerializeAsString());
  WriteFile(scratch / data, kWeights);
  const std::string output = GENERATE("in.onnx", "out.onnx");
  const Model model = Load(scratch / "in.onnx").value();
  for (int time = 0; time < 2; ++time) REQUIRE(Save(model, scratch / output).ok());

  CHECK(ToProto(ReadFile(scratch / output)).graph().initializer(0).data_location() ==
        onnx::TensorProto::EXTERNAL);
  CHECK(FirstWeight(scratch / output) == std::vector<double>{3, 4});
  CHECK(FirstWeight(scratch / "in.onnx") == std::vector<double>{3, 4});
  for (const std::string& name : scratch.List()) CHECK_FALSE(name.starts_with('.'));
}

TEST_CASE("external data in functions and sparse weights comes along", "[io]") {
  const Scratch scratch;
  WriteFile(scratch / "w.bin", kWeights);
  const bool is_sparse = GENERATE(false, true);
  auto place = [&](onnx::ModelProto& proto) {
    if (!is_sparse)
      return proto.mutable_functions(0)->mutable_node(0)->mutable_attribute(0)->mutable_t();
    if (proto.graph().sparse_initializer_size() == 0)
      proto.mutable_graph()->add_sparse_initializer();
    return proto.mutable_graph()->mutable_sparse_initializer(0)->mutable_values();
  };
  auto load = [&](const std::string& location) {
    onnx::ModelProto proto = Sample();
    *place(proto) = WithExternalWeight(location).graph().initializer(0);
    place(proto)->set_name("carried");
    WriteFile(scratch / "m.onnx", proto.SerializeAsString());
    return Load(scratch / "m.onnx");
  };
  onnx::ModelProto saved = ToProto(ToBytes(load("w.bin").value()).value());
  CHECK(place(saved)->raw_data() == kWeights.substr(4));
  CHECK(place(saved)->name() == "carried");
  CHECK(place(saved)->external_data_size() == 0);
  CHECK(load("../w.bin").status().message().ends_with("lies outside the model's folder"));
}

TEST_CASE("saving spares the weights of other models", "[io]") {
  const Scratch scratch;
  for (const char* folder : {"real", "link"}) fs::create_directory(scratch / folder);
  WriteFile(scratch / "real/m.onnx", WithExternalWeight("m.onnx.data").SerializeAsString());
  WriteFile(scratch / "real/m.onnx.data", kWeights);
  fs::create_symlink(scratch / "real/m.onnx", scratch / "link/m.onnx");

  const Model model = Load(scratch / "link/m.onnx").value();
  CHECK(Save(model, scratch / "real/m.onnx.data").message().ends_with("weights of the input"));
  REQUIRE(Save(model, scratch / "link/m.onnx").ok());
  CHECK(FirstWeight(scratch / "link/m.onnx") == std::vector<double>{3, 4});
  CHECK(FirstWeight(scratch / "real/m.onnx") == std::vector<double>{3, 4});
  CHECK(RunCommand({"check", scratch / "real/m.onnx", "--report", scratch / "real/m.onnx.data"})
            .status == 2);

  fs::permissions(scratch / "real/m.onnx.data", fs::perms::owner_read);
  REQUIRE(Save(Load(scratch / "real/m.onnx").value(), scratch / "real/m.onnx").ok());
  CHECK(fs::status(scratch / "real/m.onnx.data").permissions() == fs::perms::owner_read);
}

TEST_CASE("text keeps weights of every type, or is refused", "[io]") {
  const Model model = Parse(21, "g () => (y) { y = Constant <value = float {0}> () }");
  const Node node = model.graph().nodes()[0];
  using enum DType;
  for (const DType dtype :
       {kFloat16, kBFloat16, kFloat64, kInt8, kUint8, kInt16, kUint16, kUint32, kUint64, kBool}) {
    INFO(Name(dtype));
    const Tensor weight = Floats({3}, {IsUnsigned(dtype) ? 200.0 : -100.0, 0, 1}).Cast(dtype);
    node.SetAttribute({"value", weight});
    const absl::StatusOr<std::string> text = ToText(model);
    // Not every release of ONNX prints half floats.
    if (BitWidth(dtype) == 16 && IsFloat(dtype) && absl::IsUnimplemented(text.status())) continue;
    CHECK(FromText(text.value())->graph().outputs()[0].constant() == weight);
  }
  node.SetAttribute({"value", Floats({1}, {1e-42})});
  CHECK_FALSE(ToText(model).ok());

  const Model whole = Parse(17, "g (float[1] x) => (float[1] y) { y = Elu <alpha = 2.0> (x) }");
  CHECK(CheckerComplaint(FromText(ToText(whole).value()).value()).empty());
}

TEST_CASE("weights that grow past 2 GiB go to external data by themselves", "[io]") {
  constexpr int64_t kBytes = 1 << 26;
  constexpr char kWeightCount = 33;
  std::string body;
  for (int i = 0; i < kWeightCount; ++i)
    body += fmt::format("w{} = Constant <value = uint8 {{0}}> () ", i);
  const Model model = Parse(17, "g () => (uint8[n] w0) {" + body + "}");
  char fill = 0;
  for (const Node node : model.graph().nodes()) {
    auto make = [fill = ++fill](std::string_view) { return std::string(kBytes, fill); };
    node.SetAttribute({"value", Derive(Floats({1}, {0}), DType::kUint8, {kBytes}, make)});
  }

  const Scratch scratch;
  const fs::path path = scratch / "m.onnx";
  CHECK(absl::IsOutOfRange(Save(model, path, {.weights = WeightLayout::kSingleFile})));
  CHECK(scratch.List().empty());
  REQUIRE(Save(model, path).ok());
  CHECK(fs::file_size(scratch / "m.onnx.data") == kBytes * kWeightCount);
  CHECK(ToProto(ReadFile(path)).graph().node(0).attribute(0).t().data_location() ==
        onnx::TensorProto::EXTERNAL);
  const Model loaded = Load(path).value();
  CHECK(loaded.graph().nodes().back().output(0).constant()->bytes().back() == kWeightCount);
}

TEST_CASE("external data must lie in the model's folder, whole", "[io]") {
  const Scratch scratch;
  fs::create_directory(scratch / "model");
  WriteFile(scratch / "outside.bin", kWeights);
  WriteFile(scratch / "model/inside.bin", kWeights);
  fs::create_symlink(scratch / "outside.bin", scratch / "model/link.bin");
  auto error = [&](const std::string& location, const std::string& offset = "4") {
    WriteFile(scratch / "model/m.onnx", WithExternalWeight(location, offset).SerializeAsString());
    return std::string(Load(scratch / "model/m.onnx").status().message());
  };
  CHECK(error("inside.bin").empty());
  CHECK(error("gone.bin").ends_with("'gone.bin' is missing"));
  CHECK(error("inside.bin", "8").ends_with("has 12 bytes, too few for 8 at offset 8"));
  CHECK(error("../outside.bin").ends_with("lies outside the model's folder"));
  CHECK(error(scratch / "outside.bin").ends_with("lies outside the model's folder"));
  CHECK(error("link.bin").ends_with("is a link out of the model's folder"));
}

}  // namespace
}  // namespace onnxmend::testing
