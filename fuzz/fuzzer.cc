// Takes a file through all that the command does with it. Any input may be refused; none may crash,
// hang, break the IR, or be written in a form that does not load again.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "fuzz/mutator.h"
#include "lib/ir/invariants.h"
#include "onnxmend/mend.h"

namespace onnxmend::fuzz {
namespace {

void Expect(const absl::Status& status, const char* step) {
  if (status.ok()) return;
  std::fprintf(stderr, "FAULT in %s: %s\n", step, Printable(status.ToString()).c_str());
  std::abort();
}

// The input chooses, so that a finding reproduces from its file alone.
Options OptionsFor(uint64_t choice) {
  constexpr std::array kTargets = {"onnxruntime", "tensorrt", "tensorrt-8.6", "openvino"};
  Options options{.target = Target::Parse(kTargets.at(choice % 4)).value(), .check_ir = true};
  if (choice / 4 % 2 == 0) {
    options.assume = {"declared-shapes", "float32", "frozen-weights", "pytorch-pooling",
                      "torchvision"};
  }
  if (choice / 8 % 4 == 0) options.opset = static_cast<int>(11 + choice / 32 % 13);
  if (choice / 512 % 8 == 0) options.roi_align = RoiAlignMode::kAligned;
  return options;
}

void Exercise(const std::string& bytes) {
  absl::StatusOr<Model> model = FromBytes(bytes);
  if (!model.ok()) return;
  Expect(CheckInvariants(*model), "load");

  static const Registry* const passes = new Registry(BuiltinPasses());
  const uint64_t choice = std::hash<std::string>()(bytes);
  const Options options = OptionsFor(choice >> 8);
  const bool only_check = choice % 8 == 0;
  if (choice % 8 == 1) Expect(Show(*model, {.dot = choice % 16 == 1}, options).status(), "show");
  const absl::StatusOr<Report> report =
      only_check ? Check(*model, options, *passes) : Mend(*model, options, *passes);
  // An internal error is a broken invariant, a rewrite without end, or a stray exception.
  if (absl::IsInternal(report.status())) Expect(report.status(), "mend");
  if (!report.ok()) return;
  if (only_check && (report->ToText() + report->ToJson()).find('\x1B') != std::string::npos) {
    Expect(absl::InternalError("it holds an escape character"), "the report");
  }

  const absl::StatusOr<std::string> saved = ToBytes(*model);
  Expect(saved.status(), "save");
  Expect(FromBytes(*saved).status(), "loading the result");
  if (choice % 16 == 2) ToText(*model).IgnoreError();
}

}  // namespace
}  // namespace onnxmend::fuzz

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  onnxmend::fuzz::Exercise(std::string(reinterpret_cast<const char*>(data), size));
  return 0;
}

// One mutation in eight is of the bytes, for the decoder's sake.
size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  onnx::ModelProto model;
  if (seed % 8 != 0 && model.ParseFromArray(data, static_cast<int>(size))) {
    onnxmend::fuzz::Mutate(model, seed);
    if (const std::string bytes = model.SerializeAsString(); bytes.size() <= max_size) {
      std::memcpy(data, bytes.data(), bytes.size());
      return bytes.size();
    }
  }
  return LLVMFuzzerMutate(data, size, max_size);
}

}  // extern "C"
