#include "tasks/quantize/samples.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/naming.h"
#include "media/picture.h"
#include "media/source_kind.h"
#include "video/frame_rows.h"
#include "video/plugin.h"
#include "vision/letterbox_rows.h"
#include "vision/pixel_aspect.h"

namespace thimble::tasks::quantizer {
namespace {

constexpr std::size_t kKeptAsideEvery = 4;

template <class T>
void thin_evenly(std::vector<T>& items, std::size_t most) {
  if (items.size() <= most) return;
  std::vector<T> kept(most);
  for (std::size_t i = 0; i < most; ++i) kept[i] = std::move(items[(2 * i + 1) * items.size() / (2 * most)]);
  items = std::move(kept);
}

vision::Letterbox letterbox_for(vision::Size source, const inspect::PictureModel& model) {
  return vision::letterbox(source, model.input.size, model.preprocessing.fit, model.preprocessing.crop_fraction);
}

Sample sample_of(std::string name, const vision::Letterbox& box, RowSource& fitted) {
  const std::size_t row_bytes = std::size_t{3} * fitted.width();
  Sample sample{std::move(name), box, std::vector<std::uint8_t>(row_bytes * fitted.height())};
  for (int y = 0; y < fitted.height(); ++y) std::copy_n(fitted.row(y), row_bytes, &sample.rgb[y * row_bytes]);
  return sample;
}

Sample read_picture(const std::string& path, const inspect::PictureModel& model) {
  const media::Picture picture(path);
  const vision::Letterbox box = letterbox_for(picture.size(), model);
  return sample_of(path, box, *picture.rows(box));
}

// A video's length is known only at its end. So whenever twice as many frames are held as are wanted, every other one
// goes, and from then on they are taken half as often.
std::vector<Sample> read_video(const std::string& path, const inspect::PictureModel& model, std::size_t most,
                               FunctionRef<void()> on_frame, std::vector<std::string>& warnings) {
  const std::atomic<bool> stop = false;
  const std::unique_ptr<video::Decoder> decoder(video::load_plugin().new_decoder({.address = path, .stop = &stop}));
  if (!decoder) throw std::bad_alloc();
  std::vector<Sample> samples;
  vision::LetterboxRows fitted;
  for (std::size_t count = 0, stride = 1;; ++count) {
    on_frame();
    video::FramePtr frame;
    const video::Outcome outcome = decoder->next(frame);
    video::require(outcome);
    if (outcome.status != video::Status::done || !frame) break;
    if (count % stride != 0) continue;
    video::FrameRows rows(*frame);
    const vision::Size shown = vision::shown_size(frame->size(), frame->pixel_aspect());
    const vision::Letterbox box = vision::from_stored(letterbox_for(shown, model), frame->size());
    fitted.start(rows, box);
    samples.push_back(sample_of(format("frame {} of {}", frame->number, path), box, fitted));
    if (samples.size() < 2 * most) continue;
    for (std::size_t i = 1; i < most; ++i) samples[i] = std::move(samples[2 * i]);
    samples.resize(most);
    stride *= 2;
  }
  if (samples.empty()) fail("it has no frames");
  if (decoder->met_damage()) warnings.push_back(format("{} is damaged, so some of its frames may be too", path));
  thin_evenly(samples, most);
  return samples;
}

}  // namespace

media::PictureList list_sources(std::span<const std::string> sources, std::vector<std::string>& warnings) {
  media::PictureList files;
  for (const std::string& source : sources) {
    if (media::is_camera_address(source) || media::is_piped(source))
      fail("{} is no file; record it first, so that the result can be repeated", media::without_secrets(source));
    if (files.add(source, /*is_recursive=*/true, /*takes_video=*/true, &warnings) == 0)
      fail("{} holds no pictures or videos", source);
  }
  if (files.size() == 0) fail("there are no pictures to calibrate on");
  return files;
}

std::vector<Sample> read_samples(const media::PictureList& files, const inspect::PictureModel& model, std::size_t most,
                                 Progress progress, std::vector<std::string>& warnings) {
  std::vector<std::string> paths(files.size());
  for (std::size_t i = 0; i < paths.size(); ++i) paths[i] = files.path(i);
  thin_evenly(paths, most);
  // Every file gives one picture, and the videos share the rest.
  std::size_t spare = most - paths.size();
  auto videos_left = static_cast<std::size_t>(std::ranges::count_if(paths, media::needs_ffmpeg));
  std::vector<Sample> samples;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const auto report = [&] { progress("reading", i, paths.size()); };
    try {
      if (videos_left > 0 && media::needs_ffmpeg(paths[i])) {
        std::vector<Sample> frames = read_video(paths[i], model, 1 + divide_up(spare, videos_left--), report, warnings);
        spare -= frames.size() - 1;
        std::ranges::move(frames, std::back_inserter(samples));
      } else {
        report();
        samples.push_back(read_picture(paths[i], model));
      }
    } catch (const Error&) {
      rethrow_naming(paths[i]);
    }
  }
  return samples;
}

std::vector<Sample> keep_aside(std::vector<Sample>& samples) {
  THIMBLE_CHECK(samples.size() >= 2);
  const std::size_t every = std::min(kKeptAsideEvery, samples.size());
  std::vector<Sample> aside;
  std::vector<Sample> rest;
  for (std::size_t i = 0; i < samples.size(); ++i)
    ((i + 1) % every == 0 ? aside : rest).push_back(std::move(samples[i]));
  samples = std::move(rest);
  return aside;
}

}  // namespace thimble::tasks::quantizer
