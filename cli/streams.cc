#include "cli/streams.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "lib/os/terminal.h"

namespace onnxmend::cli {
namespace {

absl::Status Prefixed(const std::string& prefix, const absl::Status& status) {
  return {status.code(), prefix + std::string(status.message())};
}

absl::Status LastError() { return absl::UnavailableError(std::generic_category().message(errno)); }

absl::StatusOr<Model> ReadStandardInput() {
  std::string bytes;
  std::array<char, 65536> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), stdin)) {
    bytes.append(block.data(), count);
  }
  if (std::ferror(stdin) != 0) return LastError();
  return FromBytes(std::move(bytes));
}

absl::Status WriteStandardOutput(const Model& model, WeightLayout layout) {
  if (IsTerminal(stdout)) return absl::InvalidArgumentError("it is a terminal");
  if (layout == WeightLayout::kExternalData) {
    return absl::InvalidArgumentError("external data needs a model in a regular file");
  }
  const absl::StatusOr<std::string> bytes = ToBytes(model);
  if (!bytes.ok()) return bytes.status();
  const bool written = std::fwrite(bytes->data(), 1, bytes->size(), stdout) == bytes->size();
  return written && std::fflush(stdout) == 0 ? absl::OkStatus() : LastError();
}

}  // namespace

absl::StatusOr<Model> ReadModel(const std::string& path) {
  if (path != kStandardStream) return Load(path);
  absl::StatusOr<Model> model = ReadStandardInput();
  if (!model.ok()) return Prefixed("cannot load standard input: ", model.status());
  return model;
}

absl::Status WriteModel(const Model& model, const std::string& path, const SaveOptions& options) {
  if (path != kStandardStream) return Save(model, path, options);
  return Prefixed("cannot write to standard output: ", WriteStandardOutput(model, options.weights));
}

}  // namespace onnxmend::cli
