#include "streams/round.h"

#include <vector>

namespace thimble::streams {

void take_round(tasks::PictureTask& task, std::span<Event> round,
                FunctionRef<void(Event& event, const tasks::PictureSource* picture)> take) {
  std::vector<Event*> with_frames;
  std::vector<tasks::PictureSource> pictures;
  for (Event& event : round) {
    if (event.frame) {
      with_frames.push_back(&event);
      pictures.emplace_back(*event.frame);
    } else {
      take(event, nullptr);
    }
  }
  task.run_in_batches(pictures, [&](std::size_t index) {
    take(*with_frames[index], &pictures[index]);
    with_frames[index]->frame.reset();  // Its decoder may be waiting for it.
  });
}

}  // namespace thimble::streams
