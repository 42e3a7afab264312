#include "heap/ltrace/ltrace_import.h"

#include <unistd.h>

#include <cerrno>
#include <string_view>

#include "base/error.h"
#include "base/function_ref.h"
#include "heap/ltrace/ltrace_replay.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

constexpr std::size_t kLongestLine = 1 << 20;
constexpr std::size_t kLinesShown = 5;
constexpr std::size_t kBytesShown = 120;

// A log is ASCII where it matters. So leaving out zero bytes and byte order marks reads UTF-16 as well as UTF-8.
void for_each_line(int descriptor, const std::string& name, FunctionRef<void(std::string_view)> visit) {
  std::string line;
  const auto end_line = [&] {
    const std::size_t start = line.find_first_not_of("\xEF\xBB\xBF\xFE\xFF");
    visit(std::string_view(line).substr(std::min(start, line.size())));
    line.clear();
  };
  std::size_t line_bytes = 0;
  char previous = 0;
  for (char chunk[1 << 16];;) {
    const ssize_t count = read(descriptor, chunk, sizeof chunk);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_with_errno("read", name);
    for (const char c : std::string_view(chunk, std::max<ssize_t>(count, 0))) {
      if (++line_bytes > kLongestLine) fail("{} is not an ltrace log: it has a line of over 1 MiB", name);
      if (c == '\0') continue;
      if (c != '\r' && c != '\n') {
        line += c;
      } else if (c == '\r' || previous != '\r') {
        end_line();
        line_bytes = 0;
      }
      previous = c;
    }
  }
  if (!line.empty()) end_line();
}

}  // namespace

Profile import_ltrace(int descriptor, const std::string& name, std::uint64_t overhead_bytes) {
  LtraceReplay replay(overhead_bytes);
  std::uint64_t line_number = 0;
  std::uint64_t not_understood = 0;
  std::vector<std::string> examples;
  for_each_line(descriptor, name, [&](std::string_view text) {
    ++line_number;
    const LtraceLine line = parse_ltrace_line(text);
    if (line.kind != LtraceLine::kNotUnderstood && replay.add(line)) return;
    if (++not_understood > kLinesShown) return;
    examples.push_back(format("Line {} was not understood: {}", line_number, text.substr(0, kBytesShown)));
  });
  if (!replay.saw_heap_call()) {
    fail(
        "{} has no call to malloc, free or their like in its {}{}\n  ltrace logs nothing for programs built with "
        "-fno-plt or CET; `thimble mem run` and `thimble mem attach` see those",
        name, report::count_of(line_number, "line"), examples.empty() ? "" : "\n  " + examples[0]);
  }
  Profile profile = replay.finish();
  profile.subject = name;
  profile.lines_not_understood = not_understood;
  profile.not_seen.insert(profile.not_seen.begin(), examples.begin(), examples.end());
  return profile;
}

}  // namespace thimble::heap
