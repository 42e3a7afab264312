// Tells the sources that need FFmpeg from those that do not, without loading it.
#pragma once

#include <string>
#include <string_view>

namespace thimble::media {

// Of a video, a WebP, a BMP or a TIFF.
bool has_ffmpeg_extension(std::string_view path);

// By the file's first bytes, or by its extension for formats that begin in no fixed way. False if it cannot be read.
bool needs_ffmpeg(const std::string& path);

// Standard input, or a named pipe.
bool is_piped(const std::string& source);

bool is_camera_address(std::string_view source);

// An address with *** for its password, and for the value of parameters such as "pwd" or "token". A path is unchanged.
std::string without_secrets(std::string_view source);

}  // namespace thimble::media
