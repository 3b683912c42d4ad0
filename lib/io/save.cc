#include <algorithm>
#include <limits>
#include <system_error>

#include <fmt/format.h>

#include "lib/io/encode.h"
#include "lib/io/text.h"
#include "lib/ir/exceptions.h"
#include "lib/os/atomic_file.h"
#include "onnxmend/io.h"

namespace onnxmend {
namespace {

namespace fs = std::filesystem;

bool IsSameFile(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing);
}

bool HoldsWeightsOf(const ModelImpl& model, const fs::path& path) {
  return std::ranges::any_of(model.external_files,
                             [&](const fs::path& file) { return IsSameFile(file, path); });
}

bool IsStream(const fs::path& path) {
  std::error_code missing;
  return fs::is_other(path, missing);
}

bool Fits(const Message& message) { return message.size() <= std::numeric_limits<int32_t>::max(); }

void CheckSize(const Message& message) {
  if (!Fits(message)) {
    throw FormatError("the model is larger than the 2 GiB that a protobuf can hold");
  }
}

// The snapshots of a Hugging Face cache are links to blobs that they share.
bool IsInHubCache(const fs::path& path) {
  std::error_code missing;
  for (fs::path folder = fs::canonical(fs::absolute(path).parent_path(), missing);
       folder.has_relative_path(); folder = folder.parent_path()) {
    if (folder.filename() == "snapshots" &&
        fs::is_directory(folder.parent_path() / "blobs", missing))
      return true;
  }
  return false;
}

class Saver {
 public:
  Saver(const ModelImpl& model, fs::path path, const SaveOptions& options)
      : model_(model),
        options_(options),
        path_(std::move(path)),
        replaces_source_(IsSameFile(path_, model.source_path)),
        durability_(replaces_source_ ? Durability::kSynced : Durability::kCached) {
    if (HoldsWeightsOf(model, path_)) throw FormatError("it holds the weights of the input");
  }

  // Of a model without a data file. It goes through a symlink.
  void Write(const Message& message) const {
    CheckSize(message);
    const bool follows_link = fs::is_regular_file(path_) && !IsInHubCache(path_);
    Prepare(follows_link ? fs::canonical(path_) : path_, message).Commit();
  }

  void WriteBinary() const {
    if (options_.weights == WeightLayout::kSingleFile || IsStream(path_)) {
      if (options_.weights == WeightLayout::kExternalData) {
        throw FormatError("external data needs a model in a regular file");
      }
      return Write(EncodeModel(model_, nullptr));
    }
    const fs::path data = DataPath();
    ExternalSink sink{data.filename().string(), options_.weights == WeightLayout::kExternalData};
    Message message = EncodeModel(model_, &sink);
    if (!Fits(message)) {
      sink = {.file = sink.file, .takes_all = true};
      message = EncodeModel(model_, &sink);
    }
    if (sink.content.size() == 0) return Write(message);
    CheckSize(message);
    // This replaces a symlink: its target would have new offsets beside its old data.
    PendingFile new_data = Prepare(data, sink.content);
    PendingFile new_model = Prepare(path_, message);
    if (fs::exists(data)) return Swap(new_data, new_model, sink.takes_all);
    const auto hold = HoldOffInterruptions();
    TemporaryPath orphan(data);
    new_data.Commit();
    new_model.Commit();
    orphan.Keep();
  }

 private:
  PendingFile Prepare(const fs::path& path, const Message& content) const {
    auto pieces = [&](const auto& write) { content.ForEachPiece(write); };
    return {path, pieces, durability_, [&](size_t written) {
              if (options_.progress) options_.progress(written, content.size());
            }};
  }

  // Two files cannot be replaced at once, and the old model needs the old data. So a model that
  // names a copy of the new data stands in meanwhile. A hard link would be quicker, but ONNX
  // refuses data that has two.
  void Swap(PendingFile& new_data, PendingFile& new_model, bool takes_all) const {
    TemporaryPath copy(fmt::format("{}.{}.data", path_.string(), UniqueWord()));
    ExternalSink sink{copy.path().filename().string(), takes_all};
    const Message message = EncodeModel(model_, &sink);
    CheckSize(message);
    PendingFile interim_data = Prepare(copy.path(), sink.content);
    PendingFile interim_model = Prepare(path_, message);

    const auto hold = HoldOffInterruptions();
    interim_data.Commit();
    interim_model.Commit();
    copy.Keep();
    try {
      new_data.Commit();
      new_model.Commit();
    } catch (const std::system_error& error) {
      throw FormatError(fmt::format("{}; the new model is whole, but has its weights in '{}'",
                                    error.code().message(), copy.path().string()));
    }
    fs::remove(copy.path());
  }

  // "<path>.data", unless the source model stays and needs that file.
  fs::path DataPath() const {
    for (int attempt = 0;; ++attempt) {
      fs::path data = path_;
      data += attempt == 0 ? ".data" : fmt::format(".{}.data", attempt);
      if ((replaces_source_ && !fs::is_symlink(path_)) || !HoldsWeightsOf(model_, data))
        return data;
    }
  }

  const ModelImpl& model_;
  const SaveOptions& options_;
  fs::path path_;
  bool replaces_source_;
  Durability durability_;
};

absl::Status SaveOrThrow(const Model& model, const fs::path& path, const SaveOptions& options) {
  const Saver saver(model.impl(), path, options);
  if (IsTextPath(path)) {
    const absl::StatusOr<std::string> text = ToText(model);
    if (!text.ok()) return text.status();
    Message message;
    message.AddEncoded(*text);
    saver.Write(message);
  } else {
    saver.WriteBinary();
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Save(const Model& model, const fs::path& path, const SaveOptions& options) {
  absl::Status status;
  try {
    status = SaveOrThrow(model, path, options);
  } catch (const std::system_error& error) {
    status = {absl::ErrnoToStatusCode(error.code().value()), error.code().message()};
  } catch (const FormatError& error) {
    status = absl::OutOfRangeError(error.what());
  } catch (const std::exception& error) {
    status = absl::InternalError(error.what());
  } catch (...) {
    status = absl::InternalError("an exception of an unknown type");
  }
  if (status.ok()) return status;
  return {status.code(),
          fmt::format("cannot write '{}': {}", path.string(), std::string(status.message()))};
}

absl::StatusOr<std::string> ToBytes(const Model& model) {
  try {
    const Message message = EncodeModel(model.impl(), nullptr);
    CheckSize(message);
    return message.Flatten();
  } catch (const FormatError& error) {
    return absl::OutOfRangeError(error.what());
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

absl::StatusOr<std::string> ToText(const Model& model) {
  const absl::StatusOr<std::string> bytes = ToBytes(model);
  if (!bytes.ok()) return bytes.status();
  absl::StatusOr<std::string> text = WithoutExceptions([&] { return BinaryToText(*bytes); });
  // ONNX's printer leaves out what it cannot write, and says nothing.
  const absl::Status reread = text.ok() ? FromText(*text).status() : absl::OkStatus();
  if (reread.ok()) return text;
  return absl::UnimplementedError("the model has no text form that loads again: " +
                                  std::string(reread.message()));
}

}  // namespace onnxmend
