// An engine is a device that runs programs: the CPU, or the GPU of the CUDA plug-in. Everything above this interface
// is written once for all of them. Set-up is a straight line, and nothing calls back:
//
//   executable = engine.compile(program, rules);   // Reads no weights and makes no arena.
//   option = executable->best_within(bytes, 0);    // The ledger asks this. A pure function of the program.
//   executable->prepare(*option);                  // Loads the weights and makes the arena.
//   executable->run({.picture = &rows, ...});      // Allocates nothing on the CPU.
//
// An engine that gains by batches also takes a run of several pictures in three parts:
//
//   count = executable->reserve_batch(waiting);
//   executable->run({.part = Run::Part::load, .slot = i, .picture = ...});       // For each i below count.
//   executable->compute_batch(count);
//   executable->run({.part = Run::Part::finish, .slot = i, .candidates = ...});  // Each with its own rules.
//
// An engine never sees a budget and never words a refusal: it says what each option takes, and is told which to use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/row_source.h"
#include "engine/plan_report.h"
#include "ops/operator.h"
#include "plan/option.h"
#include "program/program.h"
#include "vision/letterbox.h"
#include "vision/nms.h"

namespace thimble::video {
struct Frame;
}

namespace thimble::engine {

// Which of a head's predictions become boxes.
struct BoxRules {
  float confidence = 0.25F;  // A score must exceed it.
  bool every_class = false;  // A box for each class that passes, not only for the best.
  std::vector<int> classes;  // In ascending order. All if empty.
  std::size_t most_candidates = 0;
  vision::NmsOptions nms;
};

// Takes an image's rows as they are made, from the top, on the calling thread. Channels are innermost.
class RowSink {
 public:
  virtual ~RowSink() = default;
  virtual void take(int y, std::span<const float> row) = 0;
};

// What one run reads and writes. A program uses only the parts that its program::Boundary names.
struct Run {
  enum class Part {
    whole,
    load,    // Only takes the picture, into a slot of a batch.
    finish,  // Only gives the results of a slot that has been computed.
  };
  Part part = Part::whole;
  int slot = 0;

  std::span<const void* const> tensors;  // A row-major tensor for each of the graph's inputs.

  RowSource* picture = nullptr;  // Already fitted to the network's input.
  // Where the source lies in `picture`, if the rest is plain padding, whose equal rows an engine may compute once.
  const vision::Letterbox* letterbox = nullptr;
  // The source itself, if it is a frame. An engine that can resize it reads this and `letterbox`, and not `picture`.
  const video::Frame* frame = nullptr;

  // Gets the boxes that pass the rules, in pixels of the network's input. The caller suppresses them.
  vision::CandidateList* candidates = nullptr;
  const BoxRules* rules = nullptr;

  RowSink* rows = nullptr;

  std::span<double> stage_ns;  // If not empty, each stage's time is added to its entry.
};

// A program as one engine runs it. For one thread at a time. It must not outlive its engine.
class Executable {
 public:
  virtual ~Executable() = default;

  virtual const program::Program& program() const = 0;
  // Roughly what the program and this object take on the host's heap. It errs on the high side.
  virtual std::size_t heap_bytes() const = 0;

  virtual plan::Option smallest() const = 0;
  // The smallest that keeps all of its weights in memory. Other options can stream them from the model's file.
  virtual plan::Option smallest_resident() const { return smallest(); }
  // Of the options that fit and are no more than `slack` (a fraction) slower than the fastest of them, the smallest.
  virtual std::optional<plan::Option> best_within(std::size_t bytes, double slack) const = 0;
  virtual std::optional<plan::Option> best_resident_within(std::size_t bytes, double slack) const {
    return best_within(bytes, slack);
  }
  // The option with these dials, each held to its range.
  virtual plan::Option option_at(plan::Dials dials) const = 0;
  // The options that some number of bytes would get, smallest first.
  virtual std::vector<plan::Option> frontier() const = 0;
  virtual PlanReport report(const plan::Option& option) const = 0;

  // Replaces whichever option of this engine was prepared. Weights that the two have in common are not loaded again,
  // and the others go before the new ones come. Throws Error, and then none is prepared.
  virtual void prepare(const plan::Option& option) = 0;

  // Only while this is the executable that was prepared last.
  virtual void run(const Run& run) = 0;
  // One of the graph's outputs, until the next run. It can be an input's own memory.
  virtual ops::TensorRef output(std::size_t index) const = 0;

  // Makes room for as many of these pictures as the spare bytes allow, and returns that number. 1 means no batch.
  virtual int reserve_batch(int /*pictures*/) { return 1; }
  // The first slots, which have been loaded.
  virtual void compute_batch(int /*pictures*/) {}
  // The slots that can be finished. None after any other kind of run, or after the arena has been released.
  virtual int computed_slots() const { return 0; }
};

// What an engine holds now.
struct Usage {
  std::size_t weight_bytes = 0;
  std::size_t arena_bytes = 0;      // All else. 0 when nothing is prepared.
  std::size_t resident_frames = 0;  // So far, the frames that were on the device already.
  bool is_recorded = false;         // Whether a run's launches are now replayed.
  // At most what the device's driver took of its memory to start. It includes what others held on a card by then.
  std::size_t context_bytes = 0;
  double device_ns = 0;  // Of the last run or batch, by the device's clock: from the fitted input to the last layer.
};

// It serves one network, and has at most one option prepared. Destroying the prepared executable releases its arena.
class Engine {
 public:
  virtual ~Engine() = default;

  // Such as "avx2, 2 threads" or "NVIDIA Orin".
  virtual std::string description() const = 0;
  // What the device has free, and nothing if it computes in the process's own memory.
  virtual std::optional<std::size_t> free_device_bytes() const = 0;

  virtual std::unique_ptr<Executable> compile(program::Program program) = 0;

  // What a run may take on the device beyond the prepared option, for batches and for whole frames to resize there.
  // A frame that would need more is read through Run::picture. Unbounded until this is called.
  virtual void allow_spare_bytes(std::size_t /*bytes*/) {}

  // Frees the arena. The weights stay, for the next prepare().
  virtual void release() = 0;
  virtual Usage usage() const = 0;
};

}  // namespace thimble::engine
