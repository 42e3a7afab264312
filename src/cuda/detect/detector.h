// What a device holds and does for the one network that is loaded. It makes two allocations:
//
//   weights   [filters]                                  the same for every input size, so they outlast a network
//   arena     [cuBLAS's workspace][tables][tensors]
//                                         [input][frame]  a frame lies where later tensors will, and may reach beyond
#pragma once

#include <memory>
#include <vector>

#include "cuda/detect/network.h"
#include "cuda/device_memory.h"
#include "engine/plugin.h"

namespace thimble::cuda {

// Where everything is, for one limit on a lowered matrix.
struct Layout {
  std::size_t workspace_limit = 0;
  Contents contents;
  std::size_t input_bytes = 0;
  std::size_t rgb_bytes = 0;  // Of a picture that the CPU has resized.

  std::size_t tensors_offset() const;
  std::size_t frame_offset() const { return tensors_offset() + input_bytes; }
  std::size_t arena_bytes() const {
    return std::max(tensors_offset() + contents.tensor_bytes, frame_offset() + rgb_bytes);
  }
};

class Detector {
 public:
  Detector(std::unique_ptr<Device> device, engine::PluginHost& host) : device_(std::move(device)), host_(host) {}

  Device& device() const { return *device_; }
  engine::Usage usage() const;
  void allow_spare_bytes(std::size_t bytes) { spare_bytes_ = bytes; }

  // Allocates and launches nothing.
  Layout lay_out(const Network& network, std::size_t workspace_limit) const;

  // While none is loaded, and none is if it throws. `network` must stay until it is unloaded.
  void load(Network& network, Layout layout);
  bool has_loaded(const Network& network) const { return network_ == &network; }
  // The weights stay.
  void unload();

  void run(const engine::Run& run);

 private:
  enum class Launching { first_time, to_record, recorded, one_by_one };

  Address address_of(std::size_t offset) const { return reinterpret_cast<Address>(arena_.get()) + offset; }
  DeviceMemory allocate(std::size_t bytes);
  void load_weights(const graph::Graph& graph);
  void install(Network& network, DeviceMemory arena, std::size_t bytes);
  bool make_room(std::size_t frame_bytes);
  Picture upload_rows(RowSource& rows);
  void launch_each() const;
  void launch();
  void detect(const Picture& picture, const vision::Letterbox& box, vision::CandidateList& candidates);

  const std::unique_ptr<Device> device_;
  engine::PluginHost& host_;
  std::size_t spare_bytes_ = SIZE_MAX;
  std::size_t refused_bytes_ = SIZE_MAX;  // The least arena that the device has had no room for.

  DeviceMemory weights_;
  std::size_t weight_bytes_ = 0;
  std::vector<Contents::Filters> uploaded_filters_;
  DeviceMemory arena_;
  std::size_t arena_bytes_ = 0;

  Network* network_ = nullptr;
  Layout layout_;
  Regions regions_;
  InputAndBoxes io_;
  Launching launching_ = Launching::first_time;
  std::size_t resident_frames_ = 0;

  std::vector<std::uint8_t> rgb_;
  std::vector<Box> boxes_;
  std::vector<float> key_points_;
};

}  // namespace thimble::cuda
