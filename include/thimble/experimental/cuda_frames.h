// What comes before and after a YOLO network, on the GPU: for an engine of your own, such as TensorRT's.
// EXPERIMENTAL: any release may change this interface. It is C; link libthimble-cuda-frames. See docs/tensorrt.md.
//
// Each function returns NULL, or a static text that says what is wrong. Those that take a stream only queue work on it:
// they neither allocate nor wait, so they can be captured in a CUDA graph. They use the current device.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "thimble/export.h"

#ifdef __cplusplus
extern "C" {
#endif

struct CUstream_st;  // A cudaStream_t points to one.

typedef enum { THIMBLE_CUDA_RGB, THIMBLE_CUDA_BGR, THIMBLE_CUDA_NV12 } thimble_cuda_format;
typedef enum { THIMBLE_CUDA_BT601, THIMBLE_CUDA_BT709 } thimble_cuda_matrix;

/// 8-bit pixels in device memory.
typedef struct {
  thimble_cuda_format format;
  int width;
  int height;
  const void* data;  ///< For NV12, the luma plane.
  size_t pitch_bytes;
  /// The rest is for NV12 alone. If `chroma` is NULL, it follows the last row of luma, with the same pitch.
  const void* chroma;
  size_t chroma_pitch_bytes;
  thimble_cuda_matrix matrix;
  int is_full_range;
} thimble_cuda_picture;

typedef enum {
  THIMBLE_CUDA_CENTRE,    ///< As YOLOv5 and Ultralytics.
  THIMBLE_CUDA_TOP_LEFT,  ///< As YOLOX.
  THIMBLE_CUDA_STRETCH
} thimble_cuda_fit;

/// Where a picture lands in a network's input. thimble_cuda_fit_letterbox() fills it in.
typedef struct {
  int source_width;
  int source_height;
  int input_width;
  int input_height;
  int resized_width;
  int resized_height;
  int left;
  int top;
  double scale_x;  ///< Input pixels for each source pixel.
  double scale_y;
} thimble_cuda_letterbox;

/// A network's input in device memory: three channels of float32, each value being sample * scale + offset.
typedef struct {
  float* data;
  int is_interleaved;  ///< HWC if set, and otherwise planar CHW.
  int is_bgr;
  float scale[3];  ///< In the network's channel order, as are the offsets.
  float offset[3];
  uint8_t border;  ///< The sample around the picture; YOLO has 114.
} thimble_cuda_input;

typedef enum {
  THIMBLE_CUDA_YOLOV5,  ///< [predictions][cx cy w h objectness classes...]
  THIMBLE_CUDA_YOLOV8   ///< [cx cy w h classes...][predictions]
} thimble_cuda_layout;

/// A network's float32 output, with boxes in input pixels and scores as probabilities, and what to keep of it.
typedef struct {
  thimble_cuda_layout layout;
  int predictions;
  int classes;
  float confidence;               ///< A score must exceed it.
  float iou;                      ///< A box goes if it overlaps a better one of its class by more than this.
  int max_detections;             ///< The best 30,000 candidates are considered.
  int across_classes;             ///< If set, a box suppresses those of other classes too.
  int multi_label;                ///< If set, each class that passes makes a candidate, and not only the best.
  const uint8_t* wanted_classes;  ///< NULL for all, or in device memory a byte for each class: 0 leaves it out.
} thimble_cuda_head;

typedef struct {
  float x1;
  float y1;
  float x2;
  float y2;
  float score;
  int32_t class_index;
} thimble_cuda_box;

/// Needs no GPU.
THIMBLE_API const char* thimble_cuda_fit_letterbox(int source_width, int source_height, int input_width,
                                                   int input_height, thimble_cuda_fit fit,
                                                   thimble_cuda_letterbox* letterbox);

/// Converts, resizes, borders and normalises, in one kernel. The resized samples are those of OpenCV's INTER_LINEAR.
THIMBLE_API const char* thimble_cuda_preprocess(const thimble_cuda_picture* picture,
                                                const thimble_cuda_letterbox* letterbox,
                                                const thimble_cuda_input* input, struct CUstream_st* stream);

THIMBLE_API const char* thimble_cuda_workspace_bytes(const thimble_cuda_head* head, size_t* bytes);

/// Writes up to `max_detections` boxes, best first, and their number. They are in source pixels and clipped to the
/// picture, or with a NULL `letterbox` as the network gave them. `output`, `workspace`, `boxes` and `count` are in
/// memory that the device can reach. Nothing is kept in the workspace between calls.
THIMBLE_API const char* thimble_cuda_postprocess(const thimble_cuda_head* head, const float* output,
                                                 const thimble_cuda_letterbox* letterbox, void* workspace,
                                                 size_t workspace_bytes, thimble_cuda_box* boxes, int32_t* count,
                                                 struct CUstream_st* stream);

#ifdef __cplusplus
}
#endif
