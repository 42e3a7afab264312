// What the user named, sorted into files and cameras. Listing loads no FFmpeg and opens no stream.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "media/picture_list.h"
#include "media/scratch_file.h"

namespace thimble::streams {

struct ListingOptions {
  bool is_recursive = false;
  bool takes_video = false;  // And cameras, and the other pictures that FFmpeg reads.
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
  // Under a smaller budget, loading FFmpeg would cost the list its JPEG and PNG pictures. 0 if it is loaded anyway.
  std::size_t least_budget_with_ffmpeg() const;
  // If it is false under that budget, the videos get refuse_without_ffmpeg().
  bool loads_ffmpeg(std::size_t budget_bytes) const;

  std::span<const std::string> warnings() const { return warnings_; }
  std::span<const std::string> errors() const { return errors_; }

 private:
  void add(const std::string& source, const ListingOptions& options);
  void add_cameras_listed_in(const std::string& path);

  media::PictureList files_;
  std::vector<std::string> cameras_;
  std::size_t videos_ = 0;
  std::vector<std::string> warnings_;
  std::vector<std::string> errors_;
};

// For a video, or for a picture beside it that needs `picture_bytes`. Only FFmpeg could tell what does for both.
[[noreturn]] void refuse_without_ffmpeg(std::size_t budget_bytes, std::size_t picture_bytes = 0);

// One of a list's files, as a regular file. Decoders read at any offset, and saving reads twice, so a pipe is copied to
// disk rather than into the budget.
class LocalFile {
 public:
  // Throws for an address that is not read.
  explicit LocalFile(const std::string& source);

  const std::string& path() const { return path_; }

 private:
  std::optional<media::ScratchFile> copy_;
  std::string path_;
};

}  // namespace thimble::streams
