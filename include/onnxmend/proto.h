// For programs that hold an onnx::ModelProto. It crosses as bytes, so it may come from any release
// of ONNX or protobuf, in any namespace. Its weights must be inside it; for others, use Load.
#pragma once

#include <concepts>
#include <string>
#include <utility>

#include "onnxmend/mend.h"

namespace onnxmend {

// Internal.
template <typename T>
concept IsModelProto = requires(T proto, std::string bytes) {
  proto.ir_version();
  proto.ByteSizeLong();
  { proto.SerializeToString(&bytes) } -> std::same_as<bool>;
  { proto.ParseFromString(bytes) } -> std::same_as<bool>;
};

template <IsModelProto Proto>
absl::StatusOr<Model> FromProto(const Proto& proto) {
  // Asked to serialize more, protobuf prints an error.
  constexpr size_t kLimit = size_t{1} << 31;
  std::string bytes;
  if (proto.ByteSizeLong() >= kLimit || !proto.SerializeToString(&bytes)) {
    return absl::InvalidArgumentError(
        "the ModelProto is over protobuf's 2 GiB; save it with external data, and load the file");
  }
  return FromBytes(std::move(bytes));
}

template <IsModelProto Proto>
absl::StatusOr<Proto> ToProto(const Model& model) {
  const absl::StatusOr<std::string> bytes = ToBytes(model);
  if (!bytes.ok()) return bytes.status();
  Proto proto;
  if (!proto.ParseFromString(*bytes))
    return absl::InvalidArgumentError("the model nests deeper than protobuf parses");
  return proto;
}

// Repairs it in place. After an error it is as it was.
template <IsModelProto Proto>
absl::StatusOr<Report> Mend(Proto& proto, const Options& options = {},
                            const Registry& registry = BuiltinPasses()) {
  absl::StatusOr<Model> model = FromProto(proto);
  if (!model.ok()) return model.status();
  absl::StatusOr<Report> report = Mend(*model, options, registry);
  if (!report.ok()) return report;
  absl::StatusOr<Proto> mended = ToProto<Proto>(*model);
  if (!mended.ok()) return mended.status();
  proto = *std::move(mended);
  return report;
}

template <IsModelProto Proto>
absl::StatusOr<Report> Check(const Proto& proto, const Options& options = {},
                             const Registry& registry = BuiltinPasses()) {
  const absl::StatusOr<Model> model = FromProto(proto);
  if (!model.ok()) return model.status();
  return Check(*model, options, registry);
}

}  // namespace onnxmend
