#include "media/picture.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <sstream>

#include "media/annotate.h"
#include "media/font.h"
#include "media/picture_writer.h"
#include "support/corpus.h"
#include "support/encode_picture.h"
#include "support/errors.h"
#include "support/pixels.h"
#include "support/temporary_folder.h"

namespace thimble::media {
namespace {

using namespace testing;
using vision::Fit;
using vision::Size;

std::span<const std::byte> bytes_of(const std::string& file) { return std::as_bytes(std::span(file)); }

Bytes decode(const std::string& file) { return all_rows(*Picture(bytes_of(file)).full_rows(TemporaryFolder().path())); }

Bytes decode_letterboxed(const std::string& file, Size target, Fit fit = Fit::centre) {
  const Picture picture(bytes_of(file));
  return all_rows(*picture.rows(vision::letterbox(picture.size(), target, fit)));
}

// Smooth, so that JPEG keeps it well.
Bytes gradient(Size size) {
  Bytes pixels;
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      for (const int value : {40 + x % 200, 200 - y % 200, 90}) pixels.push_back(static_cast<std::uint8_t>(value));
    }
  }
  return pixels;
}

int largest_difference(const Bytes& a, const Bytes& b) {
  int largest = a.size() == b.size() ? 0 : 256;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) largest = std::max(largest, std::abs(a[i] - b[i]));
  return largest;
}

TEST(Picture, MatchesTheCorpusReferences) {
  THIMBLE_SKIP_WITHOUT_CORPUS();
  std::istringstream lines(read_file(corpus_path("references/decoding.json")));
  int count = 0;
  for (std::string line; std::getline(lines, line);) {
    char name[200];
    Size size;
    unsigned long crc = 0;
    if (std::sscanf(line.c_str(), R"("%199[^"]":{"width":%d,"height":%d,"crc32":"%lx)", name, &size.width, &size.height,
                    &crc) != 4) {
      continue;
    }
    SCOPED_TRACE(name);
    const std::string file = read_file(corpus_path(name));
    const Bytes pixels = decode(file);
    EXPECT_EQ(Picture(bytes_of(file)).size(), size);
    EXPECT_EQ(crc32(0, pixels.data(), pixels.size()), crc);
    EXPECT_TRUE(decode_letterboxed(file, {50, 50}) == letterboxed(pixels, letterbox(size, {50, 50}, Fit::centre)));
    ++count;
  }
  EXPECT_GT(count, 100);
}

// The decoders cannot allocate past their stated memory, so decoding at all shows that the figure is enough.
TEST(Picture, DecodesEveryJpegKindInItsStatedMemory) {
  for (const Size size : {Size{1, 1}, Size{75, 43}, Size{8192, 33}}) {
    const Bytes pixels = gradient(size);
    for (const int channels : {1, 3, 4}) {
      for (const auto& [across, down] : {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {3, 1}}) {
        for (const bool is_progressive : {false, true}) {
          SCOPED_TRACE(format("{} wide, {} channels, {}x{}, {}", size.width, channels, across, down, is_progressive));
          const std::string file =
              encode_jpeg(pixels, size.width, size.height, {channels, across, down, is_progressive});
          const Picture picture(bytes_of(file));
          const vision::Letterbox box = letterbox(size, {64, 64}, Fit::centre);
          EXPECT_EQ(all_rows(*picture.rows(box)).size(), 3 * 64 * 64);
          EXPECT_EQ(picture.is_progressive(), is_progressive);
          if (channels == 3 && down <= 2 && !is_progressive) {
            EXPECT_LE(picture.decoding_bytes(box), usual_decoding_bytes(box.target));
          }
          if (channels != 1 && size.width < 200) {
            EXPECT_LE(largest_difference(decode(file), pixels), 6);
          }
        }
      }
    }
  }
}

TEST(Picture, DecodesPlainAndInterlacedPngOfAnySize) {
  for (const Size size : {Size{1, 1}, Size{1, 9}, Size{9, 1}, Size{2, 3}, Size{5, 5}, Size{37, 29}, Size{12000, 9}}) {
    const Bytes pixels = noise(size);
    for (const bool is_interlaced : {false, true}) {
      const std::string file = encode_png(pixels, size.width, size.height, is_interlaced);
      EXPECT_TRUE(decode(file) == pixels) << size.width << " x " << size.height;
      EXPECT_EQ(decode_letterboxed(file, {8, 8}), letterboxed(pixels, letterbox(size, {8, 8}, Fit::centre)));
    }
  }
}

std::string big_endian(std::size_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16), static_cast<char>(number >> 8),
          static_cast<char>(number)};
}

