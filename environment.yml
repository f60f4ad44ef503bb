name: mpixx
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1
  - buildifier=8.5.1
  - gxx=12.4
  - gfortran=12.4
  - libfabric=1.22.0
  - asio=1.36.0
  - range-v3=0.12.0
  - catch2=3.16.0
  - libhwloc=2.13
  - libpmix=6.1
  - fmt=12.2
  - cli11=2.7
  - cuda-driver-dev=12.9
  - cuda-cudart-dev=12.9
  - cuda-nvcc-tools=12.9
  - cuda-nvcc-impl=12.9
  - clang-tools=22.1
  - python=3.12
  - jinja2
  - ruff
  - mypy
  - patchelf
  - shellcheck
