#include "media/font.h"

#include "report/text.h"

namespace thimble::media {
namespace {

constexpr int kGlyphsPerStrip = 16;

// ASCII from the space on, in its order.
// clang-format off
constexpr char kStrips[6 * kCellHeight][kGlyphsPerStrip * kCellWidth + 1] = {
    //       !     "     #     $     %     &     '     (     )     *     +     ,     -     .     /
    "        #    # #          #   ##  #  ##     #      #   #                                      # ",
    "        #    # #   # #   #### ##  # #  #    #     #     #    # #    #                        #  ",
    "        #         ##### # #      #   ##           #     #     #     #                        #  ",
    "        #          # #   ###    #    ## #         #     #   ##### #####                     #   ",
    "        #         #####   # #  #    #  #          #     #     #     #          ###         #    ",
    "                   # #  ####  #  ## #  #          #     #    # #    #                      #    ",
    "        #                 #   #  ##  ## #         #     #                 #           #   #     ",
    "                                                   #   #                  #                     ",
    "                                                                         #                      ",
    // 0     1     2     3     4     5     6     7     8     9     :     ;     <     =     >     ?
    " ###    #    ###  ####  #  #  #####  ###  #####  ###   ###                                 ###  ",
    "#   # ###   #   #     # #  #  #     #         # #   # #   #                ##       ##    #   # ",
    "#   #   #       #     # #  #  #     #        #  #   # #   #   #     #    ##   #####   ##      # ",
    "# # #   #     ##   ###  #  #  ####  ####     #   ###   ####             #               #   ##  ",
    "#   #   #    #        # #####     # #   #   #   #   #     #              ##   #####   ##    #   ",
    "#   #   #   #         #    #      # #   #   #   #   #     #                ##       ##          ",
    " ###  ##### ##### ####     #  ####   ###    #    ###   ###    #     #                       #   ",
    "                                                                    #                           ",
    "                                                                   #                            ",
    // @     A     B     C     D     E     F     G     H     I     J     K     L     M     N     O
    " ###   ###  ####   #### ####  ##### #####  #### #   # #####    ## #   # #     #   # #   #  ###  ",
    "#   # #   # #   # #     #   # #     #     #     #   #   #       # #   # #     ## ## ##  # #   # ",
    "# ### #   # #   # #     #   # #     #     #     #   #   #       # #  #  #     # # # ##  # #   # ",
    "# # # ##### ####  #     #   # ####  ####  #  ## #####   #       # ###   #     #   # # # # #   # ",
    "# ### #   # #   # #     #   # #     #     #   # #   #   #       # #  #  #     #   # #  ## #   # ",
    "#     #   # #   # #     #   # #     #     #   # #   #   #   #   # #   # #     #   # #  ## #   # ",
    " #### #   # ####   #### ####  ##### #      #### #   # #####  ###  #   # ##### #   # #   #  ###  ",
    "                                                                                                ",
    "                                                                                                ",
    // P     Q     R     S     T     U     V     W     X     Y     Z     [     \     ]     ^     _
    "####   ###  ####   #### ##### #   # #   # #   # #   # #   # #####   ##  #      ##     #         ",
    "#   # #   # #   # #       #   #   # #   # #   #  # #  #   #     #   #    #      #    # #        ",
    "#   # #   # #   # #       #   #   # #   # #   #  # #   # #     #    #    #      #   #   #       ",
    "#   # #   # ####   ###    #   #   #  # #  #   #   #     #     #     #     #     #               ",
    "####  #   # #  #      #   #   #   #  # #  # # #  # #    #    #      #      #    #               ",
    "#     #  #  #   #     #   #   #   #  # #  ## ##  # #    #   #       #      #    #               ",
    "#      ## # #   # ####    #    ###    #   #   # #   #   #   #####   #       #   #               ",
    "          #                                                         ##         ##         ##### ",
    "                                                                                                ",
    // `     a     b     c     d     e     f     g     h     i     j     k     l     m     n     o
    " #          #               #         ###       #       #      #  #      ##                     ",
    "  #         #               #        #          #                 #       #                     ",
    "       ###  ####   ####  ####  ###  ####   #### ####   ##     ##  #   #   #   ####  ####   ###  ",
    "          # #   # #     #   # #   #  #    #   # #   #   #      #  #  #    #   # # # #   # #   # ",
    "       #### #   # #     #   # #####  #    #   # #   #   #      #  ###     #   # # # #   # #   # ",
    "      #   # #   # #     #   # #      #    #   # #   #   #      #  #  #    #   # # # #   # #   # ",
    "       #### ####   ####  ####  ####  #     #### #   #  ###     #  #   #    ## # # # #   #  ###  ",
    "                                              #                #                                ",
    "                                           ###              ###                                 ",
    // p     q     r     s     t     u     v     w     x     y     z     {     |     }     ~
    "                         #                                           ##   #   ##                ",
    "                         #                                          #     #     #               ",
    "####   #### # ###  #### ####  #   # #   # #   # #   # #   # #####   #     #     #    #          ",
    "#   # #   # ##    #      #    #   # #   # #   #  # #  #   #    #  ##      #      ## # # #       ",
    "#   # #   # #      ###   #    #   #  # #  # # #   #   #   #   #     #     #     #      #        ",
    "#   # #   # #         #  #    #   #  # #  # # #  # #  #   #  #      #     #     #               ",
    "####   #### #     ####    ###  ####   #    # #  #   #  #### #####   #     #     #               ",
    "#         #                                               #          ##   #   ##                ",
    "#         #                                            ###                #                     ",
};
// clang-format on

// The letters under the accents of U+00C0 to U+00FF.
constexpr char32_t kFirstAccented = 0xC0;
constexpr std::string_view kUnaccented = "AAAAAAACEEEEIIIIDNOOOOOxOUUUUYTsaaaaaaaceeeeiiiidnooooo/ouuuuyty";

}  // namespace

bool is_inked(char character, int x, int y) {
  const int glyph = character - ' ';
  return kStrips[glyph / kGlyphsPerStrip * kCellHeight + y][glyph % kGlyphsPerStrip * kCellWidth + x] == '#';
}

std::optional<std::string> drawable_text(std::string_view text) {
  std::string drawable;
  while (!text.empty()) {
    const report::Character character = report::take_character(text);
    if (!character.valid) return std::nullopt;
    if (character.code >= ' ' && character.code <= '~') {
      drawable += static_cast<char>(character.code);
    } else if (character.code >= kFirstAccented && character.code < kFirstAccented + kUnaccented.size()) {
      drawable += kUnaccented[character.code - kFirstAccented];
    } else {
      return std::nullopt;
    }
  }
  return drawable;
}

}  // namespace thimble::media
