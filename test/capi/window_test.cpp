// The window calls of the C interface.
#include <algorithm>
#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "test/capi/support.hpp"

namespace {

/// A window over four of this rank's integers, whose errors are returned.
struct exposed : returning_errors {
  exposed() {
    MPI_Win_create(cells.data(), sizeof cells, sizeof(int), MPI_INFO_NULL, comm, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  }
  exposed(const exposed&) = delete;
  exposed& operator=(const exposed&) = delete;
  ~exposed() { CHECK(MPI_Win_free(&win) == MPI_SUCCESS); }

  std::array<int, 4> cells{10, 20, 30, 40};
  MPI_Win win = MPI_WIN_NULL;
};

template <class T>
T attribute_of(MPI_Win win, int keyval) {
  T* value = nullptr;
  REQUIRE(ask(MPI_Win_get_attr, win, keyval, &value) == 1);
  return *value;
}

MPI_Group only(MPI_Win win, int rank) {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group one = MPI_GROUP_NULL;
  MPI_Win_get_group(win, &all);
  MPI_Group_incl(all, 1, &rank, &one);
  MPI_Group_free(&all);
  return one;
}

TEST_CASE_METHOD(exposed, "accesses between fences take effect, in both forms") {
  std::array<int, 4> got{};
  const int one = 1;
  MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
  MPI_Get(got.data(), 1, MPI_INT, next, 0, 1, MPI_INT, win);
  MPI_Get_c(&got[1], 1, MPI_INT, next, 1, 1, MPI_INT, win);
  MPI_Win_fence(0, win);
  MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win);
  MPI_Put_c(&one, 1, MPI_INT, next, 1, 1, MPI_INT, win);
  MPI_Accumulate(&one, 1, MPI_INT, next, 2, 1, MPI_INT, MPI_SUM, win);
  MPI_Accumulate_c(&one, 1, MPI_INT, next, 2, 1, MPI_INT, MPI_SUM, win);
  MPI_Get_accumulate(&one, 1, MPI_INT, &got[2], 1, MPI_INT, next, 3, 1, MPI_INT, MPI_SUM, win);
  MPI_Get_accumulate_c(nullptr, 0, MPI_DATATYPE_NULL, &got[3], 1, MPI_INT, next, 3, 1, MPI_INT,
                       MPI_NO_OP, win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  CHECK(got == std::array{10, 20, 40, 41});
  CHECK(cells == std::array{previous, 1, 32, 41});
}

TEST_CASE_METHOD(exposed, "a request completes its own access, and a flush the rest") {
  std::array<MPI_Request, 8> requests{};
  std::array<int, 4> got{};
  const int one = 1;
  MPI_Win_lock_all(0, win);
  MPI_Rget(got.data(), 1, MPI_INT, next, 0, 1, MPI_INT, win, requests.data());
  MPI_Rget_c(&got[1], 1, MPI_INT, next, 1, 1, MPI_INT, win, &requests[1]);
  MPI_Raccumulate(&one, 1, MPI_INT, next, 2, 1, MPI_INT, MPI_SUM, win, &requests[2]);
  MPI_Raccumulate_c(&one, 1, MPI_INT, next, 2, 1, MPI_INT, MPI_SUM, win, &requests[3]);
  MPI_Rget_accumulate(&one, 1, MPI_INT, &got[2], 1, MPI_INT, next, 2, 1, MPI_INT, MPI_SUM, win,
                      &requests[4]);
  MPI_Rget_accumulate_c(&one, 1, MPI_INT, &got[3], 1, MPI_INT, next, 2, 1, MPI_INT, MPI_REPLACE,
                        win, &requests[5]);
  MPI_Waitall(6, requests.data(), MPI_STATUSES_IGNORE);
  CHECK(got == std::array{10, 20, 32, 33});
  MPI_Rput(&one, 1, MPI_INT, next, 0, 1, MPI_INT, win, &requests[6]);
  MPI_Rput_c(&one, 1, MPI_INT, next, 1, 1, MPI_INT, win, &requests[7]);
  MPI_Waitall(2, &requests[6], MPI_STATUSES_IGNORE);
  MPI_Win_flush_all(win);
  MPI_Barrier(comm);
  MPI_Win_sync(win);
  CHECK(cells == std::array{1, 1, 1, 40});
  MPI_Win_unlock_all(win);
}

TEST_CASE_METHOD(exposed, "each flush makes a fetched value ready") {
  std::array<int, 3> got{};
  const std::array<int, 2> operands{5, 15};
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
  MPI_Fetch_and_op(operands.data(), got.data(), MPI_INT, next, 0, MPI_SUM, win);
  MPI_Win_flush(next, win);
  CHECK(got[0] == 10);
  MPI_Compare_and_swap(operands.data(), &operands[1], &got[1], MPI_INT, next, 0, win);
  MPI_Win_flush_local(next, win);
  CHECK(got[1] == 15);
  MPI_Fetch_and_op(nullptr, &got[2], MPI_INT, next, 0, MPI_NO_OP, win);
  MPI_Win_flush_local_all(win);
  CHECK(got[2] == 5);
  MPI_Win_unlock(next, win);
}

TEST_CASE_METHOD(exposed, "an exposure epoch ends, by wait or by test, when its origins complete") {
  MPI_Group origin = only(win, previous);
  MPI_Group target = only(win, next);
  for (const int round : {1, 2}) {
    MPI_Win_post(origin, 0, win);
    MPI_Win_start(target, 0, win);
    MPI_Put(&round, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MPI_Win_complete(win);
    if (round == 1) MPI_Win_wait(win);
    while (round == 2 && ask(MPI_Win_test, win) == 0) {
    }
    CHECK(cells[0] == round);
  }
  MPI_Group_free(&origin);
  MPI_Group_free(&target);
  CHECK(target == MPI_GROUP_NULL);
}

TEST_CASE_METHOD(world, "shared parts lie one after another, and every rank can find them") {
  int* mine = nullptr;
  int* first = nullptr;
  MPI_Aint bytes = 0;
  MPI_Aint large_unit = 0;
  int unit = 0;
  std::array<MPI_Win, 2> wins{};
  MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &mine, wins.data());
  MPI_Win_shared_query(wins[0], MPI_PROC_NULL, &bytes, &unit, &first);
  CHECK((mine == first + rank && bytes == sizeof(int) && unit == sizeof(int)));
  MPI_Win_allocate_shared_c(rank, 3, MPI_INFO_NULL, comm, &mine, &wins[1]);
  MPI_Win_shared_query_c(wins[1], next, &bytes, &large_unit, &first);
  CHECK((bytes == next && large_unit == 3));
  CHECK(attribute_of<int>(wins[1], MPI_WIN_CREATE_FLAVOR) == MPI_WIN_FLAVOR_SHARED);
  for (MPI_Win& each : wins) MPI_Win_free(&each);
}

TEST_CASE_METHOD(world, "MPI_PROC_NULL queries the lowest rank that gave memory, mapped or not") {
  std::vector<char> memory(rank);
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(memory.data(), rank, 1 + rank, MPI_INFO_NULL, comm, &win);
  const auto part_of = [&](int target) {
    std::tuple<MPI_Aint, int, void*> part;
    auto& [bytes, unit, base] = part;
    MPI_Win_shared_query(win, target, &bytes, &unit, &base);
    return part;
  };
  CHECK(part_of(MPI_PROC_NULL) == part_of(std::min(1, size - 1)));
  MPI_Win_free(&win);
}

TEST_CASE_METHOD(returning_errors, "a window's attributes say how it was made") {
  char* base = nullptr;
  char* seen = nullptr;
  std::array<MPI_Win, 3> wins{};
  MPI_Win_allocate(24, 8, MPI_INFO_NULL, comm, &base, wins.data());
  REQUIRE(ask(MPI_Win_get_attr, wins[0], MPI_WIN_BASE, &seen) == 1);
  CHECK(static_cast<void*>(seen) == base);
  CHECK(attribute_of<MPI_Aint>(wins[0], MPI_WIN_SIZE) == 24);
  CHECK(attribute_of<int>(wins[0], MPI_WIN_MODEL) == MPI_WIN_UNIFIED);
  MPI_Win_create_c(base, 24, 4, MPI_INFO_NULL, comm, &wins[1]);
  CHECK(attribute_of<int>(wins[1], MPI_WIN_DISP_UNIT) == 4);
  MPI_Win_allocate_c(40, 5, MPI_INFO_NULL, comm, &base, &wins[2]);
  CHECK(attribute_of<MPI_Aint>(wins[2], MPI_WIN_SIZE) == 40);
  CHECK(attribute_of<int>(wins[2], MPI_WIN_DISP_UNIT) == 5);
  for (const int each : {2, 1, 0}) MPI_Win_free(&wins[each]);
  CHECK(wins[0] == MPI_WIN_NULL);
  check_error(MPI_Win_allocate_c(MPI_Aint{1} << 55, 1, MPI_INFO_NULL, comm, &base, &wins[2]),
              MPI_ERR_NO_MEM, "allocate");
  check_error(MPI_Win_create(base, -1, 1, MPI_INFO_NULL, comm, &wins[2]), MPI_ERR_SIZE, "-1");
}

TEST_CASE_METHOD(world, "regions are attached and detached one by one") {
  std::array<int, 2> cells{};
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_attach(win, cells.data(), sizeof(int));
  MPI_Win_attach(win, &cells[1], sizeof(int));
  MPI_Win_attach(win, cells.data(), sizeof(int) / 2);
  MPI_Win_detach(win, cells.data());
  const std::array<int, 2> values{1, 2};
  const auto address = reinterpret_cast<MPI_Aint>(cells.data());
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
  CHECK(MPI_Put(values.data(), 2, MPI_INT, rank, address, 2, MPI_INT, win) == MPI_SUCCESS);
  MPI_Win_detach(win, &cells[1]);
  check_error(MPI_Put(values.data(), 2, MPI_INT, rank, address, 2, MPI_INT, win), MPI_ERR_RMA_RANGE,
              "MPI_Get_address");
  MPI_Win_unlock(rank, win);
  CHECK(cells == values);
  MPI_Win_free(&win);
}

TEST_CASE_METHOD(exposed, "a window has a name, hints, attributes and an integer") {
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  MPI_Win_set_name(win, "cells");
  CHECK(ask(MPI_Win_get_name, win, name.data()) == 5);
  ask(MPI_Win_get_name, MPI_WIN_NULL, name.data());
  CHECK(std::string{name.data()} == "MPI_WIN_NULL");

  MPI_Info hints = MPI_INFO_NULL;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "accumulate_ordering", "none");
  MPI_Info_set(hints, "unheard_of", "true");
  MPI_Win_set_info(win, hints);
  MPI_Info_free(&hints);
  MPI_Win_get_info(win, &hints);
  CHECK(value_of(hints, "accumulate_ordering") == "none");
  CHECK(value_of(hints, "unheard_of").empty());
  MPI_Info_free(&hints);

