#include "streams/source_list.h"

#include <unistd.h>

#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "budget/refusal.h"
#include "media/pipe_start.h"
#include "media/signature.h"
#include "media/source_kind.h"
#include "media/unicode.h"
#include "video/builds.h"

namespace thimble::streams {
namespace {

constexpr std::size_t kMaxCameraListBytes = 64 * kKiB;
// Under a smaller budget, merely loading FFmpeg would leave no room for the pictures.
constexpr std::size_t kLeastBudgetForBoth = 40 * kMiB;

bool is_address(const std::string& source) {
  return source.find("://") != std::string::npos && access(source.c_str(), F_OK) != 0;
}

}  // namespace

SourceList::SourceList(std::span<const std::string> sources, const ListingOptions& options)
    : takes_video_(options.takes_video) {
  for (const std::string& source : sources) {
    try {
      add(source, options);
    } catch (const Error& error) {
      errors_.emplace_back(error.what());
    }
  }
  files_.shrink();
  for (std::size_t index = 0; options.takes_video && index < files_.size(); ++index) {
    if (media::needs_ffmpeg(files_.path(index))) ++videos_;
  }
  if (options.takes_video) look_into_pipe(options);
}

// With several, the writer of the second may be waiting for the first to be read, so they are all taken for pictures.
void SourceList::look_into_pipe(const ListingOptions& options) {
  std::optional<std::size_t> only;
  for (std::size_t index = 0; index < files_.size(); ++index) {
    if (media::is_piped(files_.path(index)) && std::exchange(only, index)) return;
  }
  if (!only) return;
  const media::Signature start(media::peek_at_pipe(files_.path(*only)));
  if (!start.is_piped_video() && !(options.takes_piped_jpegs_as_video && start.may_be_mjpeg())) return;
  piped_video_ = only;
  ++videos_;
}

void SourceList::add(const std::string& source, const ListingOptions& options) {
  if (options.takes_video && media::is_camera_address(source)) return cameras_.push_back(source);
  if (options.takes_video && source.ends_with(".streams")) return add_cameras_listed_in(source);
  const std::string listed = is_address(source) ? media::without_secrets(source) : source;
  if (files_.add(listed, options.is_recursive, options.takes_video, &warnings_) > 0) return;
  warnings_.push_back(format("{} holds no {}{}", source, options.takes_video ? "pictures or videos" : "pictures",
                             options.is_recursive ? "" : "; --recursive looks in the folders below it"));
}

void SourceList::add_cameras_listed_in(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (media::is_piped(path)) fail("{} is a pipe; a list of cameras must be a file", path);
  // It is not decoded, since addresses are ASCII and a comment may be in any encoding.
  std::string text = read_text_file(path, kMaxCameraListBytes);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  media::for_each_line(text, [&](std::string_view line, int number) {
    if (line[0] == '#') return;
    if (media::is_camera_address(line)) {
      cameras_.emplace_back(line);
    } else {
      errors_.push_back(format("line {} of {} is not a camera's address, such as rtsp://..., http://... or /dev/video0",
                               number, path));
    }
  });
}

bool SourceList::is_video(std::size_t index) const {
  return index == piped_video_ || (videos_ > 0 && media::needs_ffmpeg(files_.path(index)));
}

std::size_t SourceList::least_budget_with_ffmpeg() const {
  return cameras_.empty() && has_plain_pictures() && !video::starts_with_lean_plugin() ? kLeastBudgetForBoth : 0;
}

bool SourceList::loads_ffmpeg(std::size_t budget_bytes) const {
  return has_video() && (budget_bytes == 0 || budget_bytes >= least_budget_with_ffmpeg());
}

void refuse_without_ffmpeg(std::size_t budget_bytes, std::size_t picture_bytes) {
  budget::refuse({.subject = picture_bytes > 0 ? "this picture, beside a file that needs FFmpeg,"
                                               : "a file that needs FFmpeg, beside pictures,",
                  .limit = {budget_bytes, budget::Limit::Kind::budget},
                  .needed_bytes = std::max(kLeastBudgetForBoth, picture_bytes),
                  .is_enough = false});
}

void require_local(const std::string& source) {
  if (is_address(source))
    fail("this kind of address is not read; download the picture, or pipe it in and name - as the source");
}

}  // namespace thimble::streams
