// Repairs a file for TensorRT: repair_file IN OUT
#include <iostream>

#include "onnxmend/mend.h"

int main(int argc, char** argv) {
  auto fail = [](const absl::Status& status) {
    std::cerr << status.message() << '\n';
    return 2;
  };
  if (argc != 3) return fail(absl::InvalidArgumentError("usage: repair_file IN OUT"));

  absl::StatusOr<onnxmend::Model> model = onnxmend::Load(argv[1]);
  if (!model.ok()) return fail(model.status());

  const onnxmend::Options options{.target = *onnxmend::Target::Parse("tensorrt-8.6")};
  const absl::StatusOr<onnxmend::Report> report = onnxmend::Mend(*model, options);
  if (!report.ok()) return fail(report.status());

  if (absl::Status saved = onnxmend::Save(*model, argv[2]); !saved.ok()) return fail(saved);
  std::cout << report->ToText();
  return report->blockers() == 0 ? 0 : 1;
}
