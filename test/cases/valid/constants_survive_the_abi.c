/* ranks: 1 */
/* Constants that the core numbers in its own way come back as the ABI has them. */
#include <mpi.h>
#include <stdlib.h>

static void check(int ok) {
  if (!ok) abort();
}

static int class_of(int code) {
  MPI_Error_class(code, &code);
  return code;
}

int main(void) {
  int size = 4, distribution = MPI_DISTRIBUTE_CYCLIC, argument = MPI_DISTRIBUTE_DFLT_DARG, one = 1;
  int integers[8], code;
  MPI_Datatype type, old;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;
  MPI_F08_status modern;
  MPI_Fint plain[MPI_F_STATUS_SIZE];
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);

  MPI_Type_create_darray(1, 0, 1, &size, &distribution, &argument, &one, MPI_ORDER_FORTRAN, MPI_INT,
                         &type);
  MPI_Type_get_contents(type, 8, 0, 1, integers, NULL, &old);
  check(integers[4] == distribution && integers[5] == argument && integers[7] == MPI_ORDER_FORTRAN);

  check(class_of(MPI_Start(&request)) == MPI_ERR_REQUEST);
  check(class_of(MPI_Bcast(&one, 1, MPI_INT, 7, MPI_COMM_WORLD)) == MPI_ERR_ROOT);
  check(class_of(MPI_ERR_PROC_ABORTED) == MPI_ERR_PROC_ABORTED);
  MPI_Add_error_code(MPI_ERR_SESSION, &code);
  check(class_of(code) == MPI_ERR_SESSION);
  for (code = -5; code < 0; ++code) {
    const int refused = MPI_Iprobe(0, code, MPI_COMM_WORLD, &one, &status);
    check(class_of(refused) == (code == MPI_ANY_TAG ? MPI_SUCCESS : MPI_ERR_TAG));
  }

  MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
  MPI_Status_c2f08(&status, &modern);
  MPI_Status_f082f(&modern, plain);
  check(plain[MPI_F_SOURCE] == MPI_PROC_NULL && plain[MPI_F_TAG] == MPI_ANY_TAG);
  plain[MPI_F_TAG] = 9;
  MPI_Status_f2f08(plain, &modern);
  MPI_Status_f082c(&modern, &status);
  check(status.MPI_TAG == 9);
  return MPI_Finalize();
}
