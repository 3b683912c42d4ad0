#include "lib/reduce/tester.h"

#include <array>

#include "lib/ir/storage.h"
#include "lib/ir/words.h"
#include "lib/os/command.h"
#include "lib/os/temporary.h"
#include "lib/verify/verdict.h"

namespace onnxmend::reduce {
namespace {

constexpr size_t kMostSamples = 3;
// std::regex needs stack for each character.
constexpr size_t kLongestLine = 2000;
constexpr const char* kOtherValues = "other values than ONNX Runtime's";

// A message without the sizes and names that change as the model shrinks.
std::string Gist(std::string_view message) {
  static const std::regex kParticulars(R"('[^']*'|"[^"]*"|\[[^\]]*\]|\S*[0-9/]\S*|\s+)");
  return std::regex_replace(std::string(message.substr(0, kLongestLine)), kParticulars, "")
      .substr(0, 80);
}

bool Fits(const Tensor& tensor, Value input) {
  return tensor.dtype() == input.dtype() &&
         (!input.rank() ||
          std::ranges::equal(tensor.shape(), *input.shape(), [](int64_t size, Dim declared) {
            return declared.constant().value_or(size) == size;
          }));
}

}  // namespace

Tester::Tester(const Model& original, const ReduceOptions& options) : options_(options) {
  const std::array given = {!options.command.empty(), options.runtime != nullptr,
                            options.test != nullptr};
  if (std::ranges::count(given, true) != 1)
    throw std::invalid_argument("give one of --command, --runtime and --adapter");
  if (!(options.seconds > 0))
    throw std::invalid_argument("--timeout must be a positive number of seconds");
  try {
    match_ = std::regex(options.match);
  } catch (const std::regex_error& error) {
    throw std::invalid_argument(fmt::format("--match {}: {}", options.match, error.what()));
  }
  std::vector<Sample> samples(1);
  if (options.runtime) {
    const absl::StatusOr<SampleSource> source = ChooseSamples(original.Clone(), options.comparing);
    if (!source.ok()) throw std::invalid_argument(std::string(source.status().message()));
    const Tolerances tolerances(options.comparing, original);
    absl::StatusOr<Recording> recording = absl::NotFoundError("");
    if (options.reference) recording = Rig(options.reference, tolerances).Record(original, *source);
    if (recording.ok()) samples = std::move(recording->samples);
    if (!recording.ok()) samples[0] = source->make(0).value_or(Sample());
    if (options.comparing.samples.empty()) samples.resize(std::min(samples.size(), kMostSamples));
  }
  for (const Sample& sample : samples) {
    const std::optional<Failure> failure = Run(original, sample.inputs);
    if (!failure || (!options.match.empty() && !IsWanted(failure))) continue;
    wanted_ = failure;
    if (options.runtime) RecordFlows(original, sample.inputs);
    break;
  }
}

void Tester::RecordFlows(const Model& original, const Inputs& inputs) {
  flows_ = inputs;
  for (Value weight : original.graph().initializers())
    flows_.emplace(weight.name(), *weight.initializer());
  if (!options_.reference) return;
  const Model open = original.Clone();
  for (Node node : open.graph().nodes()) {
    for (Value value : node.outputs()) {
      if (value && !value.is_output() && value.facts().kind != ValueKind::kSequence)
        AddGraphOutput(*open.graph().impl(), value.impl(), {.name = std::string(value.name())});
    }
  }
  const Tolerances tolerances(options_.comparing, original);
  const absl::StatusOr<Session> session = Rig(options_.reference, tolerances).Open(open);
  for (const auto& [name, tensors] :
       session.ok() ? (*session)(inputs).value_or(Outputs()) : Outputs()) {
    if (tensors.size() == 1) flows_.emplace(name, tensors[0]);
  }
}

Inputs Tester::FeedsFor(const Model& part) const {
  Inputs feeds;
  for (Value input : options_.runtime ? part.graph().inputs() : Values()) {
    const auto flow = flows_.find(std::string(input.name()));
    if (flow != flows_.end() && Fits(flow->second, input) && !input.initializer())
      feeds.insert(*flow);
  }
  if (!options_.runtime || feeds.size() == part.graph().inputs().size()) return feeds;
  // The sizes of the rest follow those that are known.
  Model sized = part.Clone();
  std::map<std::string, int64_t> sizes;
  for (const bool is_learning : {true, false}) {
    for (Value input : sized.graph().inputs()) {
      DeclaredType type = input.declared_type();
      const auto fed = feeds.find(std::string(input.name()));
      for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
        const auto* name = std::get_if<std::string>(&(*type.shape)[axis]);
        if (name && is_learning && fed != feeds.end()) sizes[*name] = fed->second.shape()[axis];
        if (name && !is_learning && sizes.contains(*name))
          (*type.shape)[axis] = int64_t{sizes.at(*name)};
      }
      input.Declare(std::move(type));
    }
  }
  const absl::StatusOr<SampleSource> random =
      RandomSamples(std::move(sized), options_.comparing.seed);
  if (random.ok()) feeds.merge(random->make(0).value_or(Sample()).inputs);
  return feeds;
}

