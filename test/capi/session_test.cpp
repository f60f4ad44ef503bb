// Sessions beside MPI_Init, and partitioned communication.
#include <array>
#include <numeric>

#include "test/capi/support.hpp"

namespace {

struct in_session : world {
  // A higher level would change the process's locking for the tests that follow.
  in_session() {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_SINGLE");
    MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
    MPI_Info_free(&info);
  }
  in_session(const in_session&) = delete;
  in_session& operator=(const in_session&) = delete;
  ~in_session() { MPI_Session_finalize(&session); }

  MPI_Session session = MPI_SESSION_NULL;
};

MPI_Session handled_session = MPI_SESSION_NULL;
int handled_class = 0;

// NOLINTNEXTLINE(readability-non-const-parameter)
void note_error(MPI_Session* session, int* code, ...) {
  handled_session = *session;
  handled_class = class_of(*code);
}

ints counting(int size, int first) {
  ints values(size);
  std::iota(values.begin(), values.end(), first);
  return values;
}

}  // namespace

TEST_CASE_METHOD(in_session, "a session lists the world and self, with their sizes") {
  CHECK(MPI_Session_fromint(MPI_Session_toint(session)) == session);
  CHECK(MPI_Session_f2c(MPI_Session_c2f(session)) == session);
  REQUIRE(ask(MPI_Session_get_num_psets, session, MPI_INFO_NULL) == 2);
  for (const int n : {0, 1}) {
    int length = 0;
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, nullptr);
    std::string name(length - 1, '?');
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, name.data());
    CHECK(name == (n == 0 ? "mpi://WORLD" : "mpi://SELF"));
    MPI_Info info = MPI_INFO_NULL;
    MPI_Session_get_pset_info(session, name.c_str(), &info);
    CHECK(value_of(info, "mpi_size") == std::to_string(n == 0 ? size : 1));
    MPI_Info_free(&info);
  }
  std::string cut = "????";
  int room = 4;
  MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 1, &room, cut.data());
  CHECK((cut == std::string{"mpi\0", 4} && room == 11));
  check_error(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 2, &room, cut.data()), MPI_ERR_ARG,
              "there are 2");
}

TEST_CASE("a session has the thread level asked for, and its own error handler") {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Session_create_errhandler(note_error, &handler);
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "thread_level", "many");
  MPI_Session session = MPI_SESSION_NULL;
  check_error(MPI_Session_init(info, handler, &session), MPI_ERR_ARG, "\"many\"");
  CHECK(handled_class == MPI_ERR_ARG);
  MPI_Info_set(info, "thread_level", "MPI_THREAD_SINGLE");
  MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
  MPI_Info_free(&info);
  MPI_Session_get_info(session, &info);
  CHECK(value_of(info, "thread_level") == "MPI_THREAD_SINGLE");
  MPI_Info_free(&info);

  MPI_Session_set_errhandler(session, handler);
  MPI_Errhandler found = MPI_ERRHANDLER_NULL;
  MPI_Session_get_errhandler(session, &found);
  CHECK(found == handler);
  MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
  CHECK((handled_session == session && handled_class == MPI_ERR_OTHER));
  MPI_Group group = MPI_GROUP_EMPTY;
  check_error(MPI_Group_from_session_pset(session, "mpi://MOON", &group), MPI_ERR_ARG, "MOON");
  CHECK((group == MPI_GROUP_NULL && handled_class == MPI_ERR_ARG));
  MPI_Errhandler_free(&found);
  MPI_Errhandler_free(&handler);
  MPI_Session_finalize(&session);
  CHECK(session == MPI_SESSION_NULL);
}

