# The decoders that need a library. Each is linked into its own program, in cli/decode, and into nothing else that ships.
add_library(thimble_codecs STATIC serve.cpp)
target_link_libraries(thimble_codecs PUBLIC thimble_media)

function(thimble_codec name formats module)
  pkg_check_modules(THIMBLE_${name} IMPORTED_TARGET ${module})
  if(NOT THIMBLE_${name}_FOUND)
    message(WARNING "${module} was not found, so thimble will read no ${formats}")
    return()
  endif()
  add_library(thimble_codec_${name} STATIC ${name}.cpp ${ARGN})
  target_link_libraries(thimble_codec_${name} PUBLIC thimble_codecs PRIVATE PkgConfig::THIMBLE_${name})
endfunction()

thimble_codec(tiff TIFF libtiff-4 tiff_file.cpp)
thimble_codec(webp WebP libwebp)
thimble_codec(heif "HEIC or AVIF" libheif>=1.13)
