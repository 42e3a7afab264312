// The events that several cameras have waiting, with their frames put through a network as one batch.
#pragma once

#include <span>

#include "base/function_ref.h"
#include "streams/frame_feed.h"
#include "tasks/picture_task.h"

namespace thimble::streams {

// Calls `take` for each event of a FrameFeed::next_round(). The picture is the event's frame as it must be given to
// the task, and is null if it has none. Those without come first, since they need not wait for the network.
void take_round(tasks::PictureTask& task, std::span<Event> round,
                FunctionRef<void(Event& event, const tasks::PictureSource* picture)> take);

}  // namespace thimble::streams
