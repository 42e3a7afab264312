// What any CUDA program costs the host: the driver and a context. It has no kernel, because one for another GPU would
// bring in the driver's compiler, and make everything else look small.
#include <cuda_runtime_api.h>

#include <cstdio>

int main() {
  const cudaError_t status = cudaFree(nullptr);
  if (status == cudaSuccess) return 0;
  std::fprintf(stderr, "error: %s\n", cudaGetErrorString(status));
  return 1;
}
