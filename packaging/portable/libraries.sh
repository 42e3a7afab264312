# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/ship sets the variables.
# The libraries that the wheels and the archive carry in a build of our own, because Debian's would bring code under the
# GPL, or dozens of other libraries. Each is made of the source of Debian's and has the same interface, so one build of
# thimble serves both these and the Debian packages.
#
# Each function runs in an empty folder, with $source, $sysroot, $machine and $DESTDIR set.

# The package whose source each one takes.
# shellcheck disable=SC2034 # scripts/ship reads it.
declare -A rebuilt_packages=([ffmpeg]=libavcodec-dev [curl]=libcurl4 [heif]=libheif1 [microhttpd]=libmicrohttpd12
  [tiff]=libtiff6)

build_with_cmake() {
  cmake "$source" -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$machine" -DCMAKE_SYSROOT="$sysroot" \
    -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX=/usr -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=ON \
    -DBUILD_TESTING=OFF "$@"
  cmake --build .
  cmake --install .
}

# The decoders are those of tests/checks/video_sweep.py, and those that the containers of docs/video.md are made for.
# It has no TLS: through OpenSSL this FFmpeg does not check a host's name, and GnuTLS brings seven more libraries.
build_ffmpeg() {
  # shellcheck disable=SC2054 # The commas are within the options.
  local options=(
    --disable-autodetect --disable-everything --disable-programs --disable-doc --disable-debug
    --disable-avdevice --disable-avfilter --disable-swresample
    --enable-shared --disable-static --optflags=-O2 --enable-zlib --enable-libdav1d
    --enable-decoder=h264,hevc,mjpeg,vp8,vp9,libdav1d,mpeg1video,mpeg2video,mpeg4,h263,flv,msmpeg4v2,msmpeg4v3,wmv1,wmv2
    --enable-decoder=theora,dvvideo,ffv1,prores,huffyuv,jpeg2000,png,gif,rawvideo,wrapped_avframe
    --enable-parser=h264,hevc,mjpeg,vp3,vp8,vp9,av1,mpegvideo,mpeg4video,h263,jpeg2000,png,gif
    --enable-bsf=extract_extradata
    --enable-demuxer=rtsp,mov,matroska,mpegts,avi,flv,dhav,h264,hevc,mjpeg,mpjpeg
    --enable-demuxer=asf,dv,gif,ivf,m4v,mpegps,mpegvideo,mxf,nut,obu,ogg,yuv4mpegpipe
    --enable-demuxer=image_bmp_pipe,image_jpeg_pipe,image_png_pipe,image_tiff_pipe,image_webp_pipe
    --enable-protocol=file,pipe,tcp,udp,rtp,http
    --enable-encoder=mpeg4 --enable-muxer=mp4
    --enable-v4l2-m2m --enable-decoder=h264_v4l2m2m,hevc_v4l2m2m --enable-encoder=h264_v4l2m2m
    --enable-ffnvcodec --enable-nvdec --enable-hwaccel=h264_nvdec,hevc_nvdec,mjpeg_nvdec
  )
  "$source/configure" --prefix=/usr --target-os=linux --arch="$machine" --cross-prefix="$machine-linux-gnu-" \
    --cc="$CC" --sysroot="$sysroot" --pkg-config=pkg-config "${options[@]}"
  grep --line-regexp '#define FFMPEG_LICENSE "LGPL version 2.1 or later"' config.h
  # The libraries keep this line, which would name the builder's folders.
  sed --in-place "s|^#define FFMPEG_CONFIGURATION .*|#define FFMPEG_CONFIGURATION \"${options[*]}\"|" config.h
  make --jobs "$CMAKE_BUILD_PARALLEL_LEVEL" install-libs
}

# HTTP and HTTPS alone. The system's cannot be used instead: its OpenSSL would bind to the one that MQTT has loaded.
build_curl() {
  echo 'CURL_OPENSSL_4 { global: curl_*; local: *; };' >versions.map
  build_with_cmake -DHTTP_ONLY=ON -DCURL_USE_OPENSSL=ON -DBUILD_CURL_EXE=OFF -DCURL_USE_LIB{PSL,SSH2}=OFF \
    -DUSE_LIBIDN2=OFF -DCURL_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt -DCURL_CA_PATH=/etc/ssl/certs \
    -DPICKY_COMPILER=OFF -DCMAKE_SHARED_LINKER_FLAGS="$LDFLAGS -Wl,--version-script=$PWD/versions.map"
}

# Without x265, which is under the GPL, or any other encoder.
build_heif() {
  build_with_cmake -DWITH_{LIBDE265,DAV1D}=ON -DWITH_{LIBDE265,DAV1D}_PLUGIN=OFF -DENABLE_PLUGIN_LOADING=OFF \
    -DWITH_{X265,AOM_DECODER,AOM_ENCODER,SvtEnc,RAV1E,LIBSHARPYUV,EXAMPLES,GDK_PIXBUF}=OFF \
    -DCMAKE_DISABLE_FIND_PACKAGE_Doxygen=ON
}

# Without TLS, which the server does not use.
build_microhttpd() {
  "$source/configure" --host="$machine-linux-gnu" --prefix=/usr CC="$CC --sysroot=$sysroot" \
    --disable-{https,curl,doc,examples,static,dependency-tracking}
  make --jobs "$CMAKE_BUILD_PARALLEL_LEVEL" --directory src/microhttpd install-libLTLIBRARIES
}

# Without JBIG-KIT, which is under the GPL.
build_tiff() {
  build_with_cmake -D{jbig,cxx}=OFF -Dtiff-{tools,tests,contrib,docs}=OFF
}
