#include "cuda/frames/preprocess.h"

namespace thimble {
namespace cuda {

YuvMatrix::YuvMatrix(double red, double blue, int bits, bool is_full_range)
    : black(is_full_range ? 0 : 16 << (bits - 8)), neutral(128 << (bits - 8)) {
  const auto gain_for = [&](int limited_levels) {
    return 255.0 / (is_full_range ? (1 << bits) - 1 : limited_levels << (bits - 8));
  };
  const auto fixed = [](double gain) { return static_cast<int>(lround(ldexp(gain, kFractionBits))); };
  const double v_gain = gain_for(224) * 2 * (1 - red);
  const double u_gain = gain_for(224) * 2 * (1 - blue);
  y_gain = fixed(gain_for(219));
  v_to_red = fixed(v_gain);
  u_to_blue = fixed(u_gain);
  u_to_green = fixed(u_gain * blue / (1 - red - blue));
  v_to_green = fixed(v_gain * red / (1 - red - blue));
}

Picture packed_picture(const std::uint8_t* data, int width, int height, std::ptrdiff_t row_bytes, int red_byte) {
  Picture picture;
  picture.planes[0] = {data + red_byte, row_bytes, 3};
  picture.planes[1] = {data + 1, row_bytes, 3};
  picture.planes[2] = {data + 2 - red_byte, row_bytes, 3};
  picture.width = width;
  picture.height = height;
  return picture;
}

}  // namespace cuda
}  // namespace thimble
