// The Block and Warp of cuda/kernels/warps.h, in loops. One thread plays every lane, in an order that changes.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <vector>

#include "cuda/kernels/warps.h"

namespace thimble::cuda::twin {

// Visits the numbers below a count by a step that has no factor in common with it. That keeps to the cache better than
// a full shuffle, and needs no table.
class Order {
 public:
  // In ascending order, unless Controls::shuffles.
  explicit Order(std::int64_t count);

  template <class Visit>
  void each(const Visit& visit) const {
    for (std::int64_t done = 0, at = first_; done < count_; ++done, at = (at + step_) % count_)
      visit(static_cast<int>(at));
  }

  // To exclusive-or lanes with.
  int lane_mask() const { return lane_mask_; }

 private:
  std::int64_t count_;
  std::int64_t first_ = 0;
  std::int64_t step_ = 1;
  int lane_mask_ = 0;
};

// One mma.m16n8k16, by the layout of Fragments.
void multiply_fragments(const std::array<Fragments, kLanes>& lanes);

class HostWarp {
 public:
  // Registers start out as NaNs.
  template <class T>
  class Lanes {
   public:
    Lanes() { std::memset(static_cast<void*>(all_.data()), 0xff, sizeof all_); }
    T& operator[](int lane) { return all_[lane]; }

   private:
    std::array<T, kLanes> all_;
  };

  HostWarp(int index, int lane_mask) : index_(index), lane_mask_(lane_mask) {}

  int index() const { return index_; }

  template <class Work>
  void each_lane(const Work& work) const {
    for (int lane = 0; lane < kLanes; ++lane) work(lane ^ lane_mask_);
  }

  template <class FragmentsOf>
  void multiply(const FragmentsOf& fragments_of) const {
    std::array<Fragments, kLanes> lanes;
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = fragments_of(lane);
    multiply_fragments(lanes);
  }

  // In the order of the GPU's shuffles.
  template <class Combine>
  void reduce(Lanes<float>& values, const Combine& combine) const {
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      Lanes<float> before = values;
      for (int lane = 0; lane < kLanes; ++lane) values[lane] = combine(before[lane], before[lane ^ distance]);
    }
  }

 private:
  int index_;
  int lane_mask_;
};

class HostBlock {
 public:
  using Warp = HostWarp;

  HostBlock(int index, int warps) : index_(index), warps_(warps) {}

  int index() const { return index_; }
  void wait_for_inputs() { waiting_warps_ |= 1U << running_warp_; }
  bool all_have_waited() const { return waiting_warps_ == (1U << warps_) - 1; }

  template <class Work>
  void each_warp(const Work& work) {
    const Order order(warps_);
    order.each([&](int index) {
      running_warp_ = index;
      Warp warp(index, order.lane_mask());
      work(warp);
    });
  }

  template <class First, class Second>
  void in_two_phases(const First& first, const Second& second) {
    each_warp(first);
    each_warp(second);
  }

  // It starts out as NaNs.
  template <class T>
  T& shared() {
    static_assert(sizeof(T) <= 48 << 10, "CUDA's limit on a block's static shared memory");
    shared_.resize(sizeof(T), std::byte{0xff});
    return *reinterpret_cast<T*>(shared_.data());
  }

 private:
  int index_;
  int warps_;
  int running_warp_ = 0;
  unsigned waiting_warps_ = 0;
  std::vector<std::byte> shared_;
};

}  // namespace thimble::cuda::twin
