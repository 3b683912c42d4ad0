// The user's own inputs and expected outputs.
#include "lib/verify/read_samples.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/io/fields.h"
#include "lib/io/tensor_codec.h"
#include "lib/verify/numpy.h"

namespace onnxmend {
namespace {

namespace fs = std::filesystem;

// SequenceProto.tensor_values
constexpr int kSequenceItems = 3;

enum class Side : uint8_t { kInput, kOutput };

std::string_view Noun(Side side) { return side == Side::kInput ? "input" : "output"; }

std::string ExtensionOf(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

// Calls `decode` with the file's bytes, and names the file in what that throws.
void WithFile(const fs::path& path,
              const std::function<void(const std::shared_ptr<const Buffer>&)>& decode) {
  try {
    const auto buffer = Buffer::Map(path);
    if (!buffer.ok()) throw FormatError(std::string(buffer.status().message()));
    decode(*buffer);
  } catch (const FormatError& error) {
    throw FormatError(fmt::format("cannot read '{}': {}", path.string(), error.what()));
  }
}

// NumPy makes float64 and int64 unless it is told otherwise.
Tensor AsInput(const Tensor& tensor, Value input) {
  const DType from = tensor.dtype();
  const DType to = input.dtype();
  if (from == to || to == DType::kUnknown) return tensor;
  if (IsFloat(from) && IsFloat(to)) return tensor.Cast(to);
  if (IsInteger(from) && (IsInteger(to) || IsFloat(to)) && tensor.Cast(to).Cast(from) == tensor)
    return tensor.Cast(to);
  throw FormatError(
      fmt::format("the input '{}' is {}, and this is {}", input.name(), Name(to), Name(from)));
}

class Reader {
 public:
  explicit Reader(const Model& model) : graph_(model.graph()) {
    for (Value input : graph_.inputs()) {
      if (!input.initializer()) inputs_.emplace_back(input.name());
    }
    for (int i = 0; i < std::ssize(graph_.outputs()); ++i)
      outputs_.emplace_back(graph_.output_name(i));
  }

  std::vector<Sample> Read(const std::vector<std::string>& paths, Side side) const {
    std::vector<Sample> samples;
    Sample loose;
    size_t position = 0;
    for (const std::string& path : paths) {
      if (fs::is_directory(path)) {
        for (const fs::path& folder : DataSetsIn(path)) samples.push_back(ReadFolder(folder, side));
      } else if (ExtensionOf(path) == ".npz") {
        samples.push_back(ReadNpz(path, side));
      } else {
        const size_t equals = fs::exists(path) ? std::string::npos : path.find('=');
        const bool is_named = equals != std::string::npos;
        const fs::path file = is_named ? path.substr(equals + 1) : path;
        ReadTensor(file, is_named ? path.substr(0, equals) : "", position++, side, loose);
        if (loose.name.empty()) loose.name = file.filename().string();
      }
    }
    if (position > 0) samples.push_back(std::move(loose));
    return samples;
  }

  Sample Fit(const Sample& given) const {
    Sample sample{.name = given.name, .expected = given.expected};
    for (const auto& [name, tensor] : given.inputs) Put(Side::kInput, name, tensor, sample);
    for (const auto& [name, tensors] : given.expected) RequireName(Side::kOutput, name);
    RequireAllInputs(sample);
    return sample;
  }

  void RequireAllInputs(const Sample& sample) const {
    for (const std::string& name : inputs_) {
      if (sample.inputs.contains(name)) continue;
      throw FormatError(fmt::format("'{}' has no value for the input '{}'; give it with --inputs",
                                    sample.name, name));
    }
  }

 private:
  const std::vector<std::string>& Names(Side side) const {
    return side == Side::kInput ? inputs_ : outputs_;
  }

  Value FindInput(std::string_view name) const {
    const Values inputs = graph_.inputs();
    const auto found = std::ranges::find(inputs, name, &Value::name);
    return found == inputs.end() ? Value() : *found;
  }

  bool Has(Side side, const std::string& name) const {
    return side == Side::kInput ? static_cast<bool>(FindInput(name))
                                : std::ranges::count(outputs_, name) > 0;
  }

  const std::string& NameAt(Side side, size_t position) const {
    if (position < Names(side).size()) return Names(side)[position];
    throw FormatError(fmt::format("the model has no {} number {}", Noun(side), position));
  }

  void RequireName(Side side, const std::string& name) const {
    if (Has(side, name)) return;
    throw FormatError(fmt::format("the model has no {} '{}', only '{}'", Noun(side), name,
                                  fmt::join(Names(side), "', '")));
  }

  void Put(Side side, const std::string& name, const Tensor& tensor, Sample& sample) const {
    RequireName(side, name);
    if (side == Side::kInput ? sample.inputs.contains(name) : sample.expected.contains(name))
      throw FormatError(fmt::format("the {} '{}' is given twice", Noun(side), name));
    if (side == Side::kInput) sample.inputs.emplace(name, AsInput(tensor, FindInput(name)));
    if (side == Side::kOutput) sample.expected[name] = {tensor};
  }

  // Without a name, it goes by the one in the file, or else by its position.
  void ReadTensor(const fs::path& path, std::string name, size_t position, Side side,
                  Sample& sample) const {
    WithFile(path, [&](const std::shared_ptr<const Buffer>& file) {
      if (ExtensionOf(path) != ".pb") {
        const Tensor tensor = DecodeNpy(file->bytes());
        return Put(side, name.empty() ? NameAt(side, position) : name, tensor, sample);
      }
      const std::string stated(FindBytes(file->bytes(), field::tensor::kName));
      if (name.empty()) name = Has(side, stated) ? stated : NameAt(side, position);
      ExternalFiles external(path);
      if (side == Side::kInput || !IsSequence(name))
        return Put(side, name, DecodeTensor(file->bytes(), TensorName::kDrop, file, external),
                   sample);
      std::vector<Tensor>& items = sample.expected[name];
      for (const Field& field : Fields(file->bytes())) {
        if (field.number == kSequenceItems)
          items.push_back(DecodeTensor(field.bytes(), TensorName::kDrop, file, external));
      }
    });
  }

  bool IsSequence(const std::string& output) const {
    const auto index = static_cast<int>(std::ranges::find(outputs_, output) - outputs_.begin());
    return index < std::ssize(outputs_) && graph_.output_type(index).kind == ValueKind::kSequence;
  }

  Sample ReadNpz(const fs::path& path, Side side) const {
    Sample sample{.name = path.filename().string()};
    WithFile(path, [&](const std::shared_ptr<const Buffer>& file) {
      const Side other = side == Side::kInput ? Side::kOutput : Side::kInput;
      for (const auto& [key, tensor] : DecodeNpz(file->bytes())) {
        size_t position = 0;
        if (!Has(side, key) && Has(other, key)) {
          // One archive may hold both.
          if (other == Side::kInput) Put(other, key, tensor, sample);
        } else if (!Has(side, key) && key.starts_with("arr_") &&
                   absl::SimpleAtoi(key.substr(4), &position)) {
          Put(side, NameAt(side, position), tensor, sample);
        } else {
          Put(side, key, tensor, sample);
        }
      }
    });
    return sample;
  }

  static std::vector<fs::path> DataSetsIn(const fs::path& folder) {
    auto is_data_set = [](const fs::path& path) {
      return fs::exists(path / "input_0.pb") || fs::exists(path / "output_0.pb");
    };
    if (is_data_set(folder)) return {folder};
    std::vector<fs::path> sets;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (entry.is_directory() && is_data_set(entry.path())) sets.push_back(entry.path());
    }
    if (sets.empty()) {
      throw FormatError(fmt::format("there is no input_0.pb or output_0.pb in '{}' or its folders",
                                    folder.string()));
    }
    std::ranges::sort(sets);
    return sets;
  }

  Sample ReadFolder(const fs::path& folder, Side last) const {
    Sample sample{.name = (folder / "").parent_path().filename().string()};
    for (const Side side : {Side::kInput, Side::kOutput}) {
      for (size_t i = 0; side <= last; ++i) {
        const fs::path path = folder / fmt::format("{}_{}.pb", Noun(side), i);
        if (!fs::exists(path)) break;
        ReadTensor(path, "", i, side, sample);
      }
    }
    return sample;
  }

  Graph graph_;
  // Those that a caller must give.
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
};

std::vector<Sample> Pair(std::vector<Sample> inputs, std::vector<Sample> expected) {
  for (const Sample& sample : expected) {
    if (sample.expected.empty())
      throw FormatError(fmt::format("'{}' holds no expected output", sample.name));
  }
  if (inputs.empty()) return expected;
  if (!expected.empty() && expected.size() != inputs.size()) {
    throw FormatError(fmt::format("there are {} sets of inputs and {} of expected outputs",
                                  inputs.size(), expected.size()));
  }
  for (size_t i = 0; i < expected.size(); ++i) inputs[i].expected = std::move(expected[i].expected);
  return inputs;
}

}  // namespace

absl::StatusOr<Sample> FitSample(const Model& model, const Sample& sample) {
  try {
    return Reader(model).Fit(sample);
  } catch (const FormatError& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

absl::StatusOr<std::vector<Sample>> ReadSamples(const Model& model,
                                                const std::vector<std::string>& inputs,
                                                const std::vector<std::string>& expected) {
  try {
    const Reader reader(model);
    std::vector<Sample> samples =
        Pair(reader.Read(inputs, Side::kInput), reader.Read(expected, Side::kOutput));
    for (const Sample& sample : samples) reader.RequireAllInputs(sample);
    return samples;
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("cannot read the samples: out of memory");
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace onnxmend
