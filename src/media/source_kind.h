// Tells the sources that need FFmpeg from those that do not, without loading it.
#pragma once

#include <string>
#include <string_view>

namespace thimble::media {

bool has_video_extension(std::string_view path);
bool has_picture_extension(std::string_view path);
// Of a file that is nothing but JPEG frames.
bool has_mjpeg_extension(std::string_view path);

// Whether the file begins as a picture does, in a way that no camera's raw file shares. False if it cannot be read.
bool has_picture_signature(const std::string& path);

// For a video, by the file's first bytes, or by its extension for formats that begin in no fixed way. Also for a
// camera's raw picture in a TIFF, some of which FFmpeg reads. False if it cannot be read.
bool needs_ffmpeg(const std::string& path);

// Whether it is a TIFF that FFmpeg would give as black, or leave turned, without a word.
bool is_misread_by_ffmpeg(const std::string& path);

// Standard input, or a named pipe.
bool is_piped(const std::string& source);

enum class CameraKind { none, rtsp, http, device, pipe };

// By the text alone: rtsp://, rtsps://, http://, https://, /dev/video..., /dev/v4l/..., v4l2:// or pipe://.
CameraKind camera_kind(std::string_view source);
inline bool is_camera_address(std::string_view source) { return camera_kind(source) != CameraKind::none; }

// Whether it can be watched as a camera: that, or a pipe by its plain name.
inline bool is_live_source(const std::string& source) { return is_camera_address(source) || is_piped(source); }

// What follows v4l2:// or pipe://. Anything else is unchanged.
std::string_view without_scheme(std::string_view source);

// An address with *** for its password, and for the value of parameters such as "pwd" or "token". A path is unchanged.
std::string without_secrets(std::string_view source);

}  // namespace thimble::media
