#include "cli/monitor.h"

#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include "lib/os/terminal.h"

namespace onnxmend::cli {

Monitor::Monitor(bool quiet) : has_terminal_(!quiet && IsTerminal(stderr)) {}

void Monitor::EndStep() {
  const Clock::duration time = Clock::now() - since_;
  since_ += time;
  if (current_.empty()) return;
  auto step = std::ranges::find(steps_, current_, &Step::name);
  if (step == steps_.end()) step = steps_.insert(step, {current_});
  step->time += time;
  ++step->runs;
  current_.clear();
}

void Monitor::Begin(std::string_view step) {
  EndStep();
  current_ = step;
  Advance(0, 0);
}

void Monitor::Advance(uint64_t done, uint64_t total) {
  constexpr int kWidth = 30;
  if (!has_terminal_ || Clock::now() < next_draw_) return;
  next_draw_ = Clock::now() + std::chrono::milliseconds(100);
  is_drawn_ = true;
  const std::string bar(total == 0 ? 0 : kWidth * done / total, '#');
  const std::string amount =
      total == 0 ? "" : fmt::format(", {} of {} MB", done / 1000000, total / 1000000);
  fmt::print(stderr, "\r[{:<{}}] {}{}\033[K", bar, kWidth, current_, amount);
}

void Monitor::Finish() {
  EndStep();
  if (std::exchange(is_drawn_, false)) std::fputs("\r\033[K", stderr);
}

Registry Monitor::Watch(const Registry& registry) {
  Registry watched = registry;
  for (Pass pass : registry.passes()) {
    pass.run = [this, name = pass.name, run = pass.run](PassContext& context) {
      Begin(name);
      absl::StatusOr<bool> changed = run(context);
      Begin(kBetweenPasses);
      return changed;
    };
    watched.AddPass(std::move(pass));
  }
  return watched;
}

std::string Monitor::TimeTable() const {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  std::vector<Step> steps = steps_;
  std::ranges::stable_sort(steps, std::greater(), &Step::time);
  Milliseconds total{};
  for (const Step& step : steps) total += step.time;
  std::string table = fmt::format("{:>9} {:>6} {:>5}  step\n", "ms", "share", "runs");
  for (const Step& step : steps) {
    table += fmt::format("{:9.1f} {:5.1f}% {:5}  {}\n", Milliseconds(step.time).count(),
                         100 * (step.time / total), step.runs, step.name);
  }
  return table + fmt::format("{:9.1f} {:13} total\n", total.count(), "");
}

}  // namespace onnxmend::cli
