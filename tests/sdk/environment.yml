# A second compiler for the example plugins. A system's Clang cannot link with the toolchain's sysroot.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-22=22.1.0
