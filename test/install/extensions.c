/* Uses what MPICH's header has beyond the standard's, declared as it is there. */
#include <assert.h>
#include <mpi.h>
#include <stddef.h>

#undef MPI_UNWEIGHTED
extern int* const MPI_UNWEIGHTED;
MPI_Comm_copy_attr_function MPIR_Dup_fn;
int MPIX_GPU_query_support(int gpu_type, int* is_supported);
__typeof__(MPI_Isend) MPIX_Isend_enqueue;
__typeof__(MPI_Irecv) MPIX_Irecv_enqueue;
__typeof__(MPI_Waitall) MPIX_Waitall_enqueue;
enum { c_float16 = 0x4c000246, bfloat16 = 0x4c00024c, cuda = 0, hip = 2 };

static MPI_Aint extent_of(MPI_Datatype type) {
  MPI_Aint lower, extent;
  MPI_Type_get_extent(type, &lower, &extent);
  return extent;
}

int main(void) {
  unsigned short one = 0x3c00, sum = 0x3c00;
  int keyval, flag, none;
  void* value;
  MPI_Comm graph, copy;
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  assert(MPI_Reduce_local(&one, &sum, 1, c_float16, MPI_SUM) == MPI_SUCCESS && sum == 0x4000);
  /* As bfloat16, these are 1 + 2, and two sums whose ties go to the even neighbour. */
  unsigned short terms[] = {0x3f80, 0x3f80, 0x3f80}, sums[] = {0x4000, 0x4380, 0x4381};
  MPI_Reduce_local(terms, sums, 3, bfloat16, MPI_SUM);
  assert(sums[0] == 0x4040 && sums[1] == 0x4380 && sums[2] == 0x4382);
  MPI_Reduce_local((unsigned short[]){0xbf80}, sums, 1, bfloat16, MPI_MAX);
  assert(sums[0] == 0x4040);
  assert(MPI_Allgather(&one, 1, bfloat16, &sum, 1, bfloat16, MPI_COMM_SELF) == 0 && sum == one);

  /* MPICH pads the extent only of a struct whose types differ. */
  MPI_Datatype unaligned, type;
  MPI_Type_create_hvector(2, 1, 9, MPI_DOUBLE, &unaligned);
  assert(extent_of(unaligned) == 17);
  MPI_Type_contiguous(3, unaligned, &type);
  assert(extent_of(type) == 51);
  MPI_Type_create_hvector(2, 1, 17, MPI_DOUBLE_INT, &type);
  assert(extent_of(type) == 33);
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8},
                         (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &type);
  assert(extent_of(type) == 16);

  MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 0, NULL, MPI_UNWEIGHTED, 0, NULL, MPI_UNWEIGHTED,
                                 MPI_INFO_NULL, 0, &graph);
  MPI_Dist_graph_neighbors_count(graph, &none, &none, &flag);
  assert(!flag);
  MPI_Comm_create_keyval(MPIR_Dup_fn, NULL, &keyval, NULL);
  MPI_Comm_set_attr(graph, keyval, &one);
  MPI_Comm_dup(graph, &copy);
  MPI_Comm_get_attr(copy, keyval, &value, &flag);
  assert(flag && value == &one);

  MPI_Request both[2];
  MPI_Status statuses[2];
  sum = 0;
  MPIX_Irecv_enqueue(&sum, 1, c_float16, 0, 5, MPI_COMM_SELF, &both[0]);
  MPIX_Isend_enqueue(&one, 1, c_float16, 0, 5, MPI_COMM_SELF, &both[1]);
  assert(MPIX_Waitall_enqueue(2, both, statuses) == MPI_SUCCESS && sum == one);

  assert(MPIX_GPU_query_support(cuda, &flag) == MPI_SUCCESS && flag);
  assert(MPIX_GPU_query_support(hip, &flag) == MPI_SUCCESS && !flag);
  return MPI_Finalize();
}
