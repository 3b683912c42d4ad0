// Repairs a ModelProto that a converter holds: converter IN OUT
#include <fstream>
#include <iostream>

#include <onnx/onnx_pb.h>

#include "onnxmend/proto.h"

int main(int argc, char** argv) {
  onnx::ModelProto proto;
  std::ifstream input(argc == 3 ? argv[1] : "", std::ios::binary);
  if (!input || !proto.ParseFromIstream(&input)) return 2;

  const absl::StatusOr<onnxmend::Report> report = onnxmend::Mend(proto);
  if (!report.ok()) {
    std::cerr << report.status().message() << '\n';
    return 2;
  }
  std::cout << report->ToText();

  std::ofstream output(argv[2], std::ios::binary);
  return proto.SerializeToOstream(&output) ? 0 : 2;
}
