#include "cuda/entry.h"

#include <exception>

#include "cuda/device_memory.h"
#include "cuda/run/engine.h"

namespace thimble::cuda {
namespace {

// No exception may leave the plug-in.
template <class Action>
auto guarded(engine::PluginHost& host, const Action& action) noexcept -> decltype(action()) {
  try {
    return action();
  } catch (const std::exception& error) {
    host.note_failure(error.what());
    return decltype(action())();
  }
}

engine::Engine* open(engine::PluginHost& host, const engine::EngineRequest& request) noexcept {
  return guarded(
      host, [&] { return make_engine(require(open_device(request.owns_process)), host, request.precision).release(); });
}

engine::Executable* compile(engine::PluginHost& host, engine::Engine& engine, program::Program&& program) noexcept {
  return guarded(host, [&] { return engine.compile(std::move(program)).release(); });
}

void prepare(engine::PluginHost& host, engine::Executable& executable, const plan::Option& option) noexcept {
  guarded(host, [&] { executable.prepare(option); });
}

void run(engine::PluginHost& host, engine::Executable& executable, const engine::Run& what) noexcept {
  guarded(host, [&] { executable.run(what); });
}

int reserve_batch(engine::PluginHost& host, engine::Executable& executable, int pictures) noexcept {
  return guarded(host, [&] { return executable.reserve_batch(pictures); });
}

void compute_batch(engine::PluginHost& host, engine::Executable& executable, int pictures) noexcept {
  guarded(host, [&] { executable.compute_batch(pictures); });
}

}  // namespace
}  // namespace thimble::cuda

const thimble::engine::Plugin thimble_cuda_plugin{
    THIMBLE_VERSION,    thimble::cuda::open,          thimble::cuda::compile,      thimble::cuda::prepare,
    thimble::cuda::run, thimble::cuda::reserve_batch, thimble::cuda::compute_batch};
