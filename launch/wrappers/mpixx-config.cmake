# What find_package(mpixx) gives:
#   mpixx::mpixx    the C++ API, and with it the C one
#   mpixx::mpi      <mpi.h> alone
#   mpixx::mpiexec  the launcher, for add_test
if(TARGET mpixx::mpixx)
  return()
endif()

get_filename_component(_mpixx_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_mpixx_prefix "${_mpixx_prefix}/../../.." ABSOLUTE)

add_library(mpixx::mpi SHARED IMPORTED)
set_target_properties(mpixx::mpi PROPERTIES
  IMPORTED_LOCATION "${_mpixx_prefix}/lib/libmpi_abi.so.1"
  INTERFACE_INCLUDE_DIRECTORIES "${_mpixx_prefix}/include")

add_library(mpixx::mpixx SHARED IMPORTED)
set_target_properties(mpixx::mpixx PROPERTIES
  IMPORTED_LOCATION "${_mpixx_prefix}/lib/libmpixx.so"
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_LINK_LIBRARIES mpixx::mpi)

add_executable(mpixx::mpiexec IMPORTED)
set_target_properties(mpixx::mpiexec PROPERTIES IMPORTED_LOCATION "${_mpixx_prefix}/bin/mpiexec")

unset(_mpixx_prefix)
