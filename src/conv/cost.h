// The cost model. It never measures, so the same model, CPU and budget always give the same plan. Its figures are
// fitted to one x86 server; elsewhere the milliseconds are wrong, but the order of the choices tends to hold.
#pragma once

#include "kernels/kernel_set.h"

namespace thimble::conv {

// Nanoseconds of work, which threads share.
struct Cost {
  double per_row = 0;
  double per_band = 0;  // Fetching weights, and the unused part of the last tile.
};

inline constexpr double kNsPerVectorMultiplyAdd = 0.155;
inline constexpr double kNsPerVectorOperation = 0.12;
inline constexpr double kNsPerFetchedByte = 0.008;
// How much of a tile the end of a band leaves unused, on average.
inline constexpr double kWastedTilesPerBand = 0.25;

// For `count` multiply-adds in the matrix kernel.
inline double multiply_ns(const kernels::KernelSet& kernels, double count) {
  return count * kNsPerVectorMultiplyAdd / kernels.lanes;
}

// For `count` values that each take `operations` loads, stores or other instructions.
inline double vector_ns(const kernels::KernelSet& kernels, double count, double operations) {
  return count * operations * kNsPerVectorOperation / kernels.lanes;
}

// What it adds to the arithmetic when weights have to come from beyond a core's own caches.
inline double fetch_ns(double bytes) { return bytes * kNsPerFetchedByte; }

}  // namespace thimble::conv
