#include "codecs/tiff_file.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <string_view>

#include "base/error.h"

namespace thimble::codecs {
namespace {

// The first since it was cleared. libtiff's handlers are the process's.
thread_local char complaint[256];

void note_error(const char* /*module*/, const char* pattern, va_list arguments) {
  if (complaint[0] == '\0') std::vsnprintf(complaint, sizeof complaint, pattern, arguments);
}

// Most warnings are about tags. After these, pixels are made up or out of place.
void note_warning(const char* /*module*/, const char* pattern, va_list arguments) {
  constexpr std::string_view kSigns[] = {"remature",   "bad Huffman code", "instead of RST",
                                         "Discarding", "length mismatch",  "Improper JPEG strip/tile size"};
  char text[sizeof complaint];
  std::vsnprintf(text, sizeof text, pattern, arguments);
  const auto is_in_text = [&](std::string_view sign) { return std::string_view(text).find(sign) != std::string::npos; };
  if (complaint[0] == '\0' && std::ranges::any_of(kSigns, is_in_text)) std::ranges::copy(text, complaint);
}

}  // namespace

TiffFile::TiffFile(const media::ByteSource& bytes) : bytes_(bytes) {
  const TIFFReadWriteProc read = [](thandle_t self, void* out, tmsize_t size) -> tmsize_t {
    TiffFile& file = *static_cast<TiffFile*>(self);
    try {
      const std::size_t count =
          file.bytes_.read_some(file.position_, {static_cast<std::uint8_t*>(out), static_cast<std::size_t>(size)});
      file.position_ += count;
      return static_cast<tmsize_t>(count);
    } catch (const Error&) {
      return -1;
    }
  };
  const TIFFSeekProc seek = [](thandle_t self, toff_t offset, int from) -> toff_t {
    TiffFile& file = *static_cast<TiffFile*>(self);
    return file.position_ = offset + (from == SEEK_CUR ? file.position_ : from == SEEK_END ? file.bytes_.size() : 0);
  };
  const TIFFSizeProc size = [](thandle_t self) -> toff_t { return static_cast<TiffFile*>(self)->bytes_.size(); };
  TIFFSetErrorHandler(note_error);
  TIFFSetWarningHandler(note_warning);
  complaint[0] = '\0';
  // To read, with no mapping of the file, and with a sole uncompressed strip cut into small ones.
  tiff_.reset(
      TIFFClientOpen("the file", "rmC", this, read, read, seek, [](thandle_t) { return 0; }, size, nullptr, nullptr));
  const char* cause = complaint;
  if (!tiff_) fail("the TIFF is damaged or unsupported ({})", cause);
  const auto compression = field<std::uint16_t>(TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(compression) == 0) fail("the installed libtiff cannot decode compression {}", compression);
  complaint[0] = '\0';
}

void TiffFile::require(bool has_worked, int y) {
  const char* cause = complaint[0] != '\0' ? complaint : "libtiff gives no cause";
  if (!has_worked || complaint[0] != '\0') fail("the TIFF is damaged or unsupported in row {} ({})", y, cause);
}

}  // namespace thimble::codecs
