// A line on standard error that shows how far a batch has come. It appears only on a terminal.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

namespace thimble::cli {

class ProgressBar {
 public:
  static constexpr std::size_t kUnknownTotal = SIZE_MAX;

  // `label` names the stage, if the work has several. `unit` is a literal.
  explicit ProgressBar(std::size_t total, std::string label = {}, const char* unit = "pictures");
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { hide(); }

  // Beyond the total, which may have been a guess, it shows only the count.
  void show(std::size_t done);

  // Call this before anything else is printed.
  void hide();

 private:
  using Clock = std::chrono::steady_clock;

  std::size_t total_;
  std::string label_;
  const char* unit_;
  bool is_enabled_;
  bool is_shown_ = false;
  Clock::time_point start_ = Clock::now();
};

}  // namespace thimble::cli
