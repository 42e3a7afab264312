#include "cuda/run/shared_weights.h"

#include <mutex>

#include "base/error.h"

namespace thimble::cuda {
namespace {

// A block at a time, so that the host never holds more than one layer.
std::shared_ptr<const SharedWeights> upload(const Weights& description, engine::PluginHost& host) {
  auto weights = std::make_shared<SharedWeights>(SharedWeights{description, require(open_device(false))});
  Device& device = *weights->device;
  weights->memory = allocate(device, description.bytes());
  const auto read = [&](const WeightBlock::Source& source) {
    std::vector<float> values(source.constant->size_bytes() / sizeof(float));
    if (!host.read_constant(*source.constant, std::as_writable_bytes(std::span(values))))
      fail("cannot read the weights");
    return values;
  };
  for (std::size_t index = 0; index < description.blocks().size(); ++index) {
    const std::vector<std::byte> packed = pack(description.blocks()[index], read);
    device.upload(weights->memory.get() + description.offset_of(index), packed.data(), packed.size());
  }
  complete(device, "store the weights");
  return weights;
}

struct Uploads {
  std::shared_ptr<const SharedWeights> find(const Weights& description) {
    std::erase_if(all, [](const auto& each) { return each.expired(); });
    for (const auto& each : all) {
      if (auto weights = each.lock(); weights && weights->description == description) return weights;
    }
    return nullptr;
  }

  std::mutex mutex;
  std::vector<std::weak_ptr<const SharedWeights>> all;
};

Uploads& uploads() {
  static Uploads uploads;
  return uploads;
}

}  // namespace

std::shared_ptr<const SharedWeights> find_weights(const Weights& description) {
  const std::scoped_lock lock(uploads().mutex);
  return uploads().find(description);
}

std::shared_ptr<const SharedWeights> acquire_weights(const Weights& description, engine::PluginHost& host) {
  const std::scoped_lock lock(uploads().mutex);
  std::shared_ptr<const SharedWeights> weights = uploads().find(description);
  if (!weights) uploads().all.push_back(weights = upload(description, host));
  return weights;
}

}  // namespace thimble::cuda
