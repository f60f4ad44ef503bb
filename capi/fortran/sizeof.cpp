// The procedures behind MPI_Sizeof in mpif.h, which sizeof.inc declares.
//
// Their argument is CLASS(*), because an interface for each type and rank would take longer to
// compile than all the rest of mpif.h, and flags such as -freal-4-real-8 would make two of them
// equal.
#include <cstddef>
#include <cstdint>

#include "capi/fortran/descriptor.hpp"

namespace mpixx::capi::fortran {
namespace {

/// How gfortran passes a CLASS(*) argument: its address or descriptor, then the table of its type.
template <int Rank>
struct polymorphic {
  struct type_table {
    std::int32_t hash;
    std::int64_t size;
  };

  std::byte data[Rank == 0
                     ? sizeof(void*)
                     : offsetof(descriptor, dimensions) + Rank * sizeof(descriptor::dimension)];
  const type_table* type;
};

}  // namespace

#define MPIXX_SIZEOF(rank)                                                                      \
  void mpi_sizeof_rank##rank##_(const void* x, int* size, int* ierror) {                        \
    *size = static_cast<int>(static_cast<const polymorphic<rank>*>(x)->type->size);             \
    *ierror = 0;                                                                                \
  }                                                                                             \
  [[gnu::alias("mpi_sizeof_rank" #rank "_")]] void mpi_sizeof_rank##rank##__(const void*, int*, \
                                                                             int*)

extern "C" {
MPIXX_SIZEOF(0);
MPIXX_SIZEOF(1);
MPIXX_SIZEOF(2);
MPIXX_SIZEOF(3);
MPIXX_SIZEOF(4);
MPIXX_SIZEOF(5);
MPIXX_SIZEOF(6);
MPIXX_SIZEOF(7);
}

}  // namespace mpixx::capi::fortran
