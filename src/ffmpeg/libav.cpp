#include "ffmpeg/libav.h"

#include "base/byte_size.h"
#include "base/error.h"

namespace thimble::ffmpeg {
namespace {

thread_local std::int64_t logged_errors = 0;

void count_errors(void* /*object*/, int level, const char* /*pattern*/, va_list /*arguments*/) {
  if (level <= AV_LOG_ERROR) ++logged_errors;
}

}  // namespace

std::string describe_error(int code) {
  char text[AV_ERROR_MAX_STRING_SIZE];
  av_strerror(code, text, sizeof text);
  return text;
}

void fail_unsupported(std::string cause) { throw video::Outcome{video::Status::unsupported, std::move(cause)}; }

void check(int code, std::string_view action) {
  if (code == AVERROR_PROTOCOL_NOT_FOUND) fail_unsupported("the installed FFmpeg lacks the protocol of this address");
  if (code < 0) fail("cannot {}: {}", action, describe_error(code));
}

void resize(video::Share& share, std::size_t bytes, std::string_view purpose, vision::Size size) {
  const std::size_t needed = share.resize(bytes);
  if (needed == 0) return;
  const std::string cause = format("{} {} x {} takes {}", purpose, size.width, size.height, format_byte_size(bytes));
  throw video::Outcome{video::Status::over_budget, cause, needed, size};
}

video::Outcome guarded(FunctionRef<void()> work) noexcept {
  try {
    work();
    return {};
  } catch (video::Outcome& outcome) {
    return std::move(outcome);
  } catch (const std::bad_alloc&) {
    return {video::Status::failed, "out of memory"};
  } catch (const std::exception& error) {
    return {video::Status::failed, error.what()};
  }
}

void silence_log() { av_log_set_callback(count_errors); }

std::int64_t errors_logged_by_this_thread() { return logged_errors; }

}  // namespace thimble::ffmpeg
