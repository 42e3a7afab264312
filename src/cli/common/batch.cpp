#include "cli/common/batch.h"

#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/naming.h"
#include "base/paths.h"
#include "cli/args/signals.h"
#include "media/piped_pictures.h"
#include "media/source_kind.h"
#include "report/json.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

constexpr std::size_t kPieceBytes = 16 * kKiB;

std::string error_line(const std::string& source, const std::string& cause) {
  std::string line;
  report::JsonWriter(line).begin_object().field("source", source).field("error", cause).end_object();
  return line + "\n";
}

bool lies_in(const std::string& folder, std::string_view path) {
  return is_same_file(folder, format("{}.", path.substr(0, path.size() - file_name(path).size())));
}

// The motion gate needs a decoder's frames.
streams::ListingOptions listing_for(streams::ListingOptions listing, const streams::VideoOptions& video) {
  listing.takes_piped_jpegs_as_video = video.gates_on_motion;
  return listing;
}

}  // namespace

void add_batch_options(Command& command, BatchOptions& options, std::vector<std::string> formats) {
  const char* help = options.listing.takes_video ? "Pictures, videos, folders of them, cameras, or - for standard input"
                                                 : "Pictures, folders of them, or - for standard input";
  command.positional("SOURCE", options.sources, help).required();
  command.flag("-r,--recursive", options.listing.is_recursive, "Look in the folders below those named too");
  command.choice("--format", options.format, std::move(formats), "How results are printed")
      .shown_default("table on a terminal, else jsonl");
}

std::string chosen_format(const BatchOptions& options) {
  if (!options.format.empty()) return options.format;
  return isatty(STDOUT_FILENO) != 0 ? "table" : "jsonl";
}

void print_if_long(std::string& text, Print print_text) {
  if (text.size() < kPieceBytes) return;
  print_text(text);
  text.clear();
}

std::string BatchItem::stem(const OutputNames& names) const {
  return frame ? format("{}_{}", names.stem(index), *frame) : names.stem(index);
}

std::string BatchItem::title() const {
  return frame ? format("{} frame {}", report::printable(source), *frame) : report::printable(source);
}

Batch::Batch(const BatchOptions& options, const streams::VideoOptions& video)
    : sources_(options.sources, listing_for(options.listing, video)),
      prints_json_lines_(chosen_format(options) == "jsonl"),
      stride_(video.stride),
      max_frames_(video.max_frames) {
  if (!sources_.empty()) return;
  print_listing_messages();
  if (const std::string skipped = sources_.describe_skipped(); !skipped.empty()) note(skipped);
  fail("there are no pictures to read");
}

void Batch::print_listing_messages() const {
  for (const std::string& message : sources_.warnings()) print_warning(message);
  for (const std::string& message : sources_.errors()) print_error(message);
}

void Batch::run(FunctionRef<void(const BatchItem&)> process) {
  print_listing_messages();
  if (!sources_.errors().empty()) status_ = kFailure;
  const media::PictureList& files = sources_.files();
  progress_.emplace(files.size());
  const auto say_where_it_ended = [&](std::string_view cause, std::size_t index) {
    hide_progress();
    const std::string frame = last_frame_ ? format(", after its frame {}", *last_frame_) : "";
    print_error(format("{} at {}, which is {} of {}{}", cause, files.path(index), index + 1, files.size(), frame));
  };
  // A lone picture has no output to finish, and may be a terminal that is waiting for input.
  if (files.size() > 1 || sources_.has_video()) stop_ = &defer_interruptions();
  for (std::size_t index = 0; index < files.size(); ++index) {
    frame_progress_.reset();
    last_frame_.reset();
    progress_->show(index);
    try {
      attempt(files.path(index), [&] { read_source(index, process); });
      if (after_frames_) attempt(files.path(index), after_frames_);
    } catch (const ClosedPipe&) {
      say_where_it_ended("standard output was closed", index);
      throw;
    }
    if (stop_ != nullptr && *stop_) {
      say_where_it_ended("interrupted", index);
      status_ = interrupted_status();
      break;
    }
  }
  frame_progress_.reset();
  progress_.reset();
  if (const std::string skipped = sources_.describe_skipped(); !skipped.empty()) note(skipped);
}

void Batch::read_source(std::size_t index, FunctionRef<void(const BatchItem&)> process) {
  const std::string source = sources_.files().path(index);
  streams::require_local(source);
  const bool is_video = sources_.is_video(index);
  // A command that takes no video still gives every frame of such a file.
  const bool may_hold_frames = !is_video && (media::is_piped(source) || media::has_mjpeg_extension(source));
  if (!may_hold_frames) return process({index, source, source, is_video});

  media::PipedPictures pictures(source);
  for (int seen = 0; pictures.next();) {
    const BatchItem item{index, source, pictures.path(), false, pictures.frame()};
    if (!item.frame) return process(item);
    if (stop_ == nullptr) stop_ = &defer_interruptions();
    if (*item.frame % stride_ != 0) continue;
    // A damaged frame fails alone, but the next would not fit the budget either.
    bool is_too_large = false;
    attempt(source, [&] {
      try {
        process(item);
      } catch (const Error& error) {
        is_too_large = dynamic_cast<const BudgetError*>(&error) != nullptr;
        rethrow_naming(format("frame {}", *item.frame));
      }
    });
    show_frame(*item.frame, 0);
    if (is_too_large || *stop_ || (max_frames_ && ++seen == *max_frames_)) return;
  }
}

void Batch::hide_progress() {
  if (progress_) progress_->hide();
  if (frame_progress_) frame_progress_->hide();
}

void Batch::show_frame(std::int64_t number, std::int64_t length) {
  last_frame_ = number;
  if (!frame_progress_) frame_progress_.emplace(length > 0 ? length : ProgressBar::kUnknownTotal, "", "frames");
  frame_progress_->show(number + 1);
}

void Batch::print_result(std::string_view text) {
  hide_progress();
  print(text);
}

void Batch::note(std::string_view message) {
  hide_progress();
  print_note(message);
}

void Batch::warn(std::string_view message) {
  hide_progress();
  print_warning(message);
}

bool Batch::attempt(const std::string& source, FunctionRef<void()> work) {
  std::string cause;
  try {
    work();
    return true;
  } catch (const BudgetError& error) {
    cause = error.what();
    if (status_ == kSuccess) status_ = kOverBudget;
  } catch (const Error& error) {
    cause = error.what();
    status_ = kFailure;
  }
  print_result(prints_json_lines_ ? error_line(source, cause) : "");
  print_error(format("{}: {}", source, cause));
  return false;
}

void Batch::require_apart_from_sources(const std::string& folder, std::string_view option) const {
  if (!is_folder(folder)) return;
  for (std::size_t index = 0; index < sources_.files().size(); ++index) {
    const std::string source = sources_.files().path(index);
    char target[PATH_MAX];  // Of a link.
    if (media::is_piped(source) || realpath(source.c_str(), target) == nullptr) continue;
    if (lies_in(folder, source) || lies_in(folder, target)) {
      throw UsageError(
          format("{} {} would overwrite pictures such as {}; name another folder", option, folder, source));
    }
  }
}

}  // namespace thimble::cli
