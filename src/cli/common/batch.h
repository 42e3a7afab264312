// What the commands that take pictures share: their sources, going on past a bad one, and the exit status.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "cli/args/command_line.h"
#include "cli/common/output_names.h"
#include "cli/common/progress_bar.h"
#include "streams/reporter.h"
#include "streams/source_list.h"
#include "streams/video_options.h"

namespace thimble::cli {

struct BatchOptions {
  std::vector<std::string> sources;
  streams::ListingOptions listing;  // The command says whether it takes video.
  std::string format;               // Empty until it is chosen.
};

// `formats` begins with "table" and "jsonl".
void add_batch_options(Command& command, BatchOptions& options, std::vector<std::string> formats);

// The one asked for; else "table" on a terminal and "jsonl" elsewhere.
std::string chosen_format(const BatchOptions& options);

using Print = FunctionRef<void(std::string_view text)>;

// Prints and clears `text` once it is long enough to matter to the budget.
void print_if_long(std::string& text, Print print_text);

struct BatchItem {
  // MJPEG has no clock. This is the rate that FFmpeg takes for a file of it.
  static constexpr double kFramesPerSecond = 25;

  std::size_t index = 0;
  std::string source;     // As it is printed.
  std::string path;       // A regular file, even if the source is a pipe, unless that holds video.
  bool is_video = false;  // Or another kind that needs FFmpeg.
  // Of a frame of piped MJPEG, each of which is an item.
  std::optional<std::int64_t> frame;

  double seconds() const { return static_cast<double>(frame.value_or(0)) / kFramesPerSecond; }
  // For the names of its output files.
  std::string stem(const OutputNames& names) const;
  // Its source, and any frame, for a terminal.
  std::string title() const;
};

class Batch final : public streams::Reporter {
 public:
  // Throws if there is nothing to read. It prints nothing else yet, because the lean program may still hand over to the
  // full one, which lists again. Of `video`, the stride and the most frames hold for piped MJPEG.
  explicit Batch(const BatchOptions& options, const streams::VideoOptions& video = {});

  const streams::SourceList& sources() const { return sources_; }

  // If `process` throws an Error, that is printed and the batch goes on. SIGINT and SIGTERM end it between files.
  // Cameras are left out.
  void run(FunctionRef<void(const BatchItem&)> process);
  // `finish` is called after each source, so that what follows the frames of piped MJPEG can end.
  void after_frames(std::function<void()> finish) { after_frames_ = std::move(finish); }
  int status() const { return status_; }

  // Each takes the progress bar out of its way.
  void print_result(std::string_view text);
  void note(std::string_view message) override;
  void warn(std::string_view message) override;
  void show_frame(std::int64_t number, std::int64_t length) override;
  // A failure also makes the status worse.
  bool attempt(const std::string& source, FunctionRef<void()> work) override;

  // Throws a UsageError if files written to `folder` could replace one of the sources.
  void require_apart_from_sources(const std::string& folder, std::string_view option = "--save") const;

 private:
  void print_listing_messages() const;
  void hide_progress();
  void read_source(std::size_t index, FunctionRef<void(const BatchItem&)> process);

  const streams::SourceList sources_;
  const bool prints_json_lines_;
  const int stride_;
  const std::optional<int> max_frames_;
  const std::atomic<bool>* stop_ = nullptr;  // Null while a signal ends the program at once.
  std::optional<ProgressBar> progress_;
  // Of the video that is being read.
  std::optional<ProgressBar> frame_progress_;
  std::optional<std::int64_t> last_frame_;
  std::function<void()> after_frames_;
  int status_ = kSuccess;
};

}  // namespace thimble::cli