  int keyval = MPI_KEYVAL_INVALID;
  int deletions = 0;
  const auto count = [](MPI_Win, int, void* value, void*) {
    ++*static_cast<int*>(value);
    return int{MPI_SUCCESS};
  };
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count, &keyval, nullptr);
  MPI_Win_set_attr(win, keyval, &deletions);
  MPI_Win_delete_attr(win, keyval);
  MPI_Win_free_keyval(&keyval);
  CHECK((deletions == 1 && keyval == MPI_KEYVAL_INVALID));

  CHECK(MPI_Win_fromint(MPI_Win_toint(win)) == win);
  CHECK(MPI_Win_f2c(MPI_Win_c2f(win)) == win);
}

int handled_class = 0;
// NOLINTNEXTLINE(readability-non-const-parameter): the standard's signature.
void note_error(MPI_Win* /*win*/, int* code, ...) { handled_class = class_of(*code); }

TEST_CASE_METHOD(exposed, "a window's errors go to its own handler") {
  MPI_Errhandler made = MPI_ERRHANDLER_NULL;
  MPI_Errhandler seen = MPI_ERRHANDLER_NULL;
  MPI_Win_create_errhandler(note_error, &made);
  MPI_Win_set_errhandler(win, made);
  MPI_Win_get_errhandler(win, &seen);
  CHECK(seen == made);
  MPI_Win_complete(win);
  CHECK(handled_class == MPI_ERR_RMA_SYNC);
  MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
  CHECK(handled_class == MPI_ERR_OTHER);
  MPI_Errhandler_free(&made);
  MPI_Errhandler_free(&seen);
  CHECK(seen == MPI_ERRHANDLER_NULL);
}

