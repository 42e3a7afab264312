#include "cli/batch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <optional>
#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "cli/progress_bar.h"
#include "media/scratch_file.h"
#include "report/json.h"

namespace thimble::cli {
namespace {

constexpr std::uint64_t kMaxPipedBytes = kGiB;
constexpr std::size_t kPieceBytes = 16 * kKiB;

// Decoders read at any offset, and --save reads twice, so a pipe is copied to a file rather than into the budget.
media::ScratchFile copy_pipe(const std::string& source) {
  const FileDescriptor pipe(source == "-" ? dup(STDIN_FILENO) : open(source.c_str(), O_RDONLY | O_CLOEXEC));
  if (pipe.get() < 0) fail_with_errno("open", source);
  const char* folder = std::getenv("TMPDIR");
  media::ScratchFile copy(folder != nullptr && *folder != '\0' ? folder : "/tmp");
  std::byte chunk[8192];
  for (std::uint64_t total = 0; total <= kMaxPipedBytes;) {
    const ssize_t count = read(pipe.get(), chunk, sizeof chunk);
    if (count == 0) return copy;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno("read", source);
    copy.append({chunk, static_cast<std::size_t>(count)});
    total += static_cast<std::uint64_t>(count);
  }
  fail("the pipe holds more than the limit of {}", format_byte_size(kMaxPipedBytes));
}

void process_source(BatchItem item, FunctionRef<void(const BatchItem&, Print)> process, Print print_result) {
  if (item.source.find("://") != std::string::npos && access(item.source.c_str(), F_OK) != 0) {
    fail("addresses are not read; download the picture, or pipe it in and name - as the source");
  }
  std::optional<media::ScratchFile> copy;
  item.path = is_piped(item.source) ? copy.emplace(copy_pipe(item.source)).path() : item.source;
  process(item, print_result);
}

std::string error_line(const std::string& source, const std::string& cause) {
  std::string line;
  report::JsonWriter(line).begin_object().field("source", source).field("error", cause).end_object();
  return line + "\n";
}

}  // namespace

void add_batch_options(Command& command, BatchOptions& options, std::vector<std::string> formats) {
  command.positional("SOURCE", options.sources, "JPEG or PNG files, folders of them, or - for standard input")
      .required();
  command.flag("-r,--recursive", options.is_recursive, "Look in the folders below those named too");
  command.choice("--format", options.format, std::move(formats), "How results are printed")
      .shown_default("table on a terminal, else jsonl");
}

std::string chosen_format(const BatchOptions& options) {
  if (!options.format.empty()) return options.format;
  return isatty(STDOUT_FILENO) != 0 ? "table" : "jsonl";
}

bool is_piped(const std::string& source) {
  struct stat status{};
  return source == "-" || (stat(source.c_str(), &status) == 0 && S_ISFIFO(status.st_mode));
}

void print_if_long(std::string& text, Print print_text) {
  if (text.size() < kPieceBytes) return;
  print_text(text);
  text.clear();
}

Batch::Batch(const BatchOptions& options) : prints_json_lines_(chosen_format(options) == "jsonl") {
  for (const std::string& source : options.sources) {
    try {
      if (pictures_.add(source, options.is_recursive) > 0) continue;
      print_warning(format("{} holds no JPEG or PNG pictures{}", source,
                           options.is_recursive ? "" : "; --recursive looks in the folders below it"));
    } catch (const Error& error) {
      print_error(error.what());
      listing_status_ = kFailure;
    }
  }
  if (pictures_.size() == 0) fail("there are no pictures to read");
  pictures_.shrink();
}

int Batch::run(FunctionRef<void(const BatchItem&, Print)> process) const {
  int status = listing_status_;
  ProgressBar progress(pictures_.size());
  const auto print_result = [&](std::string_view text) {
    progress.hide();
    print(text);
  };
  for (std::size_t index = 0; index < pictures_.size(); ++index) {
    progress.show(index);
    const std::string source = pictures_.path(index);
    std::optional<std::string> cause;
    try {
      process_source({index, source}, process, print_result);
    } catch (const BudgetError& error) {
      cause = error.what();
      if (status == kSuccess) status = kOverBudget;
    } catch (const Error& error) {
      cause = error.what();
      status = kFailure;
    }
    if (!cause) continue;
    print_result(prints_json_lines_ ? error_line(source, *cause) : "");
    print_error(format("{}: {}", source, *cause));
  }
  return status;
}

}  // namespace thimble::cli