std::string png_chunk(const std::string& type_and_data) {
  const auto* bytes = reinterpret_cast<const Bytef*>(type_and_data.data());
  return big_endian(type_and_data.size() - 4) + type_and_data + big_endian(crc32(0, bytes, type_and_data.size()));
}

// One black row, not compressed, in chunks that grow byte by byte.
std::string black_png(int width, char depth, char colour_type, int channels, const std::string& other_chunks) {
  const Bytes row(1 + width * channels * depth / 8);
  uLongf size = compressBound(row.size());
  std::string data(size, '\0');
  compress2(reinterpret_cast<Bytef*>(data.data()), &size, row.data(), row.size(), 0);
  data.resize(size);
  std::string file =
      "\x89PNG\r\n\x1A\n" +
      png_chunk("IHDR" + big_endian(width) + big_endian(1) + depth + colour_type + std::string(3, '\0')) + other_chunks;
  for (std::size_t at = 0, length = 1; at < size; at += length++) file += png_chunk("IDAT" + data.substr(at, length));
  return file + png_chunk("IEND");
}

TEST(Picture, DecodesEveryPngKindInItsStatedMemory) {
  constexpr int kWidth = 40000;
  const auto zeros = [](const char* type, std::size_t count) { return png_chunk(type + std::string(count, '\0')); };
  for (const char depth : {8, 16}) {
    for (const std::string& file :
         {black_png(kWidth, depth, 0, 1, ""), black_png(kWidth, depth, 0, 1, zeros("tRNS", 2)),
          black_png(kWidth, depth, 2, 3, zeros("tRNS", 6)), black_png(kWidth, depth, 4, 2, ""),
          black_png(kWidth, depth, 6, 4, zeros("iCCP", 9 << 20)),
          black_png(kWidth, depth / 2, 3, 1, zeros("PLTE", 3) + zeros("tRNS", 1))}) {
      EXPECT_TRUE(decode(file) == Bytes(std::size_t{3} * kWidth));
    }
  }
}

TEST(Picture, TurnsPngToo) {
  const std::string exif("eXIfMM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0", 26);
  EXPECT_EQ(Picture(bytes_of(black_png(5, 8, 0, 1, png_chunk(exif)))).size(), (Size{1, 5}));
}

// Where EXIF says that the stored pixel (x, y) is shown.
std::pair<int, int> shown_at(int orientation, int x, int y, Size stored) {
  const int mirrored_x = stored.width - 1 - x;
  const int mirrored_y = stored.height - 1 - y;
  const std::pair<int, int> places[] = {{x, y}, {mirrored_x, y}, {mirrored_x, mirrored_y}, {x, mirrored_y},
                                        {y, x}, {mirrored_y, x}, {mirrored_y, mirrored_x}, {y, mirrored_x}};
  return places[orientation - 1];
}

TEST(Picture, TurnsUprightExactly) {
  constexpr Size kStored{53, 35};
  const Bytes stored = decode(encode_jpeg(noise(kStored), kStored.width, kStored.height));
  for (int orientation = 1; orientation <= 8; ++orientation) {
    SCOPED_TRACE(orientation);
    const Size size = orientation < 5 ? kStored : Size{kStored.height, kStored.width};
    Bytes upright(stored.size());
    for (int i = 0; i < kStored.width * kStored.height; ++i) {
      const auto [x, y] = shown_at(orientation, i % kStored.width, i / kStored.width, kStored);
      std::copy_n(&stored[3 * i], 3, &upright[3 * (y * size.width + x)]);
    }
    const std::string file = encode_jpeg(noise(kStored), kStored.width, kStored.height,
                                         {.orientation = orientation, .is_exif_big_endian = orientation % 2 == 0});
    EXPECT_TRUE(decode(file) == upright);
    for (const Size target : {Size{16, 12}, Size{53, 53}, Size{90, 128}}) {
      for (const Fit fit : {Fit::centre, Fit::top_left, Fit::stretch, Fit::crop}) {
        EXPECT_TRUE(decode_letterboxed(file, target, fit) == letterboxed(upright, letterbox(size, target, fit)));
      }
    }
  }
}

