#include "cuda/entry.h"

#include <exception>

#include "cuda/detect/engine.h"
#include "cuda/device_memory.h"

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

engine::Engine* open(engine::PluginHost& host) noexcept {
  return guarded(host, [&] { return make_engine(require(open_device(true)), host).release(); });
}

engine::Executable* compile(engine::PluginHost& host, engine::Engine& engine, program::Program&& program,
                            const engine::BoxRules& rules) noexcept {
  return guarded(host, [&] { return engine.compile(std::move(program), rules).release(); });
}

void prepare(engine::PluginHost& host, engine::Executable& executable, const plan::Option& option) noexcept {
  guarded(host, [&] { executable.prepare(option); });
}

void run(engine::PluginHost& host, engine::Executable& executable, const engine::Run& what) noexcept {
  guarded(host, [&] { executable.run(what); });
}

}  // namespace
}  // namespace thimble::cuda

const thimble::engine::Plugin thimble_cuda_plugin{THIMBLE_VERSION, thimble::cuda::open, thimble::cuda::compile,
                                                  thimble::cuda::prepare, thimble::cuda::run};
