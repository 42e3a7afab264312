// What stands behind a ConvAlgorithm. Only a Plan reads or writes the input, the output and the workspace, so another
// library can add methods whose memory is on another device.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "base/thread_pool.h"
#include "convlib/geometry.h"

namespace thimble::convlib {

inline constexpr std::size_t kWorkspaceAlignment = 64;

struct Call {
  const float* input = nullptr;
  float* output = nullptr;
  std::byte* workspace = nullptr;  // Aligned to kWorkspaceAlignment.
  ThreadPool& pool;
};

// A method on one shape and number of threads. It is cheap to make: nothing large is allocated before prepare().
class Plan {
 public:
  Plan() = default;
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  virtual ~Plan() = default;

  virtual std::size_t workspace_bytes() const = 0;
  virtual std::size_t weight_bytes() const = 0;
  // On one thread, in the units of conv/cost.h.
  virtual double cost_ns() const = 0;

  virtual void prepare(const float* weights, std::span<const float> bias) = 0;
  virtual void run(const Call& call) = 0;
};

struct Method {
  const char* name;
  // Null if the shape is not supported.
  std::unique_ptr<Plan> (*plan)(const Geometry& geometry, int threads);
};

extern const Method kDirect;
extern const Method kWinograd2;
extern const Method kWinograd4;
extern const Method kMec;
extern const Method kPlain;

// Writing a lowered matrix and reading it back.
inline double lowering_ns(double runs, double bytes) { return runs * 4 + bytes * 0.04; }

}  // namespace thimble::convlib
