// `thimble mem top`.
#include <sys/ioctl.h>
#include <unistd.h>

#include <charconv>
#include <climits>

#include "base/error.h"
#include "base/installation.h"
#include "base/paths.h"
#include "cli/mem/commands.h"
#include "cli/mem/options.h"
#include "heap/watch/live_source.h"

namespace thimble::cli {
namespace {

struct TopOptions {
  std::string subject;
  double seconds = 1;
  std::optional<std::size_t> count;
  std::string sort = "growth";
  heap::BlameRules blame;
  heap::AttachSettings attach;
};

heap::LiveSource open_source(TopOptions& options) {
  const std::string& subject = options.subject;
  if (is_folder(subject)) return {subject, {"", options.attach.debug_folders}};
  const char* const end = std::from_chars(subject.data(), subject.data() + subject.size(), options.attach.pid).ptr;
  if (end != subject.data() + subject.size() || options.attach.pid <= 0)
    fail("{} is neither a folder nor a process id", subject);
  options.attach.agent_path = installed_file(kHelperFolder, "thimble-agent.bin");
  return heap::LiveSource(options.attach);
}

// A terminal is drawn over, and anything else gets one screen after another.
void show(const heap::Profile& profile, const TopOptions& options) {
  constexpr char kClearScreen[] = "\x1b[H\x1b[2J";
  winsize size{};
  const bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1 && size.ws_col > 0;
  const heap::Screen screen =
      is_terminal ? heap::Screen{size.ws_row - 1U, size.ws_col} : heap::Screen{.columns = SIZE_MAX};
  const std::string text = heap::live_report(profile, options.blame, screen, options.sort == "growth");
  print(is_terminal ? kClearScreen + text : text + "\n");
}

int run(TopOptions& options) {
  const Interruption interruption;
  heap::LiveSource source = open_source(options);
  for (std::size_t shown = 1;; ++shown) {
    show(source.now(), options);
    if (shown == options.count) return kSuccess;
    for (const std::uint64_t start_ns = heap::monotonic_ns();;) {
      const double left = options.seconds - static_cast<double>(heap::monotonic_ns() - start_ns) / 1e9;
      if (interruption.wait(left) || !source.keep_up()) return kSuccess;
      if (left <= 0) break;
    }
  }
}

}  // namespace

void define_mem_top(Command& command) {
  auto& options = command.keep<TopOptions>();
  command.positional("SUBJECT", options.subject, "A process id, or the folder of a `mem run --records`").required();
  command.option("-i,--interval", "SECONDS", options.seconds, "Between screens").range(0.01, 1e6);
  command.option("-n,--count", "N", options.count, "End after this many screens, instead of at Ctrl-C")
      .range(1, INT_MAX);
  command.choice("--sort", options.sort, {"growth", "held"}, "The order of call sites");
  add_blame_options(command, options.blame);
  add_debug_folder_option(command, options.attach.debug_folders);
  command.flag("--despite-seccomp", options.attach.despite_seccomp, "Attach although the process filters system calls");
  command.footer(
      "A process that does not run under `mem run` is attached to, and shows what it allocates from then on.");
  command.action([&] { return run(options); });
}

}  // namespace thimble::cli
