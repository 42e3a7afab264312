#include "ffmpeg/pipe_input.h"

#include "base/error.h"

namespace thimble::ffmpeg {
namespace {

constexpr int kBufferBytes = 32 * kKiB;

}  // namespace

PipeInput::PipeInput(video::Pipe& pipe, const Patience& patience) : pipe_(pipe), patience_(patience) {
  check(AVERROR(pipe.rewind()), "open the pipe");
  auto* const buffer = static_cast<std::uint8_t*>(allocated(av_malloc(kBufferBytes)));
  bytes_ = avio_alloc_context(buffer, kBufferBytes, 0, this, read, nullptr, nullptr);
  if (bytes_ != nullptr) return;
  av_free(buffer);
  throw std::bad_alloc();
}

PipeInput::~PipeInput() {
  av_free(bytes_->buffer);  // FFmpeg may have replaced the first.
  avio_context_free(&bytes_);
}

int PipeInput::read(void* self, std::uint8_t* out, int count) {
  const auto& input = *static_cast<const PipeInput*>(self);
  while (!input.patience_.is_over()) {
    const int code = input.pipe_.read({out, static_cast<std::size_t>(count)});
    if (code != -EAGAIN) return code == 0 ? AVERROR_EOF : code;
  }
  return AVERROR_EXIT;
}

}  // namespace thimble::ffmpeg
