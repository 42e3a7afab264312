// What stands behind the public classes that others are made from. A nested class is exported like its owner
// unless it says otherwise.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "streams/own_feed.h"
#include "tasks/plates/plates.h"
#include "tasks/tensors.h"
#include "thimble/plate_reader.h"
#include "thimble/video.h"

namespace thimble {

struct Model::State {
  State(model::NetworkPtr loaded, const tasks::Settings& wanted) : network(std::move(loaded)), settings(wanted) {}

  const model::NetworkPtr network;
  const tasks::Settings settings;
  // Made at the first run, so that a model that is only shared has no threads.
  std::optional<tasks::TensorTask> task;
};

struct __attribute__((visibility("hidden"))) PlateReader::State {
  State(const PlateReaderOptions& options, const tasks::Settings& settings, const ModelOptions& about_detector);

  std::span<const Plate> read(const tasks::PictureSource& source);

  tasks::PlateTask task;
  std::vector<Plate> plates;
};

struct Frame::State {
  streams::KeptFrame kept;
  std::size_t source = 0;
};

struct __attribute__((visibility("hidden"))) Video::State {
  State(const std::vector<std::string>& addresses, const VideoOptions& options);

  // Waits for events, as many as streams::FrameFeed::next_round() gives, and passes their warnings on. Empty once the
  // feed is over.
  std::vector<streams::Event> next_round(std::size_t most);
  // Throws the oldest of the errors that rounds have brought, if any, with its source's name.
  void throw_any_error();
  // The frames of the next round that has any. Empty once the feed is over.
  std::vector<streams::Event> next_frames(std::size_t most);

  const std::vector<streams::Source> sources;
  const std::function<void(std::string_view)> on_warning;
  streams::OwnFeed feed;
  // Each with its source. They wait until what came with them has been given.
  std::deque<std::pair<std::size_t, std::exception_ptr>> errors;
};

}  // namespace thimble
