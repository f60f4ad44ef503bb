// Bad arguments, error handlers and error codes.
#include <array>

#include "test/capi/support.hpp"

namespace {

struct raised {
  MPI_Comm comm;
  int error_class;
  bool operator==(const raised&) const = default;
};
std::vector<raised> all_raised;

void note_raised(MPI_Comm* comm, int* code, ...) { all_raised.push_back({*comm, class_of(*code)}); }

/// A receive that will complete, truncated.
MPI_Request truncated_receive(MPI_Comm comm) {
  static int room;
  const int rank = ask(MPI_Comm_rank, comm);
  MPI_Request request;
  MPI_Irecv(&room, 1, MPI_INT, rank, 0, comm, &request);
  MPI_Send(ints{1, 2}.data(), 2, MPI_INT, rank, 0, comm);
  return request;
}

}  // namespace

TEST_CASE_METHOD(returning_errors, "a bad argument is named, with its value") {
  int value = 0;
  check_error(MPI_Send(&value, -3, MPI_INT, 0, 0, comm), MPI_ERR_COUNT, "MPI_Send: count is -3");
  check_error(MPI_Send_c(&value, MPI_Count{1} << 62, MPI_INT, 0, 0, comm), MPI_ERR_COUNT,
              "63 bits");
  check_error(MPI_Send(&value, 1, MPI_INT, 99, 0, comm), MPI_ERR_RANK, "99");
  check_error(MPI_Send(&value, 1, MPI_INT, 0, -7, comm), MPI_ERR_TAG, "-7");
  check_error(MPI_Send(nullptr, 1, MPI_INT, 0, 0, comm), MPI_ERR_BUFFER, "buf is a null pointer");
  check_error(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER, "MPI_IN_PLACE");
  check_error(MPI_Bcast(&value, 1, MPI_INT, 99, comm), MPI_ERR_ROOT, "99");
  check_error(MPI_Comm_rank(comm, nullptr), MPI_ERR_ARG, "rank is a null pointer");
  check_error(MPI_Comm_remote_size(comm, &value), MPI_ERR_COMM, "no intercommunicator");
  check_error(MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, &value), MPI_ERR_ARG, "MPI_STATUS_IGNORE");
  check_error(MPI_Waitall(-1, nullptr, MPI_STATUSES_IGNORE), MPI_ERR_COUNT, "count is -1");
  check_error(MPI_Init(nullptr, nullptr), MPI_ERR_OTHER, "initialized already");
  const ints ones(size, 1);
  check_error(MPI_Allgatherv(&value, 1, MPI_INT, nullptr, ones.data(), ones.data(), MPI_INT, comm),
              MPI_ERR_BUFFER, "recvbuf is a null pointer");
}

TEST_CASE_METHOD(returning_errors, "a null, foreign, stale or uncommitted handle is refused") {
  int value = 0;
  const auto send = [&](MPI_Datatype type) { return MPI_Send(&value, 1, type, 0, 0, comm); };
  check_error(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM, "comm is MPI_COMM_NULL");
  check_error(MPI_Barrier(nullptr), MPI_ERR_COMM, "is not a communicator");
  check_error(send(MPI_DATATYPE_NULL), MPI_ERR_TYPE, "MPI_DATATYPE_NULL");
  check_error(send(reinterpret_cast<MPI_Datatype>(MPI_SUM)), MPI_ERR_TYPE, "is MPI_SUM");
  check_error(send(reinterpret_cast<MPI_Datatype>(&value)), MPI_ERR_TYPE, "is not a datatype");

  MPI_Datatype type;
  MPI_Type_contiguous(1, MPI_INT, &type);
  check_error(send(type), MPI_ERR_TYPE, "MPI_Type_commit");
  check_error(MPI_Barrier(reinterpret_cast<MPI_Comm>(type)), MPI_ERR_COMM, "is a datatype");
  const std::array stale{MPI_INT, type};
  const int stale_size = ask(MPI_Type_size, type);
  MPI_Type_free(&type);
  MPI_Type_dup(MPI_INT, &type);  // Takes the freed slot.
  MPI_Datatype successor = type;
  check_error(send(stale[1]), MPI_ERR_TYPE, "no longer exists");
  MPI_Type_create_struct(2, ints{1, 1}.data(), std::array<MPI_Aint, 2>{}.data(), stale.data(),
                         &type);
  CHECK(ask(MPI_Type_size, type) == 4 + stale_size);
  MPI_Type_free(&type);  // From now on this is the one that was freed last.
  check_error(MPI_Type_create_struct(2, ints{1, 1}.data(), std::array<MPI_Aint, 2>{}.data(),
                                     stale.data(), &type),
              MPI_ERR_TYPE, "array_of_types[1]");
  CHECK(type == MPI_DATATYPE_NULL);
  MPI_Type_free(&successor);

  std::array<MPI_Request, 2> requests{};
  MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm, requests.data());
  requests[1] = requests[0];
  MPI_Wait(requests.data(), MPI_STATUS_IGNORE);
  check_error(MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE), MPI_ERR_REQUEST,
              "array_of_requests[1]");
  check_error(MPI_Waitany(2, requests.data(), &value, MPI_STATUS_IGNORE), MPI_ERR_REQUEST,
              "array_of_requests[1]");
  check_error(MPI_Request_free(requests.data()), MPI_ERR_REQUEST, "MPI_REQUEST_NULL");
}

