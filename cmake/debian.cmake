# `cpack` makes a Debian package of each group of components in install.cmake. Each has dependencies that the others
# can do without, and dpkg-shlibdeps works them out.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The thimble project" CACHE STRING "The Maintainer of the Debian packages")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/debian_layout.cmake)
set(THIMBLE_LICENCES "" CACHE PATH "A folder of other projects' licences, for the package thimble")
set(CPACK_THIMBLE_LICENCES ${THIMBLE_LICENCES})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
    WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)

# thimble_debian_package(COMPONENT NAME NEEDS DESCRIPTION [SHARED_LIBRARY...])
# The interface between the parts is private, so their versions must be the same.
function(thimble_debian_package component name needs description)
  string(TOUPPER ${component} key)
  set(CPACK_COMPONENTS_ALL ${CPACK_COMPONENTS_ALL} ${component} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${name} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_DESCRIPTION ${description} PARENT_SCOPE)
  if(needs)
    set(CPACK_DEBIAN_${key}_PACKAGE_DEPENDS "${needs} (= ${PROJECT_VERSION})" PARENT_SCOPE)
  endif()
  # CPack would write these control files itself, but then it takes the plug-ins for faulty libraries.
  if(ARGN)
    set(control ${PROJECT_BINARY_DIR}/packaging/${name})
    list(TRANSFORM ARGN APPEND " ${PROJECT_VERSION_MAJOR} ${name} (>= ${PROJECT_VERSION})\n")
    file(WRITE ${control}/shlibs ${ARGN})
    file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
    set(CPACK_DEBIAN_${key}_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers PARENT_SCOPE)
  endif()
endfunction()

thimble_debian_package(runtime thimble "" "The command, its memory tools and the built-in plate models.")
thimble_debian_package(library libthimble0 thimble "The shared libraries." libthimble libthimble_memory)
thimble_debian_package(development libthimble-dev libthimble0 "Headers, and files for CMake and pkg-config.")
# The server loads libzmq only when it is asked to.
set(CPACK_DEBIAN_RUNTIME_PACKAGE_RECOMMENDS "ca-certificates, libzmq5")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
if(TARGET thimble_heif)
  thimble_debian_package(heif thimble-heif thimble
                         "The decoder of HEIC and AVIF. Debian's libheif loads x265, which is under the GPL.")
  string(APPEND CPACK_DEBIAN_RUNTIME_PACKAGE_RECOMMENDS ", thimble-heif")
endif()
if(TARGET thimble_ffmpeg)
  thimble_debian_package(video thimble-video thimble
                         "The plug-in for video and cameras. It loads Debian's FFmpeg, which is under the GPL.")
  set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS thimble-video)
endif()
if(TARGET thimble_ffmpeg_lean)
  thimble_debian_package(lean thimble-video-lean thimble
                         "The plug-in for H.264, HEVC and MJPEG in little memory. It contains FFmpeg, under the LGPL.")
  set(CPACK_DEBIAN_LEAN_PACKAGE_SUGGESTS thimble-video)
endif()
if(TARGET thimble_watch_program)
  thimble_debian_package(watch thimble-watch thimble "The camera service, and its systemd unit.")
  # The unit reloads with procps's `kill`.
  string(APPEND CPACK_DEBIAN_WATCH_PACKAGE_DEPENDS ", thimble-video-lean | thimble-video, procps")
  # It loads libcurl only for a webhook.
  set(CPACK_DEBIAN_WATCH_PACKAGE_RECOMMENDS "libcurl4")
endif()
if(TARGET thimble_conv_blas_library)
  thimble_debian_package(blas libthimble-conv-blas libthimble0 "The convolutions that need OpenBLAS or KissFFT."
                         libthimble-conv-blas)
endif()
if(TARGET thimble_cuda_plugin)
  thimble_debian_package(cuda thimble-cuda libthimble0 "The GPU plug-in and libraries. They need NVIDIA's driver."
                         libthimble-cuda-frames libthimble-conv-cuda)
  # Only libthimble-conv-cuda needs cuBLAS, which comes from Debian, from NVIDIA or with JetPack, under other names, or from no package at all.
  set(CPACK_DEBIAN_CUDA_PACKAGE_SHLIBDEPS OFF)
endif()

include(CPack)
