#include "cli/batch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "cli/command_line_signals.h"
#include "cli/progress_bar.h"
#include "media/scratch_file.h"
#include "media/source_kind.h"
#include "report/json.h"

namespace thimble::cli {
namespace {

constexpr std::uint64_t kMaxPipedBytes = kGiB;
constexpr std::size_t kPieceBytes = 16 * kKiB;
constexpr std::size_t kMaxCameraListBytes = 64 * kKiB;

// Decoders read at any offset, and --save reads twice, so a pipe is copied to a file rather than into the budget.
media::ScratchFile copy_pipe(const std::string& source) {
  const FileDescriptor pipe(source == "-" ? dup(STDIN_FILENO) : open(source.c_str(), O_RDONLY | O_CLOEXEC));
  if (pipe.get() < 0) fail_with_errno("open", source);
  media::ScratchFile copy(media::scratch_folder());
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

bool is_address(const std::string& source) {
  return source.find("://") != std::string::npos && access(source.c_str(), F_OK) != 0;
}

void process_source(BatchItem item, FunctionRef<void(const BatchItem&, Print)> process, Print print_result) {
  if (is_address(item.source)) {
    fail("this kind of address is not read; download the picture, or pipe it in and name - as the source");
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
  const char* help = options.takes_video ? "Pictures, videos, folders of them, rtsp:// cameras, or - for standard input"
                                         : "JPEG or PNG files, folders of them, or - for standard input";
  command.positional("SOURCE", options.sources, help).required();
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
      add(source, options);
    } catch (const Error& error) {
      listing_errors_.emplace_back(error.what());
    }
  }
  if (pictures_.size() == 0 && cameras_.empty()) {
    print_listing_messages();
    fail("there are no pictures to read");
  }
  pictures_.shrink();
  for (std::size_t index = 0; options.takes_video && index < pictures_.size(); ++index) {
    if (media::needs_ffmpeg(pictures_.path(index))) ++videos_;
  }
}

void Batch::add(const std::string& source, const BatchOptions& options) {
  if (options.takes_video && media::is_camera_address(source)) return cameras_.push_back(source);
  if (options.takes_video && source.ends_with(".streams")) return add_cameras_listed_in(source);
  const std::string listed = is_address(source) ? media::without_secrets(source) : source;
  if (pictures_.add(listed, options.is_recursive, options.takes_video) > 0) return;
  listing_warnings_.push_back(format("{} holds no {}{}", source,
                                     options.takes_video ? "pictures or videos" : "JPEG or PNG pictures",
                                     options.is_recursive ? "" : "; --recursive looks in the folders below it"));
}

void Batch::add_cameras_listed_in(const std::string& path) {
  constexpr std::string_view kBlanks = " \t\r\xEF\xBB\xBF";  // With the bytes of a byte-order mark.
  if (is_piped(path)) fail("{} is a pipe; a list of cameras must be a file", path);
  const std::string text = read_text_file(path, kMaxCameraListBytes);
  std::string_view rest = text;
  for (int number = 1; !rest.empty(); ++number) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
    if (line.empty() || line[0] == '#') continue;
    if (media::is_camera_address(line)) {
      cameras_.emplace_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
    } else {
      listing_errors_.push_back(format("line {} of {} does not begin with rtsp:// or rtsps://", number, path));
    }
  }
}

void Batch::print_listing_messages() const {
  for (const std::string& message : listing_warnings_) print_warning(message);
  for (const std::string& message : listing_errors_) print_error(message);
}

int Batch::run(FunctionRef<void(const BatchItem&, Print)> process) const {
  print_listing_messages();
  int status = listing_errors_.empty() ? kSuccess : kFailure;
  ProgressBar progress(pictures_.size());
  const auto print_result = [&](std::string_view text) {
    progress.hide();
    print(text);
  };
  const auto say_where_it_ended = [&](std::string_view cause, std::size_t index) {
    progress.hide();
    print_error(format("{} at {}, which is {} of {}", cause, pictures_.path(index), index + 1, pictures_.size()));
  };
  // A lone picture has no output to finish, and may be a terminal that is waiting for input.
  const std::atomic<bool>* const stop = pictures_.size() > 1 || has_video() ? &defer_interruptions() : nullptr;
  for (std::size_t index = 0; index < pictures_.size(); ++index) {
    progress.show(index);
    const std::string source = pictures_.path(index);
    const BatchItem item{.index = index, .source = source, .is_video = videos_ > 0 && media::needs_ffmpeg(source)};
    try {
      attempt(source, [&] { process_source(item, process, print_result); }, print_result, status);
    } catch (const ClosedPipe&) {
      say_where_it_ended("standard output was closed", index);
      throw;
    }
    if (stop != nullptr && *stop) {
      say_where_it_ended("interrupted", index);
      return interrupted_status();
    }
  }
  return status;
}

bool Batch::attempt(const std::string& source, FunctionRef<void()> work, Print print_text, int& status) const {
  std::string cause;
  try {
    work();
    return true;
  } catch (const BudgetError& error) {
    cause = error.what();
    if (status == kSuccess) status = kOverBudget;
  } catch (const Error& error) {
    cause = error.what();
    status = kFailure;
  }
  print_text(prints_json_lines_ ? error_line(source, cause) : "");
  print_error(format("{}: {}", source, cause));
  return false;
}

}  // namespace thimble::cli
