#include "lib/report/provenance.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

namespace onnxmend {
namespace {

std::string_view Metadata(const Origin& origin, std::string_view key) {
  for (const auto& [name, value] : origin.metadata) {
    if (name == key) return value;
  }
  return {};
}

// The text between the last `open` and the `close` after it.
std::string_view Between(std::string_view text, std::string_view open, std::string_view close) {
  const size_t start = text.rfind(open);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + open.size());
  return text.substr(0, text.find(close));
}

struct Frame {
  std::string_view file;
  std::string_view line;
  std::string_view function;
  // Python lists the innermost frame last, and the tracer first.
  bool is_pythons = false;
};

// `File "model.py", line 12, in forward` or `model.py(12): forward`.
std::optional<Frame> ParseFrame(std::string_view text) {
  Frame frame{Between(text, "File \"", "\""), Between(text, ", line ", ","),
              Between(text, ", in ", "\n"), true};
  if (const size_t end = text.find("): "); frame.file.empty() && end != std::string_view::npos) {
    const std::string_view place = text.substr(0, end);
    frame = {place.substr(0, place.rfind('(')), Between(place, "(", ")"), text.substr(end + 3)};
  }
  const bool is_number =
      !frame.line.empty() && std::ranges::all_of(frame.line, absl::ascii_isdigit);
  return is_number ? std::optional(frame) : std::nullopt;
}

bool IsPyTorchs(const Frame& frame) {
  return frame.file.find("/torch/") != std::string_view::npos ||
         frame.file.find("\\torch\\") != std::string_view::npos;
}

}  // namespace

std::string ModuleOf(const Origin& origin) {
  // ['', 'encoder', 'encoder.layers.0', 'relu']: the last is the operation, and the one before its
  // module.
  const std::vector<std::string> scopes =
      absl::StrSplit(std::string(Metadata(origin, "pkg.torch.onnx.name_scopes")), '\'');
  if (scopes.size() >= 5) return scopes[scopes.size() - 4];

  // /encoder/layers.0/Relu
  const size_t last = origin.name.rfind('/');
  if (!origin.name.starts_with('/') || last == 0) return "";
  return absl::StrReplaceAll(origin.name.substr(1, last - 1), {{"/", "."}});
}

std::string SourceLineOf(const Origin& origin) {
  std::string_view trace = Metadata(origin, "pkg.torch.onnx.stack_trace");
  if (trace.empty()) trace = origin.doc_string;
  const std::vector<std::string> lines = absl::StrSplit(std::string(trace), '\n');
  std::vector<Frame> frames;
  for (const std::string& line : lines) {
    if (const std::optional<Frame> frame = ParseFrame(line)) frames.push_back(*frame);
  }
  if (frames.empty()) return "";
  if (frames.front().is_pythons) std::ranges::reverse(frames);
  const auto own = std::ranges::find_if_not(frames, IsPyTorchs);
  const Frame& frame = own == frames.end() ? frames.front() : *own;
  return fmt::format("{}:{} in {}", frame.file, frame.line, frame.function);
}

}  // namespace onnxmend
