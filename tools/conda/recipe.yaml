# rattler-build build --recipe tools/conda --output-dir FOLDER
context:
  version: 0.3.0

package:
  name: mpixx
  version: ${{ version }}

source:
  path: ../..

build:
  # ./dev takes its toolchain from environment.yml, so that the versions are pinned in one place.
  script:
    - export XDG_CACHE_HOME="${XDG_CACHE_HOME:-$BUILD_PREFIX/cache}"
    - ./dev install --unbundled "$PREFIX"
    - ./dev bazel shutdown

requirements:
  build:
    - micromamba
  run:
    - __glibc >=2.34
    - libgcc >=12
    - libstdcxx >=12
    - libfabric >=1.22
    - libhwloc >=2.13,<3
    - libpmix >=6.1,<7
    - asio 1.36.*
    - range-v3 0.12.*
  # These have programs and libraries of the same names.
  run_constraints:
    - impi_rt <0a0
    - mpich <0a0
    - mvapich <0a0
    - openmpi <0a0

tests:
  - script:
      - mpiexec --version | grep -F ${{ version }}
      - mpiexec --bind-to core true
      - MPIXX_CC=$CC mpicc test/install/sum.c -o sum
      - mpiexec -n 3 ./sum | grep -x "sum 3"
      - MPIXX_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo mpiexec -n 3 ./sum | grep -x "sum 3"
    files:
      source:
        - test/install/sum.c
    requirements:
      run:
        - gcc_linux-64 12.4.*
        - sysroot_linux-64 >=2.34

about:
  summary: MPI 5.0 in C++20, over shared memory and libfabric