std::string with_jpeg_size(std::string file, Size size, bool is_progressive = false) {
  const char sides[] = {static_cast<char>(size.height >> 8), static_cast<char>(size.height),
                        static_cast<char>(size.width >> 8), static_cast<char>(size.width)};
  return file.replace(file.find(is_progressive ? "\xFF\xC2" : "\xFF\xC0") + 5, 4, sides, 4);
}

TEST(Picture, OnlyProgressiveJpegCostsMemoryByTheMegapixel) {
  const auto cost = [](const JpegKind& kind) {
    const std::string file = with_jpeg_size(encode_jpeg(noise({8, 8}), 8, 8, kind), {8000, 6000}, kind.is_progressive);
    const Picture picture(bytes_of(file));
    return picture.decoding_bytes(letterbox(picture.size(), {640, 640}, Fit::centre));
  };
  EXPECT_LT(cost({}), 512 << 10);
  EXPECT_LT(cost({.orientation = 6}), 1400 << 10);
  EXPECT_GT(cost({.is_progressive = true}), 8000 * 6000 * 3);
}

TEST(Picture, NamesWhatIsWrong) {
  const Bytes pixels = noise({64, 64});
  const std::string jpeg = encode_jpeg(pixels, 64, 64);
  const std::string progressive = encode_jpeg(pixels, 64, 64, {.is_progressive = true});
  const std::string png = encode_png(pixels, 64, 64);
  const auto read = [](const std::string& file) { decode_letterboxed(file, {8, 8}); };

  EXPECT_ERROR(read(""), "empty");
  EXPECT_ERROR(read("<html>"), "not a picture, but text");
  EXPECT_ERROR(read("RIFF....WEBPVP8 "), "WebP");
  EXPECT_ERROR(read("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull");
  EXPECT_ERROR(read(jpeg.substr(0, 100)), "JPEG data ends at byte 100, in the header");
  EXPECT_ERROR(read(jpeg.substr(0, 2000)), "JPEG data ends at byte 2000, in row");
  EXPECT_ERROR(read(progressive.substr(0, progressive.rfind("\xFF\xDA"))), "in scan");
  EXPECT_ERROR(read(std::string(jpeg).replace(2000, 2, "\xFF\xD9")), "the JPEG is damaged in row");
  EXPECT_ERROR(read(with_jpeg_size(jpeg, {60000, 60000})), "60000 x 60000 pixels; the limit");
  EXPECT_ERROR(read(png.substr(0, 20)), "PNG data ends at byte 20, in the header");
  EXPECT_ERROR(read(png.substr(0, 9000)), "PNG data ends at byte 9000, in row");
  EXPECT_ERROR(read(std::string(png).replace(png.size() - 40, 4, "oops")), "the PNG is damaged");
}

TEST(Picture, ForgivesFaultsThatLeaveThePixelsWhole) {
  for (const bool is_progressive : {false, true}) {
    const std::string jpeg = encode_jpeg(noise({40, 40}), 40, 40, {.is_progressive = is_progressive});
    EXPECT_EQ(decode(jpeg.substr(0, jpeg.size() - 2)), decode(jpeg));
    EXPECT_EQ(decode(jpeg + "a motion photo's video"), decode(jpeg));
    EXPECT_EQ(decode(std::string(jpeg).insert(jpeg.find("\xFF\xDB"), "stray")), decode(jpeg));
  }
  const std::string nonsense = encode_jpeg(noise({8, 4}), 8, 4, {.orientation = 9});
  EXPECT_EQ(Picture(bytes_of(nonsense)).size(), (Size{8, 4}));
}

TEST(Picture, RefusesEveryTruncationAndSurvivesChangedBytes) {
  const Bytes pixels = noise({24, 20});
  std::mt19937 random(7);
  for (const std::string& file :
       {encode_jpeg(pixels, 24, 20, {.restart_rows = 1, .orientation = 6}),
        encode_jpeg(pixels, 24, 20, {.is_progressive = true}), encode_png(pixels, 24, 20, true)}) {
    // A PNG's last 12 bytes only say that it has ended.
    for (std::size_t size = 0; size + 12 < file.size(); size += 3) {
      EXPECT_THROW(decode_letterboxed(file.substr(0, size), {4, 4}), Error) << size;
    }
    int refused = 0;
    for (int trial = 0; trial < 300; ++trial) {
      std::string changed = file;
      changed[random() % changed.size()] = static_cast<char>(random());
      try {
        decode_letterboxed(changed, {4, 4});
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 0);
  }
}

TEST(PictureWriter, WritesWhatCanBeReadBack) {
  const TemporaryFolder folder;
  for (const Size size : {Size{1, 1}, Size{75, 43}, Size{12000, 20}}) {
    const Bytes pixels = size.width < 200 ? gradient(size) : Bytes(noise(size).size(), 77);
    vision::ViewRows rows(rgb_view(pixels, size));
    write_picture(rows, PictureFormat::png, folder.path("a.png"));
    write_picture(rows, PictureFormat::jpeg, folder.path("a.jpg"));
    EXPECT_EQ(largest_difference(decode(read_file(folder.path("a.png"))), pixels), 0);
    EXPECT_LE(largest_difference(decode(read_file(folder.path("a.jpg"))), pixels), 6);
    EXPECT_ERROR(write_picture(rows, PictureFormat::png, "/dev/full"), "No space left");
    EXPECT_ERROR(write_picture(rows, PictureFormat::jpeg, "/dev/full"), "No space left");
  }
}

TEST(Annotate, DrawsTheBoxAndCaptionAndNothingElse) {
  const Bytes grey(std::size_t{3} * 100 * 80, 128);
  vision::ViewRows source(rgb_view(grey, {100, 80}));
  const Annotation annotation{20, 30, 90, 70, 0, "T", 0.5F};
  AnnotatedRows rows(source, {&annotation, 1});
  const Bytes drawn = all_rows(rows);
  const auto red = [&](int x, int y) { return drawn[3 * (y * 100 + x)]; };

  for (const auto& [x, y] : {std::pair{20, 50}, {89, 50}, {80, 30}, {50, 69}, {20, 18}}) EXPECT_EQ(red(x, y), 255);
  for (const auto& [x, y] : {std::pair{19, 50}, {90, 50}, {80, 29}, {50, 70}, {50, 50}}) EXPECT_EQ(red(x, y), 128);
  for (int x = 22; x < 27; ++x) EXPECT_EQ(red(x, 20), 0) << "the bar of the T";
  EXPECT_EQ(red(24, 26), 0);
  EXPECT_EQ(red(23, 26), 255);
}

TEST(Annotate, SavesATurnedPictureUprightWhateverTheBoxes) {
  const TemporaryFolder folder;
  const std::string file = encode_jpeg(noise({40, 20}), 40, 20, {.orientation = 8});
  const Annotation annotations[] = {{-5, -5, 1e9F, 1e9F, 7, "a caption far wider than the picture", 1},
                                    {20, 40, 20, 40, 1000, "车牌", 0}};
  save_annotated(Picture(bytes_of(file)), annotations, folder.path("out.jpg"));
  EXPECT_EQ(Picture(folder.path("out.jpg")).size(), (Size{20, 40}));
  EXPECT_EQ(folder.list(), std::vector<std::string>{"out.jpg"});
}

TEST(Font, DropsAccentsAndAdmitsWhatItCannotDraw) {
  EXPECT_EQ(drawable_text("Crème brûlée ÿ"), "Creme brulee y");
  EXPECT_EQ(drawable_text("车牌"), std::nullopt);
  EXPECT_EQ(drawable_text("a\tb"), std::nullopt);
}

}  // namespace
}  // namespace thimble::media
