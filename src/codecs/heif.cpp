// Asked for a grid, libheif puts all of its tiles together, and then copies the whole to turn it. It does not give out
// a tile, because tiles are marked as hidden. So it is shown the file with those marks cleared, and is asked for one
// tile after another, unturned. The same view drops the references to alpha, which would be decoded only to be thrown
// away.
#include "codecs/heif.h"

#include <libheif/heif.h>

#include <algorithm>
#include <array>
#include <vector>

#include "media/heif_layout.h"

namespace thimble::codecs {
namespace {

using media::HeifBoxes;

template <auto release>
struct Release {
  void operator()(auto* object) const { release(object); }
};
template <class T, auto release>
using Owned = std::unique_ptr<T, Release<release>>;

void check(const heif_error& result) {
  if (result.code == heif_error_Ok) return;
  const bool is_unsupported = result.code == heif_error_Unsupported_feature ||
                              result.code == heif_error_Unsupported_filetype ||
                              result.code == heif_error_Plugin_loading_error;
  const std::string_view message = result.message;  // Some end in a line break.
  fail("the HEIF file is {} ({})", is_unsupported ? "of a kind that the installed libheif cannot decode" : "damaged",
       message.substr(0, message.find('\n')));
}

// The file as libheif is to see it.
class EditedFile {
 public:
  static const heif_reader kReader;

  explicit EditedFile(const media::ByteSource& bytes) : bytes_(bytes) {
    HeifBoxes boxes(bytes);
    boxes.for_each_item([&](std::uint32_t, std::uint32_t, std::uint64_t flags) { cleared_.push_back({flags, 0x01}); });
    // "auxl" becomes "Auxl", which means nothing.
    boxes.for_each_reference([&](std::uint32_t, HeifBoxes::Box box, std::size_t) {
      if (box.is("auxl")) cleared_.push_back({box.type_offset, 0x20});
    });
    std::ranges::sort(cleared_, {}, &Bits::offset);
  }

 private:
  struct Bits {
    std::uint64_t offset;
    std::uint8_t mask;
  };

  static EditedFile& of(void* self) { return *static_cast<EditedFile*>(self); }

  bool read(std::span<std::uint8_t> out) {
    if (!bytes_.read(position_, out)) return false;
    for (auto bits = std::ranges::lower_bound(cleared_, position_, {}, &Bits::offset);
         bits != cleared_.end() && bits->offset - position_ < out.size(); ++bits)
      out[bits->offset - position_] &= ~bits->mask;
    position_ += out.size();
    return true;
  }

  const media::ByteSource& bytes_;
  std::vector<Bits> cleared_;
  std::uint64_t position_ = 0;
};

const heif_reader EditedFile::kReader{
    .reader_api_version = 1,
    .get_position = [](void* self) { return static_cast<std::int64_t>(of(self).position_); },
    .read =
        [](void* out, std::size_t size, void* self) {
          try {
            return of(self).read({static_cast<std::uint8_t*>(out), size}) ? 0 : 1;
          } catch (const Error&) {
            return 1;
          }
        },
    .seek =
        [](std::int64_t position, void* self) {
          of(self).position_ = position;
          return 0;
        },
    .wait_for_file_size =
        [](std::int64_t size, void* self) {
          return static_cast<std::uint64_t>(size) <= of(self).bytes_.size() ? heif_reader_grow_status_size_reached
                                                                            : heif_reader_grow_status_size_beyond_eof;
        }};

// Planes of red, green and blue. Asking for packed pixels would cost one more copy.
class Tile {
 public:
  Tile(heif_context& context, std::uint32_t item, vision::Size least_size) {
    heif_image_handle* handle = nullptr;
    check(heif_context_get_image_handle(&context, item, &handle));
    const Owned<heif_image_handle, heif_image_handle_release> owned_handle(handle);
    const Owned<heif_decoding_options, heif_decoding_options_free> options(heif_decoding_options_alloc());
    options->ignore_transformations = 1;
    heif_image* image = nullptr;
    check(heif_decode_image(handle, &image, heif_colorspace_RGB, heif_chroma_444, options.get()));
    image_.reset(image);
    for (const heif_channel channel : kChannels) {
      if (heif_image_get_width(image, channel) < least_size.width ||
          heif_image_get_height(image, channel) < least_size.height)
        fail("the HEIF file is damaged (its picture is smaller than its header says)");
      const int bits = heif_image_get_bits_per_pixel_range(image, channel);
      if (bits < 8 || bits > 16) fail("a HEIF picture with {}-bit samples is not supported", bits);
    }
  }

  void copy(int y, int first_x, int pixels, std::uint8_t* rgb) const {
    for (const heif_channel channel : kChannels) {
      int stride_bytes = 0;
      const std::uint8_t* row = heif_image_get_plane_readonly(image_.get(), channel, &stride_bytes);
      row += static_cast<std::ptrdiff_t>(y) * stride_bytes;
      const int low_bits = heif_image_get_bits_per_pixel_range(image_.get(), channel) - 8;
      const auto* words = reinterpret_cast<const std::uint16_t*>(row);
      for (std::ptrdiff_t x = 0; x < pixels; ++x)
        rgb[3 * x] = low_bits == 0 ? row[first_x + x] : static_cast<std::uint8_t>(words[first_x + x] >> low_bits);
      ++rgb;
    }
  }

 private:
  static constexpr std::array kChannels{heif_channel_R, heif_channel_G, heif_channel_B};

  Owned<heif_image, heif_image_release> image_;
};

class HeifRows final : public RowSource {
 public:
  explicit HeifRows(const media::ByteSource& bytes)
      : layout_(media::read_heif_layout(bytes)), file_(bytes), row_(std::size_t{3} * width()) {
    if (layout_.id_bytes == 0) items_.push_back(layout_.item);
    HeifBoxes boxes(bytes);
    for (HeifBoxes::Box list = layout_.tiles; list.next < list.end;)
      items_.push_back(boxes.take(list, layout_.id_bytes));
    [[maybe_unused]] static const bool once = (check(heif_init(nullptr)), true);
    context_.reset(heif_context_alloc());
    heif_context_set_max_decoding_threads(context_.get(), 0);
    check(heif_context_read_from_reader(context_.get(), &EditedFile::kReader, &file_, nullptr));
  }

  int width() const override { return layout_.size.width; }
  int height() const override { return layout_.size.height; }

  const std::uint8_t* row(int y) override {
    const auto [tile_width, tile_height] = layout_.tile;
    y += layout_.top;
    if (y / tile_height != held_band_) decode_band(y / tile_height);
    for (int done = 0; done < width();) {
      const int x = layout_.left + done;
      const int pixels = std::min(tile_width - x % tile_width, width() - done);
      band_[x / tile_width].copy(y % tile_height, x % tile_width, pixels, &row_[std::size_t{3} * done]);
      done += pixels;
    }
    return row_.data();
  }

 private:
  void decode_band(int band) {
    band_.clear();
    for (int column = 0; column < layout_.columns; ++column)
      band_.emplace_back(*context_, items_[static_cast<std::size_t>(band) * layout_.columns + column], layout_.tile);
    held_band_ = band;
  }

  const media::HeifLayout layout_;
  EditedFile file_;
  std::vector<std::uint32_t> items_;
  Owned<heif_context, heif_context_free> context_;
  std::vector<Tile> band_;
  int held_band_ = -1;
  std::vector<std::uint8_t> row_;
};

}  // namespace

std::unique_ptr<RowSource> decode_heif(const media::ByteSource& bytes) { return std::make_unique<HeifRows>(bytes); }

}  // namespace thimble::codecs
