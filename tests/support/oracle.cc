#include <fstream>

#include "lib/os/temporary.h"
#include "lib/verify/onnxruntime.h"
#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

absl::StatusOr<std::vector<Tensor>> RunInRuntime(const Model& model, const Feeds& feeds,
                                                 Optimizer optimizer) {
  auto bind = [](bool optimizes) {
    return new Runner(
        ValueOrThrow(BindOnnxRuntime({ONNXRUNTIME_LIBRARY, optimizes, /*threads=*/1})));
  };
  static const std::array<const Runner*, 2> kRunners = {bind(false), bind(true)};
  const TemporaryFolder folder;
  const std::filesystem::path file = folder.path() / "model.onnx";
  std::ofstream(file, std::ios::binary) << ToBytes(model).value();
  const absl::StatusOr<Session> session = (*kRunners.at(optimizer == Optimizer::kOn ? 1 : 0))(file);
  const absl::StatusOr<Outputs> outputs = session.ok() ? (*session)(feeds) : session.status();
  if (!outputs.ok()) return outputs.status();
  std::vector<Tensor> in_order;
  for (int i = 0; i < std::ssize(model.graph().outputs()); ++i)
    std::ranges::copy(outputs->at(std::string(model.graph().output_name(i))),
                      std::back_inserter(in_order));
  return in_order;
}

}  // namespace

std::vector<Tensor> Run(const Model& model, const Feeds& feeds, Optimizer optimizer) {
  absl::StatusOr<std::vector<Tensor>> outputs = RunInRuntime(model, feeds, optimizer);
  if (!outputs.ok()) FAIL("ONNX Runtime: " << outputs.status().message());
  return *std::move(outputs);
}

std::optional<std::vector<Tensor>> TryRun(const Model& model, const Feeds& feeds,
                                          Optimizer optimizer) {
  absl::StatusOr<std::vector<Tensor>> outputs = RunInRuntime(model, feeds, optimizer);
  return outputs.ok() ? std::optional(*std::move(outputs)) : std::nullopt;
}

}  // namespace onnxmend::testing
