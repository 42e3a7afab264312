#include "server/worker.h"

#include <algorithm>
#include <utility>

#include "base/byte_size.h"
#include "tasks/shapes_json.h"

namespace thimble::server {
namespace {

// By all workers together. Each may open a file, and every descriptor must stay in reach of select().
constexpr std::size_t kMostJobsInWork = 128;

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

// A job's picture, with its header read. It borrows the job's content.
class JobPicture {
 public:
  JobPicture(Job& job, const tasks::DetectTask& task, std::size_t decoding_bytes) {
    const Spool& spool = job.content.value();
    if (job.is_raw) {
      rows_.emplace(spool, job.size);
      return;
    }
    const media::Picture& picture =
        spool.file() != nullptr ? encoded_.emplace(spool.file()->path()) : encoded_.emplace(spool.memory());
    job.size = picture.size();
    require_room(picture, task.decoding_bytes(picture), decoding_bytes);
  }

  tasks::PictureSource source() { return rows_ ? tasks::PictureSource(*rows_) : encoded_.value(); }

 private:
  std::optional<SpooledRows> rows_;
  std::optional<media::Picture> encoded_;
};

void find_objects(Job& job, tasks::DetectTask& task, const tasks::PictureSource& picture) {
  const std::span<const Detection> detections = task.find(picture, job.confidence);
  job.found.reserve(detections.size());
  for (const Detection& detection : detections) job.found.push_back({detection});
  if (!job.is_raw) add_shapes(job, task.shapes());
}

void read_plates(Job& job, tasks::PlateTask& task, const tasks::PictureSource& picture) {
  for (const auto& [box, score, reading] : task.find(picture, job.confidence))
    job.found.push_back({{0, score, box.x1, box.y1, box.x2, box.y2}, reading.text, reading.confidence});
}

// A failure is the job's alone.
bool attempt(Job& job, FunctionRef<void()> work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    job.status = status_of(error);
    job.error = error.what();
    return false;
  }
}

tasks::DetectTask& task_for(const Job& job, tasks::Worker& worker) {
  return job.detector ? worker.detectors[*job.detector] : worker.plates.value().detect_task();
}

// They are all for one network. Each goes to `send_back` as soon as it is done.
void work_on_all(std::span<JobPtr> jobs, tasks::Worker& worker, std::size_t decoding_bytes,
                 FunctionRef<void(JobPtr)> send_back) {
  tasks::DetectTask& task = task_for(*jobs[0], worker);
  std::vector<JobPtr> sound;
  std::vector<std::unique_ptr<JobPicture>> pictures;
  std::vector<tasks::PictureSource> sources;
  for (JobPtr& job : jobs) {
    if (attempt(*job, [&] { pictures.push_back(std::make_unique<JobPicture>(*job, task, decoding_bytes)); })) {
      sources.push_back(pictures.back()->source());
      sound.push_back(std::move(job));
    } else {
      send_back(std::move(job));
    }
  }
  task.run_in_batches(sources, [&](std::size_t index) {
    Job& job = *sound[index];
    attempt(job, [&] {
      job.detector ? find_objects(job, task, sources[index]) : read_plates(job, worker.plates.value(), sources[index]);
    });
    pictures[index].reset();
    send_back(std::move(sound[index]));
  });
}

}  // namespace

void post_gpu_use(Service& service, tasks::Worker& worker, std::size_t number) {
  if (!worker.detectors[0].session().context().has_device()) return;
  GpuBoard::Entry entry{worker.gpu_use()};
  for (const tasks::DetectTask* detector : worker.all_detectors()) entry.tally += detector->batch_tally();
  service.gpu.post(number, std::move(entry));
}

void work_on(Service& service, tasks::Worker& worker, std::size_t number, std::size_t decoding_bytes) {
  const std::size_t share = std::max<std::size_t>(kMostJobsInWork / service.options.workers, 1);
  while (JobPtr first = service.queue.pop()) {
    const Clock::time_point start = Clock::now();
    const std::size_t most = std::min(task_for(*first, worker).most_ahead(), share);
    std::vector<JobPtr> jobs = service.queue.pop_alike(*first, most - 1);
    jobs.insert(jobs.begin(), std::move(first));
    work_on_all(jobs, worker, decoding_bytes, [&](JobPtr job) {
      job->working_time = Clock::now() - start;
      post_gpu_use(service, worker, number);
      Mailbox& mailbox = *job->reply_to;
      mailbox.post(std::move(job));
    });
  }
}

}  // namespace thimble::server
