// The user's pictures, fitted to the model's input. They are run many times, so each is decoded once and held.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "inspect/picture_model.h"
#include "media/picture_list.h"
#include "tasks/quantize/progress.h"
#include "thimble/pixels.h"

namespace thimble::tasks::quantizer {

struct Sample {
  PixelView view() const { return {rgb.data(), box.target.width, box.target.height}; }

  std::string name;  // For messages.
  vision::Letterbox box;
  std::vector<std::uint8_t> rgb;
};

// The picture and video files in `sources` and all folders below them. Throws if a source has none.
media::PictureList list_sources(std::span<const std::string> sources, std::vector<std::string>& warnings);

// At most `most` pictures, spread evenly over the files and over the frames of each video. Throws if a file that it
// takes cannot be read.
std::vector<Sample> read_samples(const media::PictureList& files, const inspect::PictureModel& model, std::size_t most,
                                 Progress progress, std::vector<std::string>& warnings);

// Takes every fourth out, or the last of two or three.
std::vector<Sample> keep_aside(std::vector<Sample>& samples);

}  // namespace thimble::tasks::quantizer
