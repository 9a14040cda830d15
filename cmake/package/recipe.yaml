# rattler-build build --recipe cmake/package/recipe.yaml --channel conda-forge --output-dir DIR
# Add `--variant cuda=12` or `--variant cuda=13` for the CUDA backend.
context:
  toolkit: ${{ cuda | default("none") }}

package:
  name: tenon
  version: 1.1.0

source:
  path: ../..

build:
  number: 0
  string: ${{ "cpu" if toolkit == "none" else "cuda" ~ toolkit }}_h${{ hash }}_0
  skip: not linux64
  script:
    - >-
      cmake -S . -B build-conda -G Ninja ${CMAKE_ARGS} -DTENON_BUILD_TESTS=OFF
      -DTENON_INSTALL_LIBRARIES=OFF -DTENON_CUDA=${{ "OFF" if toolkit == "none" else "ON" }}
    - cmake --build build-conda --parallel "${CPU_COUNT}"
    - cmake --install build-conda --prefix "${PREFIX}"

requirements:
  build:
    - gxx_linux-64 14.*
    - sysroot_linux-64 2.28.*
    - cmake >=3.25
    - ninja
    - pkg-config
    - if: toolkit != "none"
      then:
        - cuda-version ${{ toolkit }}.*
        - cuda-nvcc
  host:
    - onednn 3.* omp*
    - libgomp
    - libboost-devel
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
    - libtiff
    - libwebp-base
    - icu
    - libutf8proc
    - pcre2
    - libiconv
    - fast_float
    - simdjson
    - libduckdb
    - openmpi
    - if: toolkit != "none"
      then:
        - cuda-version ${{ toolkit }}.*
        - cuda-cudart-static
        - cuda-driver-dev
        - cuda-nvrtc-dev
        - libcublas-dev
        - cudnn 9.*
        - nccl
  run:
    - onednn 3.* omp*

tests:
  - script:
      - tenon train mnist --data sample --epochs 1 --device cpu
  - package_contents:
      files:
        - lib/tenon/backends/libtenon_cpu.so
        - if: toolkit != "none"
          then: lib/tenon/backends/libtenon_cuda.so

about:
  summary: Trains neural networks, with or without differential privacy, and clusters embeddings
  license: MIT
  license_file: LICENSE
