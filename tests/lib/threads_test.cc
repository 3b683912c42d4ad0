#include <latch>
#include <thread>

#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// Between them, the detector and this reach the lowerings, the definitions and the conversions.
constexpr std::string_view kSmall = R"(<ir_version: 8, opset_import: ["": 18]>
    g (float[n, 4] x, int64[2] i) => (float[2, 4] y) {
      a = ATen <operator = "index"> (x, i)
      b = Mish(a)
      y = Softplus(b)
    })";

// The saved model and the report, or the error. Catch2's assertions are not for threads.
std::string MendOne(int number) {
  absl::StatusOr<Model> model =
      number % 4 < 2 ? FromText(kSmall) : Load(SourcePath("examples/models/faster_rcnn.onnx"));
  if (!model.ok()) return model.status().ToString();
  const Target target = Target::Parse(number % 2 == 0 ? "tensorrt-8.6" : "onnxruntime").value();
  const absl::StatusOr<Report> report = Mend(*model, {.target = target});
  return report.ok() ? report->ToText() + ToBytes(*model).value() : report.status().ToString();
}

TEST_CASE("eight threads each mend their own model", "[threads]") {
  constexpr int kThreads = 8;
  std::vector<std::string> results(kThreads);
  // The threads go first and start together, so that they race to fill the shared tables.
  std::latch start(kThreads);
  std::vector<std::thread> threads;
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      results[i] = MendOne(i);
    });
  }
  for (std::thread& thread : threads) thread.join();

  for (int i = 0; i < kThreads / 2; ++i) {
    const std::string alone = MendOne(i);
    CHECK(alone.find("No known blocker") != std::string::npos);
    CHECK((results[i] == alone && results[i + kThreads / 2] == alone));
  }
}

}  // namespace
}  // namespace onnxmend::testing
