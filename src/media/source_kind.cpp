#include "media/source_kind.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "base/paths.h"
#include "media/byte_source.h"

namespace thimble::media {
namespace {

constexpr std::string_view kExtensions =
    " 264 265 3gp asf avi bmp dav dv flv gif h264 h265 hevc ivf m2ts m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts mxf nut"
    " ogv tif tiff ts webm webp wmv y4m ";
constexpr std::string_view kSecretKeys = "password= passwd= pwd= pass= psw= token= secret= key= auth= ";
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

}  // namespace

bool has_ffmpeg_extension(std::string_view path) {
  return kExtensions.find(format(" {} ", lower_case_extension(path))) != std::string_view::npos;
}

bool needs_ffmpeg(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  std::uint8_t bytes[12] = {};
  try {
    ByteSource(path).read_some(0, bytes);
  } catch (const Error&) {
    return false;
  }
  const std::string_view start(reinterpret_cast<const char*>(bytes), sizeof bytes);
  const auto has = [&](std::size_t at, std::string_view text) { return start.substr(at).starts_with(text); };
  if (has(0, "\xFF\xD8\xFF")) return lower_case_extension(path).starts_with("mjp");
  if (has(0, "\x89PNG") || has(4, "ftypavi") || has(4, "ftyphe") || has(4, "ftypmif1")) return false;
  return has(4, "ftyp") || has(8, "WEBP") || has(8, "AVI ") || has(0, "\x1A\x45\xDF\xA3") || has(0, "GIF8") ||
         has(0, "BM") || has(0, "II*") || has(0, {"MM\0*", 4}) || has_ffmpeg_extension(path);
}

bool is_piped(const std::string& source) {
  struct stat status{};
  return source == "-" || (stat(source.c_str(), &status) == 0 && S_ISFIFO(status.st_mode));
}

bool is_camera_address(std::string_view source) {
  const std::string start = lower_case(source.substr(0, 8));
  return start.starts_with("rtsp://") || start == "rtsps://";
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
