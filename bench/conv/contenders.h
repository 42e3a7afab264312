// thimble's algorithms and oneDNN behind one interface, so that one loop can time them in turn.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "thimble/conv.h"

namespace thimble::bench {

struct Operands {
  ConvShape shape;
  int threads = 1;
  std::span<float> input;
  std::span<float> weights;
  std::span<float> output;
  std::span<std::byte> workspace;
};

class Contender {
 public:
  virtual ~Contender() = default;

  virtual std::size_t workspace_bytes() const = 0;
  virtual std::size_t weight_bytes() const = 0;
  // All that is timed.
  virtual void run() = 0;
  // Puts the last run's result in Operands::output, if it is not there yet.
  virtual void deliver() {}
};

// The public ones, and MEC with each batch form forced.
std::vector<ConvAlgorithm> all_algorithms();

std::unique_ptr<Contender> make_contender(ConvAlgorithm algorithm, const Operands& operands);

// Throws in a build without oneDNN.
std::unique_ptr<Contender> make_onednn(const Operands& operands);
std::string onednn_version();

}  // namespace thimble::bench
