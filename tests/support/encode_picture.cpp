#include "support/encode_picture.h"

#include <cstdio>
#include <cstdlib>
#include <vector>

#include <jpeglib.h>
#include <png.h>

namespace thimble::testing {
namespace {

void write_exif(jpeg_compress_struct& jpeg, const JpegKind& kind) {
  const auto value = static_cast<JOCTET>(kind.orientation);
  // clang-format off
  const JOCTET big[] = {'E', 'x', 'i', 'f', 0, 0, 'M', 'M', 0, 42, 0, 0, 0, 8, 0, 1,
                        0x01, 0x12, 0, 3, 0, 0, 0, 1, 0, value, 0, 0, 0, 0, 0, 0};
  const JOCTET little[] = {'E', 'x', 'i', 'f', 0, 0, 'I', 'I', 42, 0, 8, 0, 0, 0, 1, 0,
                           0x12, 0x01, 3, 0, 1, 0, 0, 0, value, 0, 0, 0, 0, 0, 0, 0};
  // clang-format on
  jpeg_write_marker(&jpeg, JPEG_APP0 + 1, kind.is_exif_big_endian ? big : little, sizeof big);
}

std::uint8_t* row_of(std::span<const std::uint8_t> rgb, std::size_t width, std::size_t y) {
  return const_cast<std::uint8_t*>(&rgb[3 * width * y % rgb.size()]);
}

}  // namespace

std::string encode_jpeg(std::span<const std::uint8_t> rgb, int width, int height, const JpegKind& kind) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_width = width;
  jpeg.image_height = height;
  jpeg.input_components = kind.channels;
  jpeg.in_color_space = kind.channels == 1 ? JCS_GRAYSCALE : kind.channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 95, TRUE);
  jpeg.comp_info[0].h_samp_factor = kind.horizontal_sampling;
  jpeg.comp_info[0].v_samp_factor = kind.vertical_sampling;
  jpeg.restart_in_rows = kind.restart_rows;
  if (kind.is_progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  if (kind.orientation != 0) write_exif(jpeg, kind);

  std::vector<std::uint8_t> samples(static_cast<std::size_t>(width) * kind.channels);
  for (int y = 0; y < height; ++y) {
    JSAMPROW row = row_of(rgb, width, y);
    if (kind.channels != 3) {
      for (std::size_t i = 0; i < samples.size(); ++i) {
        samples[i] = i % kind.channels == 3 ? 255 : row[i / kind.channels * 3 + i % kind.channels];
      }
      row = samples.data();
    }
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(reinterpret_cast<char*>(bytes), size);
  std::free(bytes);
  return file;
}

std::string encode_png(std::span<const std::uint8_t> rgb, int width, int height, bool is_interlaced) {
  std::string file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const png_rw_ptr append = [](png_structp writer, png_bytep bytes, std::size_t count) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(reinterpret_cast<char*>(bytes), count);
  };
  png_set_write_fn(png, &file, append, [](png_structp) {});
  png_set_IHDR(png, info, width, height, 8, PNG_COLOR_TYPE_RGB,
               is_interlaced ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
               PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, info);
  for (int passes = png_set_interlace_handling(png); passes > 0; --passes) {
    for (int y = 0; y < height; ++y) png_write_row(png, row_of(rgb, width, y));
  }
  png_write_end(png, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

}  // namespace thimble::testing
