// A Verification as text and as JSON.
#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "onnxmend/verify.h"

namespace onnxmend {
namespace {

std::string Line(const std::string& text) { return Printable(text) + '\n'; }

std::string Table(const std::vector<Comparison>& comparisons) {
  size_t name_width = 6;
  size_t type_width = 4;
  for (const Comparison& row : comparisons) {
    name_width = std::max(name_width, row.output.size());
    type_width = std::max(type_width, row.type.size());
  }
  auto line = [&](std::string_view output, std::string_view type, std::string_view absolute,
                  std::string_view relative, std::string_view norm, std::string_view cosine,
                  std::string_view result) {
    return Line(fmt::format("  {:<{}}  {:<{}}  {:>9}  {:>9}  {:>10}  {:>8}  {}", output, name_width,
                            type, type_width, absolute, relative, norm, cosine, result));
  };
  std::string text =
      line("output", "type", "abs error", "rel error", "norm error", "cosine", "result");
  const std::string* sample = nullptr;
  for (const Comparison& row : comparisons) {
    if (!sample || *sample != row.sample) text += Line(row.sample);
    sample = &row.sample;
    // Tensors of different shapes have no error to measure.
    const bool is_measured = row.difference.empty() || row.max_absolute_error > 0;
    auto number = [&](double error) { return is_measured ? fmt::format("{:.2g}", error) : "-"; };
    text += row.output.empty() ? Line("  " + row.difference)
                               : line(row.output, row.type, number(row.max_absolute_error),
                                      number(row.max_relative_error), number(row.norm_error),
                                      is_measured ? fmt::format("{:.6f}", row.cosine) : "-",
                                      row.difference.empty() ? "ok" : row.difference);
  }
  return text;
}

}  // namespace

std::string Verification::ToText() const {
  std::string text;
  if (!comparisons.empty()) {
    text = Table(comparisons) +
           Line(fmt::format("Tolerance: atol {}, rtol {}{}", atol, rtol,
                            norm_tol > 0 ? fmt::format(", or a norm error of {}", norm_tol) : ""));
  }
  for (const std::string& note : notes) text += Line("Note: " + note);
  if (!first_divergence.empty()) text += Line("First value that differs: " + first_divergence);
  if (!pass.empty()) text += Line("Pass at fault: " + pass);
  return text + Line(summary);
}

std::string Verification::ToJson(const Report* report) const {
  using Json = nlohmann::ordered_json;
  constexpr std::array<const char*, 3> kVerdicts = {"equal", "different", "cannot-tell"};
  Json json = {{"verdict", kVerdicts.at(static_cast<size_t>(verdict))},
               {"complete", complete},
               {"summary", summary},
               {"atol", atol},
               {"rtol", rtol},
               {"norm_tol", norm_tol},
               {"first_divergence", first_divergence},
               {"pass", pass},
               {"notes", notes},
               {"comparisons", Json::array()}};
  for (const Comparison& row : comparisons) {
    json["comparisons"].push_back({{"sample", row.sample},
                                   {"output", row.output},
                                   {"type", row.type},
                                   {"max_absolute_error", row.max_absolute_error},
                                   {"max_relative_error", row.max_relative_error},
                                   {"norm_error", row.norm_error},
                                   {"cosine", row.cosine},
                                   {"difference", row.difference}});
  }
  Json whole = report ? Json::parse(report->ToJson()) : Json{{"format", 1}};
  whole["verification"] = std::move(json);
  return whole.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace onnxmend
