#include "media/signature.h"

#include <algorithm>

#include "base/error.h"

namespace thimble::media {

using namespace std::string_view_literals;

Signature::Signature(const ByteSource& bytes) {
  std::uint8_t start[32];
  start_.assign(reinterpret_cast<const char*>(start), bytes.read_some(0, start));
}

bool Signature::has(std::size_t at, std::string_view text) const {
  return start_.size() > at && std::string_view(start_).substr(at).starts_with(text);
}

std::optional<Codec> Signature::codec() const {
  if (has(0, "\xFF\xD8\xFF")) return Codec::jpeg;
  if (has(0, "\x89PNG\r\n\x1A\n")) return Codec::png;
  // Text may begin with these letters too. The zeros are the high bytes of the size of the header.
  if (has(0, "BM") && has(15, "\0\0\0"sv)) return Codec::bmp;
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv) || has(0, "II+\0"sv) || has(0, "MM\0+"sv)) return Codec::tiff;
  if (has(0, "RIFF") && has(8, "WEBP")) return Codec::webp;
  if (has(4, "ftypavi") || has(4, "ftyphe") || has(4, "ftypmif") || has(4, "ftypmiaf")) return Codec::heif;
  return std::nullopt;
}

bool Signature::is_video() const {
  return !codec() && (has(4, "ftyp") || has(0, "\x1A\x45\xDF\xA3") || has(8, "AVI ") || has(0, "GIF8"));
}

bool Signature::is_piped_video() const {
  if (codec()) return false;
  // Its one fixed byte is a letter, but text has no zeros.
  const bool is_transport_stream = has(0, "G") && start_.find('\0') != std::string::npos;
  return is_video() || is_transport_stream || has(0, "\0\0\1"sv) || has(0, "\0\0\0\1"sv) || has(0, "FLV\1") ||
         has(0, "YUV4MPEG2") || has(0, "nut/");
}

bool Signature::may_be_mjpeg() const { return codec() == Codec::jpeg || has(0, "--") || has(0, "\r\n--"); }

void Signature::fail_as_no_picture() const {
  if (start_.empty()) fail("the file is empty");
  if (has(0, "version https://git-lfs")) fail("this is a Git LFS pointer, not a picture; run `git lfs pull`");
  if (has(0, "\x89PNG")) fail("the PNG is damaged (its signature is cut short or altered)");
  const char* other = nullptr;
  if (is_video()) other = has(0, "GIF8") ? "a GIF picture" : "a video";
  if (has(0, "\xFF\x0A") || has(4, "JXL ")) other = "a JPEG XL picture";
  if (has(0, "%PDF")) other = "a PDF document";
  const auto is_binary = [](unsigned char c) { return c < ' ' && c != '\t' && c != '\n' && c != '\r'; };
  if (other == nullptr && std::ranges::none_of(start_, is_binary))
    fail("this is not a picture, but text; if it lists files, name those as the sources");
  fail("this is {}; only JPEG, PNG, BMP, TIFF, WebP, HEIC and AVIF pictures are read here",
       other != nullptr ? other : "not a picture of a known format");
}

}  // namespace thimble::media
