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
  std::string format;  // Empty until it is chosen.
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
  std::string source;  // As it is printed.
  std::string path;    // A regular file, even if the source is a pipe.
};

class Batch {
 public:
  // Throws if there are no pictures at all.
  explicit Batch(const BatchOptions& options);

  const media::PictureList& pictures() const { return pictures_; }

  // If `process` throws an Error, that is printed and the batch goes on. Returns the exit status.
  int run(FunctionRef<void(const BatchItem&, Print)> process) const;

 private:
  media::PictureList pictures_;
  bool prints_json_lines_;
  int listing_status_ = kSuccess;
};

}  // namespace thimble::cli
