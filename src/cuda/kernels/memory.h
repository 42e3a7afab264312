// How kernels reach memory. A kernel holds offsets and no pointers, so a plan's launches are made once, before there
// is an arena, and serve every slot of a batch.
//
// The kernels of this folder are one source for the GPU and for its host twin. nvcc compiles them as C++17.
#pragma once

#include <cstring>

#include "cuda/frames/portable.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define THIMBLE_DEVICE __device__ __forceinline__
#define THIMBLE_UNROLL _Pragma("unroll")
#define THIMBLE_DO_NOT_UNROLL _Pragma("unroll 1")
#else
#include "base/check.h"
#include "base/float16.h"
#define THIMBLE_DEVICE inline
#define THIMBLE_UNROLL
#define THIMBLE_DO_NOT_UNROLL
#endif

namespace thimble::cuda {

// What one lane can load or store at once.
inline constexpr int kVectorBytes = 16;
inline constexpr float kLargestHalf = 65504;

struct Address {
  enum class Region : std::uint8_t { arena, tables, weights };

  std::ptrdiff_t offset_bytes = 0;
  Region region = Region::arena;
};

// What the GPU writes for the host to read. It is in the host's memory.
struct Mailbox {
  std::int32_t has_overflowed;  // A value was too large to store as a half.
  std::int32_t passed_cells;
};

struct Memory {
  template <class T>
  THIMBLE_DEVICE const T* table(std::ptrdiff_t offset_bytes) const {
    return reinterpret_cast<const T*>(tables + offset_bytes);
  }
  THIMBLE_DEVICE const float* floats(Address at) const {
    const bool is_constant = at.region != Address::Region::arena;
    const std::byte* constants = at.region == Address::Region::tables ? tables : weights;
    return reinterpret_cast<const float*>((is_constant ? constants : arena) + at.offset_bytes);
  }
  template <class T>
  THIMBLE_DEVICE T* written(std::ptrdiff_t offset_bytes) const {
    return reinterpret_cast<T*>(arena + offset_bytes);
  }

  std::byte* arena = nullptr;  // A launch is given the first slot's, and a kernel sees its own slot's.
  std::size_t slot_bytes = 0;
  const std::byte* tables = nullptr;
  const std::byte* weights = nullptr;
  Mailbox* mailbox = nullptr;
};

// Eight halves or four floats.
struct alignas(kVectorBytes) Vector {
  std::uint32_t word[4];
};

#ifdef __CUDACC__
// Copying a Vector as a struct would make four accesses.
THIMBLE_DEVICE Vector load_vector(const void* from) {
  const uint4 words = *static_cast<const uint4*>(from);
  return {{words.x, words.y, words.z, words.w}};
}
THIMBLE_DEVICE void store_vector(void* to, const Vector& vector) {
  *static_cast<uint4*>(to) = {vector.word[0], vector.word[1], vector.word[2], vector.word[3]};
}
THIMBLE_DEVICE float float_of(std::uint32_t bits) { return __uint_as_float(bits); }
THIMBLE_DEVICE std::uint32_t bits_of(float value) { return __float_as_uint(value); }
THIMBLE_DEVICE float widened(std::uint16_t half) { return __half2float(__ushort_as_half(half)); }
THIMBLE_DEVICE std::uint32_t two_halves(float low, float high) {
  const __half2 pair = __floats2half2_rn(low, high);
  return reinterpret_cast<const std::uint32_t&>(pair);
}
// Within a few units of the last place.
THIMBLE_DEVICE float quick_sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }
THIMBLE_DEVICE int take_number(std::int32_t* counter) { return atomicAdd(counter, 1); }
#else
// A GPU faults on a vector that is not aligned, so the twin must too.
inline Vector load_vector(const void* from) {
  THIMBLE_CHECK(reinterpret_cast<std::uintptr_t>(from) % kVectorBytes == 0);
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}
inline void store_vector(void* to, const Vector& vector) {
  THIMBLE_CHECK(reinterpret_cast<std::uintptr_t>(to) % kVectorBytes == 0);
  std::memcpy(to, &vector, sizeof vector);
}
inline float float_of(std::uint32_t bits) { return std::bit_cast<float>(bits); }
inline std::uint32_t bits_of(float value) { return std::bit_cast<std::uint32_t>(value); }
inline float widened(std::uint16_t half) { return float16_to_float(half); }
inline std::uint32_t two_halves(float low, float high) {
  return float_to_float16(low) | std::uint32_t{float_to_float16(high)} << 16;
}
inline float quick_sigmoid(float x) { return 1 / (1 + expf(-x)); }
inline int take_number(std::int32_t* counter) { return (*counter)++; }
#endif

}  // namespace thimble::cuda
