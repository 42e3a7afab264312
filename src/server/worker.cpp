#include "server/worker.h"

#include <utility>

#include "base/byte_size.h"
#include "tasks/shapes_json.h"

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
  const char* advice = picture.cost_note().empty() ? "smaller one" : "baseline JPEG";
  throw Refusal(Status::too_large,
                format("this {} of {} x {} takes {} to decode, and the server has {} for that; send a {}",
                       picture.is_progressive() ? "progressive JPEG" : "picture", picture.size().width,
                       picture.size().height, format_byte_size(needed_bytes), format_byte_size(allowed_bytes),
                       picture.is_progressive() ? "baseline one" : advice));
}

void add_shapes(Job& job, const vision::PredictedShapes& shapes) {
  if (shapes.kind() == vision::Shapes::Kind::none) return;
  std::size_t room_bytes = kMostShapeBytes;
  for (std::size_t index = 0; index < job.found.size(); ++index) {
    std::string text;
    bool is_too_long = job.shapes_left_out > 0;
    const auto keep_within_room = [&] {
      is_too_long = is_too_long || text.size() > room_bytes;
      if (is_too_long) text.clear();
    };
    report::JsonWriter json(text);
    if (!is_too_long) tasks::write_shapes(json.begin_object(), shapes, index, keep_within_room);
    keep_within_room();
    job.shapes_left_out += is_too_long ? 1 : 0;
    room_bytes -= text.size();
    if (!is_too_long) job.found[index].shapes = text.substr(1);
  }
}

void find_objects(Job& job, tasks::DetectTask& task, std::size_t decoding_bytes) {
  std::span<const Detection> detections;
  if (job.is_raw) {
    SpooledRows rows(*job.content, job.size);
    detections = task.find(rows, job.confidence);
  } else {
    const media::Picture picture = open_picture(*job.content);
    job.size = picture.size();
    require_room(picture, task.decoding_bytes(picture), decoding_bytes);
    detections = task.find(picture, job.confidence);
  }
  job.found.reserve(detections.size());
  for (const Detection& detection : detections) job.found.push_back({detection});
  if (!job.is_raw) add_shapes(job, task.shapes());
}

void read_plates(Job& job, tasks::PlateTask& task, std::size_t decoding_bytes) {
  const media::Picture picture = open_picture(*job.content);
  job.size = picture.size();
  require_room(picture, task.detect_task().decoding_bytes(picture), decoding_bytes);
  for (const auto& [box, score, reading] : task.find(picture, job.confidence))
    job.found.push_back({{0, score, box.x1, box.y1, box.x2, box.y2}, reading.text, reading.confidence});
}

}  // namespace

void work_on(JobQueue& queue, tasks::Worker& worker, std::size_t decoding_bytes) {
  while (JobPtr job = queue.pop()) {
    const Clock::time_point start = Clock::now();
    try {
      job->detector ? find_objects(*job, worker.detectors[*job->detector], decoding_bytes)
                    : read_plates(*job, *worker.plates, decoding_bytes);
    } catch (const std::exception& error) {
      job->status = status_of(error);
      job->error = error.what();
    }
    job->working_time = Clock::now() - start;
    Mailbox& mailbox = *job->reply_to;
    mailbox.post(std::move(job));
  }
}

}  // namespace thimble::server
