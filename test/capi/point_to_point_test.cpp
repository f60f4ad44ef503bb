// Sends, receives, probes, requests and statuses.
#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "test/capi/support.hpp"

namespace {

void wait(MPI_Request& request) { MPI_Wait(&request, MPI_STATUS_IGNORE); }

/// Runs `send(data, to, tag)` around the ring, after each rank has posted its receive.
template <class Send>
void check_delivery(Send send) {
  const world ring;
  const ints sent{ring.rank, 7};
  ints received(3, -1);
  MPI_Request request;
  MPI_Status status;
  MPI_Irecv(received.data(), 3, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, ring.comm, &request);
  MPI_Barrier(ring.comm);
  send(sent.data(), 2, MPI_INT, ring.next, 5, ring.comm);
  MPI_Wait(&request, &status);
  CHECK(received == ints{ring.previous, 7, -1});
  CHECK(ints{status.MPI_SOURCE, status.MPI_TAG} == ints{ring.previous, 5});
  CHECK(ask(MPI_Get_count, &status, MPI_INT) == 2);
}

template <class Function>
auto then_wait(Function start) {
  return [start](auto... arguments) {
    MPI_Request request;
    start(arguments..., &request);
    wait(request);
    CHECK(request == MPI_REQUEST_NULL);
  };
}

template <class Function>
auto then_start(Function initialize) {
  return [initialize](auto... arguments) {
    MPI_Request request;
    initialize(arguments..., &request);
    MPI_Start(&request);
    wait(request);
    CHECK(request != MPI_REQUEST_NULL);
    MPI_Request_free(&request);
  };
}

/// Three receives from this rank itself, with tags 0 to 2, and a null request after them.
struct three_receives : world {
  three_receives() {
    for (int tag = 0; tag < 3; ++tag) {
      MPI_Irecv(&values[tag], 1, MPI_INT, rank, tag, comm, &requests[tag]);
    }
  }
  void send(int tag) const { MPI_Ssend(&tag, 1, MPI_INT, rank, tag, comm); }

  ints values{-1, -1, -1};
  std::array<MPI_Request, 4> requests{{{}, {}, {}, MPI_REQUEST_NULL}};
  std::array<MPI_Status, 4> statuses{};
  ints indices{-1, -1, -1, -1};
  int index = -1;
  int count = -1;
  int flag = -1;
};

}  // namespace

TEST_CASE("every form of send delivers") {
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  for (auto* send : {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend}) check_delivery(send);
  for (auto* send : {MPI_Send_c, MPI_Ssend_c, MPI_Rsend_c, MPI_Bsend_c}) check_delivery(send);
  for (auto* send : {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend})
    check_delivery(then_wait(send));
  for (auto* send : {MPI_Isend_c, MPI_Issend_c, MPI_Irsend_c, MPI_Ibsend_c}) {
    check_delivery(then_wait(send));
  }
  for (auto* send : {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init}) {
    check_delivery(then_start(send));
  }
  for (auto* send : {MPI_Send_init_c, MPI_Ssend_init_c, MPI_Rsend_init_c, MPI_Bsend_init_c}) {
    check_delivery(then_start(send));
  }
  void* address = nullptr;
  ask(MPI_Buffer_detach, &address);
  CHECK(address == MPI_BUFFER_AUTOMATIC);
}

