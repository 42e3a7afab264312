// FFmpeg's objects with owners, and its failures as exceptions that stop at the plug-in's edge.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>
}

#include <memory>
#include <new>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "video/plugin.h"

namespace thimble::ffmpeg {

struct Release {
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVIOContext* file) const { avio_close(file); }
};

template <class T>
using Owned = std::unique_ptr<T, Release>;

template <class T>
T* allocated(T* object) {
  if (object == nullptr) throw std::bad_alloc();
  return object;
}

class Options {
 public:
  Options() = default;
  Options(const Options&) = delete;
  Options& operator=(const Options&) = delete;
  ~Options() { av_dict_free(&entries_); }

  void set(const char* key, const char* value) { av_dict_set(&entries_, key, value, 0); }
  AVDictionary** get() { return &entries_; }

 private:
  AVDictionary* entries_ = nullptr;
};

std::string describe_error(int code);

// Throws an Outcome of Status::unsupported.
[[noreturn]] void fail_unsupported(std::string cause);

[[noreturn]] void fail_for_size();

// Throws "cannot <action>: <cause>" if `code` is an error.
void check(int code, std::string_view action);

// Runs `work`, which may throw an Outcome or any standard exception.
video::Outcome guarded(FunctionRef<void()> work) noexcept;

// FFmpeg's messages can hold a camera's address, password and all, so none is printed. Errors are only counted.
void silence_log();
std::int64_t errors_logged_by_this_thread();
// The printf pattern of the last, which has none of its values. Some causes have no error code of their own.
std::string_view last_error_logged_by_this_thread();

}  // namespace thimble::ffmpeg
