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

ProgressBar::ProgressBar(std::size_t total, std::string label)
    : total_(total), label_(std::move(label)), is_enabled_(total > 1 && can_redraw_a_line()) {}

void ProgressBar::show(std::size_t done) {
  if (!is_enabled_) return;
  std::string bar(done * kBarColumns / total_, '#');
  bar.resize(kBarColumns, '-');
  std::string line = format("{}{}[{}] {}/{}", label_, label_.empty() ? "" : " ", bar, done, total_);
  if (done > 0) {
    const double rate = static_cast<double>(done) / std::chrono::duration<double>(Clock::now() - start_).count();
    const long seconds_left = std::lround(static_cast<double>(total_ - done) / rate);
    line += format("  {:.1f} pictures/s  {}:{:02} left", rate, seconds_left / 60, seconds_left % 60);
  }
  // A line that wraps cannot be erased.
  line.resize(std::min(line.size(), terminal_columns() - 1));
  is_shown_ = draw(format("{}{}", kEraseLine, line));
}

void ProgressBar::hide() {
  if (is_shown_) is_shown_ = !draw(kEraseLine);
}

}  // namespace thimble::cli
