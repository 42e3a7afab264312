// What stands behind the public classes that others are made from. A nested class is exported like its owner
// unless it says otherwise.
#pragma once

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

  // Waits for an event, and passes its warning on. Nothing once the feed is over.
  std::optional<streams::Event> next_event();
  // If the event has an error, throws it with the source's name.
  void throw_any_error(const streams::Event& event) const;

  const std::vector<streams::Source> sources;
  const std::function<void(std::string_view)> on_warning;
  streams::OwnFeed feed;
};

}  // namespace thimble
