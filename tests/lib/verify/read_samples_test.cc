#include "onnxmend/verify.h"
#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

using Paths = std::vector<std::string>;

std::string Data(const std::string& name) { return SourcePath("tests/data/numpy/" + name); }

Model Lookup() {
  return Parse(17, "g (float[N, 3] x, int64[M] i) => (float[M, 3] y) { y = Gather(x, i) }");
}

TEST_CASE("inputs are read from NumPy's files in all their forms", "[verify]") {
  const Inputs inputs = {{"x", Floats({2, 3}, {0, 1, 2, 3, 4, 5})}, {"i", Int64s({2}, {1, 0})}};
  for (const Paths& paths : std::vector<Paths>{
           {Data("x.npy"), Data("i.npy")},
           {"i=" + Data("i.npy"), "x=" + Data("x_column_major_big_endian_double.npy")},
           {Data("by_position.npz")},
           {Data("compressed_with_output.npz")}}) {
    INFO(paths.back());
    const std::vector<Sample> samples = ReadSamples(Lookup(), paths).value();
    REQUIRE(samples.size() == 1);
    CHECK(samples[0].inputs == inputs);
    CHECK(samples[0].expected.empty());
  }
  const Sample both = ReadSamples(Lookup(), {}, {Data("compressed_with_output.npz")}).value().at(0);
  CHECK(both.inputs == inputs);
  CHECK(both.expected == Outputs{{"y", {Floats({2, 3}, {3, 4, 5, 0, 1, 2})}}});
}

TEST_CASE("samples that do not fit the model are refused with the cause", "[verify]") {
  const Scratch scratch;
  const std::string archive = ReadFile(Data("compressed_with_output.npz"));
  std::string flipped = archive;
  flipped[70] ^= 1;
  WriteFile(scratch / "flipped.npz", flipped);
  WriteFile(scratch / "cut.npz", archive.substr(0, archive.size() / 2));
  WriteFile(scratch / "cut.npy", ReadFile(Data("x.npy")).substr(0, 130));
  WriteFile(scratch / "text.npy", "1, 2, 3");
  struct Case {
    Paths inputs;
    Paths expected;
    std::string cause;
  };
  for (const Case& bad : std::vector<Case>{
           {{Data("x.npy")}, {}, "no value for the input 'i'"},
           {{Data("i.npy"), Data("x.npy")}, {}, "the input 'i' is int64, and this is float"},
           {{"z=" + Data("x.npy")}, {}, "no input 'z', only 'x', 'i'"},
           {{Data("x.npy"), "x=" + Data("x.npy")}, {}, "given twice"},
           {{Data("x.npy"), Data("i.npy"), Data("i.npy")}, {}, "no input number 2"},
           {{}, {Data("x.npy")}, "give it with --inputs"},
           {{Data("by_position.npz"), Data("by_position.npz")},
            {Data("x.npy")},
            "2 sets of inputs"},
           {{scratch / "."}, {}, "there is no input_0.pb"},
           {{scratch / "none.npy"}, {}, "No such file"},
           {{scratch / "flipped.npz"}, {}, "damaged"},
           {{scratch / "cut.npz"}, {}, "truncated"},
           {{scratch / "cut.npy"}, {}, "truncated"},
           {{scratch / "text.npy"}, {}, "not an .npy file"}}) {
    const std::string message(ReadSamples(Lookup(), bad.inputs, bad.expected).status().message());
    INFO(bad.cause << " | " << message);
    CHECK(message.find(bad.cause) != std::string::npos);
  }
}

}  // namespace
}  // namespace onnxmend::testing
