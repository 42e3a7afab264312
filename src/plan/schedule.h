// Puts the bands of all stages in one order, by simulating a run in integers, and reads each row's lifetime off it.
// The next step is always a band of the last stage that has enough input. So rows are consumed as soon as they can
// be, and the picture is read only when nothing else can move.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "plan/program.h"

namespace thimble::plan {

// How a stage is run.
struct Pace {
  int variant = 0;
  int band_rows = 1;  // A step takes about this many: from half as many to, at the end, half as many again.
};

struct Step {
  int stage = 0;
  conv::Rows rows;
};

// Told of everything in the order of the run. Rows are indices into the row table, all of one buffer.
class ScheduleObserver {
 public:
  virtual ~ScheduleObserver() = default;
  virtual void allocate(const Buffer& buffer, conv::Rows rows) = 0;
  virtual void step(const Step& step) = 0;
  virtual void release(const Buffer& buffer, conv::Rows rows) = 0;
};

// Holds who reads and writes what, so that many schedules of a program can be tried.
class Scheduler {
 public:
  explicit Scheduler(const Program& program);

  void simulate(std::span<const Pace> paces, ScheduleObserver& observer) const;

 private:
  class Simulation;

  struct Reader {
    int stage;
    const ops::Read* read;
  };
  struct BufferLinks {
    std::vector<Reader> readers;
    int writers = 0;
  };
  struct StageLinks {
    std::vector<int> read_buffers;  // One for each of its reads.
    std::vector<int> written_buffers;
  };

  const Program& program_;
  std::vector<BufferLinks> buffers_;
  std::vector<StageLinks> stages_;
};

}  // namespace thimble::plan
