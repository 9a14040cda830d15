# The compiler and libraries that ./run builds with. The CUDA toolkit comes from the system.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake>=3.25
  - ninja
  - ccache
  - pkg-config
  - onednn=3.*=omp*
  - libboost-devel
  - gtest
  - gmock
  - tomlplusplus
  - nlohmann_json
  - fmt
  - dlpack
  - libhwy
  - libcurl
  - libarchive
  - libsodium
  - libdeflate
  - zlib
  - libjpeg-turbo
  - libpng
  - libexif
  - libutf8proc
  - pcre2
  - openmpi
