#include "plan/prices.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace thimble::plan {
namespace {

// The price of a byte, in nanoseconds, at band level 1. Each further level halves it.
constexpr double kDearestByteNs = 2;
constexpr double kDearestStreamingByteNs = 16;
constexpr int kMostBandDoublings = 24;

}  // namespace

double byte_price_ns(int band_level, bool streams) {
  THIMBLE_CHECK(band_level >= 0 && band_level < kBandLevels);
  if (band_level == 0) return HUGE_VAL;
  if (band_level == kBandLevels - 1) return 0;
  return std::ldexp(streams ? kDearestStreamingByteNs : kDearestByteNs, 1 - band_level);
}

Prices::Prices(const Workload& workload, PriceOfBlock price_of) : workload_(workload) {
  THIMBLE_CHECK(workload.methods.size() == workload.flow.stages.size());
  stages_.reserve(workload.methods.size());
  for (const std::vector<Method>& methods : workload.methods) {
    StagePrices stage{workload.flow.traffic_per_row(stages_.size())};
    stage.methods.reserve(methods.size());
    for (const Method& method : methods) {
      THIMBLE_CHECK(methods.size() == 1 || method.weights.size() == 1);
      stage.methods.push_back(bytes_of(method, price_of));
    }
    THIMBLE_CHECK(!methods.empty() && stage.methods[0]);
    stages_.push_back(std::move(stage));
  }
  add_up_leanest(price_of);
}

std::optional<Prices::MethodBytes> Prices::bytes_of(const Method& method, PriceOfBlock price_of) {
  MethodBytes bytes;
  for (const program::WeightSpec& spec : method.weights) {
    const std::optional<BlockPrice> price = price_of(spec);
    if (!price) return std::nullopt;
    bytes.resident += price->resident_bytes;
    bytes.read += price->read_bytes;
    if (price->read_bytes == 0) bytes.kept += price->resident_bytes;
  }
  return bytes;
}

// Stages that share a block pay for it once. Filters of several taps are the exception: an upgrade is priced as
// replacing its stage's block, which is only true if each stage has paid for one.
void Prices::add_up_leanest(PriceOfBlock price_of) {
  std::vector<program::WeightSpec> specs = workload_.weights_of(std::vector<StagePlan>(stages_.size()));
  std::ranges::stable_sort(specs, {}, &program::WeightSpec::tensor);
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (i > 0 && specs[i] == specs[i - 1] && specs[i].filters.taps() == 1) continue;
    const BlockPrice price = price_of(specs[i]).value();
    leanest_resident_bytes_ += price.resident_bytes;
    if (price.read_bytes == 0) leanest_streaming_bytes_ += price.resident_bytes;
  }
}

std::optional<std::size_t> Prices::kept_bytes(int stage, Way way) const {
  const std::optional<MethodBytes>& bytes = stages_[stage].methods[way.method];
  if (!bytes) return std::nullopt;
  return way.streams ? bytes->kept : bytes->resident;
}

StagePlan Prices::stage_plan(int stage, Way way, double byte_ns) const {
  const std::size_t read_bytes = way.streams ? stages_[stage].methods[way.method].value().read : 0;
  const int rows = workload_.flow.stages[stage].rows();
  int band = byte_ns > 0 ? 1 : rows;
  if (byte_ns > 0 && std::isfinite(byte_ns)) {
    const double overhead = workload_.step_overhead_ns(workload_.methods[stage][way.method], read_bytes);
    const double best = std::sqrt(rows * overhead / (byte_ns * static_cast<double>(stages_[stage].row_traffic)));
    // The nearest power of two, so that one stage's band is a whole number of the next one's.
    band = 1 << std::clamp(std::ilogb(best * std::sqrt(2.0)), 0, kMostBandDoublings);
    if (band + band / 2 >= rows) band = rows;
  }
  return workload_.stage_plan(stage, way.method, band, read_bytes);
}

double Prices::time_ns(int stage, Way way, double byte_ns) const {
  return workload_.stage_ns(stage, stage_plan(stage, way, byte_ns), stages_[stage].row_traffic);
}

}  // namespace thimble::plan
