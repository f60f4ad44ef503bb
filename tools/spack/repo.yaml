# spack repo add tools/spack && spack install mpixx
repo:
  namespace: mpixx
