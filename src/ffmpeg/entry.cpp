// The plug-in's one exported name.
#include "ffmpeg/decoder.h"
#include "ffmpeg/encoder.h"
#include "ffmpeg/libav.h"

extern "C" [[gnu::visibility("default")]] const thimble::video::Plugin thimble_plugin{
    THIMBLE_VERSION, thimble::ffmpeg::new_decoder, thimble::ffmpeg::new_encoder, av_version_info};
