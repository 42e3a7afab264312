// What the user named, sorted into files and cameras. Listing loads no FFmpeg and opens no camera. Where video
// is taken and there is one pipe, it waits for that pipe's first bytes.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "media/picture_list.h"

namespace thimble::streams {

struct ListingOptions {
  bool is_recursive = false;
  bool takes_video = false;  // And cameras.
  bool takes_piped_jpegs_as_video = false;
};

class SourceList {
 public:
  // Each of `sources` is a file, a folder, "-", a camera's address or a `.streams` file of addresses. One that cannot
  // be listed adds to errors(), and the others are still taken.
  SourceList(std::span<const std::string> sources, const ListingOptions& options);

  // Pictures and videos.
  const media::PictureList& files() const { return files_; }
  bool is_video(std::size_t index) const;
  // With their passwords, so never to be printed.
  const std::vector<std::string>& cameras() const { return cameras_; }

  bool empty() const { return files_.size() == 0 && cameras_.empty(); }
  bool has_video() const { return videos_ > 0 || !cameras_.empty(); }
  bool has_plain_pictures() const { return videos_ < files_.size(); }
  // Under a smaller budget, loading FFmpeg would cost the list its pictures. 0 if it is loaded anyway.
  std::size_t least_budget_with_ffmpeg() const;
  // If it is false under that budget, the videos get refuse_without_ffmpeg().
  bool loads_ffmpeg(std::size_t budget_bytes) const;

  // For the end of the job. Empty if the folders held nothing else.
  std::string describe_skipped() const { return files_.describe_skipped(takes_video_); }
  std::span<const std::string> warnings() const { return warnings_; }
  std::span<const std::string> errors() const { return errors_; }

 private:
  void add(const std::string& source, const ListingOptions& options);
  void look_into_pipe(const ListingOptions& options);
  void add_cameras_listed_in(const std::string& path);

  bool takes_video_;
  media::PictureList files_;
  std::vector<std::string> cameras_;
  std::size_t videos_ = 0;
  std::optional<std::size_t> piped_video_;
  std::vector<std::string> warnings_;
  std::vector<std::string> errors_;
};

// For a video, or for a picture beside it that needs `picture_bytes`. Only FFmpeg could tell what does for both.
[[noreturn]] void refuse_without_ffmpeg(std::size_t budget_bytes, std::size_t picture_bytes = 0);

// Throws if one of a list's files is an address, which is not read.
void require_local(const std::string& source);

}  // namespace thimble::streams