TEST_CASE_METHOD(world, "no form of synchronous send ends before its receive is posted") {
  const auto check = [&](auto initialize, bool persistent) {
    MPI_Request request = MPI_REQUEST_NULL;
    initialize(nullptr, 0, MPI_INT, rank, 0, comm, &request);
    if (persistent) MPI_Start(&request);
    MPI_Probe(rank, 0, comm, MPI_STATUS_IGNORE);
    int ended = -1;
    MPI_Test(&request, &ended, MPI_STATUS_IGNORE);
    CHECK(ended == 0);
    MPI_Recv(nullptr, 0, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE);
    wait(request);
    if (persistent) MPI_Request_free(&request);
  };
  for (auto* send : {MPI_Issend, MPI_Ssend_init}) check(send, send == MPI_Ssend_init);
  for (auto* send : {MPI_Issend_c, MPI_Ssend_init_c}) check(send, send == MPI_Ssend_init_c);

  const auto check_blocking = [&](auto send) {
    if (rank == 0) {
      send(nullptr, 0, MPI_INT, 1, 0, comm);
      MPI_Send(nullptr, 0, MPI_INT, 1, 1, comm);
    } else if (rank == 1) {
      MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE);
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
      int went_on = -1;
      MPI_Iprobe(0, 1, comm, &went_on, MPI_STATUS_IGNORE);
      CHECK(went_on == 0);
      for (const int tag : {0, 1}) MPI_Recv(nullptr, 0, MPI_INT, 0, tag, comm, MPI_STATUS_IGNORE);
    }
  };
  check_blocking(MPI_Ssend);
  check_blocking(MPI_Ssend_c);
}

TEST_CASE_METHOD(returning_errors, "every form of buffered send needs a buffer") {
  MPI_Request request = MPI_REQUEST_NULL;
  const auto code_of = [&](auto send, auto... last) {
    return send(&rank, 1, MPI_INT, next, 0, comm, last...);
  };
  const auto code_of_start = [&](auto initialize) {
    code_of(initialize, &request);
    const int code = MPI_Start(&request);
    MPI_Request_free(&request);
    return code;
  };
  for (const int code : {code_of(MPI_Bsend), code_of(MPI_Bsend_c), code_of(MPI_Ibsend, &request),
                         code_of(MPI_Ibsend_c, &request), code_of_start(MPI_Bsend_init),
                         code_of_start(MPI_Bsend_init_c)}) {
    check_error(code, MPI_ERR_BUFFER, "none is attached");
  }
}

TEST_CASE_METHOD(world, "every form of receive takes a message") {
  const auto check = [&](auto receive) {
    int value = -1;
    MPI_Send(&rank, 1, MPI_INT, next, 1, comm);
    receive(&value, 1, MPI_INT, previous, 1, comm);
    CHECK(value == previous);
  };
  check([](auto... arguments) { MPI_Recv(arguments..., MPI_STATUS_IGNORE); });
  check([](auto... arguments) { MPI_Recv_c(arguments..., MPI_STATUS_IGNORE); });
  check(then_wait(MPI_Irecv_c));
  check(then_start(MPI_Recv_init));
  check(then_start(MPI_Recv_init_c));
}

TEST_CASE_METHOD(world, "every form of sendrecv shifts a ring") {
  const auto shift = [&](auto call) {
    int value = -1;
    call(&rank, 1, MPI_INT, next, 2, &value, 1, MPI_INT, previous, 2, comm);
    CHECK(value == previous);
  };
  const auto shift_in_place = [&](auto call) {
    int value = rank;
    call(&value, 1, MPI_INT, next, 2, previous, 2, comm);
    CHECK(value == previous);
  };
  shift([](auto... arguments) { MPI_Sendrecv(arguments..., MPI_STATUS_IGNORE); });
  shift([](auto... arguments) { MPI_Sendrecv_c(arguments..., MPI_STATUS_IGNORE); });
  shift(then_wait(MPI_Isendrecv));
  shift(then_wait(MPI_Isendrecv_c));
  shift_in_place([](auto... arguments) { MPI_Sendrecv_replace(arguments..., MPI_STATUS_IGNORE); });
  shift_in_place(
      [](auto... arguments) { MPI_Sendrecv_replace_c(arguments..., MPI_STATUS_IGNORE); });
  shift_in_place(then_wait(MPI_Isendrecv_replace));
  shift_in_place(then_wait(MPI_Isendrecv_replace_c));
}

