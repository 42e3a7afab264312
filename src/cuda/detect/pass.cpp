#include "cuda/detect/pass.h"

#include <algorithm>

namespace thimble::cuda {
namespace {

std::size_t aligned(std::size_t bytes) { return round_up(bytes, Device::kAlignment); }

}  // namespace

Contents Pass::take_contents() {
  contents_.tables.resize(aligned(contents_.tables.size()));
  contents_.tensor_bytes = placement_.extent();
  return std::move(contents_);
}

const float* Pass::filters(const program::WeightSpec& spec) {
  THIMBLE_CHECK(spec.encoding == conv::Encoding::float32);
  auto found = std::ranges::find(contents_.filters, spec, &Contents::Filters::spec);
  if (found == contents_.filters.end()) {
    found = contents_.filters.insert(found, {spec, contents_.filter_bytes});
    contents_.filter_bytes += aligned(sizeof(float) * spec.filters.outputs * spec.filters.floats_each());
  }
  return reinterpret_cast<const float*>(regions_.filters + found->offset);
}

Address Pass::add_table(std::span<const std::byte> bytes) {
  const std::size_t offset = round_up(contents_.tables.size(), sizeof(float));
  contents_.tables.resize(offset + bytes.size());
  std::ranges::copy(bytes, contents_.tables.data() + offset);
  return regions_.tables + offset;
}

Address Pass::take(std::size_t bytes) { return regions_.tensors + placement_.allocate(aligned(bytes)); }

void Pass::give_back(Address start, std::size_t bytes) { placement_.release(start - regions_.tensors, aligned(bytes)); }

void Pass::store(const conv::View& output) {
  Stored& stored = stored_[program_.buffers.index_of(output.segments[0].first_row)];
  stored.height = output.height;
  stored.row_floats = std::ptrdiff_t{output.width} * output.channels;
  stored.start = take(stored.bytes());
}

void Pass::drop(const program::Buffer& buffer) {
  const Stored& stored = stored_[program_.buffers.index_of(buffer.first_row)];
  give_back(stored.start, stored.bytes());
}

std::vector<Image> Pass::parts_of(const conv::View& view) const {
  std::vector<Image> parts;
  conv::for_each_segment(view, 0, view.channels, [&](const conv::Segment& segment, int first_channel) {
    const int buffer = program_.buffers.index_of(segment.first_row);
    const Stored& stored = stored_[buffer];
    const int row = segment.first_row - program_.buffers[buffer].first_row;
    if (row >= stored.height) fail("the GPU computes only the first image of a batch, and this model reads another");
    THIMBLE_CHECK(segment.element.is<float>());
    float* data = advanced(reinterpret_cast<float*>(stored.start + segment.offset_bytes), row * stored.row_floats);
    parts.push_back({data, view.height, view.width, segment.channels, segment.row_step * stored.row_floats,
                     segment.pixel_stride<float>(), segment.shift_y, segment.shift_x, first_channel});
  });
  return parts;
}

}  // namespace thimble::cuda
