#include "media/source_kind.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/paths.h"
#include "media/signature.h"
#include "media/tiff_layout.h"

namespace thimble::media {
namespace {

constexpr std::string_view kVideoExtensions =
    " 264 265 3gp asf avi dav dv flv gif h264 h265 hevc ivf m2ts m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts mxf nut ogv ts"
    " webm wmv y4m ";
constexpr std::string_view kPictureExtensions = " avif bmp heic heif hif jpeg jpg png tif tiff webp ";
constexpr std::string_view kSecretKeys = "password= passwd= pwd= pass= psw= loginpas= token= secret= key= auth= ";
constexpr std::string_view kMask = "***";

// The length of the key that `text` begins with, or 0.
std::size_t secret_key_length(std::string_view text) {
  for (std::string_view keys = kSecretKeys; !keys.empty();) {
    const std::string_view key = keys.substr(0, keys.find(' '));
    if (lower_case(text.substr(0, key.size())) == key) return key.size();
    keys.remove_prefix(key.size() + 1);
  }
  return 0;
}

bool has_extension_among(std::string_view path, std::string_view extensions) {
  return extensions.find(format(" {} ", lower_case_extension(path))) != std::string_view::npos;
}

// False for a file that cannot be read or is damaged, which is reported when it is opened.
bool ask_of_file(const std::string& path, FunctionRef<bool(const ByteSource&, const Signature&)> question) {
  // Opening a named pipe would wake its writer.
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  try {
    const ByteSource bytes(path);
    return question(bytes, Signature(bytes));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool has_video_extension(std::string_view path) { return has_extension_among(path, kVideoExtensions); }
bool has_picture_extension(std::string_view path) { return has_extension_among(path, kPictureExtensions); }
bool has_mjpeg_extension(std::string_view path) { return has_extension_among(path, " mjpeg mjpg "); }

bool has_picture_signature(const std::string& path) {
  return ask_of_file(path, [](const ByteSource& /*bytes*/, const Signature& signature) {
    return signature.codec() && signature.codec() != Codec::tiff;
  });
}

bool needs_ffmpeg(const std::string& path) {
  return ask_of_file(path, [&](const ByteSource& bytes, const Signature& signature) {
    const std::optional<Codec> codec = signature.codec();
    if (codec == Codec::jpeg) return has_mjpeg_extension(path);
    if (codec == Codec::tiff) return read_tiff_layout(bytes).is_camera_raw;
    return !codec && (signature.is_video() || has_video_extension(path));
  });
}

bool is_misread_by_ffmpeg(const std::string& path) {
  return ask_of_file(path, [](const ByteSource& bytes, const Signature& signature) {
    if (signature.codec() != Codec::tiff) return false;
    const TiffLayout tiff = read_tiff_layout(bytes);
    const bool holds_jpeg = tiff.compression == TiffLayout::kJpeg || tiff.compression == TiffLayout::kOldJpeg;
    return !tiff.is_camera_raw && (tiff.is_tiled || holds_jpeg || !tiff.orientation.is_upright());
  });
}

bool is_piped(const std::string& source) {
  struct stat status{};
  return source == "-" || (stat(source.c_str(), &status) == 0 && S_ISFIFO(status.st_mode));
}

CameraKind camera_kind(std::string_view source) {
  const std::string start = lower_case(source.substr(0, 8));
  if (start.starts_with("rtsp://") || start == "rtsps://") return CameraKind::rtsp;
  if (start.starts_with("http://") || start == "https://") return CameraKind::http;
  if (start.starts_with("v4l2://") || source.starts_with("/dev/video") || source.starts_with("/dev/v4l/"))
    return CameraKind::device;
  return start.starts_with("pipe://") ? CameraKind::pipe : CameraKind::none;
}

std::string_view without_scheme(std::string_view source) {
  const std::string start = lower_case(source.substr(0, 7));
  return start == "v4l2://" || start == "pipe://" ? source.substr(start.size()) : source;
}

std::string without_secrets(std::string_view source) {
  const std::size_t scheme_end = source.find("://");
  if (scheme_end == std::string_view::npos) return std::string(source);
  std::string text(source);
  // The last @ of all, because people write passwords with @ or / in them unescaped.
  const std::size_t colon = text.find(':', scheme_end + 1);
  const std::size_t at = text.rfind('@');
  const std::size_t key = std::min(text.find('=', scheme_end), text.size());
  const std::size_t path = text.find('/', scheme_end + 3);
  const bool is_in_parameter = path < key && key < at && text.find('@') > path;
  if (at != std::string::npos && colon < at) {
    // If the @ may belong to a parameter's value instead, what follows it is secret too.
    text.replace(colon + 1, is_in_parameter ? std::string::npos : at - colon - 1, kMask);
  }
  for (std::size_t index = scheme_end; index < text.size(); ++index) {
    const std::size_t value = index + secret_key_length(std::string_view(text).substr(index));
    if (value > index) text.replace(value, text.find('&', value) - value, kMask);
  }
  return text;
}

}  // namespace thimble::media
