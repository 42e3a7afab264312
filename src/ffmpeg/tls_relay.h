// RTSP over TLS, with the camera's certificate checked.
//
// FFmpeg 5's RTSP opens its connection with no options, so nothing can make it verify. Here FFmpeg's TLS is opened
// directly, where it does, and RTSP is given a plain connection to a port on loopback that leads into it:
//
//   RTSP demuxer --TCP on loopback--> relay's thread --verified TLS--> camera
//
// The port takes one connection. The bytes pass unchanged, since a digest of the password covers the address in each
// request; so that address has the camera's path, and loopback for its host.
#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "base/file.h"
#include "ffmpeg/patience.h"

namespace thimble::ffmpeg {

class TlsRelay {
 public:
  // Connects, and throws if the certificate is refused. Borrows all.
  TlsRelay(const video::DecoderSettings& settings, Patience& patience, Account& account);
  TlsRelay(const TlsRelay&) = delete;
  TlsRelay& operator=(const TlsRelay&) = delete;
  ~TlsRelay();

  // To be opened in place of the camera's, and with its password.
  const std::string& address() const { return address_; }

 private:
  FileDescriptor accept_demuxer();
  void relay(int demuxer);

  const Patience* patience_;  // Null once the thread runs, which never waits for the camera.
  Owned<AVIOContext> camera_;
  FileDescriptor listener_;
  std::string address_;
  std::atomic<bool> is_closing_ = false;
  std::thread thread_;
};

}  // namespace thimble::ffmpeg
