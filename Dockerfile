# thimble's Debian packages on Debian 12, for the architecture that builds it. This file has never been built.
#
#   docker build -t thimble .
#   docker run --rm -v "$PWD/examples:/data:ro" thimble plates car.jpg
FROM debian:12-slim AS build
WORKDIR /usr/src/thimble
COPY . .
RUN scripts/install-packages && apt-get install --yes --no-install-recommends dpkg-dev file
RUN cmake --preset release -DTHIMBLE_BUILD_TESTS=OFF -DTHIMBLE_CONV_BLAS=OFF \
 && cmake --build build \
 && cpack --config build/CPackConfig.cmake

FROM debian:12-slim
RUN --mount=from=build,source=/usr/src/thimble/build/packages,target=/packages \
    apt-get update \
 && apt-get install --yes --no-install-recommends /packages/thimble*.deb ca-certificates libcurl4 libzmq5 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home thimble \
 && install --directory --owner=thimble /data
USER thimble
WORKDIR /data
# `serve` listens here, and with `--host 0.0.0.0` can be reached from outside the container.
EXPOSE 32168
ENTRYPOINT ["thimble"]
CMD ["--help"]
