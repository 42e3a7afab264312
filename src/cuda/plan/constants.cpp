#include "cuda/plan/constants.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"
#include "cuda/kernels/convolve.h"

namespace thimble::cuda {
namespace {

using Layout = WeightBlock::Layout;

// So that a warp's load of weights takes the fewest lines of the cache.
constexpr std::size_t kBlockAlignment = 128;

std::size_t outputs_of(const WeightBlock& block, int multiple) {
  return round_up(block.sources.back().first_output + block.sources.back().filters.outputs, multiple);
}

// Where the weight for a term of an output is, counted in halves.
std::size_t half_index(std::size_t output, std::size_t term, std::size_t all_terms) {
  constexpr std::size_t kStepTerms = kStepRuns * kOctet;
  const std::size_t step = output / kGroupChannels * (all_terms / kStepTerms) + term / kStepTerms;
  const std::size_t channel = output % kGroupChannels;
  // A product's column 2n + i is channel 2 * product + i of octet n, and four lanes hold a column, one run each.
  const std::size_t product = channel % kOctet / 2;
  const std::size_t column = channel / kOctet * 2 + channel % 2;
  const std::size_t lane = column * kStepRuns + term % kStepTerms / kOctet;
  return ((step * 4 + product) * kLanes + lane) * kOctet + term % kOctet;
}

void pack_dense(const WeightBlock& block, const WeightBlock::Source& source, std::span<const float> values,
                std::byte* packed) {
  const std::size_t filters = source.filters.outputs;
  const std::size_t all_terms = block.terms.size();
  for (std::size_t filter = 0; filter < filters; ++filter) {
    const std::size_t output = source.first_output + filter;
    for (std::size_t term = 0; term < all_terms; ++term) {
      const int own = block.terms[term];
      if (own < 0) continue;
      float weight =
          values[source.is_transposed ? own * filters + filter : filter * source.filters.floats_each() + own];
      if (block.layout == Layout::dense_floats) {
        const std::size_t index =
            (output / kGroupChannels * all_terms + term) * kGroupChannels + output % kGroupChannels;
        reinterpret_cast<float*>(packed)[index] = weight;
        continue;
      }
      if (!source.scales.empty() && weight != 0) weight = std::nearbyint(weight / source.scales[filter]);
      if (std::abs(weight) > kLargestHalf) fail("a weight of {} is too large for half precision; use full", weight);
      reinterpret_cast<std::uint16_t*>(packed)[half_index(output, term, all_terms)] = float_to_float16(weight);
    }
  }
}

void pack_grouped(const conv::Filters& filters, std::span<const float> values, float* packed) {
  const std::size_t line_floats = round_up(filters.outputs, kOctet);
  const float* next = values.data();
  for (int output = 0; output < filters.outputs; ++output) {
    for (int input = 0; input < filters.inputs; ++input) {
      for (int tap = 0; tap < filters.taps(); ++tap)
        packed[(tap * filters.inputs + input) * line_floats + output] = *next++;
    }
  }
}

}  // namespace

std::ptrdiff_t Tables::add_bytes(std::span<const std::byte> bytes) {
  const std::ptrdiff_t offset = std::ssize(bytes_);
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  bytes_.resize(round_up<std::size_t>(bytes_.size(), kVectorBytes));
  return offset;
}

std::ptrdiff_t Tables::add_octets(std::span<const float> values) {
  std::vector<float> padded(values.begin(), values.end());
  padded.resize(round_up<std::size_t>(padded.size(), kOctet));
  return add<float>(padded);
}

std::size_t WeightBlock::bytes() const {
  if (layout == Layout::plain) return sources[0].constant->size_bytes();
  if (layout == Layout::grouped) return sizeof(float) * outputs_of(*this, kOctet) * sources[0].filters.floats_each();
  return (layout == Layout::dense_halves ? 2 : 4) * outputs_of(*this, kGroupChannels) * terms.size();
}

std::vector<std::byte> pack(const WeightBlock& block, ReadWeights read) {
  std::vector<std::byte> packed(block.bytes());
  for (const WeightBlock::Source& source : block.sources) {
    const std::vector<float> values = read(source);
    if (block.layout == Layout::plain) {
      std::ranges::copy(std::as_bytes(std::span(values)), packed.begin());
    } else if (block.layout == Layout::grouped) {
      pack_grouped(source.filters, values, reinterpret_cast<float*>(packed.data()));
    } else {
      pack_dense(block, source, values, packed.data());
    }
  }
  return packed;
}

std::ptrdiff_t Weights::add(WeightBlock block) {
  const auto same = std::ranges::find(blocks_, block);
  if (same != blocks_.end()) return offsets_[same - blocks_.begin()];
  offsets_.push_back(static_cast<std::ptrdiff_t>(bytes_));
  bytes_ += round_up(block.bytes(), kBlockAlignment);
  blocks_.push_back(std::move(block));
  return offsets_.back();
}

}  // namespace thimble::cuda
