# Built only where OpenCV is. Debian's CMake and pkg-config files for it come with every module, so these are found by hand.
find_path(OPENCV_INCLUDE_DIR opencv2/imgcodecs.hpp PATH_SUFFIXES opencv4)
find_library(OPENCV_CORE opencv_core)
find_library(OPENCV_IMGPROC opencv_imgproc)
find_library(OPENCV_IMGCODECS opencv_imgcodecs)

if(TARGET thimble_memory AND OPENCV_INCLUDE_DIR AND OPENCV_CORE AND OPENCV_IMGPROC AND OPENCV_IMGCODECS)
  add_executable(example_opencv_memory opencv_memory.cpp)
  target_include_directories(example_opencv_memory SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
  target_link_libraries(example_opencv_memory PRIVATE thimble::memory ${OPENCV_IMGCODECS} ${OPENCV_IMGPROC} ${OPENCV_CORE})
  set_target_properties(example_opencv_memory PROPERTIES OUTPUT_NAME opencv_memory)
endif()
