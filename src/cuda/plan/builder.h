// What turning one task into launches has to hand: where its tensors are, scratch memory, and the constants so far.
#pragma once

#include <span>
#include <vector>

#include "cuda/kernels/launch.h"
#include "cuda/plan/constants.h"
#include "cuda/plan/storage.h"
#include "engine/plugin.h"
#include "plan/placement.h"

namespace thimble::cuda {

class Builder {
 public:
  Builder(const program::Program& program, const Storage& storage, engine::PluginHost& host)
      : program_(program), storage_(storage), host_(host), offsets_(storage.buffers.size()) {}

  const graph::Graph& graph() const { return program_.graph; }
  engine::PluginHost& host() const { return host_; }

  // The arena.
  void place(int block);
  void drop(int block);
  std::size_t offset_of(int block) const { return offsets_[block]; }
  // It lasts until drop_scratch().
  std::size_t take_scratch(std::size_t bytes);
  void drop_scratch();
  std::size_t live_bytes() const { return live_bytes_; }
  std::size_t arena_bytes() const { return placement_.extent(); }

  // Tensors that have been placed, as kernels see them.
  const Stored& stored(int row) const { return storage_.buffers[program_.buffers.index_of(row)]; }
  std::ptrdiff_t whole(int row) const { return static_cast<std::ptrdiff_t>(offsets_[stored(row).block]); }
  Address operand(const program::Operand& operand);
  Output output_of(const conv::View& image) const;
  std::vector<Part> parts_of(const conv::View& view) const;
  View view_of(const conv::View& view) { return view_of(parts_of(view), view); }
  View view_of(std::span<const Part> parts, const conv::View& extents);
  Target target(const Output& output, const conv::View& extents, std::span<const program::Elementwise> steps);

  Tables tables;
  Weights weights;
  std::vector<Kernel> kernels;

 private:
  std::size_t take(std::size_t bytes);
  void give_back(std::size_t offset, std::size_t bytes);
  Step step_of(const program::Elementwise& step);

  const program::Program& program_;
  const Storage& storage_;
  engine::PluginHost& host_;
  plan::Placement placement_;
  std::vector<std::size_t> offsets_;
  std::vector<std::pair<std::size_t, std::size_t>> scratch_;  // Offsets and bytes.
  std::size_t live_bytes_ = 0;
};

}  // namespace thimble::cuda
