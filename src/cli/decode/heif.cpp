// thimble-heif. media/decoder_process.h says who runs it.
#include "codecs/heif.h"

#include "codecs/serve.h"
#include "media/heif_layout.h"

int main(int argc, char** argv) {
  return thimble::codecs::serve({argv, argv + argc}, thimble::media::read_heif_header, thimble::codecs::decode_heif);
}
