/* Uses what is particular to Open MPI's header, on two ranks. */
#include <assert.h>
#include <mpi.h>
#include <stddef.h>
#include <string.h>
/* This must follow mpi.h. */
#include <mpi-ext.h>

static void note_type(void* in, void* inout, int* count, MPI_Datatype* type) {
  assert(*type == MPI_INT && *count == 1);
  *(int*)inout += *(int*)in;
}

static void handles_convert(void) {
  MPI_Comm copy;
  MPI_Datatype type;
  assert(MPI_Comm_c2f(MPI_COMM_WORLD) == 0 && MPI_Comm_f2c(2) == MPI_COMM_NULL);
  assert(MPI_Type_c2f(MPI_DOUBLE) == 46 && MPI_Type_f2c(0) == MPI_DATATYPE_NULL);
  assert(MPI_Request_f2c(0) == MPI_REQUEST_NULL && MPI_File_f2c(0) == MPI_FILE_NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  assert(MPI_Comm_f2c(MPI_Comm_c2f(copy)) == copy);
  MPI_Comm_free(&copy);
  assert(copy == MPI_COMM_NULL);
  MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
  assert(type == MPI_REAL8);
}

/* Programs for Open MPI compare a code with a class. */
static void codes_are_classes(void) {
  char text[MPI_MAX_ERROR_STRING];
  int length, own;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  assert(MPI_Send(NULL, 0, MPI_INT, -3, 0, MPI_COMM_WORLD) == MPI_ERR_RANK);
  assert(MPI_Send(NULL, 0, MPI_INT, 7, 0, MPI_COMM_WORLD) == MPI_ERR_RANK);
  MPI_Error_string(MPI_ERR_RANK, text, &length);
  assert(strstr(text, "MPI_Send") && strchr(text, '7'));
  assert(MPI_Barrier(NULL) == MPI_ERR_COMM && MPI_Barrier(MPI_Comm_f2c(99)) == MPI_ERR_COMM);
  assert(MPI_Barrier((MPI_Comm)MPI_INT) == MPI_ERR_COMM);
  assert(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRHANDLER_NULL) == MPI_ERR_ARG);
  MPI_Add_error_class(&own);
  assert(own == MPI_ERR_LASTCODE + 1);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static void callbacks_are_functions(void) {
  int keyval, flag, one = 1, sum;
  void* value;
  MPI_Comm copy;
  MPI_Op op;
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, keyval, &one);
  MPI_Comm_dup(MPI_COMM_SELF, &copy);
  MPI_Comm_get_attr(copy, keyval, &value, &flag);
  assert(flag && value == &one);
  MPI_Comm_free(&copy);
  MPI_Comm_delete_attr(MPI_COMM_SELF, keyval);
  MPI_Op_create(note_type, 1, &op);
  MPI_Allreduce(&one, &sum, 1, MPI_INT, op, MPI_COMM_WORLD);
  assert(sum == 2);
}

static void extensions_work(void) {
  int size, one = 1, sum = 0;
  MPI_Comm part;
  MPI_Request request;
  MPI_Datatype type;
  MPI_Aint lower, extent;
  MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_HOST, 0, MPI_INFO_NULL, &part);
  MPI_Comm_size(part, &size);
  assert(size == 2);
  /* Two ranks share a hardware thread only if both are bound to it. */
  MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_HWTHREAD, 0, MPI_INFO_NULL, &part);
  assert(part != MPI_COMM_NULL);
  MPI_Type_size(MPI_2DOUBLE_COMPLEX, &size);
  assert(size == 32);
  /* Open MPI pads the span of the padded parts, where the standard pads that of the data. */
  MPI_Type_create_hvector(2, 1, 17, MPI_DOUBLE_INT, &type);
  MPI_Type_get_extent(type, &lower, &extent);
  assert(extent == 40);
#if OMPI_MAJOR_VERSION < 5
  MPIX_Allreduce_init(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
#else
  MPI_Allreduce_init(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
#endif
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  assert(sum == 2);
  MPI_Request_free(&request);
}

int main(void) {
  MPI_Init(NULL, NULL);
  handles_convert();
  codes_are_classes();
  callbacks_are_functions();
  extensions_work();
  return MPI_Finalize();
}
