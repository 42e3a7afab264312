// Kernels whose threads work together are written against a Block and its Warps, so that the same source can run on
// the GPU, where each thread is one lane, and on the host, where one thread plays them all in any order.
//
//   block.index()                       Which block of the launch this is.
//   block.each_warp(work)               work(warp), for each warp.
//   block.in_two_phases(first, second)  The same twice, with a barrier between. There is no other barrier, so none
//                                       can be forgotten.
//   block.shared<T>()                   The block's shared memory. It starts out undefined.
//   block.wait_for_inputs()             Until then the launch before this one may still be running, and only tables
//                                       and weights may be read. Every warp must call it, even one with no work, or
//                                       the next launch could start before that one has ended.
//
//   warp.index()                        Within its block.
//   Warp::Lanes<T>                      A T in each lane's registers.
//   warp.each_lane(work)                work(lane), for each lane. It may touch only that lane's registers.
//   warp.multiply(fragments_of)         One tensor-core product; see Fragments.
//   warp.reduce(lanes, combine)         Leaves every lane with the combination of all 32 values.
//
// cuda/gpu/gpu_block.h implements this with instructions, and the tests with loops.
#pragma once

#include "cuda/kernels/memory.h"

namespace thimble::cuda {

inline constexpr int kLanes = 32;

// One lane's part of C (16 x 8) += A (16 x 16) B (16 x 8), as PTX's mma.m16n8k16 lays it out. Each word is two halves
// that are neighbours along k. With row = column = lane / 4 and k = 2 * (lane % 4):
//
//   a[0]: A[row][k]   a[1]: A[row + 8][k]   a[2]: A[row][k + 8]   a[3]: A[row + 8][k + 8]
//   b[0]: B[k][column]   b[1]: B[k + 8][column]
//   upper[i]: C[row][k + i]   lower[i]: C[row + 8][k + i]
struct Fragments {
  std::uint32_t a[4];
  std::uint32_t b[2];
  float* upper;
  float* lower;
};

}  // namespace thimble::cuda
