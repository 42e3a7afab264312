// What the commands that take pictures share: finding them, and going on past a bad one.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "cli/command_line.h"
#include "media/picture_list.h"

namespace thimble::cli {

struct BatchOptions {
  std::vector<std::string> sources;
  bool is_recursive = false;
  bool takes_video = false;  // And cameras, and the other pictures that FFmpeg reads. The command sets it.
  std::string format;        // Empty until it is chosen.
};

// `formats` begins with "table" and "jsonl".
void add_batch_options(Command& command, BatchOptions& options, std::vector<std::string> formats);

// The one asked for; else "table" on a terminal and "jsonl" elsewhere.
std::string chosen_format(const BatchOptions& options);

// Standard input, or a named pipe.
bool is_piped(const std::string& source);

// Prints results, taking the progress bar out of their way.
using Print = FunctionRef<void(std::string_view text)>;

// Prints and clears `text` once it is long enough to matter to the budget.
void print_if_long(std::string& text, Print print_text);

struct BatchItem {
  std::size_t index = 0;
  std::string source;     // As it is printed.
  std::string path;       // A regular file, even if the source is a pipe.
  bool is_video = false;  // Or another kind that needs FFmpeg.
};

class Batch {
 public:
  // Throws if there are no pictures at all.
  explicit Batch(const BatchOptions& options);

  // Videos too.
  const media::PictureList& pictures() const { return pictures_; }
  // With their passwords, so never to be printed.
  const std::vector<std::string>& cameras() const { return cameras_; }

  bool has_video() const { return videos_ > 0 || !cameras_.empty(); }
  // Of a batch that has video: whether some of it can be read without FFmpeg.
  bool has_plain_pictures() const { return cameras_.empty() && videos_ < pictures_.size(); }

  // If `process` throws an Error, that is printed and the batch goes on. Returns the exit status.
  // SIGINT and SIGTERM end it between pictures. Cameras are left out.
  int run(FunctionRef<void(const BatchItem&, Print)> process) const;

  // If `work` throws an Error, this prints it as that of `source`, makes `status` worse, and returns false.
  bool attempt(const std::string& source, FunctionRef<void()> work, Print print_text, int& status) const;

 private:
  void add(const std::string& source, const BatchOptions& options);
  void add_cameras_listed_in(const std::string& path);
  void print_listing_messages() const;

  media::PictureList pictures_;
  std::vector<std::string> cameras_;
  std::size_t videos_ = 0;
  bool prints_json_lines_;
  // Kept until the run, because the lean program may yet hand over to the full one, which lists again.
  std::vector<std::string> listing_warnings_;
  std::vector<std::string> listing_errors_;
};

}  // namespace thimble::cli
