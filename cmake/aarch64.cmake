# A toolchain file for Grace and other 64-bit Arm nodes, with Debian's cross compiler and its :arm64
# packages. qemu-user runs the programs when their manuals are installed.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
set(PKG_CONFIG_EXECUTABLE aarch64-linux-gnu-pkg-config CACHE FILEPATH "")
set(MPI_SKIP_COMPILER_WRAPPER ON)  # It is an Arm program. pkg-config knows the same.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)  # Notes on a change in GCC 10.