std::optional<Failure> Tester::InRuntime(const Model& model, const Inputs& inputs) const {
  const Tolerances tolerances(options_.comparing, model);
  const Rig rig(options_.runtime, tolerances);
  absl::StatusOr<Outputs> outputs;
  try {
    const absl::StatusOr<Session> session = rig.Open(model);
    outputs = session.ok() ? (*session)(inputs) : session.status();
  } catch (const TimedOut& late) {
    return Failure{late.what(), late.what()};
  }
  if (absl::IsUnimplemented(outputs.status())) return std::nullopt;
  const std::string message(outputs.status().message());
  if (!outputs.ok()) return Failure{Gist(message), message};
  if (!options_.reference || (wanted_ && wanted_->kind != kOtherValues)) return std::nullopt;
  const absl::StatusOr<Session> reference = rig.On(options_.reference).Open(model);
  for (const auto& [name, expected] :
       reference.ok() ? (*reference)(inputs).value_or(Outputs()) : Outputs()) {
    const std::string difference =
        CompareTensors(expected, (*outputs)[name], rig.tolerance(name)).difference;
    if (!difference.empty())
      return Failure{kOtherValues, fmt::format("{} in '{}': {}", kOtherValues, name, difference)};
  }
  return std::nullopt;
}

std::optional<Failure> Tester::Run(const Model& model, const Inputs& inputs) {
  ++tries_;
  if (options_.runtime) return InRuntime(model, inputs);
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "model.onnx";
  if (const absl::Status saved = Save(model, path); !saved.ok())
    throw std::runtime_error(std::string(saved.message()));
  if (options_.test) {
    const std::optional<std::string> text = options_.test(path);
    return text ? std::optional(Failure{*text, *text}) : std::nullopt;
  }
  const CommandResult result = RunCommand(CommandWords(options_.command, path), options_.seconds);
  const Failure failure = {
      result.failure,
      fmt::format("{}\n{}", result.failure.empty() ? "exit status 0" : result.failure,
                  result.output)};
  // Some converters print an error and exit with 0.
  const bool fails = !result.failure.empty() || (!options_.match.empty() && IsWanted(failure));
  return fails ? std::optional(failure) : std::nullopt;
}

bool Tester::IsWanted(const std::optional<Failure>& failure) const {
  if (!failure || options_.match.empty()) return failure && failure->kind == wanted_->kind;
  return std::ranges::any_of(Pieces(failure->text, "\n"), [&](std::string_view line) {
    for (size_t start = 0; start < line.size(); start += kLongestLine / 2) {
      if (std::regex_search(std::string(line.substr(start, kLongestLine)), match_)) return true;
    }
    return false;
  });
}

}  // namespace onnxmend::reduce
