// print_picture FILE: decodes as under a budget, and writes the upright pixels. Standard error gets the width, the
// height, the bytes that the picture was said to take, and the peak resident set of any helper.
#include <sys/resource.h>

#include <cstdio>
#include <memory>

#include "base/byte_size.h"
#include "media/picture.h"
#include "media/scratch_file.h"

int main(int argc, char** argv) try {
  using namespace thimble;
  if (argc != 2) fail("name one file");
  const media::Picture picture{std::string(argv[1])};
  picture.hold_to_stated_bytes();
  const auto [width, height] = picture.size();
  std::unique_ptr<RowSource> rows = picture.full_rows(media::scratch_folder());
  for (int y = 0; y < height; ++y) std::fwrite(rows->row(y), 3, width, stdout);
  rows.reset();
  rusage helpers{};
  getrusage(RUSAGE_CHILDREN, &helpers);
  std::fprintf(stderr, "%d %d %zu %zu\n", width, height, picture.full_decoding_bytes(), helpers.ru_maxrss * kKiB);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