TEST_CASE_METHOD(exposed, "wrong synchronisation and wrong accesses are named") {
  double real = 0;
  check_error(MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC, "epoch");
  check_error(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC, "not locked");
  check_error(MPI_Win_flush_all(win), MPI_ERR_RMA_SYNC, "no rank is locked");
  check_error(MPI_Win_wait(win), MPI_ERR_RMA_SYNC, "MPI_Win_post");
  check_error(MPI_Win_lock(0, next, 0, win), MPI_ERR_LOCKTYPE, "MPI_LOCK_SHARED");
  check_error(MPI_Win_lock_all(MPI_MODE_NOPUT, win), MPI_ERR_ASSERT, "assertion");
  check_error(MPI_Win_attach(win, &real, 8), MPI_ERR_RMA_FLAVOR, "MPI_Win_create_dynamic");
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
  check_error(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC, "locked already");
  check_error(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC, "MPI_Win_unlock");
  check_error(MPI_Put(&rank, 1, MPI_INT, size, 0, 1, MPI_INT, win), MPI_ERR_RANK, "target rank");
  check_error(MPI_Put(&real, 1, MPI_DOUBLE, next, 0, 1, MPI_INT, win), MPI_ERR_TRUNCATE, "8 bytes");
  check_error(MPI_Get(&real, 2, MPI_INT, next, 3, 2, MPI_INT, win), MPI_ERR_RMA_RANGE, "12 to 19");
  check_error(MPI_Accumulate(&real, 1, MPI_DOUBLE, next, 0, 2, MPI_INT, MPI_SUM, win), MPI_ERR_TYPE,
              "MPI_DOUBLE");
  check_error(MPI_Compare_and_swap(&real, &real, &real, MPI_C_COMPLEX, next, 0, win), MPI_ERR_TYPE,
              "MPI_C_COMPLEX");
  MPI_Win_unlock(next, win);
  CHECK(cells == std::array{10, 20, 30, 40});
}

}  // namespace

TEST_CASE_METHOD(world, "allocated parts have the alignment that a rank asks for") {
  constexpr std::uintptr_t alignment = 4 << 20;
  MPI_Info hints = MPI_INFO_NULL;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "mpi_minimum_memory_alignment", std::to_string(alignment).c_str());
  int* cell = nullptr;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof *cell, 1, hints, comm, static_cast<void*>(&cell), &win);
  CHECK(reinterpret_cast<std::uintptr_t>(cell) % alignment == 0);
  MPI_Win_fence(0, win);
  MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win);
  MPI_Win_fence(0, win);
  CHECK(*cell == previous);
  MPI_Win_free(&win);
  MPI_Info_free(&hints);
}
