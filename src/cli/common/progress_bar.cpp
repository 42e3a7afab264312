#include "cli/common/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "base/format.h"

namespace thimble::cli {
namespace {

constexpr std::size_t kBarColumns = 24;
constexpr std::string_view kEraseLine = "\r\x1B[K";

bool can_redraw_a_line() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

bool draw(std::string_view text) { return write(STDERR_FILENO, text.data(), text.size()) >= 0; }

}  // namespace

ProgressBar::ProgressBar(std::size_t total, std::string label, const char* unit)
    : total_(total), label_(std::move(label)), unit_(unit), is_enabled_(total > 1 && can_redraw_a_line()) {}

void ProgressBar::show(std::size_t done) {
  if (!is_enabled_) return;
  const bool has_end = total_ != kUnknownTotal && done <= total_;
  std::string bar(has_end ? done * kBarColumns / total_ : 0, '#');
  bar.resize(kBarColumns, '-');
  std::string line = label_.empty() ? "" : label_ + " ";
  line += has_end ? format("[{}] {}/{}", bar, done, total_) : std::to_string(done);
  if (done > 0) {
    const double rate = static_cast<double>(done) / std::chrono::duration<double>(Clock::now() - start_).count();
    line += format("  {:.1f} {}/s", rate, unit_);
    const long seconds_left = has_end ? std::lround(static_cast<double>(total_ - done) / rate) : 0;
    if (has_end) line += format("  {}:{:02} left", seconds_left / 60, seconds_left % 60);
  }
  // A line that wraps cannot be erased.
  line.resize(std::min(line.size(), terminal_columns() - 1));
  is_shown_ = draw(format("{}{}", kEraseLine, line));
}

void ProgressBar::hide() {
  if (is_shown_) is_shown_ = !draw(kEraseLine);
}

}  // namespace thimble::cli
