// thimble-webp. media/decoder_process.h says who runs it.
#include "codecs/webp.h"

#include "codecs/serve.h"
#include "media/webp_layout.h"

int main(int argc, char** argv) {
  return thimble::codecs::serve({argv, argv + argc}, thimble::media::read_webp_header, thimble::codecs::decode_webp);
}
