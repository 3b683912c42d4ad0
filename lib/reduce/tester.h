// Asks whether a model fails, and whether as the original does.
#pragma once

#include <regex>

#include "onnxmend/reduce.h"

namespace onnxmend::reduce {

struct Failure {
  // Equal for the same failure.
  std::string kind;
  std::string text;
};

class Tester {
 public:
  // Runs the original. Throws std::invalid_argument if the options are faulty.
  Tester(const Model& original, const ReduceOptions& options);

  // Nothing if the original does not fail, or not as `match` says.
  const std::optional<Failure>& wanted() const { return wanted_; }
  int tries() const { return tries_; }

  // What flowed into its inputs in the original, where that is known and still fits.
  Inputs FeedsFor(const Model& part) const;
  std::optional<Failure> Run(const Model& model, const Inputs& inputs);
  bool IsWanted(const std::optional<Failure>& failure) const;

 private:
  std::optional<Failure> InRuntime(const Model& model, const Inputs& inputs) const;
  void RecordFlows(const Model& original, const Inputs& inputs);

  const ReduceOptions& options_;
  std::regex match_;
  std::optional<Failure> wanted_;
  Inputs flows_;
  int tries_ = 0;
};

}  // namespace onnxmend::reduce
