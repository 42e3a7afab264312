# Sets highway_headers to the folder that holds hwy/. Only Highway's headers are used, so nothing of it is built.
#
# The system's are taken if they are new enough. Ubuntu 22.04's are not, and then the oldest release that works is
# downloaded: Debian's copy of it is the same file as its makers', and either must have this checksum.
set(highway_version 1.0.3)
set(highway_sha256 566fc77315878473d9a6bd815f7de78c73734acdcb745c3dde8579560ac5440e)
set(highway_sources https://deb.debian.org/debian/pool/main/h/highway/highway_${highway_version}.orig.tar.gz
                    https://github.com/google/highway/archive/refs/tags/${highway_version}.tar.gz)
set(THIMBLE_HIGHWAY_ARCHIVE "" CACHE FILEPATH "A copy of Highway ${highway_version}'s tar.gz, for a build with no network")

# The version has moved from one header to another. It is "none" if neither has it.
function(thimble_read_highway_version folder result)
  set(${result} none PARENT_SCOPE)
  foreach(header ${folder}/hwy/highway.h ${folder}/hwy/base.h)
    if(EXISTS ${header})
      file(STRINGS ${header} lines REGEX "^#define HWY_(MAJOR|MINOR|PATCH) ")
      if(lines MATCHES "MAJOR ([0-9]+).*MINOR ([0-9]+).*PATCH ([0-9]+)")
        set(${result} ${CMAKE_MATCH_1}.${CMAKE_MATCH_2}.${CMAKE_MATCH_3} PARENT_SCOPE)
      endif()
    endif()
  endforeach()
endfunction()

find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h)
thimble_read_highway_version(${HIGHWAY_INCLUDE_DIR} installed_version)
if(installed_version VERSION_GREATER_EQUAL highway_version AND NOT THIMBLE_HIGHWAY_ARCHIVE)
  set(highway_headers ${HIGHWAY_INCLUDE_DIR})
  return()
endif()

if(THIMBLE_HIGHWAY_ARCHIVE)
  set(highway_sources ${THIMBLE_HIGHWAY_ARCHIVE})
elseif(NOT EXISTS "${thimble_highway_downloaded}/hwy")
  message(NOTICE "Downloading Highway ${highway_version}, since the installed version is ${installed_version}. "
                 "With no network, name a copy of its tar.gz in -DTHIMBLE_HIGHWAY_ARCHIVE.")
endif()
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()
include(FetchContent)
# hwy/ has no CMakeLists.txt, which keeps Highway's own project out of the build.
FetchContent_Declare(thimble_highway URL ${highway_sources} URL_HASH SHA256=${highway_sha256} SOURCE_SUBDIR hwy)
FetchContent_MakeAvailable(thimble_highway)
set(highway_headers ${thimble_highway_SOURCE_DIR})
set(thimble_highway_downloaded ${highway_headers} CACHE INTERNAL "")