TEST_CASE_METHOD(returning_errors, "what is predefined cannot be freed or changed") {
  MPI_Datatype type = MPI_INT;
  MPI_Op operation = MPI_SUM;
  MPI_Info info = MPI_INFO_ENV;
  check_error(MPI_Comm_free(&comm), MPI_ERR_COMM, "MPI_COMM_WORLD is predefined");
  check_error(MPI_Type_free(&type), MPI_ERR_TYPE, "MPI_INT is predefined");
  check_error(MPI_Op_free(&operation), MPI_ERR_OP, "MPI_SUM is predefined");
  check_error(MPI_Info_free(&info), MPI_ERR_INFO, "MPI_INFO_ENV is predefined");
  check_error(MPI_Comm_set_attr(comm, MPI_TAG_UB, nullptr), MPI_ERR_KEYVAL, "predefined");
}

TEST_CASE_METHOD(returning_errors, "an info object refuses what is too long or not there") {
  MPI_Info info;
  MPI_Info_create(&info);
  const std::string lengthy(MPI_MAX_INFO_VAL, 'x');
  check_error(MPI_Info_set(info, lengthy.c_str(), "v"), MPI_ERR_INFO_KEY, "1024 characters");
  check_error(MPI_Info_set(info, "k", lengthy.c_str()), MPI_ERR_INFO_VALUE, "1024 characters");
  check_error(MPI_Info_delete(info, "k"), MPI_ERR_INFO_NOKEY, "\"k\"");
  MPI_Info_free(&info);
}

TEST_CASE_METHOD(returning_errors, "a failed request among several is reported in its status") {
  std::array<MPI_Request, 3> requests{};
  std::array<MPI_Status, 3> statuses{};
  MPI_Isend(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, comm, requests.data());
  requests[1] = truncated_receive(comm);
  MPI_Ibarrier(comm, &requests[2]);
  statuses[0].MPI_ERROR = statuses[2].MPI_ERROR = -1;
  CHECK(MPI_Waitall(3, requests.data(), statuses.data()) == MPI_ERR_IN_STATUS);
  CHECK(ints{statuses[0].MPI_ERROR, statuses[1].MPI_SOURCE, statuses[2].MPI_ERROR} ==
        ints{MPI_SUCCESS, rank, MPI_SUCCESS});
  check_error(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE, "MPI_Waitall");
  CHECK(requests == std::array{MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL});

  int flag = 0;
  requests[0] = truncated_receive(comm);
  int code = MPI_SUCCESS;
  while (code == MPI_SUCCESS) code = MPI_Testall(1, requests.data(), &flag, statuses.data());
  CHECK(ints{code, flag} == ints{MPI_ERR_IN_STATUS, 1});
}

