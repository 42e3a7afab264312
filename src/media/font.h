// A small bitmap font, for captions. A font library and its files would cost more memory than the network's arena.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace thimble::media {

// A cell holds a glyph and the gap after it. The last two rows are for descenders.
inline constexpr int kCellWidth = 6;
inline constexpr int kCellHeight = 9;

// `character` is printable ASCII, and (x, y) is inside the cell.
bool is_inked(char character, int x, int y);

// `text` in the font's characters, with the accents of Western European letters dropped. Nothing if it has others.
std::optional<std::string> drawable_text(std::string_view text);

}  // namespace thimble::media
