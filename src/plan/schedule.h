// The scheduler puts the bands of all stages in one order, and reads each row's lifetime off it. Every shape is known,
// so it simply simulates a run in integers, with one rule: the next step is a band of the last stage that has enough
// input. Rows are therefore consumed as soon as they can be, the picture is read only when nothing else can move, and
// no row is computed twice. A row is allocated just before the step that writes it, and released after the step that
// leaves it behind the window of its slowest reader.
//
// For example, take a picture P, a 3 x 3 convolution A of it, and another, B, of that, all in bands of one row:
//
//   step       P0  P1  A0  P2  A1  B0  P3  A2  B1  P4  A3  B2 ...
//   releases                   P0          P1  A0      P2  A1
//
// B0 needs A0 and A1, so it comes as soon as A1 exists. From then on the pattern repeats, and each layer holds two
// rows between its steps and three during one, however tall the picture is. If B also added P, as a residual block
// does, P1 would have to stay until B1. That is why skip connections set the size of the arena.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "plan/dataflow.h"

namespace thimble::plan {

// How one stage is run.
struct StagePlan {
  int method = 0;     // An index into the stage's methods. The scheduler does not look at it.
  int band_rows = 1;  // The usual height of a step. One can be as low as half of it, and the last half as tall again.
  int row_multiple = 1;        // Within an image, steps start at multiples of this.
  std::size_t read_bytes = 0;  // Weights that are read into the arena for each step, and released after it.
};

struct Step {
  int stage = 0;
  conv::Rows rows;
};

// Told of everything in the order of the run. Rows are indices into the row table, all of one buffer.
class ScheduleObserver {
 public:
  virtual ~ScheduleObserver() = default;
  virtual void allocate(const program::Buffer& buffer, conv::Rows rows) = 0;
  virtual void step(const Step& step) = 0;
  virtual void release(const program::Buffer& buffer, conv::Rows rows) = 0;
};

// Holds who reads and writes what, so that many schedules of a program can be tried.
class Scheduler {
 public:
  // `flow` must outlive this.
  explicit Scheduler(const Dataflow& flow);

  void simulate(std::span<const StagePlan> plans, ScheduleObserver& observer) const;

 private:
  class Simulation;

  struct Reader {
    int stage;
    const Read* read;
  };
  struct BufferLinks {
    std::vector<Reader> readers;
    int writers = 0;
  };
  struct StageLinks {
    std::vector<int> read_buffers;  // One for each of its reads.
    std::vector<int> written_buffers;
  };

  const Dataflow& flow_;
  std::vector<BufferLinks> buffers_;
  std::vector<StageLinks> stages_;
};

}  // namespace thimble::plan
