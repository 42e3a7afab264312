// Blends a picture with its own blur, without ever holding it whole.
//   unsharp INPUT OUTPUT.png
#include <thimble/experimental/image_pipeline.h>

#include <cstdio>

int main(int argc, char** argv) {
  using namespace thimble::experimental;
  if (argc != 3) {
    std::fputs("usage: unsharp INPUT OUTPUT.png\n", stderr);
    return 2;
  }
  try {
    const Image grey = input_image(picture_size(argv[1]), Colour::grey) / 255;
    const Image blurred = gaussian_blur(grey, 5, 5);
    const Image result = 1.5F * blurred - 0.5F * grey;
    ImagePipeline(255 * result).write(argv[1], argv[2]);
  } catch (const thimble::Error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
