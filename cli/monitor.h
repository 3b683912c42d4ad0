#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/registry.h"

namespace onnxmend::cli {

// Keeps the time of each step, and shows a progress bar on a terminal once a second has passed.
class Monitor {
 public:
  static constexpr std::string_view kBetweenPasses = "inference, opsets, rules";

  explicit Monitor(bool quiet);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() { Finish(); }

  // Ends the step before.
  void Begin(std::string_view step);
  void Advance(uint64_t done, uint64_t total);
  // Ends the last step, and takes the bar off the screen.
  void Finish();

  // The same passes, each as a step. They refer to this monitor.
  Registry Watch(const Registry& registry);
  std::string TimeTable() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Step {
    std::string name;
    Clock::duration time{};
    int runs = 0;
  };

  void EndStep();

  bool has_terminal_;
  bool is_drawn_ = false;
  Clock::time_point since_ = Clock::now();
  Clock::time_point next_draw_ = since_ + std::chrono::seconds(1);
  std::string current_;
  std::vector<Step> steps_;
};

}  // namespace onnxmend::cli
