#include "server/worker.h"

#include <utility>

#include "base/byte_size.h"

namespace thimble::server {
namespace {

class SpooledRows final : public RowSource {
 public:
  SpooledRows(const Spool& spool, vision::Size size)
      : spool_(spool), size_(size), row_(3 * static_cast<std::size_t>(size.width)) {}

  int width() const override { return size_.width; }
  int height() const override { return size_.height; }
  const std::uint8_t* row(int y) override {
    spool_.read(static_cast<std::size_t>(y) * row_.size(), std::as_writable_bytes(std::span(row_)));
    return row_.data();
  }

 private:
  const Spool& spool_;
  const vision::Size size_;
  std::vector<std::uint8_t> row_;
};

media::Picture open_picture(const Spool& spool) {
  if (spool.file() != nullptr) return media::Picture(spool.file()->path());
  return media::Picture(spool.memory());
}

void require_room(const media::Picture& picture, std::size_t needed_bytes, std::size_t allowed_bytes) {
  if (needed_bytes <= allowed_bytes) return;
  throw Refusal(Status::too_large,
                format("this {} of {} x {} takes {} to decode, and the server has {} for that; send a {}",
                       picture.is_progressive() ? "progressive JPEG" : "picture", picture.size().width,
                       picture.size().height, format_byte_size(needed_bytes), format_byte_size(allowed_bytes),
                       picture.is_progressive() ? "baseline one" : "smaller one"));
}

pipeline::Settings with_choice(pipeline::Settings settings, const DetectorModel& model) {
  settings.choice = model.choice;
  return settings;
}

}  // namespace

Worker::Worker(const Models& models, const pipeline::Settings& settings) : models_(models) {
  for (const DetectorModel& model : models.detectors)
    detectors_.emplace_back(model.network, with_choice(settings, model), model.options);
  if (const auto& plates = models.plates) {
    plates_.emplace(plates->detector.network, plates->reader, with_choice(settings, plates->detector),
                    pipeline::PlateOptions{plates->detector.options, plates->reader_options});
  }
}

void Worker::warm_up() {
  const std::uint8_t grey = 114;
  const PixelView pixel{&grey, 1, 1, 0, PixelFormat::grey};
  for (pipeline::ObjectFinder& finder : detectors_) finder.find(pixel);
  if (!plates_) return;
  plates_->find(pixel);
  plates_->detector().runner().session().settings().companion->prepare(0);
}

void Worker::serve(JobQueue& queue, std::size_t decoding_bytes) {
  while (JobPtr job = queue.pop()) {
    const Clock::time_point start = Clock::now();
    try {
      job->detector ? find_objects(*job, decoding_bytes) : read_plates(*job, decoding_bytes);
    } catch (const std::exception& error) {
      job->status = status_of(error);
      job->error = error.what();
    }
    job->working_time = Clock::now() - start;
    Mailbox& mailbox = *job->reply_to;
    mailbox.post(std::move(job));
  }
}

void Worker::find_objects(Job& job, std::size_t decoding_bytes) {
  pipeline::ObjectFinder& finder = detectors_[*job.detector];
  finder.set_confidence(job.confidence.value_or(models_.detectors[*job.detector].options.confidence));
  std::span<const Detection> detections;
  if (job.is_raw) {
    SpooledRows rows(*job.content, job.size);
    detections = finder.find(rows);
  } else {
    const media::Picture picture = open_picture(*job.content);
    job.size = picture.size();
    require_room(picture, picture.decoding_bytes(finder.runner().letterbox_for(job.size)), decoding_bytes);
    detections = finder.find(picture);
  }
  job.found.reserve(detections.size());
  for (const Detection& detection : detections) job.found.push_back({detection});
}

void Worker::read_plates(Job& job, std::size_t decoding_bytes) {
  plates_->detector().set_confidence(job.confidence.value_or(models_.plates->detector.options.confidence));
  const media::Picture picture = open_picture(*job.content);
  job.size = picture.size();
  require_room(picture, plates_->reading_bytes(picture, 0) - plates_->reading_bytes(), decoding_bytes);
  for (const auto& [box, score, reading] : plates_->find(picture))
    job.found.push_back({{0, score, box.x1, box.y1, box.x2, box.y2}, reading.text, reading.confidence});
}

}  // namespace thimble::server
