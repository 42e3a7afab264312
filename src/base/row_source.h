// How pictures move through thimble: one row at a time, top to bottom, so that none is ever held whole.
#pragma once

#include <cstdint>

namespace thimble {

// A picture as rows of packed 8-bit RGB.
class RowSource {
 public:
  virtual ~RowSource() = default;

  virtual int width() const = 0;
  virtual int height() const = 0;

  // Row `y`, valid until the next call. `y` never goes back, but may skip rows. Throws if the picture is damaged.
  virtual const std::uint8_t* row(int y) = 0;
};

}  // namespace thimble
