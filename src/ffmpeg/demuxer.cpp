#include "ffmpeg/demuxer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "ffmpeg/connection.h"

namespace thimble::ffmpeg {
namespace {

// Left out are playlists, which would open other files and addresses, and formats that take any text for video.
constexpr const char* kVideoFormats =
    "asf,avi,dhav,dv,flv,gif,h264,hevc,ivf,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mxf,nut,obu,ogg,yuv4mpegpipe";
constexpr const char* kStillFormats = "bmp_pipe,tiff_pipe,webp_pipe";

// For a pipe, FFmpeg sets as much aside as it may have to read twice.
constexpr const char* kPipeProbeBytes = "262144";

// A key frame comes in one burst, and what the socket cannot hold is lost.
constexpr const char* kUdpBufferBytes = "2097152";

// FFmpeg notes where key frames lie as it reads, for seeking, and would let that list grow to a mebibyte.
constexpr unsigned kMostIndexBytes = 16 * kKiB;

bool was_logged(std::string_view start) { return last_error_logged_by_this_thread().starts_with(start); }

// Whether a failure over TCP could mean that the camera offers only UDP.
bool may_suit_udp(int code) {
  return code < 0 && !is_denial(code) && code != AVERROR_HTTP_NOT_FOUND && code != AVERROR_EXIT &&
         code != AVERROR(ECONNREFUSED);
}

bool is_video(const AVStream& stream) {
  return stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO && (stream.disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
}

// Null for FFmpeg to probe. It would take a run of JPEGs for one picture, unless a few of them are short. What a camera
// sends over HTTP has a few lines of text before each, which the same parser passes over.
const AVInputFormat* plain_format(AVIOContext& file) {
  char bytes[4] = {};
  avio_read(&file, reinterpret_cast<unsigned char*>(bytes), sizeof bytes);
  avio_seek(&file, 0, SEEK_SET);
  const std::string_view start(bytes, sizeof bytes);
  const bool is_jpeg = start.starts_with("\xFF\xD8\xFF") || start.starts_with("--") || start == "\r\n--";
  return is_jpeg ? av_find_input_format("mjpeg") : nullptr;
}

// Null for a format whose streams show only as their packets come.
AVStream* first_video_stream(const AVFormatContext& input) {
  for (unsigned index = 0; index < input.nb_streams; ++index) {
    if (is_video(*input.streams[index])) return input.streams[index];
  }
  return nullptr;
}

// FFmpeg 4.4, the last of its line, shows the index only as fields, and takes no format as const.
#if LIBAVFORMAT_VERSION_MAJOR >= 59
int index_length(const AVStream& stream) { return avformat_index_get_entries_count(&stream); }
const AVIndexEntry& index_entry(AVStream& stream, int index) { return *avformat_index_get_entry(&stream, index); }
const AVInputFormat* for_opening(const AVInputFormat* format) { return format; }
#else
int index_length(const AVStream& stream) { return stream.nb_index_entries; }
const AVIndexEntry& index_entry(AVStream& stream, int index) { return stream.index_entries[index]; }
AVInputFormat* for_opening(const AVInputFormat* format) { return const_cast<AVInputFormat*>(format); }
#endif

}  // namespace

Demuxer::Demuxer(const video::DecoderSettings& settings, Account& account, bool is_survey)
    : settings_(settings),
      patience_(settings, account, settings.is_live && (is_survey || !settings.pipe)),
      reads_headers_only_(is_survey) {
  patience_.renew();
  switch (settings.kind) {
    case media::CameraKind::none:
      open_file();
      break;
    case media::CameraKind::pipe:
      open_pipe();
      break;
    case media::CameraKind::rtsp:
      settings.address.starts_with("rtsps:") && !settings.ca_file.empty() ? open_relayed_rtsp(account) : open_rtsp();
      break;
    case media::CameraKind::http:
      adopt(open_http_camera(settings, patience_));
      break;
    case media::CameraKind::device:
      adopt(open_device(settings, patience_, account));
      break;
  }
  stream_ = first_video_stream(*input_);
  for (unsigned index = 0; stream_ != nullptr && index < input_->nb_streams; ++index) {
    if (input_->streams[index] != stream_) input_->streams[index]->discard = AVDISCARD_ALL;
  }
  input_->max_index_size = kMostIndexBytes;
}

Demuxer::~Demuxer() {
  patience_.begin_closing();
  avformat_close_input(&input_);
}

void Demuxer::open_file() {
  // FFmpeg would take "a:b" for a protocol and "%d.bmp" for a sequence of files. The prefix prevents the first, and
  // keeping the name from avformat_open_input() the second.
  AVIOContext* file = nullptr;
  const AVIOInterruptCB interruption = patience_.callback();
  check(avio_open2(&file, ("file:" + settings_.address).c_str(), AVIO_FLAG_READ, &interruption, nullptr),
        "open the file");
  file_.reset(file);
  if (avio_size(file) == 0) fail("the file is empty");
  Options options;
  check(open_container(*file, format("{},{}", kVideoFormats, kStillFormats).c_str(), plain_format(*file), options),
        "read the file");
}

void Demuxer::open_pipe() {
  video::Pipe& pipe = *settings_.pipe;
  AVIOContext& bytes = pipe_.emplace(pipe, patience_).bytes();
  Options options;
  options.set("probesize", kPipeProbeBytes);
  options.set("formatprobesize", kPipeProbeBytes);
  const bool is_first = pipe.format[0] == '\0';
  const AVInputFormat* const known = is_first ? plain_format(bytes) : av_find_input_format(pipe.format);
  if (is_first && bytes.pos == 0 && bytes.error == 0) fail("the pipe is empty");
  check(open_container(bytes, kVideoFormats, known, options), "read the pipe");
  // A format may have several names, and is found by any one.
  const std::string_view names = input_->iformat->name;
  names.substr(0, names.find(',')).copy(pipe.format, sizeof pipe.format - 1);
}

int Demuxer::open_container(AVIOContext& bytes, const char* formats, const AVInputFormat* known, Options& options) {
  options.set("format_whitelist", formats);
  options.set("protocol_whitelist", "file");
  input_ = allocated(avformat_alloc_context());
  input_->pb = &bytes;
  const std::int64_t errors = errors_logged_by_this_thread();
  const int code = avformat_open_input(&input_, "", for_opening(known), options.get());
  if (code >= 0) return code;
  if (patience_.is_late()) fail("no video came for {} s", settings_.timeout_seconds);
  if (pipe_ && patience_.is_stopped()) throw video::Outcome{video::Status::ended};
  if (errors_logged_by_this_thread() != errors && was_logged("Picture size")) fail_for_size();
  if (code == AVERROR_INVALIDDATA || code == AVERROR(EINVAL) || code == AVERROR_EOF) {
    fail_unsupported("this is not a video or picture of a known format, or its header is damaged or was never written");
  }
  return code;
}

void Demuxer::open_rtsp() {
  const bool may_choose = settings_.transport.empty();
  int code = try_rtsp(settings_.address, may_choose ? "tcp" : settings_.transport.c_str());
  if (may_choose && may_suit_udp(code) && !patience_.is_late()) {
    patience_.renew();
    code = try_rtsp(settings_.address, "udp");
  }
  if (!patience_.is_late() &&
      (code == AVERROR(EPROTONOSUPPORT) || (code == AVERROR_INVALIDDATA && was_logged("Nonmatching transport")))) {
    if (may_choose) fail("the camera offers its stream over neither TCP nor UDP");
    fail("the camera does not offer its stream over {}; try the other transport",
         settings_.transport == "tcp" ? "TCP" : "UDP");
  }
  require_connected(code, settings_, patience_);
}

void Demuxer::open_relayed_rtsp(Account& account) {
  const std::string& address = relay_.emplace(settings_, patience_, account).address();
  require_connected(try_rtsp(address, "tcp"), settings_, patience_);
  if (input_->url == address) return;
  avformat_close_input(&input_);
  fail("the camera redirects to another address, whose certificate cannot be checked; name that address");
}

int Demuxer::try_rtsp(const std::string& address, const char* transport) {
  Options options;
  options.set("rtsp_transport", transport);
  options.set("allowed_media_types", "video");
  options.set("buffer_size", kUdpBufferBytes);
  if (relay_) options.set("protocol_whitelist", "tcp");
  input_ = allocated(avformat_alloc_context());
  input_->interrupt_callback = patience_.callback();
  return avformat_open_input(&input_, address.c_str(), av_find_input_format("rtsp"), options.get());
}

void Demuxer::adopt(std::unique_ptr<Capture> capture) {
  capture_ = std::move(capture);
  input_ = allocated(avformat_alloc_context());
  AVStream* const stream = avformat_new_stream(input_, nullptr);
  if (stream == nullptr) {
    avformat_free_context(input_);
    throw std::bad_alloc();
  }
  stream->time_base = {1, std::micro::den};
  stream->codecpar->codec_type = AVMEDIA_TYPE_VIDEO;
  capture_->describe(*stream->codecpar);
}

int Demuxer::read_any(AVPacket& packet) {
  if (patience_.is_stopped()) return AVERROR_EXIT;
  if (!capture_) return av_read_frame(input_, &packet);
  const int code = capture_->read(packet);
  const auto now = Patience::Clock::now().time_since_epoch();
  packet.pts = packet.dts = std::chrono::duration_cast<std::chrono::microseconds>(now).count();
  return code;
}

bool Demuxer::read(AVPacket& packet) {
  if (is_still()) return read_still(packet);
  patience_.renew();
  while (true) {
    av_packet_unref(&packet);
    const int code = read_any(packet);
    if (patience_.is_stopped()) break;
    if (code >= 0) {
      AVStream* owner = input_->streams[packet.stream_index];
      if (stream_ == nullptr && is_video(*owner)) stream_ = owner;
      if (owner == stream_) {
        note_packet(packet.size);
        return true;
      }
      if (stream_ != nullptr) owner->discard = AVDISCARD_ALL;
    }
    if (patience_.is_late()) fail("no video came for {} s", settings_.timeout_seconds);
    // Where a frame lies beyond the file's end, FFmpeg 4 calls the data invalid.
    extent_.is_whole =
        code == AVERROR_EOF || (code == AVERROR_INVALIDDATA && is_cut_short() && was_logged("stream %d, offset"));
    if (extent_.is_whole) break;
    if (code != AVERROR(EAGAIN) && code != AVERROR_EXIT) check(code, "read on");
  }
  av_packet_unref(&packet);
  return false;
}

// FFmpeg's parsers would gather the file piece by piece, and then copy it.
bool Demuxer::read_still(AVPacket& packet) {
  if (extent_.is_whole) return false;
  const std::int64_t bytes = avio_size(file_.get());
  if (bytes > INT32_MAX - AV_INPUT_BUFFER_PADDING_SIZE) fail("the picture's file is larger than the limit of 2 GiB");
  note_packet(bytes);
  extent_.is_whole = true;
  if (!reads_headers_only_) {
    check(static_cast<int>(avio_seek(file_.get(), 0, SEEK_SET)), "read the file");
    check(av_get_packet(file_.get(), &packet, static_cast<int>(bytes)), "read the file");
    return true;
  }
  // Decoders read a little beyond a packet's end, so the file is laid over a longer run of zeros.
  still_view_ = Pages(bytes + AV_INPUT_BUFFER_PADDING_SIZE);
  const InputFile file(settings_.address);
  if (mmap(still_view_.data(), bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, file.descriptor(), 0) == MAP_FAILED)
    fail_with_errno("map", "the file");
  packet.data = still_view_.as<std::uint8_t>();
  packet.size = static_cast<int>(bytes);
  packet.buf =
      allocated(av_buffer_create(packet.data, bytes, [](void*, std::uint8_t*) {}, nullptr, AV_BUFFER_FLAG_READONLY));
  return true;
}

void Demuxer::note_packet(std::size_t bytes) {
  has_parsed_ = has_parser();
  ++extent_.packets;
  extent_.largest_packet_bytes = std::max(extent_.largest_packet_bytes, bytes);
}

video::Extent Demuxer::extent() const {
  video::Extent extent = extent_;
  const int entries = file_ && stream_ != nullptr && !extent.is_whole ? index_length(*stream_) : 0;
  std::size_t largest = 0;
  for (int index = 0; index < entries; ++index)
    largest = std::max<std::size_t>(largest, index_entry(*stream_, index).size);
  // An index that is damaged may list a packet longer than the file.
  if (entries > 0) largest = std::min<std::size_t>(largest, std::max<std::int64_t>(avio_size(file_.get()), 0));
  extent.largest_packet_bytes = std::max(extent.largest_packet_bytes, largest);
  if (largest > 0 && entries == stream_->nb_frames && entries >= extent.packets) {
    extent.packets = entries;
    extent.is_whole = true;
  }
  return extent;
}

double Demuxer::stated_rate(AVRational codec_rate) const {
  for (const AVRational rate : {stream().avg_frame_rate, codec_rate}) {
    if (rate.num > 0 && rate.den > 0) return av_q2d(rate);
  }
  return 0;
}

std::int64_t Demuxer::stated_length(double rate) const {
  constexpr double kMostFrames = 1e15;
  if (settings_.is_live) return 0;
  if (stream().nb_frames > 0) return stream().nb_frames;
  const double seconds = stream().duration > 0 ? static_cast<double>(stream().duration) * av_q2d(stream().time_base)
                                               : static_cast<double>(input_->duration) / AV_TIME_BASE;
  return seconds > 0 ? std::llround(std::min(seconds * rate, kMostFrames)) : 0;
}

bool Demuxer::is_still() const { return !capture_ && std::string_view(input_->iformat->name).ends_with("_pipe"); }

std::int64_t Demuxer::indexed_bytes() const {
  if (stream_ == nullptr || index_length(*stream_) == 0) return 0;
  const AVIndexEntry& last = index_entry(*stream_, index_length(*stream_) - 1);
  return last.pos + last.size;
}

bool Demuxer::is_cut_short() const {
  const std::int64_t size = file_ ? avio_size(file_.get()) : 0;
  return size > 0 && indexed_bytes() > size;
}

void Demuxer::require_whole() const {
  if (!is_cut_short()) return;
  fail("the file is cut short: it has {} bytes, and its last frame ends at byte {}", avio_size(file_.get()),
       indexed_bytes());
}

}  // namespace thimble::ffmpeg
