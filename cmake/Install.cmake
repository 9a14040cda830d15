# Installs the libraries that are not the system's, so that an installed tree needs no environment.
# NVIDIA's and MPI's are the site's. The test executables come only with `--component tests`.

set(filters
  PRE_EXCLUDE_REGEXES "^libtenon\\." "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|util)\\.so"
    "^lib(cuda|cudart|nccl|mpi)\\.so"
  POST_EXCLUDE_REGEXES "^/lib" "^/usr/lib")
if(TENON_INSTALL_LIBRARIES)
  if(POLICY CMP0207)
    install(CODE "cmake_policy(SET CMP0207 NEW)" ALL_COMPONENTS)
  endif()
  install(RUNTIME_DEPENDENCY_SET tenon_product ${filters} DESTINATION ${TENON_DEPENDENCY_DIR})
  if(TENON_BUILD_TESTS)
    install(RUNTIME_DEPENDENCY_SET tenon_tests ${filters}
      DESTINATION ${TENON_DEPENDENCY_DIR} COMPONENT tests EXCLUDE_FROM_ALL)
  endif()
endif()
install(FILES LICENSE DESTINATION share/tenon)
install(FILES cmake/package/tenon.lua
  DESTINATION share/modulefiles/tenon RENAME ${PROJECT_VERSION}.lua)
tenon_ship_files(tenon_slurm share/tenon/slurm apps/slurm/*.sbatch)