TEST_CASE_METHOD(returning_errors, "a handler gets the error that is in a status") {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(note_raised, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Errhandler_free(&handler);
  MPI_Request request = truncated_receive(comm);
  MPI_Status status;
  CHECK(MPI_Waitall(1, &request, &status) == MPI_ERR_IN_STATUS);
  CHECK(std::exchange(all_raised, {}) == std::vector<raised>{{comm, MPI_ERR_TRUNCATE}});
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
}

TEST_CASE_METHOD(returning_errors, "an error goes to its object's handler, or to MPI_COMM_SELF's") {
  MPI_Errhandler handler;
  MPI_Errhandler inherited;
  MPI_Comm child;
  MPI_Comm_create_errhandler(note_raised, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_Errhandler_fromint(MPI_Errhandler_toint(handler)));
  MPI_Comm_split(MPI_COMM_SELF, 0, 0, &child);
  MPI_Comm_get_errhandler(child, &inherited);
  CHECK(MPI_Errhandler_f2c(MPI_Errhandler_c2f(inherited)) == handler);
  MPI_Errhandler_free(&inherited);
  MPI_Errhandler_free(&handler);

  MPI_Comm_size(comm, nullptr);
  MPI_Comm_size(child, nullptr);
  MPI_Type_size(MPI_INT, nullptr);
  MPI_Barrier(MPI_COMM_NULL);
  MPI_Request request = truncated_receive(child);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(MPI_Comm_call_errhandler(child, MPI_ERR_IO) == MPI_SUCCESS);
  CHECK(all_raised == std::vector<raised>{{child, MPI_ERR_ARG},
                                          {MPI_COMM_SELF, MPI_ERR_ARG},
                                          {MPI_COMM_SELF, MPI_ERR_COMM},
                                          {child, MPI_ERR_TRUNCATE},
                                          {child, MPI_ERR_IO}});
  MPI_Comm_free(&child);
}

TEST_CASE_METHOD(returning_errors, "a callback's error fails the call that ran it") {
  int outcome = MPI_ERR_IO;
  int key = 0;
  MPI_Comm_create_keyval(
      [](MPI_Comm, int, void* code, void*, void*, int*) { return *static_cast<int*>(code); },
      [](MPI_Comm, int, void*, void* code) { return *static_cast<int*>(code); }, &key, &outcome);
  MPI_Comm_set_attr(comm, key, nullptr);
  MPI_Comm copy = comm;
  CHECK(MPI_Comm_dup(comm, &copy) == MPI_ERR_IO);
  CHECK(copy == MPI_COMM_NULL);
  CHECK(MPI_Comm_delete_attr(comm, key) == MPI_ERR_IO);
  check_error(MPI_Type_set_attr(MPI_INT, key, nullptr), MPI_ERR_KEYVAL, "another kind");
  outcome = MPI_SUCCESS;
  CHECK(MPI_Comm_delete_attr(comm, key) == MPI_SUCCESS);
  MPI_Comm_free_keyval(&key);
}

TEST_CASE_METHOD(returning_errors,
                 "a program adds and removes its own classes, codes and strings") {
  const int error_class = ask(MPI_Add_error_class);
  const int code = ask(MPI_Add_error_code, error_class);
  CHECK(error_class > MPI_ERR_LASTCODE);
  MPI_Add_error_string(code, "the mesh is tangled");
  check_error(code, error_class, "the mesh is tangled");
  check_error(MPI_Remove_error_class(error_class), MPI_ERR_ARG, "still has codes");
  MPI_Remove_error_string(code);
  CHECK(string_of(code).empty());
  CHECK(MPI_Remove_error_code(code) == MPI_SUCCESS);
  CHECK(MPI_Remove_error_class(error_class) == MPI_SUCCESS);
  int unused = 0;
  check_error(MPI_Error_class(code, &unused), MPI_ERR_ARG, "not an error code");
}

TEST_CASE_METHOD(returning_errors, "the numbers of removed classes and codes are used again") {
  int older = ask(MPI_Add_error_code, MPI_ERR_IO);
  const int first = older;
  for (int i = 0; i < 100; ++i) {
    MPI_Remove_error_code(std::exchange(older, ask(MPI_Add_error_code, MPI_ERR_IO)));
    REQUIRE(older <= first + 1);
  }
  MPI_Remove_error_code(older);

  const int low = ask(MPI_Add_error_class);
  const int high = ask(MPI_Add_error_class);
  MPI_Remove_error_class(low);
  CHECK(ask(MPI_Add_error_class) == low);
  const int* last_used = nullptr;
  CHECK(ask(MPI_Comm_get_attr, comm, MPI_LASTUSEDCODE, static_cast<void*>(&last_used)) == 1);
  CHECK(*last_used == high);
  MPI_Remove_error_class(high);
  CHECK(*last_used == low);
  MPI_Remove_error_class(low);
}

TEST_CASE_METHOD(returning_errors, "a code keeps its class after its message is forgotten") {
  const int old = MPI_Comm_rank(comm, nullptr);
  for (int i = 0; i < 1000; ++i) {
    const int code = MPI_Barrier(MPI_COMM_NULL);
    REQUIRE((code <= MPI_ERR_LASTCODE && class_of(code) == MPI_ERR_COMM));
  }
  check_error(old, MPI_ERR_ARG, "invalid argument");
}

TEST_CASE_METHOD(returning_errors, "a message must not end inside an element of a gapped receive") {
  MPI_Datatype gapped = MPI_DATATYPE_NULL;
  MPI_Type_vector(3, 1, 2, MPI_INT, &gapped);
  MPI_Type_commit(&gapped);
  std::array<int, 5> sent{};
  std::array<int, 5> room{};
  const auto exchange = [&](int bytes) {
    return MPI_Sendrecv(sent.data(), bytes, MPI_BYTE, next, 0, room.data(), 1, gapped, previous, 0,
                        comm, MPI_STATUS_IGNORE);
  };
  CHECK(exchange(8) == MPI_SUCCESS);
  check_error(exchange(7), MPI_ERR_TYPE, "inside an element");
  MPI_Type_free(&gapped);
}
