// Runs one plan on a device. Beside the weights, which it shares, it allocates:
//
//   tables
//   arena     [slot][slot]...   One at first. More are made for a batch, if the spare bytes allow, and then stay.
//   frame     Only for a frame that is larger than what a slot has free while its picture is fitted.
//
// Each unbroken row of launches is recorded when it comes up the second time for a number of slots, and is one call
// from then on. Pictures of mixed sizes, whose plans run once, do not pay for a recording in vain.
#pragma once

#include <climits>
#include <map>
#include <memory>
#include <optional>

#include "cuda/run/host_side.h"
#include "cuda/run/shared_weights.h"

namespace thimble::cuda {

class Executor {
 public:
  // It borrows the first three. Without a `tile`, the rule chooses one for each layer.
  Executor(const Plan& plan, Device& device, engine::PluginHost& host, const std::byte* weights,
           std::optional<std::size_t> tile);

  const Plan& plan() const { return plan_; }
  void allow_spare_bytes(std::size_t bytes) { spare_bytes_ = bytes; }

  // As engine::Executable has them.
  void run(const engine::Run& run);
  int reserve_batch(int pictures);
  void compute_batch(int pictures);
  int computed_slots() const { return computed_slots_; }
  ops::TensorRef output(std::size_t index) const { return host_side_.output(index, finished_slot_); }

  std::size_t arena_bytes() const { return plan_.tables.bytes().size() + slots_ * plan_.slot_bytes + frame_bytes_; }
  std::size_t resident_frames() const { return resident_frames_; }
  bool is_recorded() const { return is_recorded_; }
  double device_ns() const { return is_timed_ ? device_.timer_ns() : 0; }

 private:
  struct Replay {
    int uses = 0;
    std::unique_ptr<Recording> recording;
  };

  Memory memory_of(int slot) const;
  std::size_t spare_bytes_taken() const { return (slots_ - 1) * plan_.slot_bytes + frame_bytes_; }
  void resize_arena(int slots);
  void keep_to_spare_bytes();
  std::byte* room_for_frame(std::size_t bytes, int slot);
  Picture upload_rows(RowSource& rows, std::byte* room);
  void load(const engine::Run& run);
  void launch(std::size_t kernel, int slots);
  void launch_all(const Action& action, int slots);
  void launch_and_time(const Action& action, std::span<double> stage_ns);
  void perform(const Action& action, int slot, const engine::Run& run);
  void compute(int slots, const engine::Run& run);
  void finish(const engine::Run& run);
  void require_no_overflow() const;

  const Plan& plan_;
  Device& device_;
  engine::PluginHost& host_;
  const std::byte* const weights_;
  const std::optional<std::size_t> tile_;
  HostSide host_side_;
  const DeviceMemory mailbox_;
  const DeviceMemory tables_;

  std::size_t spare_bytes_ = SIZE_MAX;
  DeviceMemory arena_;
  int slots_ = 0;
  int most_slots_ = INT_MAX;  // Fewer once the device has had no room.
  DeviceMemory frame_;
  std::size_t frame_bytes_ = 0;
  std::map<std::pair<std::size_t, int>, Replay> replays_;  // By the first kernel and the number of slots.

  int computed_slots_ = 0;
  int finished_slot_ = 0;
  std::size_t resident_frames_ = 0;
  bool may_be_running_ = false;  // The last run has not been waited for, as after a failure.
  bool is_recorded_ = false;
  bool is_timed_ = false;
  std::vector<std::uint8_t> rgb_;
};

}  // namespace thimble::cuda
