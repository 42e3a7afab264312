#include "vision/yuv.h"

#include <cstddef>

#include "base/error.h"

namespace thimble::vision {
namespace {

constexpr YuvMatrix kViewMatrix(kBt601, 8, /*is_full_range=*/false);

// Where the samples of one row lie. The three formats differ only in these.
struct YuvRow {
  const std::uint8_t* luma;
  const std::uint8_t* u;
  const std::uint8_t* v;
  std::ptrdiff_t luma_step_bytes;
  std::ptrdiff_t chroma_step_bytes;  // From one pair of pixels to the next.
};

YuvRow locate_row(const PixelView& view, int y) {
  const std::uint8_t* row = view.data + y * view.stride_bytes;
  if (view.format == PixelFormat::yuyv) return {row, row + 1, row + 3, 2, 4};
  const std::uint8_t* chroma_planes = view.data + view.height * view.stride_bytes;
  if (view.format == PixelFormat::nv12) {
    const std::uint8_t* pairs = chroma_planes + y / 2 * view.stride_bytes;
    return {row, pairs, pairs + 1, 1, 2};
  }
  const std::ptrdiff_t chroma_stride_bytes = view.stride_bytes / 2;
  const std::uint8_t* u = chroma_planes + y / 2 * chroma_stride_bytes;
  return {row, u, u + view.height / 2 * chroma_stride_bytes, 1, 1};
}

}  // namespace

// Libraries disagree on whether an odd side's chroma rounds up or down, and a wrong guess would shift the colours
// without any error. OpenCV refuses odd sides too.
void check_yuv_layout(const PixelView& view) {
  if (view.width % 2 != 0) fail("the pixel view is {} pixels wide, but YUV needs an even width", view.width);
  if (view.format == PixelFormat::yuyv) return;
  if (view.height % 2 != 0)
    fail("the pixel view is {} pixels high, but NV12 and I420 need an even height", view.height);
  if (view.stride_bytes < 0)
    fail("the pixel view's stride is {} bytes, but NV12 and I420 cannot be bottom-up", view.stride_bytes);
  if (view.format == PixelFormat::i420 && view.stride_bytes % 2 != 0)
    fail("the pixel view's stride is {} bytes, but I420 needs an even one to halve for U and V", view.stride_bytes);
}

void convert_yuv_row(const PixelView& view, int y, std::uint8_t* rgb) {
  THIMBLE_DEBUG_CHECK(is_yuv(view.format) && view.stride_bytes != 0 && y >= 0 && y < view.height);
  const YuvRow row = locate_row(view, y);
  const int pairs = view.width / 2;
  for (int pair = 0; pair < pairs; ++pair, rgb += 2 * 3) {
    const std::uint8_t* luma = row.luma + 2 * row.luma_step_bytes * pair;
    const int u = row.u[pair * row.chroma_step_bytes];
    const int v = row.v[pair * row.chroma_step_bytes];
    kViewMatrix.convert(luma[0], u, v, rgb);
    kViewMatrix.convert(luma[row.luma_step_bytes], u, v, rgb + 3);
  }
}

}  // namespace thimble::vision
