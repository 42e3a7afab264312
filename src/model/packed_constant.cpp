#include "model/packed_constant.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "model/narrow_constant.h"
#include "onnx/stored_constant.h"

namespace thimble::model {
namespace {

// The weights of this many neighbouring filters are interleaved, so they are read together.
constexpr std::size_t kFiltersAtOnce = 16;

class UnpackingConstant final : public graph::Constant {
 public:
  UnpackingConstant(std::shared_ptr<const InputFile> file, const StoredBlock& block)
      : file_(std::move(file)), spec_(block.spec), offset_(block.offset) {}

  std::size_t size_bytes() const override {
    return spec_.filters.outputs * spec_.filters.floats_each() * sizeof(float);
  }
  bool reads_in_parts() const override { return !spec_.transposed; }
  std::size_t read_scratch_bytes() const override { return (filter_span() + kFiltersAtOnce) * sizeof(float); }

  void read(std::size_t offset_bytes, std::span<std::byte> out) const override {
    THIMBLE_CHECK(offset_bytes <= size_bytes() && out.size() <= size_bytes() - offset_bytes);
    if (out.empty()) return;
    const conv::Filters& filters = spec_.filters;
    const std::size_t first = offset_bytes / sizeof(float);
    const std::size_t end = first + out.size() / sizeof(float);
    const auto first_output = static_cast<int>(spec_.transposed ? 0 : first / filters.floats_each());
    const auto last_output =
        static_cast<int>(spec_.transposed ? filters.outputs - 1 : (end - 1) / filters.floats_each());

    Window window;
    for (int output = first_output; output <= last_output; ++output) {
      cover(output, window);
      for (int input = 0; input < filters.inputs; ++input) {
        for (int tap = 0; tap < filters.taps(); ++tap) {
          const std::size_t index = plain_index(output, input, tap);
          if (index < first || index >= end) continue;
          const float value = window.floats[packed_index(output, input, tap) - window.first];
          std::memcpy(&out[(index - first) * sizeof value], &value, sizeof value);
        }
      }
    }
  }

 private:
  struct Window {
    std::size_t first = 0;
    std::vector<float> floats;
  };

  std::size_t packed_index(int output, int input, int tap) const {
    return conv::packed_index(spec_.filters, spec_.layout, output, input, tap);
  }

  std::size_t plain_index(std::size_t output, std::size_t input, std::size_t tap) const {
    if (spec_.transposed) return input * spec_.filters.outputs + output;
    return output * spec_.filters.floats_each() + input * spec_.filters.taps() + tap;
  }

  // From a filter's first weight in the block to its last.
  std::size_t filter_span() const { return packed_index(0, spec_.filters.inputs - 1, spec_.filters.taps() - 1) + 1; }

  void cover(int output, Window& window) const {
    const std::size_t first = packed_index(output, 0, 0);
    if (first >= window.first && first + filter_span() <= window.first + window.floats.size()) return;
    window.first = first;
    window.floats.resize(
        std::min(filter_span() + kFiltersAtOnce, conv::packed_floats(spec_.filters, spec_.layout) - first));
    file_->read(offset_ + first * sizeof(float), std::as_writable_bytes(std::span(window.floats)));
  }

  std::shared_ptr<const InputFile> file_;
  program::WeightSpec spec_;
  std::uint64_t offset_;
};

}  // namespace

graph::ConstantPtr make_packed_constant(std::shared_ptr<const InputFile> file, const graph::Tensor& tensor,
                                        const StoredBlock& block) {
  if (block.spec.encoding != conv::Encoding::float32) return make_narrow_constant(std::move(file), block);
  if (block.spec.layout != conv::Layout::plain) return std::make_shared<UnpackingConstant>(std::move(file), block);
  return onnx::load_if_small(
      onnx::make_raw_constant(std::move(file), block.offset, tensor.type, tensor.shape.element_count()));
}

}  // namespace thimble::model