TEST_CASE_METHOD(in_session, "a session's buffer serves all that derives from it, and no other") {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group derived = MPI_GROUP_NULL;
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm child = MPI_COMM_NULL;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Group_difference(all, MPI_GROUP_EMPTY, &derived);
  check_error(MPI_Comm_create_from_group(derived, "t", MPI_INFO_NULL, MPI_ERRORS_RETURN, nullptr),
              MPI_ERR_ARG, "newcomm");
  MPI_Comm_create_from_group(derived, "t", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
  MPI_Comm_split(made, 0, 0, &child);
  CHECK(class_of(MPI_Bsend(&rank, 1, MPI_INT, next, 0, child)) == MPI_ERR_BUFFER);

  std::vector<char> memory(room_for_one_message);
  MPI_Session_attach_buffer(session, memory.data(), memory.size());
  CHECK(MPI_Bsend(&rank, 1, MPI_INT, next, 0, child) == MPI_SUCCESS);
  {
    const returning_errors others;
    CHECK(class_of(MPI_Bsend(&rank, 1, MPI_INT, next, 0, comm)) == MPI_ERR_BUFFER);
  }
  int got = -1;
  MPI_Recv(&got, 1, MPI_INT, previous, 0, child, MPI_STATUS_IGNORE);
  CHECK(got == previous);
  check_flushes(
      child, [&] { MPI_Session_flush_buffer(session); },
      [&](MPI_Request* flush) { MPI_Session_iflush_buffer(session, flush); });
  void* address = nullptr;
  CHECK(ask(MPI_Session_detach_buffer, session, &address) == room_for_one_message);
  CHECK(address == memory.data());
  MPI_Count bytes = -1;
  MPI_Session_attach_buffer_c(session, MPI_BUFFER_AUTOMATIC, 0);
  MPI_Session_detach_buffer_c(session, &address, &bytes);
  CHECK((address == MPI_BUFFER_AUTOMATIC && bytes == 0));
  MPI_Comm_free(&child);
  MPI_Comm_free(&made);
  MPI_Group_free(&derived);
  MPI_Group_free(&all);
}

TEST_CASE_METHOD(world, "the sides of a partitioned message may divide it differently") {
  // Triples with gaps: the sender's partitions end inside them unless `width` divides by 3.
  MPI_Datatype triple = MPI_DATATYPE_NULL;
  MPI_Type_vector(3, 1, 2, MPI_INT, &triple);
  MPI_Type_commit(&triple);
  for (const int width : {2, 3, 40'000}) {
    ints out(6 * width);
    ints in(10 * width, -1);
    std::array<MPI_Request, 2> both{};
    MPI_Precv_init(in.data(), 2, width, triple, previous, 7, comm, MPI_INFO_NULL, both.data());
    MPI_Psend_init(out.data(), 6, width, MPI_INT, next, 7, comm, MPI_INFO_NULL, &both[1]);
    for (const int round : {0, 1}) {
      std::iota(out.begin(), out.end(), rank + round);
      MPI_Startall(2, both.data());
      MPI_Pready_range(3, 5, both[1]);
      while (ask(MPI_Parrived, both[0], 1) == 0) {
      }
      CHECK(in[5 * width] == previous + round + 3 * width);
      CHECK(ask(MPI_Parrived, both[0], 0) == 0);
      MPI_Barrier(comm);
      MPI_Pready_list(2, std::array{2, 0}.data(), both[1]);
      MPI_Pready(1, both[1]);
      std::array<MPI_Status, 2> statuses{};
      MPI_Waitall(2, both.data(), statuses.data());
      CHECK((statuses[0].MPI_SOURCE == previous && statuses[0].MPI_TAG == 7));
      CHECK(ask(MPI_Get_count, statuses.data(), triple) == 2 * width);
      ints expected(in.size(), -1);
      for (int i = 0; i < 6 * width; ++i) expected[i / 3 * 5 + i % 3 * 2] = previous + round + i;
      CHECK(in == expected);
    }
    for (MPI_Request& each : both) MPI_Request_free(&each);
  }
  MPI_Type_free(&triple);
}

TEST_CASE_METHOD(world, "partitioned requests pair up as they were made, and with nothing else") {
  const ints out = counting(3, 10 * rank);
  ints in(3, -1);
  std::array<MPI_Request, 6> all{};
  for (int i = 0; i < 3; ++i) {
    MPI_Precv_init(&in[i], 1, 1, MPI_INT, previous, 0, comm, MPI_INFO_NULL, &all[i]);
  }
  MPI_Request_free(all.data());
  MPI_Barrier(comm);
  for (int i = 0; i < 3; ++i) {
    MPI_Psend_init(&out[i], 1, 1, MPI_INT, next, 0, comm, MPI_INFO_NULL, &all[3 + i]);
  }
  for (const int i : {5, 4}) {
    MPI_Start(&all[i]);
    MPI_Pready(0, all[i]);
  }
  int ordinary = -1;
  MPI_Sendrecv(&size, 1, MPI_INT, next, 0, &ordinary, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm,
               MPI_STATUS_IGNORE);
  CHECK(ordinary == size);
  MPI_Startall(2, &all[1]);
  MPI_Waitall(6, all.data(), MPI_STATUSES_IGNORE);
  CHECK(in == ints{-1, 10 * previous + 1, 10 * previous + 2});
  for (int i = 1; i < 6; ++i) MPI_Request_free(&all[i]);
}

TEST_CASE_METHOD(returning_errors, "wrong partitioned calls say what is wrong") {
  const ints out = counting(4, 0);
  ints in(4, -1);
  MPI_Request send = MPI_REQUEST_NULL;
  MPI_Request receive = MPI_REQUEST_NULL;
  CHECK(ask(MPI_Parrived, receive, 0) == 1);
  check_error(
      MPI_Precv_init(in.data(), 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_INFO_NULL, &receive),
      MPI_ERR_RANK, "MPI_ANY_SOURCE");
  MPI_Psend_init(out.data(), 2, 2, MPI_INT, rank, 0, comm, MPI_INFO_NULL, &send);
  MPI_Precv_init(in.data(), 3, 1, MPI_INT, rank, 0, comm, MPI_INFO_NULL, &receive);
  check_error(MPI_Pready(0, send), MPI_ERR_REQUEST, "MPI_Start");
  check_error(MPI_Pready(0, receive), MPI_ERR_REQUEST, "MPI_Psend_init");
  MPI_Start(&send);
  MPI_Start(&receive);
  check_error(MPI_Pready(2, send), MPI_ERR_ARG, "has 2");
  MPI_Pready_range(0, 1, send);
  check_error(MPI_Pready(1, send), MPI_ERR_ARG, "already");
  check_error(MPI_Wait(&receive, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "room for 12");
  CHECK(in == ints{0, 1, 2, -1});
  MPI_Wait(&send, MPI_STATUS_IGNORE);
  MPI_Request_free(&send);
  MPI_Request_free(&receive);
}