TEST_CASE_METHOD(world, "a probe shows a message, and a matched probe takes it") {
  for (int tag = 0; tag < 4; ++tag) MPI_Send(&tag, 1, MPI_INT, next, tag, comm);
  MPI_Status status;
  int flag = 0;
  MPI_Probe(previous, 3, comm, &status);
  CHECK(status.MPI_TAG == 3);

  std::array<MPI_Message, 4> messages{};
  for (int tag = 0; tag < 3; ++tag) MPI_Mprobe(previous, tag, comm, &messages[tag], &status);
  MPI_Iprobe(previous, MPI_ANY_TAG, comm, &flag, &status);
  CHECK(ints{flag, status.MPI_TAG} == ints{1, 3});
  MPI_Improbe(previous, 3, comm, &flag, &messages[3], &status);
  CHECK(MPI_Message_fromint(MPI_Message_toint(messages[3])) == messages[3]);
  MPI_Iprobe(previous, MPI_ANY_TAG, comm, &flag, &status);
  CHECK(flag == 0);

  ints values(4, -1);
  MPI_Mrecv(&values[0], 1, MPI_INT, &messages[0], &status);
  MPI_Mrecv_c(&values[1], 1, MPI_INT, &messages[1], &status);
  then_wait(MPI_Imrecv)(&values[2], 1, MPI_INT, &messages[2]);
  then_wait(MPI_Imrecv_c)(&values[3], 1, MPI_INT, &messages[3]);
  CHECK(values == ints{0, 1, 2, 3});
  CHECK(messages[3] == MPI_MESSAGE_NULL);

  MPI_Mprobe(MPI_PROC_NULL, 0, comm, messages.data(), &status);
  CHECK(MPI_Message_f2c(MPI_Message_c2f(messages[0])) == MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(values.data(), 1, MPI_INT, messages.data(), &status);
  CHECK(ints{status.MPI_SOURCE, status.MPI_TAG} == ints{MPI_PROC_NULL, MPI_ANY_TAG});
}

TEST_CASE_METHOD(three_receives, "the any calls pick a ready request") {
  MPI_Testany(4, requests.data(), &index, &flag, statuses.data());
  CHECK(ints{index, flag} == ints{MPI_UNDEFINED, 0});
  send(1);
  MPI_Request_get_status_any(4, requests.data(), &index, &flag, statuses.data());
  CHECK(ints{index, flag, statuses[0].MPI_TAG} == ints{1, 1, 1});
  MPI_Testany(4, requests.data(), &index, &flag, MPI_STATUS_IGNORE);
  CHECK(ints{index, flag} == ints{1, 1});
  for (const int tag : {2, 0}) {
    send(tag);
    MPI_Waitany(4, requests.data(), &index, statuses.data());
    CHECK(ints{index, statuses[0].MPI_TAG} == ints{tag, tag});
  }
  MPI_Waitany(4, requests.data(), &index, statuses.data());
  CHECK(ints{index, statuses[0].MPI_TAG} == ints{MPI_UNDEFINED, MPI_ANY_TAG});
}

TEST_CASE_METHOD(world, "the any calls give the lowest ready index, whatever they gave before") {
  std::vector<MPI_Request> requests(40, MPI_REQUEST_NULL);
  for (int round = 0; round < 20; ++round) {
    for (const int ready : {39, 17, round % 17}) {
      MPI_Irecv(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[ready]);
    }
    int index = -1;
    int flag = 0;
    MPI_Testany(40, requests.data(), &index, &flag, MPI_STATUS_IGNORE);
    REQUIRE(index == round % 17);
    MPI_Waitany(40, requests.data(), &index, MPI_STATUS_IGNORE);
    REQUIRE(index == 17);
    MPI_Wait(&requests[39], MPI_STATUS_IGNORE);
  }
}

TEST_CASE_METHOD(world, "the any calls take long arrays in turn, even two at once") {
  constexpr int length = 1025;
  std::array<std::array<MPI_Request, length>, 2> arrays{};
  const auto renew = [&](MPI_Request& each) {
    MPI_Irecv(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, comm, &each);
  };
  for (auto& each : arrays) std::ranges::for_each(each, renew);
  for (int call = 0; call < length + 2; ++call) {
    int index = -1;
    int flag = 0;
    MPI_Waitany(length, arrays[0].data(), &index, MPI_STATUS_IGNORE);
    REQUIRE(index == call % length);
    renew(arrays[0][index]);
    MPI_Testany(length, arrays[1].data(), &index, &flag, MPI_STATUS_IGNORE);
    REQUIRE(index == call % length);
    renew(arrays[1][index]);
  }
  for (auto& each : arrays) MPI_Waitall(length, each.data(), MPI_STATUSES_IGNORE);
}

TEST_CASE_METHOD(world, "a receive makes progress beside a request that is always ready") {
  int received = -1;
  std::array<MPI_Request, 3> requests{};
  MPI_Irecv(&received, 1, MPI_INT, previous, 0, comm, requests.data());
  MPI_Issend(&rank, 1, MPI_INT, next, 0, comm, &requests[2]);
  for (int index = 1; index != 0;) {
    MPI_Irecv(nullptr, 0, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[1]);
    MPI_Waitany(2, requests.data(), &index, MPI_STATUS_IGNORE);
  }
  CHECK(received == previous);
  MPI_Waitall(3, requests.data(), MPI_STATUSES_IGNORE);
}

TEST_CASE_METHOD(three_receives, "the some calls list every ready request") {
  MPI_Testsome(4, requests.data(), &count, indices.data(), statuses.data());
  CHECK(count == 0);
  send(2);
  send(0);
  MPI_Request_get_status_some(4, requests.data(), &count, indices.data(), MPI_STATUSES_IGNORE);
  CHECK(count == 2);
  MPI_Waitsome(4, requests.data(), &count, indices.data(), statuses.data());
  CHECK(ints{count, indices[0], indices[1], statuses[1].MPI_TAG} == ints{2, 0, 2, 2});
  send(1);
  MPI_Testsome(4, requests.data(), &count, indices.data(), statuses.data());
  CHECK(ints{count, indices[0]} == ints{1, 1});
  MPI_Waitsome(4, requests.data(), &count, indices.data(), statuses.data());
  CHECK(count == MPI_UNDEFINED);
}

TEST_CASE_METHOD(three_receives, "the all calls finish every request or none") {
  send(0);
  send(1);
  MPI_Testall(4, requests.data(), &flag, statuses.data());
  CHECK(flag == 0);
  MPI_Test(&requests[2], &flag, MPI_STATUS_IGNORE);
  CHECK(flag == 0);
  MPI_Request_get_status(requests[1], &flag, statuses.data());
  CHECK(ints{flag, statuses[0].MPI_TAG} == ints{1, 1});
  send(2);
  MPI_Request_get_status_all(4, requests.data(), &flag, statuses.data());
  CHECK(flag == 1);
  CHECK(MPI_Request_fromint(MPI_Request_toint(requests[0])) == requests[0]);
  statuses[1].MPI_ERROR = 99;
  MPI_Testall(4, requests.data(), &flag, statuses.data());
  CHECK(ints{flag, statuses[1].MPI_ERROR, statuses[3].MPI_SOURCE} ==
        ints{1, MPI_SUCCESS, MPI_ANY_SOURCE});
  CHECK(values == ints{0, 1, 2});
  CHECK(MPI_Request_f2c(MPI_Request_c2f(requests[0])) == MPI_REQUEST_NULL);
}

TEST_CASE_METHOD(three_receives, "a cancelled receive says so") {
  send(0);
  for (int i = 0; i < 3; ++i) MPI_Cancel(&requests[i]);
  MPI_Waitall(4, requests.data(), statuses.data());
  CHECK(ask(MPI_Test_cancelled, statuses.data()) == 0);
  CHECK(ask(MPI_Test_cancelled, &statuses[1]) == 1);
}

TEST_CASE_METHOD(world, "persistent requests start again and again") {
  int out = 0;
  int in = -1;
  std::array<MPI_Request, 2> requests{};
  MPI_Recv_init(&in, 1, MPI_INT, previous, 0, comm, requests.data());
  MPI_Send_init(&out, 1, MPI_INT, next, 0, comm, &requests[1]);
  for (; out < 3; ++out) {
    MPI_Startall(2, requests.data());
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    CHECK(in == out);
  }
  for (MPI_Request& each : requests) MPI_Request_free(&each);
}

TEST_CASE_METHOD(world, "a flush empties a buffer, and a detach gives it back") {
  constexpr int bytes = room_for_one_message;
  std::vector<char> memory(bytes);
  void* address = nullptr;
  MPI_Count large = 0;
  MPI_Buffer_attach_c(memory.data(), bytes);
  check_flushes(comm, MPI_Buffer_flush, MPI_Buffer_iflush);
  MPI_Buffer_detach_c(&address, &large);
  CHECK((address == memory.data() && large == bytes));

  MPI_Comm_attach_buffer(comm, memory.data(), bytes);
  check_flushes(
      comm, [&] { MPI_Comm_flush_buffer(comm); },
      [&](MPI_Request* flush) { MPI_Comm_iflush_buffer(comm, flush); });
  CHECK(ask(MPI_Comm_detach_buffer, comm, &address) == bytes);
  MPI_Comm_attach_buffer_c(comm, memory.data() + 1, bytes - 1);
  MPI_Comm_detach_buffer_c(comm, &address, &large);
  CHECK((address == memory.data() + 1 && large == bytes - 1));
}

TEST_CASE("a status keeps what is set, with counts beyond an int") {
  constexpr MPI_Count huge = MPI_Count{5} << 40;
  MPI_Status status{};
  MPI_Status_set_source(&status, 3);
  MPI_Status_set_tag(&status, 4);
  MPI_Status_set_error(&status, 5);
  MPI_Status_set_cancelled(&status, 1);
  MPI_Status_set_elements_c(&status, MPI_INT, huge);
  std::array<MPI_Fint, MPI_F_STATUS_SIZE> fortran{};
  MPI_Status copy;
  MPI_Status_c2f(&status, fortran.data());
  MPI_Status_f2c(fortran.data(), &copy);
  CHECK(fortran[MPI_F_TAG] == 4);
  CHECK(ints{ask(MPI_Status_get_source, &copy), ask(MPI_Status_get_tag, &copy),
             ask(MPI_Status_get_error, &copy), ask(MPI_Test_cancelled, &copy)} == ints{3, 4, 5, 1});
  CHECK(ask(MPI_Get_count, &copy, MPI_INT) == MPI_UNDEFINED);
  for (auto* get : {MPI_Get_count_c, MPI_Get_elements_c, MPI_Get_elements_x}) {
    MPI_Count count = 0;
    get(&copy, MPI_INT, &count);
    CHECK(count == huge);
  }
  MPI_Status_set_elements(&status, MPI_2INT, 3);
  CHECK(ask(MPI_Get_count, &status, MPI_2INT) == MPI_UNDEFINED);
  CHECK(ask(MPI_Get_elements, &status, MPI_2INT) == 3);
  MPI_Status_set_elements_x(&status, MPI_SHORT, 8);
  CHECK(ask(MPI_Get_elements, &status, MPI_INT) == 4);
}

TEST_CASE("a generalised request runs its callbacks in order") {
  std::string calls;
  const auto start = [&] {
    MPI_Request request;
    MPI_Grequest_start(
        [](void* log, MPI_Status* status) {
          *static_cast<std::string*>(log) += "query ";
          status->MPI_TAG = 8;
          return MPI_Status_set_elements(status, MPI_INT, 2);
        },
        [](void* log) { return *static_cast<std::string*>(log) += "free ", MPI_SUCCESS; },
        [](void* log, int) { return *static_cast<std::string*>(log) += "cancel ", MPI_SUCCESS; },
        &calls, &request);
    return request;
  };
  MPI_Request request = start();
  MPI_Status status;
  MPI_Cancel(&request);
  MPI_Grequest_complete(request);
  MPI_Wait(&request, &status);
  CHECK(calls == "cancel query free ");
  CHECK(ints{status.MPI_TAG, ask(MPI_Get_count, &status, MPI_INT)} == ints{8, 2});

  calls.clear();
  MPI_Request copy = request = start();
  MPI_Request_free(&request);
  CHECK(calls.empty());
  MPI_Grequest_complete(copy);
  CHECK(calls == "free ");
}
