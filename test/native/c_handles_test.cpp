// Native values as C handles and back, in a program that has only a session and in a C program.
#include <catch2/catch_test_macros.hpp>
#include <mpixx/c_handles.hpp>

#include "test/native/world.hpp"

using mpixx::errc;
using mpixx::from_c;
using mpixx::to_c;

namespace {

/// As a C library would do it.
int sum_of_ones(MPI_Comm comm) {
  int sum = 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
  return sum;
}

bool is_initialized() {
  int flag = 0;
  MPI_Initialized(&flag);
  return flag != 0;
}

bool is_finalized() {
  int flag = 0;
  MPI_Finalized(&flag);
  return flag != 0;
}

/// When the attribute goes, `sum` is set through a C call.
void watch(MPI_Comm comm, int& sum) {
  const auto gone = [](MPI_Comm owner, int /*key*/, void* value, void* /*extra*/) {
    *static_cast<int*>(value) = sum_of_ones(owner);
    return MPI_SUCCESS;
  };
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, gone, &key, nullptr);
  MPI_Comm_set_attr(comm, key, &sum);
  MPI_Comm_free_keyval(&key);
}

}  // namespace

TEST_CASE("C calls work while a session is open, and its end is their finalize") {
  int cleaned_up = 0;
  for (int round = 0; round < 2; ++round) {
    CHECK(is_initialized() == (round != 0));
    CHECK(is_finalized() == (round != 0));
    const mpixx::session session;
    CHECK(is_initialized());
    CHECK(!is_finalized());
    CHECK(sum_of_ones(MPI_COMM_WORLD) == session.world().size());
    CHECK(to_c(session.world()) == MPI_COMM_WORLD);
    CHECK(from_c<mpixx::communicator>(MPI_COMM_SELF) == session.self());
    watch(MPI_COMM_SELF, cleaned_up);
    static_cast<void>(mpixx::session{});
    CHECK(std::exchange(cleaned_up, 0) == round);
  }
  CHECK(cleaned_up == 1);
}

TEST_CASE("a communicator's handle lasts as long as its copies") {
  const mpixx::session session;
  int sum = 0;
  mpixx::communicator copy;
  MPI_Comm handle = MPI_COMM_NULL;
  {
    const mpixx::cartesian_communicator line{session.world(), {{}}};
    handle = to_c(copy = line);
    CHECK(to_c(line) == handle);
    CHECK(from_c<mpixx::cartesian_communicator>(handle).coordinates() == line.coordinates());
    watch(handle, sum);
  }
  CHECK(sum_of_ones(handle) == copy.size());
  CHECK(sum == 0);
  copy = {};
  CHECK(sum == session.world().size());
  CHECK(error_of([&] { return from_c<mpixx::communicator>(handle); }) == errc::comm);
  CHECK(to_c(copy) == MPI_COMM_NULL);
  CHECK(!from_c<mpixx::communicator>(MPI_COMM_NULL));
}

TEST_CASE("C calls take native datatypes, windows and files") {
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  CHECK(to_c(mpixx::datatype::of<double>()) == MPI_DOUBLE);
  const particle sent{{1, 2, 3}, 4, 'p'};
  MPI_Send(&sent, 1, to_c(mpixx::datatype::of<particle>()), 0, 0, MPI_COMM_SELF);
  CHECK(session.self().receive<particle>(mpixx::from{0}) == sent);
  const mpixx::datatype kept = mpixx::datatype::contiguous(2, mpixx::datatype::of<int>());
  MPI_Datatype of_kept = to_c(kept);
  MPI_Datatype of_temporary = to_c(kept.duplicate());
  static_cast<void>(to_c(kept.duplicate()));
  CHECK(error_of([&] { return from_c<mpixx::datatype>(of_temporary); }) == errc::type);
  CHECK(from_c<mpixx::datatype>(of_kept) == kept);

  const mpixx::window<int> totals{world, 1};
  const int one = 1;
  MPI_Win_fence(0, to_c(totals));
  MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, to_c(totals));
  MPI_Win_fence(MPI_MODE_NOSUCCEED, to_c(totals));
  CHECK(totals.lock(0).get(mpixx::at{0}) == world.size());

  const mpixx::file out{world, scratch_name(),
                        mpixx::open_mode::write_only | mpixx::open_mode::create};
  MPI_File handle = to_c(out);
  CHECK(MPI_File_set_size(handle, 12) == MPI_SUCCESS);
  CHECK(out.size() == 12);
  CHECK(MPI_File_set_size(handle, -1) != MPI_SUCCESS);
  // Not the program's to close, but it does no harm.
  MPI_File_close(&handle);
  CHECK(error_of([&] { return out.size(); }) == errc::file);
}

TEST_CASE("a library needs no session inside a C program") {
  MPI_Init(nullptr, nullptr);
  MPI_Comm handle = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &handle);
  {
    const auto comm = from_c<mpixx::communicator>(handle);
    MPI_Comm_free(&handle);
    CHECK(comm.allreduce(1, std::plus{}) == sum_of_ones(to_c(comm)));

    int* base = nullptr;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, to_c(comm), &base, &window);
    from_c<mpixx::window<int>>(window).fence().put(7, mpixx::to{comm.rank()}, mpixx::at{0});
    CHECK(*base == 7);
    CHECK(error_of([&] { return from_c<mpixx::window<short>>(window); }) == errc::disp);
    CHECK(to_c(from_c<mpixx::window<int>>(window)) == window);
    MPI_Win_free(&window);

    MPI_File file = MPI_FILE_NULL;
    MPI_File_open(to_c(comm), scratch_name().c_str(), MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    CHECK(from_c<mpixx::file>(file).size() == 12);
    CHECK(MPI_File_close(&file) == MPI_SUCCESS);
  }
  MPI_Finalize();
}
