// thimble-tiff. media/decoder_process.h says who runs it.
#include "codecs/tiff.h"

#include "codecs/serve.h"
#include "media/tiff_layout.h"

int main(int argc, char** argv) {
  return thimble::codecs::serve({argv, argv + argc}, thimble::media::read_tiff_header, thimble::codecs::decode_tiff);
}
