// What each way of running a stage costs in time and in weights, at each band level.
//
// The band level sets a price on memory, in nanoseconds a byte, and halves it with each notch. A stage of R rows that
// costs S for each step and moves B bytes for each row then takes the band b that minimises
//
//   R / b * S  +  price * b * B,    which is    b = sqrt(R * S / (price * B)).
//
// For example, with 160 rows, 2,000 ns a step and 40,000 bytes a row, b is 2 at level 1 (2 ns a byte) and 8 at level 5.
// So wide early layers keep to a few rows, while deep ones, which fetch large weights at each step, soon run whole.
// Reading streamed weights is part of S, so a stage that streams gets taller bands, and reads them less often.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "plan/workload.h"

namespace thimble::plan {

inline constexpr int kBandLevels = 14;

// The price of a byte. It is infinite at the first level, where every band is one row, and 0 at the last. Steps that
// read their weights cost far more, so for a plan that streams, the levels start from a higher price.
double byte_price_ns(int band_level, bool streams);

struct BlockPrice {
  std::size_t resident_bytes = 0;  // What it adds to the resident set, if it is kept.
  std::size_t read_bytes = 0;      // What it takes in the arena if it is streamed instead. 0 if it cannot be.
};

// Nothing for a block that cannot be had.
using PriceOfBlock = FunctionRef<std::optional<BlockPrice>(const program::WeightSpec&)>;

struct Way {
  int method = 0;
  bool streams = false;  // Those of its blocks that can be.

  bool operator==(const Way&) const = default;
};

class Prices {
 public:
  // `workload` must outlive this. The blocks of each stage's first method can be had.
  Prices(const Workload& workload, PriceOfBlock price_of);

  const Workload& workload() const { return workload_; }
  int stage_count() const { return static_cast<int>(stages_.size()); }
  bool can_stream() const { return leanest_bytes(true) < leanest_bytes(false); }

  // The weights that stay in memory when each stage takes its first method.
  std::size_t leanest_bytes(bool streams) const { return streams ? leanest_streaming_bytes_ : leanest_resident_bytes_; }
  // Those of one stage. Nothing if it cannot run that way.
  std::optional<std::size_t> kept_bytes(int stage, Way way) const;

  StagePlan stage_plan(int stage, Way way, double byte_ns) const;
  double time_ns(int stage, Way way, double byte_ns) const;

 private:
  struct MethodBytes {
    std::size_t resident = 0;  // All of its blocks.
    std::size_t kept = 0;      // Those that cannot be streamed,
    std::size_t read = 0;      // and the others.
  };
  struct StagePrices {
    std::size_t row_traffic;
    std::vector<std::optional<MethodBytes>> methods;
  };

  static std::optional<MethodBytes> bytes_of(const Method& method, PriceOfBlock price_of);
  void add_up_leanest(PriceOfBlock price_of);

  const Workload& workload_;
  std::vector<StagePrices> stages_;
  std::size_t leanest_resident_bytes_ = 0;
  std::size_t leanest_streaming_bytes_ = 0;
};

}  // namespace thimble::plan
