// The twelve layers of the MEC paper.
#pragma once

#include "thimble/conv.h"

namespace thimble::bench {

struct Layer {
  int side;
  int channels;
  int kernel;
  int filters;
  int stride;
};

// cv1 to cv12.
inline constexpr Layer kLayers[] = {{227, 3, 11, 96, 4},  {231, 3, 11, 96, 4},  {227, 3, 7, 64, 2},
                                    {224, 64, 7, 64, 2},  {24, 96, 5, 256, 1},  {12, 256, 3, 512, 1},
                                    {224, 3, 3, 64, 1},   {112, 64, 3, 128, 1}, {56, 64, 3, 64, 1},
                                    {28, 128, 3, 128, 1}, {14, 256, 3, 256, 1}, {7, 512, 3, 512, 1}};

inline ConvShape shape_of(const Layer& layer, int batch, int stride) {
  return {batch, layer.side, layer.side, layer.channels, layer.filters, layer.kernel, layer.kernel, stride, stride};
}

}  // namespace thimble::bench
