#include "media/jpeg_memory.h"

namespace thimble::media {
namespace {

void* allocate(j_common_ptr codec, int /*pool*/, std::size_t bytes) {
  JpegClient& client = *static_cast<JpegClient*>(codec->client_data);
  void* memory = client.workspace.allocate(bytes);
  if (memory == nullptr) client.guard.abandon("the JPEG needs more memory than its header implies");
  return memory;
}

template <class Element>
Element** allocate_rows(j_common_ptr codec, std::size_t row_bytes, std::size_t rows) {
  auto** pointers = static_cast<Element**>(allocate(codec, 0, rows * sizeof(Element*)));
  auto* memory = static_cast<std::byte*>(allocate(codec, 0, rows * row_bytes));
  for (std::size_t y = 0; y < rows; ++y) pointers[y] = reinterpret_cast<Element*>(memory + y * row_bytes);
  return pointers;
}

JSAMPARRAY allocate_samples(j_common_ptr codec, int /*pool*/, JDIMENSION columns, JDIMENSION rows) {
  return allocate_rows<JSAMPLE>(codec, jpeg_row_bytes(columns), rows);
}

JBLOCKARRAY allocate_blocks(j_common_ptr codec, int /*pool*/, JDIMENSION columns, JDIMENSION rows) {
  return allocate_rows<JBLOCK>(codec, columns * sizeof(JBLOCK), rows);
}

// A "virtual array" is opaque to the rest of libjpeg. Ours is simply its row pointers.
jvirt_barray_ptr request_coefficients(j_common_ptr codec, int pool, boolean /*zeroed*/, JDIMENSION columns,
                                      JDIMENSION rows, JDIMENSION /*rows_at_once*/) {
  return reinterpret_cast<jvirt_barray_ptr>(allocate_blocks(codec, pool, columns, rows));
}

JBLOCKARRAY access_coefficients(j_common_ptr /*codec*/, jvirt_barray_ptr array, JDIMENSION first_row,
                                JDIMENSION /*rows*/, boolean /*writable*/) {
  return reinterpret_cast<JBLOCKARRAY>(array) + first_row;
}

}  // namespace

// SIMD code works in whole vectors, past the end of a row.
std::size_t jpeg_row_bytes(std::size_t samples) { return round_up(samples, Workspace::kAlignment); }

void use_workspace(jpeg_memory_mgr& manager) {
  manager.alloc_small = allocate;
  manager.alloc_large = allocate;
  manager.alloc_sarray = allocate_samples;
  manager.alloc_barray = allocate_blocks;
  manager.request_virt_barray = request_coefficients;
  manager.access_virt_barray = access_coefficients;
}

}  // namespace thimble::media
