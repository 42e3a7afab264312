#include "ffmpeg/frame_pool.h"

#include <algorithm>
#include <chrono>

namespace thimble::ffmpeg {
namespace {

// How long a request to stop may go unnoticed.
constexpr std::chrono::milliseconds kPatience{100};

}  // namespace

struct FramePool::Loan {
  ~Loan() { av_buffer_unref(&buffer); }

  std::shared_ptr<FramePool> pool;
  AVBufferRef* buffer = nullptr;
};

void FramePool::serve(AVCodecContext& codec, std::function<void()> before_frame) {
  codec.opaque = this;
  codec.get_buffer2 = get_buffer;
  before_frame_ = std::move(before_frame);
}

int FramePool::get_buffer(AVCodecContext* codec, AVFrame* frame, int flags) {
  auto& pool = *static_cast<FramePool*>(codec->opaque);
  video::Outcome outcome = guarded([&] { pool.lend(*codec, *frame, flags); });
  if (outcome.status == video::Status::done) return 0;
  if (!pool.failure_) pool.failure_ = std::move(outcome);
  return AVERROR(ENOMEM);
}

// The last plane's buffer goes out in a wrapper that reports its return. By then the others are back too.
void FramePool::lend(AVCodecContext& codec, AVFrame& frame, int flags) {
  before_frame_();
  auto loan = std::make_unique<Loan>();
  loan->pool = shared_from_this();
  check(avcodec_default_get_buffer2(&codec, &frame, flags), "allocate a frame");
  if (frame.hw_frames_ctx != nullptr) return;
  AVBufferRef*& last = *(std::ranges::find(frame.buf, nullptr) - 1);
  AVBufferRef* const wrapper = allocated(av_buffer_create(last->data, last->size, take_back, loan.get(), 0));
  loan.release()->buffer = std::exchange(last, wrapper);
  count(buffers_out_, 1);
}

void FramePool::take_back(void* loan, std::uint8_t* /*data*/) {
  const std::shared_ptr<FramePool> pool = static_cast<Loan*>(loan)->pool;
  delete static_cast<Loan*>(loan);
  pool->count(pool->buffers_out_, -1);
}

std::shared_ptr<void> FramePool::receipt() {
  count(callers_frames_, 1);
  return {this, [pool = shared_from_this()](void*) { pool->count(pool->callers_frames_, -1); }};
}

void FramePool::count(int& counter, int change) {
  const std::lock_guard lock(mutex_);
  counter += change;
  buffers_made_ = std::max(buffers_made_, buffers_out_);
  if (change < 0) has_changed_.notify_one();
}

bool FramePool::wait_until_fewer_than(int buffers, std::unique_lock<std::mutex>& lock, const std::atomic<bool>& stop) {
  bool has_waited = false;
  for (; callers_frames_ > 0 && buffers_out_ >= buffers && !stop; has_waited = true)
    has_changed_.wait_for(lock, kPatience);
  return has_waited;
}

bool FramePool::wait_for_buffer(int most_frames, const std::atomic<bool>& stop) {
  std::unique_lock lock(mutex_);
  return wait_until_fewer_than(std::max(most_frames, buffers_made_), lock, stop);
}

bool FramePool::wait_for_all(const std::atomic<bool>& stop) {
  std::unique_lock lock(mutex_);
  const bool has_waited = wait_until_fewer_than(0, lock, stop);
  buffers_made_ = 0;
  return has_waited;
}

}  // namespace thimble::ffmpeg
