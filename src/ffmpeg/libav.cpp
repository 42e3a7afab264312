#include "ffmpeg/libav.h"

#include <cstdio>

#include "base/error.h"
#include "media/picture.h"

namespace thimble::ffmpeg {
namespace {

thread_local std::int64_t logged_errors = 0;
thread_local char last_error[48];

void count_errors(void* /*object*/, int level, const char* pattern, va_list /*arguments*/) {
  if (level > AV_LOG_ERROR) return;
  ++logged_errors;
  std::snprintf(last_error, sizeof last_error, "%s", pattern);
}

}  // namespace

std::string describe_error(int code) {
  char text[AV_ERROR_MAX_STRING_SIZE];
  av_strerror(code, text, sizeof text);
  return text;
}

void fail_unsupported(std::string cause) {
#ifndef THIMBLE_LEAN_FFMPEG
  // The one that a wheel or the archive carries. For the lean one, video/fallback.cpp gives the advice.
  if (std::string_view(avcodec_configuration()).find("--disable-everything") != std::string_view::npos)
    cause += "; it is a small one, and the system's reads more: install thimble-video, or build thimble from source";
#endif
  throw video::Outcome{video::Status::unsupported, std::move(cause)};
}

void fail_for_size() {
  fail("its frames have no size, or are larger than the limit of {} pixels", media::kMaxPicturePixels);
}

void check(int code, std::string_view action) {
  if (code == AVERROR_PROTOCOL_NOT_FOUND) fail_unsupported("the installed FFmpeg lacks the protocol of this address");
  if (code < 0) fail("cannot {}: {}", action, describe_error(code));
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

std::string_view last_error_logged_by_this_thread() { return last_error; }

}  // namespace thimble::ffmpeg
