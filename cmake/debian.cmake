# `cpack` makes a Debian package of each group of components in install.cmake. Each has dependencies that the others
# can do without, and dpkg-shlibdeps works them out.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The thimble project" CACHE STRING "The Maintainer of the Debian packages")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/debian_layout.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
    WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)

# The interface between the parts is private, so their versions must be the same.
function(thimble_debian_package component name needs description)
  string(TOUPPER ${component} key)
  set(CPACK_COMPONENTS_ALL ${CPACK_COMPONENTS_ALL} ${component} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${name} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_DESCRIPTION ${description} PARENT_SCOPE)
  if(needs)
    set(CPACK_DEBIAN_${key}_PACKAGE_DEPENDS "${needs} (= ${PROJECT_VERSION})" PARENT_SCOPE)
  endif()
endfunction()

thimble_debian_package(runtime thimble "" "The command, its memory tools and the built-in plate models.")
thimble_debian_package(library libthimble0 thimble "The shared libraries.")
thimble_debian_package(development libthimble-dev libthimble0 "Headers, and files for CMake and pkg-config.")
# The server loads libzmq only when it is asked to.
set(CPACK_DEBIAN_RUNTIME_PACKAGE_RECOMMENDS "ca-certificates, libzmq5")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
if(TARGET thimble_ffmpeg)
  thimble_debian_package(video thimble-video thimble
                         "The plug-in for video and cameras. It loads Debian's FFmpeg, which is under the GPL.")
  set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS thimble-video)
endif()
if(TARGET thimble_conv_blas_library)
  thimble_debian_package(blas libthimble-conv-blas libthimble0 "The convolutions that need OpenBLAS or KissFFT.")
endif()

include(CPack)
