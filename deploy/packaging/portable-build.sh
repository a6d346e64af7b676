# shellcheck shell=bash
# Sourced by deploy/make-packages and tests/run-platforms: a build for glibc 2.28, with the current
# compiler and libraries of conda-forge.

toolchain=${XDG_CACHE_HOME:-$HOME/.cache}/preheat/portable

# Installs $toolchain/build, and the same packages as $toolchain/runtime, to copy libraries from.
install_toolchain() {
  local packages=(gxx_impl_linux-64 sysroot_linux-64=2.28 patchelf
    "cuda-nvcc-impl=${PREHEAT_CUDA_VERSION:-13.0}" cuda-cudart-static cuda-cccl
    "libgrpc>=1.83" prometheus-cpp cli11 fmt "spdlog>=1.15" tomlplusplus libhwloc libxml2-devel xxhash
    libsqlite openssl zlib zstd lz4-c elfutils libhwy libsystemd0 util-linux munge "openmpi>=5"
    gtest gmock rapidcheck)
  [[ $(cat "$toolchain/packages" 2>/dev/null) != "${packages[*]}" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "A portable build needs micromamba on the PATH." >&2
    return 1
  fi
  echo "Installing conda-forge's compiler and libraries in $toolchain" >&2
  rm -rf "$toolchain" build-portable  # The new files keep old dates, so nothing would be rebuilt.
  local create=(micromamba create -q -y --override-channels -c conda-forge)
  "${create[@]}" -p "$toolchain/build" "${packages[@]}"
  # Libraries have their prefix built in. With the root for it, libmunge finds the node's munged, and
  # OpenSSL and hwloc load nothing from a path that a user of the node might own.
  micromamba env export -p "$toolchain/build" --explicit >"$toolchain/explicit.txt"
  "${create[@]}" -p "$toolchain/runtime" --relocate-prefix / --file "$toolchain/explicit.txt"
  # conda-forge has libsystemd without its headers.
  install -D -t "$toolchain/build/include/systemd" /usr/include/systemd/{sd-daemon,_sd-common}.h
  echo "${packages[*]}" >"$toolchain/packages"
}

# configure_portable DIRECTORY STATIC_TASK_PROLOG [CMAKE_OPTION...]
# conda-forge has no static Protobuf to link the task prolog with, so it comes from another build.
configure_portable() {
  local prefix=$toolchain/build
  local compiler=$prefix/bin/x86_64-conda-linux-gnu
  PATH=$prefix/bin:$PATH PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$prefix/share/pkgconfig \
    cmake -S . -B "$1" -G Ninja "-DCMAKE_PREFIX_PATH=$prefix" "-DCMAKE_IGNORE_PREFIX_PATH=/;/usr" \
    "-DCMAKE_C_COMPILER=$compiler-gcc" "-DCMAKE_CXX_COMPILER=$compiler-g++" \
    "-DCMAKE_CUDA_COMPILER=$prefix/bin/nvcc" "-DCMAKE_CUDA_HOST_COMPILER=$compiler-g++" \
    -DGRPC_PROTO_DIR=/usr/share/grpc-proto -DPREHEAT_CUDA=ON -DPREHEAT_HIP=OFF \
    "-DPREHEAT_TASK_PROLOG=$(realpath "$2")" "${@:3}"
}
