#include "lib/embed/reduce_json.h"

#include <nlohmann/json.hpp>

#include "lib/reduce/by_name.h"

namespace onnxmend {

absl::StatusOr<ReduceOptions> ReduceOptionsFromJson(std::string_view text, const Model& model,
                                                    const std::string& python) {
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return absl::InvalidArgumentError("the options are not a JSON object");
  ReduceOptions options;
  std::string runtime;
  std::string target;
  std::vector<std::string> inputs;
  using Setter = std::function<void(const nlohmann::json&)>;
  auto into = [](auto& field) {
    return Setter([&field](const auto& value) { value.get_to(field); });
  };
  auto into_number = [](std::optional<double>& field) {
    return Setter([&field](const nlohmann::json& value) { field = value.get<double>(); });
  };
  const std::map<std::string, Setter> setters = {
      {"anonymize", into(options.anonymize)},
      {"atol", into_number(options.comparing.atol)},
      {"command", into(options.command)},
      {"inputs", into(inputs)},
      {"match", into(options.match)},
      {"norm_tol", into_number(options.comparing.norm_tol)},
      {"rtol", into_number(options.comparing.rtol)},
      {"runtime", into(runtime)},
      {"seed", into(options.comparing.seed)},
      {"target", into(target)},
      {"timeout", into(options.seconds)}};
  for (const auto& [key, value] : json.items()) {
    if (!setters.contains(key))
      return absl::InvalidArgumentError(fmt::format("there is no option '{}'", key));
    try {
      if (!value.is_null()) setters.at(key)(value);
    } catch (const nlohmann::json::type_error&) {
      return absl::InvalidArgumentError(
          fmt::format("the option '{}' does not take a {}", key, value.type_name()));
    }
  }
  if (absl::Status status = CompleteForReduce(options, model, runtime, target, inputs, python);
      !status.ok())
    return status;
  return options;
}

}  // namespace onnxmend
