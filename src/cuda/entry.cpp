// The plug-in's one exported name.
#include "cuda/device.h"

extern "C" [[gnu::visibility("default")]] const thimble::cuda::Plugin thimble_cuda_plugin{THIMBLE_VERSION,
                                                                                          thimble::cuda::open_device};
