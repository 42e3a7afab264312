#include <vector>

#include "base/byte_size.h"
#include "base/error.h"
#include "codecs/tiff.h"
#include "codecs/webp.h"
#include "fuzz/targets.h"
#include "media/labels.h"
#include "media/npy.h"
#include "media/picture.h"
#include "media/piped_pictures.h"
#include "media/signature.h"
#include "tasks/validate/dataset.h"

namespace thimble::fuzz {
namespace {

// What a helper program would do is done here, where the sanitizers see it. Of HEIF only the header is ours.
std::unique_ptr<RowSource> rows_of(const media::Picture& picture, const media::ByteSource& bytes,
                                   const vision::Letterbox& box) {
  const std::optional<media::Codec> codec = media::Signature(bytes).codec();
#ifdef THIMBLE_HAS_TIFF
  if (codec == media::Codec::tiff) return codecs::decode_tiff(bytes);
#endif
#ifdef THIMBLE_HAS_WEBP
  if (codec == media::Codec::webp) return codecs::decode_webp(bytes);
#endif
  return codec == media::Codec::heif ? nullptr : picture.rows(box);
}

}  // namespace

// The size that a header claims has been checked against the file's.
void npy_file(std::string_view input) {
  const media::NpyFile file(as_file(input));
  std::vector<std::byte> data(file.data_bytes());
  file.read(data);
}

// Our part is the markers and chunks around the pixels, EXIF, and turning and resizing what the codecs give.
void picture(std::string_view input) {
  constexpr std::int64_t kMostPixelsDecoded = 1 << 16;
  const media::Picture opened(std::as_bytes(std::span(input)));
  const vision::Letterbox box = vision::letterbox(opened.size(), {24, 16}, vision::Fit::centre);
  if (opened.decoding_bytes(box) > 16 * kMiB) return;
  if (std::int64_t{opened.size().width} * opened.size().height > kMostPixelsDecoded) return;
  const media::ByteSource bytes(std::as_bytes(std::span(input)));
  const std::unique_ptr<RowSource> rows = rows_of(opened, bytes, box);
  for (int y = 0; rows && y < rows->height(); ++y) rows->row(y);
}

// No byte is given twice.
void piped_pictures(std::string_view input) {
  media::PipedPictures pictures(as_file(input));
  std::uint64_t given_bytes = 0;
  while (pictures.next()) given_bytes += media::ByteSource(pictures.path()).size();
  THIMBLE_CHECK(given_bytes <= input.size());
}

// The first byte chooses the file's ending, and so its syntax.
void label_file(std::string_view input) {
  if (!input.empty()) media::read_labels(as_file(input.substr(1), input[0] == 'y' ? "labels.yaml" : "labels.txt"));
}

// The first byte chooses a COCO file, a YOLO label file, or the YAML that names those. That has no slashes, so that it
// can name nothing outside its own folder.
void dataset(std::string_view input) {
  if (input.empty()) return;
  std::string content(input.substr(1));
  if (input[0] == 'j') {
    as_file("", "a.png");
    tasks::read_dataset(as_file(content, "instances.json"), {}, /*with_shapes=*/true);
  } else if (input[0] == 'y') {
    std::erase_if(content, [](char each) { return each == '/' || each == '\\' || each == '.'; });
    tasks::read_dataset(as_file(content, "data.yaml"));
  } else {
    vision::PrecisionTally tally;
    const Detection found{0, 0.5F, 0.1F, 0.1F, 0.9F, 0.9F};
    std::vector<vision::TrueShape> shapes;
    tally.add_picture({&found, 1}, tasks::parse_yolo_labels(content, 3, input[0] == 'k' ? 3 : 0, &shapes));
    for (const vision::ClassPrecision& each : tally.finish()) THIMBLE_CHECK(each.over_all >= 0 && each.over_all <= 1);
  }
}

}  // namespace thimble::fuzz
