#include "media/turned_rows.h"

#include <algorithm>
#include <cstring>

#include "base/pages.h"
#include "media/scratch_file.h"

namespace thimble::media {
namespace {

// Transposing goes through square tiles of this side.
constexpr std::size_t kTile = 16;

std::size_t band_bytes(std::size_t width, std::size_t height) { return 3 * kTile * std::max(width, height); }

// The file holds the stored rows with their columns in upright order. When transposing it holds bands of kTile
// stored rows instead, each already transposed: a strip of the upright picture, kTile pixels wide.
class TurnedRows final : public RowSource {
 public:
  TurnedRows(RowSource& stored, Orientation orientation, const std::string& scratch_folder)
      : orientation_(orientation),
        columns_(stored.width()),
        rows_(stored.height()),
        file_(scratch_folder),
        band_(band_bytes(columns_, rows_)) {
    const std::size_t band_rows = orientation.transposes ? kTile : 1;
    for (std::size_t y = 0; y < rows_; y += band_rows) write_band(stored, y, std::min(band_rows, rows_ - y));
  }

  int width() const override { return static_cast<int>(orientation_.transposes ? rows_ : columns_); }
  int height() const override { return static_cast<int>(orientation_.transposes ? columns_ : rows_); }

  const std::uint8_t* row(int y) override {
    if (!orientation_.transposes) {
      file_.read(std::uint64_t{3} * columns_ * turn_row(y), band_.bytes().first(3 * columns_));
      return band_.as<std::uint8_t>();
    }
    if (y / kTile != held_band_) read_band(y / kTile);
    return band_.as<std::uint8_t>() + 3 * rows_ * (y % kTile);
  }

 private:
  std::size_t turn_row(std::size_t y) const { return orientation_.reverses_rows ? rows_ - 1 - y : y; }
  std::size_t turn_column(std::size_t x) const { return orientation_.reverses_columns ? columns_ - 1 - x : x; }

  void write_band(RowSource& stored, std::size_t first_row, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint8_t* pixels = stored.row(static_cast<int>(first_row + i));
      for (std::size_t x = 0; x < columns_; ++x) {
        std::memcpy(band_.data() + 3 * (turn_column(x) * count + i), pixels + 3 * x, 3);
      }
    }
    file_.append(band_.bytes().first(3 * columns_ * count));
  }

  void read_band(std::size_t band) {
    const std::size_t first_y = band * kTile;
    const std::size_t tile_height = std::min(kTile, columns_ - first_y);
    std::byte tile[3 * kTile * kTile];
    for (std::size_t strip = 0; strip < rows_; strip += kTile) {
      const std::size_t tile_width = std::min(kTile, rows_ - strip);
      file_.read(std::uint64_t{3} * (strip * columns_ + first_y * tile_width), {tile, 3 * tile_width * tile_height});
      for (std::size_t y = 0; y < tile_height; ++y) {
        for (std::size_t x = 0; x < tile_width; ++x) {
          std::memcpy(band_.data() + 3 * (y * rows_ + turn_row(strip + x)), tile + 3 * (y * tile_width + x), 3);
        }
      }
    }
    held_band_ = band;
  }

  Orientation orientation_;
  std::size_t columns_;  // As stored, like `rows_`.
  std::size_t rows_;
  ScratchFile file_;
  Pages band_;
  std::size_t held_band_ = SIZE_MAX;
};

}  // namespace

std::unique_ptr<RowSource> turn_upright(RowSource& stored, Orientation orientation, const std::string& scratch_folder) {
  return std::make_unique<TurnedRows>(stored, orientation, scratch_folder);
}

std::size_t turned_rows_bytes(vision::Size size) { return round_to_pages(band_bytes(size.width, size.height)); }

}  // namespace thimble::media
