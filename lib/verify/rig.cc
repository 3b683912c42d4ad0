#include "lib/verify/rig.h"

#include <algorithm>
#include <memory>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "lib/os/temporary.h"
#include "lib/verify/padding.h"
#include "onnxmend/analysis.h"

namespace onnxmend {
namespace {

namespace fs = std::filesystem;

// A runtime gets a file, since a model with external data need not fit in one message.
struct OpenModel {
  TemporaryFolder folder;
  Session session;
};

// On one line, and without the name of a file that the user never saw.
absl::Status Tidy(const absl::Status& status, const fs::path& file) {
  if (absl::IsDeadlineExceeded(status)) throw TimedOut(std::string(status.message()));
  return {status.code(), absl::StrReplaceAll(status.message(),
                                             {{"Load model from " + file.string() + " failed:", ""},
                                              {file.string(), "the model"},
                                              {"\n", " "}})};
}

bool IsWrappingPad(Node node) { return node.Is("Pad") && node.GetString("mode", "") == "wrap"; }

bool WrapsTwice(Node pad) {
  const std::optional<Ints> shape = pad.input(0).static_shape();
  const std::optional<Ints> amounts = pad.input(1).ints();
  const std::optional<Ints> axes = pad.input(3) ? pad.input(3).ints() : Ints();
  if (!shape || !amounts || !axes || shape->empty()) return false;
  const int64_t rank = std::ssize(*shape);
  for (int64_t i = 0; i < std::ssize(*amounts); ++i) {
    const int64_t axis = axes->empty() ? i : (*axes)[i % std::ssize(*axes)];
    if ((*amounts)[i] > (*shape)[(axis % rank + rank) % rank]) return true;
  }
  return false;
}

// Where a Pad wraps around its axis more than once, ONNX Runtime gives wrong values and no error.
absl::Status CheckIsReliable(const Model& model, const Inputs& inputs) {
  if (std::ranges::none_of(model.graph().AllNodes(), IsWrappingPad)) return absl::OkStatus();
  const Model sized = model.Clone();
  for (Value input : sized.graph().inputs()) {
    const auto fed = inputs.find(std::string(input.name()));
    if (fed == inputs.end()) continue;
    DeclaredType type = input.declared_type();
    type.shape.emplace(fed->second.shape().begin(), fed->second.shape().end());
    input.Declare(std::move(type));
  }
  for (Node node : sized.graph().AllNodes()) {
    if (IsWrappingPad(node) && WrapsTwice(node))
      return absl::OutOfRangeError("ONNX Runtime miscomputes a Pad that wraps more than once");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Session> Rig::Open(const Model& model) const {
  auto open = std::make_shared<OpenModel>();
  const fs::path file = open->folder.path() / "model.onnx";
  if (const absl::Status saved = Save(model, file); !saved.ok())
    throw std::runtime_error(std::string(saved.message()));
  absl::StatusOr<Session> session = runner_(file);
  if (!session.ok()) return Tidy(session.status(), file);
  open->session = *std::move(session);
  return Session([open, file](const Inputs& inputs) -> absl::StatusOr<Outputs> {
    absl::StatusOr<Outputs> outputs = open->session(inputs);
    if (!outputs.ok()) return Tidy(outputs.status(), file);
    return outputs;
  });
}

absl::StatusOr<Recording> Rig::Record(const Model& model, const SampleSource& source) const {
  const absl::StatusOr<Session> session = Open(model);
  if (!session.ok()) return session.status();
  const bool may_be_random = std::ranges::any_of(model.graph().AllNodes(), HasEffects);
  Recording recording;
  for (size_t i = 0; i < source.count && recording.samples.size() < source.wanted; ++i) {
    std::optional<Sample> sample = source.make(i);
    if (!sample) continue;
    const absl::Status reliable = CheckIsReliable(model, sample->inputs);
    absl::StatusOr<Outputs> outputs = reliable.ok() ? (*session)(sample->inputs) : reliable;
    if (!outputs.ok()) {
      if (recording.first_failure.empty()) {
        recording.first_failure =
            fmt::format("'{}' fails: {}", sample->name, std::string(outputs.status().message()));
      }
      continue;
    }
    if (may_be_random) {
      Outputs again = (*session)(sample->inputs).value_or(Outputs());
      for (const auto& [name, tensors] : *outputs) {
        if (!CompareTensors(tensors, again[name], tolerance(name)).difference.empty())
          recording.unstable.insert(name);
      }
    }
    sample->expected = *std::move(outputs);
    recording.samples.push_back(*std::move(sample));
  }
  if (recording.samples.empty()) {
    return absl::FailedPreconditionError(recording.first_failure.empty()
                                             ? "its inputs are too large to make up; give --inputs"
                                             : "no input that was tried suits it; " +
                                                   recording.first_failure);
  }
  for (Sample& sample : recording.samples) {
    for (const std::string& name : recording.unstable) sample.expected.erase(name);
  }
  return recording;
}

absl::StatusOr<std::vector<Comparison>> Rig::Compare(const Model& model,
                                                     const std::vector<Sample>& samples) const {
  const absl::StatusOr<Session> session = Open(model);
  if (!session.ok()) return session.status();
  std::vector<Comparison> comparisons;
  for (const Sample& sample : samples) {
    absl::StatusOr<Outputs> outputs = (*session)(sample.inputs);
    if (outputs.ok()) outputs = Unpad(*std::move(outputs), sample.expected);
    if (!outputs.ok()) {
      comparisons.push_back(
          {.sample = sample.name,
           .difference = "it fails to run: " + std::string(outputs.status().message())});
      continue;
    }
    for (const auto& [name, expected] : sample.expected) {
      const auto actual = outputs->find(name);
      Comparison& comparison = comparisons.emplace_back(
          actual == outputs->end() ? Comparison{.difference = "there is no such output"}
                                   : CompareTensors(expected, actual->second, tolerance(name)));
      comparison.sample = sample.name;
      comparison.output = name;
    }
  }
  return comparisons;
}

}  // namespace onnxmend
