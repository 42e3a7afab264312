#include "server/intake/jobs.h"

#include <sys/eventfd.h>

#include <utility>

namespace thimble::server {
namespace {

constexpr char kHungUpMessage[] = "the client hung up while its request was waiting";

void send_back_refused(JobPtr job, const char* reason) {
  job->status = Status::unavailable;
  job->error = reason;
  Mailbox& mailbox = *job->reply_to;
  mailbox.post(std::move(job));
}

}  // namespace

Mailbox::Mailbox() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (event_.get() < 0) fail_with_errno("make", "an event descriptor");
}

void Mailbox::post(JobPtr job) {
  job->content.reset();
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  ring();
}

void Mailbox::ring() { eventfd_write(event_.get(), 1); }

std::vector<JobPtr> Mailbox::collect() {
  const std::lock_guard lock(mutex_);
  eventfd_t ignored = 0;
  eventfd_read(event_.get(), &ignored);
  return std::exchange(jobs_, {});
}

void JobQueue::push(Lane lane, JobPtr job) {
  const std::lock_guard lock(mutex_);
  std::deque<JobPtr>& jobs = lanes_[static_cast<std::size_t>(lane)];
  if (is_closed_) throw Refusal(Status::unavailable, kStoppingMessage);
  if (jobs.size() >= lane_length_)
    throw Refusal(Status::unavailable, format("the server is busy: its queue of {} is full", lane_length_));
  job->queued_at = Clock::now();
  jobs.push_back(std::move(job));
  changed_.notify_one();
}

JobPtr JobQueue::take_next() {
  for (std::size_t tried = 0; tried < lanes_.size(); ++tried) {
    std::deque<JobPtr>& jobs = lanes_[std::exchange(next_lane_, (next_lane_ + 1) % lanes_.size())];
    if (jobs.empty()) continue;
    JobPtr job = std::move(jobs.front());
    jobs.pop_front();
    return job;
  }
  return nullptr;
}

JobPtr JobQueue::pop() {
  std::unique_lock lock(mutex_);
  while (!is_closed_) {
    JobPtr job = take_next();
    if (!job) {
      changed_.wait(lock);
    } else if (job->is_abandoned()) {
      // Otherwise clients that time out and try again would keep the workers busy with dead requests for ever.
      send_back_refused(std::move(job), kHungUpMessage);
    } else {
      return job;
    }
  }
  return nullptr;
}

std::vector<JobPtr> JobQueue::pop_alike(const Job& job, std::size_t most) {
  std::vector<JobPtr> alike;
  if (most == 0) return alike;
  const std::lock_guard lock(mutex_);
  // ZeroMQ's are few, and their clients the less patient.
  for (const Lane lane : {Lane::zmq, Lane::http}) {
    std::deque<JobPtr>& jobs = lanes_[static_cast<std::size_t>(lane)];
    for (JobPtr& other : jobs) {
      if (alike.size() == most || other->detector != job.detector) continue;
      other->is_abandoned() ? send_back_refused(std::move(other), kHungUpMessage) : alike.push_back(std::move(other));
    }
    std::erase(jobs, nullptr);
  }
  return alike;
}

void JobQueue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  while (JobPtr job = take_next()) send_back_refused(std::move(job), kStoppingMessage);
  changed_.notify_all();
}

std::size_t JobQueue::waiting() const {
  const std::lock_guard lock(mutex_);
  return lanes_[0].size() + lanes_[1].size();
}

}  // namespace thimble::server
