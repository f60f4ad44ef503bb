// Has each kind of callback of a peer's C++ bindings called, and prints what it was given.
#include <mpi.h>

#include <cstdio>

namespace {

void add(const void* in, void* inout, int count, const MPI::Datatype& type) {
  std::printf("add %d of %d bytes\n", count, type.Get_size());
  *static_cast<int*>(inout) += *static_cast<const int*>(in);
}

int copy(const MPI::Comm& comm, int /*keyval*/, void* extra, void* in, void* out, bool& flag) {
  std::printf("copy %s from %d rank\n", static_cast<char*>(in), comm.Get_size());
  *static_cast<void**>(out) = extra;
  flag = true;
  return MPI::SUCCESS;
}

int discard(MPI::Comm& comm, int /*keyval*/, void* value, void* /*extra*/) {
  std::printf("delete %s from %d rank\n", static_cast<char*>(value), comm.Get_size());
  return MPI::SUCCESS;
}

void on_comm_error(MPI::Comm& comm, int* code, ...) {
  std::printf("class %d on %d rank\n", MPI::Get_error_class(*code), comm.Get_size());
}

void on_window_error(MPI::Win& window, int* code, ...) {
  std::printf("class %d on a window of %d rank\n", *code, window.Get_group().Get_size());
}

}  // namespace

int main() {
  MPI::Init();
  MPI::COMM_WORLD.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
  try {
    MPI::COMM_WORLD.Send(nullptr, 0, MPI::INT, 5, 0);
  } catch (MPI::Exception& problem) {
    std::printf("thrown class %d\n", problem.Get_error_class());
  }

  MPI::Op sum;
  sum.Init(add, true);
  int numbers[] = {2, 3};
  MPI_Reduce_local(&numbers[0], &numbers[1], 1, MPI_INT, sum);
  std::printf("sum %d\n", numbers[1]);
  sum.Free();

  char old_value[] = "old", new_value[] = "new";
  MPI::Intracomm first = MPI::COMM_WORLD.Dup();
  first.Set_attr(MPI::Comm::Create_keyval(copy, discard, new_value), old_value);
  first.Dup().Free();
  first.Set_errhandler(MPI::Comm::Create_errhandler(on_comm_error));
  MPI_Send(nullptr, 0, MPI_INT, 5, 0, first);
  first.Free();

  MPI::Win window = MPI::Win::Create(numbers, sizeof numbers, 1, MPI::INFO_NULL, MPI::COMM_WORLD);
  window.Set_errhandler(MPI::Win::Create_errhandler(on_window_error));
  MPI_Win_call_errhandler(window, MPI_ERR_OTHER);
  window.Free();
  MPI::Finalize();
}
