# What `cmake --install` puts where. Each component becomes a Debian package; see debian.cmake.
# The folders under libexec/ and share/thimble/ are fixed, because src/base/installation.h looks there.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(helper_folder libexec/thimble)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/thimble)

# A wheel installs the command itself into the environment's prefix. Behind a Python launcher, the interpreter's
# resident set would count as the command's peak.
set(program_folder ${CMAKE_INSTALL_BINDIR})
set(share share)
set(libexec ${helper_folder})
if(SKBUILD)
  set(program_folder ${SKBUILD_SCRIPTS_DIR})
  set(share ${SKBUILD_DATA_DIR}/share)
  set(libexec ${SKBUILD_DATA_DIR}/${helper_folder})
endif()

function(thimble_install_models)
  set(folder ${PROJECT_SOURCE_DIR}/models)
  install(FILES ${folder}/plate-detector.onnx ${folder}/plate-reader.onnx ${folder}/README.md
          DESTINATION ${share}/thimble/models COMPONENT runtime)
endfunction()

function(thimble_install_programs)
  get_property(helpers GLOBAL PROPERTY THIMBLE_PROGRAMS)
  list(REMOVE_ITEM helpers thimble_cli thimble_heif thimble_watch_program)
  install(TARGETS thimble_cli DESTINATION ${program_folder} COMPONENT runtime)
  install(TARGETS ${helpers} DESTINATION ${libexec} COMPONENT runtime)
  if(TARGET thimble_heif)
    install(TARGETS thimble_heif DESTINATION ${libexec} COMPONENT heif)
  endif()
  if(TARGET thimble_watch_program)
    install(TARGETS thimble_watch_program DESTINATION ${libexec} COMPONENT watch)
    if(NOT SKBUILD)
      install(FILES ${packaging}/systemd/thimble-watch.service DESTINATION lib/systemd/system COMPONENT watch)
      install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples/barrier DESTINATION ${share}/thimble/examples USE_SOURCE_PERMISSIONS
              COMPONENT watch)
    endif()
  endif()
  if(TARGET thimble_probe)
    install(TARGETS thimble_probe DESTINATION ${libexec} COMPONENT runtime)
    install(FILES ${PROJECT_BINARY_DIR}/${helper_folder}/thimble-agent.bin DESTINATION ${libexec} COMPONENT runtime)
  endif()

  install(FILES ${packaging}/completion/thimble.bash RENAME thimble DESTINATION ${share}/bash-completion/completions
          COMPONENT runtime)
  install(FILES ${packaging}/completion/thimble.zsh RENAME _thimble DESTINATION ${share}/zsh/site-functions
          COMPONENT runtime)
  install(FILES ${packaging}/completion/thimble.fish DESTINATION ${share}/fish/vendor_completions.d COMPONENT runtime)
endfunction()

# Installs a shared library with its own CMake and pkg-config files, so that each can be absent.
function(thimble_install_library target export_name description requires component development_component)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${export_name})
  install(TARGETS ${target} EXPORT thimble-${export_name}-targets
          LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT ${component} NAMELINK_COMPONENT ${development_component}
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT thimble-${export_name}-targets NAMESPACE thimble:: DESTINATION ${config_folder}
          COMPONENT ${development_component})

  get_target_property(library ${target} OUTPUT_NAME)
  if(NOT library)
    set(library ${target})
  endif()
  string(REPLACE _ - package ${library})
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${packaging}/thimble.pc.in packaging/${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/packaging/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
          COMPONENT ${development_component})
endfunction()

function(thimble_install_libraries)
  thimble_install_library(thimble_library thimble "${PROJECT_DESCRIPTION}" "" library development)
  if(TARGET thimble_memory)
    thimble_install_library(thimble_memory memory "Counts a process's allocations" "" library development)
  endif()
  if(TARGET thimble_conv_blas_library)
    thimble_install_library(thimble_conv_blas_library conv_blas "Convolution through BLAS and FFT" thimble blas blas)
  endif()
  if(TARGET thimble_cuda_plugin)
    install(TARGETS thimble_cuda_plugin DESTINATION ${libexec} COMPONENT cuda)
    thimble_install_library(thimble_cuda_frames_library cuda_frames "YOLO's pre- and postprocessing on a GPU" "" cuda cuda)
  endif()
  if(TARGET thimble_conv_cuda_library)
    thimble_install_library(thimble_conv_cuda_library conv_cuda "Convolution on a GPU" thimble cuda cuda)
  endif()

  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/thimble DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT development)
  # Every release keeps the interface of those before it.
  write_basic_package_version_file(packaging/thimble-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${packaging}/thimble-config.cmake ${PROJECT_BINARY_DIR}/packaging/thimble-config-version.cmake
          DESTINATION ${config_folder} COMPONENT development)
endfunction()

# FFmpeg is linked in statically, so the LGPL asks for its source and the means to link another in its place.
function(thimble_install_lean_ffmpeg)
  set(kit ${share}/thimble/lean-ffmpeg)
  set(own ${packaging}/lean-ffmpeg)
  install(TARGETS thimble_ffmpeg_lean DESTINATION ${libexec} COMPONENT lean)
  install(DIRECTORY ${THIMBLE_LEAN_FFMPEG}/source DESTINATION ${kit} COMPONENT lean)
  install(FILES $<TARGET_OBJECTS:thimble_ffmpeg_lean_objects> DESTINATION ${kit}/objects COMPONENT lean)
  install(FILES $<TARGET_FILE:thimble_base> ${own}/README.md ${own}/link-options.txt DESTINATION ${kit} COMPONENT lean)
  install(PROGRAMS ${own}/relink ${PROJECT_SOURCE_DIR}/scripts/build-ffmpeg DESTINATION ${kit} COMPONENT lean)
  install(FILES ${own}/README.md RENAME copyright DESTINATION ${share}/doc/thimble-video-lean COMPONENT lean)
endfunction()

thimble_install_models()
if(THIMBLE_BUILD_PROGRAMS)
  thimble_install_programs()
endif()
if(TARGET thimble_ffmpeg)
  install(TARGETS thimble_ffmpeg DESTINATION ${libexec} COMPONENT video)
endif()
if(TARGET thimble_ffmpeg_lean)
  thimble_install_lean_ffmpeg()
endif()

# A wheel has no use for the C++ libraries, and keeps its licences in its metadata.
if(SKBUILD)
  install(TARGETS thimble_python DESTINATION thimble COMPONENT python)
else()
  thimble_install_libraries()
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE DESTINATION ${CMAKE_INSTALL_DOCDIR}
          COMPONENT runtime)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT runtime)
endif()
