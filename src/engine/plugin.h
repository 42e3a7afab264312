// An engine in a plug-in. It is an ordinary Engine in there, but the program and the plug-in each have a C++ runtime of
// their own, and an exception that passed from one into the other would end the process. So the calls that can
// throw go in through Plugin, those that come back out go through PluginHost, and each side catches its own:
//
//   program    executable->run(run)  ->  Plugin::run()
//   plug-in                                executable->run(run)  ->  PluginHost::read_row()
//   program                                                            picture.row() throws; the host keeps it
//   plug-in                                gets null and throws; Plugin::run() catches that
//   program    throws what the host kept
//
// The interface's other functions throw no Error, and are called directly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/cpu_stages.h"
#include "engine/engine.h"
#include "thimble/precision.h"

namespace thimble::engine {

// What the program does for a plug-in. It keeps the first failure of a call, and throws it when that call returns.
class PluginHost {
 public:
  // The CPU's, for what is computed on the host.
  virtual const kernels::KernelSet& kernels() const noexcept = 0;

  // Null, or false, on failure.
  virtual const std::uint8_t* read_row(RowSource& picture, int y) noexcept = 0;
  virtual bool read_constant(const graph::Constant& constant, std::span<std::byte> all) noexcept = 0;
  // Leaves `scales` empty unless the filters are stored in 8 bits, with a scale for each.
  virtual bool read_filter_scales(const graph::Graph& graph, const program::WeightSpec& spec,
                                  std::vector<float>& scales) noexcept = 0;
  // The caller owns the result.
  virtual CpuStages* make_stages(const program::Program& program, std::span<const std::size_t> stages) noexcept = 0;
  virtual bool run_stage(CpuStages& stages, std::size_t stage, const HostTensors& tensors, const Run& run) noexcept = 0;

  // Becomes an Error.
  virtual void note_failure(const char* message) noexcept = 0;

 protected:
  ~PluginHost() = default;
};

struct EngineRequest {
  Precision precision = Precision::full;
  bool owns_process = false;  // Whether it may change how the device's driver behaves for all of the process.
};

// What the plug-in exports. Each function notes its failure with the host, and the caller owns what it returns.
struct Plugin {
  const char* version;
  Engine* (*open)(PluginHost& host, const EngineRequest& request) noexcept;
  Executable* (*compile)(PluginHost& host, Engine& engine, program::Program&& program) noexcept;
  void (*prepare)(PluginHost& host, Executable& executable, const plan::Option& option) noexcept;
  void (*run)(PluginHost& host, Executable& executable, const Run& run) noexcept;
  int (*reserve_batch)(PluginHost& host, Executable& executable, int pictures) noexcept;
  void (*compute_batch)(PluginHost& host, Executable& executable, int pictures) noexcept;
};

// The plug-in's engine, as one that throws like any other.
std::unique_ptr<Engine> open_engine(const Plugin& plugin, const EngineRequest& request, MakeCpuStages make_cpu_stages);

}  // namespace thimble::engine
