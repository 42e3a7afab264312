// The part of DenseTask that writes files.
#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "base/paths.h"
#include "media/npy.h"
#include "media/picture_writer.h"
#include "media/scratch_file.h"
#include "tasks/dense.h"

namespace thimble::tasks {
namespace {

using inspect::DenseKind;

constexpr float kWhite = 255;

void require_number(float value) {
  if (!std::isfinite(value)) fail("the model's values are not numbers; check its weights and the preprocessing");
}

std::uint8_t to_sample(float value) {
  require_number(value);
  return static_cast<std::uint8_t>(std::lround(std::clamp(value, 0.0F, kWhite)));
}

}  // namespace

void DenseTask::save(const PictureSource& source, const std::string& path) {
  const std::string extension = lower_case_extension(path);
  if (extension != "npy" && extension != "png") fail("{} must end in .png or .npy", path);
  prepare(source);  // A refusal comes before the file.
  if (extension == "npy") return save_array(source, path);
  kind_ == DenseKind::levels && !output_.is_probability ? save_spread_levels(source, path) : save_picture(source, path);
}

void DenseTask::save_array(const PictureSource& source, const std::string& path) {
  const auto [width, height] = result_size(source.size());
  const std::int64_t shape[] = {height, width, channels()};
  AtomicFile file(path);
  file.write(media::npy_header(DataType::float32, shape));
  map(source, [&](std::span<const float> row) { file.write(std::as_bytes(row)); });
  file.commit();
}

void DenseTask::save_picture(const PictureSource& source, const std::string& path) {
  if (channels() > UINT8_MAX + 1) fail("a PNG cannot number {} classes; write .npy", channels());
  const vision::Size size = result_size(source.size());
  const int samples = kind_ == DenseKind::picture ? channels() : 1;
  const program::Normalisation& coding = normalisation();
  media::PictureWriter writer(media::PictureFormat::png, path, size.width, size.height, samples);
  std::vector<std::uint8_t> out(static_cast<std::size_t>(size.width) * samples);
  map(source, [&](std::span<const float> row) {
    for (int x = 0; x < size.width; ++x) {
      const std::span<const float> pixel = row.subspan(static_cast<std::size_t>(x) * channels(), channels());
      if (kind_ == DenseKind::classes) {
        const auto best = std::ranges::max_element(pixel);
        require_number(*best);
        out[x] = static_cast<std::uint8_t>(best - pixel.begin());
        continue;
      }
      for (int c = 0; c < samples; ++c) {
        const float value =
            output_.is_probability ? pixel[c] * kWhite : (pixel[c] - coding.offset[c]) / coding.scale[c];
        out[x * samples + (coding.bgr ? samples - 1 - c : c)] = to_sample(value);
      }
    }
    writer.write_row(out.data());
  });
  writer.commit();
}

// From black at the least value to white at the greatest. Those are known only at the end, so the rows wait in a file.
void DenseTask::save_spread_levels(const PictureSource& source, const std::string& path) {
  media::ScratchFile waiting(folder_of(path));
  float least = INFINITY;
  float greatest = -INFINITY;
  map(source, [&](std::span<const float> row) {
    for (const float value : row) {
      require_number(value);
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
    waiting.append(std::as_bytes(row));
  });

  const vision::Size size = result_size(source.size());
  const double scale = greatest > least ? kWhite / (1.0 * greatest - least) : 0;
  media::PictureWriter writer(media::PictureFormat::png, path, size.width, size.height, 1);
  std::vector<float> row(size.width);
  std::vector<std::uint8_t> out(size.width);
  for (int y = 0; y < size.height; ++y) {
    waiting.read(sizeof(float) * row.size() * y, std::as_writable_bytes(std::span(row)));
    for (int x = 0; x < size.width; ++x) out[x] = to_sample(static_cast<float>((1.0 * row[x] - least) * scale));
    writer.write_row(out.data());
  }
  writer.commit();
}

}  // namespace thimble::tasks
