// Runs the tests between MPI_Init_thread and MPI_Finalize, and implements their support.
#include <array>
#include <catch2/catch_session.hpp>
#include <chrono>
#include <thread>

#include "test/capi/support.hpp"

namespace {

void set_handlers(MPI_Errhandler handler) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
}

}  // namespace

world::world()
    : rank{ask(MPI_Comm_rank, comm)},
      size{ask(MPI_Comm_size, comm)},
      next{(rank + 1) % size},
      previous{(rank + size - 1) % size} {
  MPI_Barrier(comm);
}

returning_errors::returning_errors() { set_handlers(MPI_ERRORS_RETURN); }
returning_errors::~returning_errors() { set_handlers(MPI_ERRORS_ARE_FATAL); }

int class_of(int code) { return ask(MPI_Error_class, code); }

std::string string_of(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  const int length = ask(MPI_Error_string, code, text.data());
  return {text.data(), static_cast<std::size_t>(length)};
}

void check_error(int code, int error_class, const std::string& words) {
  const std::string message = string_of(code);
  CAPTURE(words, message);
  CHECK(class_of(code) == error_class);
  CHECK(message.find(words) != std::string::npos);
}

std::string value_of(MPI_Info info, const char* key) {
  std::array<char, MPI_MAX_INFO_VAL> value{};
  int room = value.size();
  return ask(MPI_Info_get_string, info, key, &room, value.data()) != 0 ? value.data() : "";
}

void check_flushes(MPI_Comm comm, const std::function<void()>& flush,
                   const std::function<void(MPI_Request*)>& start_flush) {
  const int rank = ask(MPI_Comm_rank, comm);
  std::vector<char> data(buffered_bytes);
  const auto send = [&](int to) {
    return MPI_Bsend(data.data(), buffered_bytes, MPI_CHAR, to, 0, comm);
  };
  const auto receive = [&](int from) {
    MPI_Recv(data.data(), buffered_bytes, MPI_CHAR, from, 0, comm, MPI_STATUS_IGNORE);
  };
  if (rank == 0) {
    send(1);
    flush();
  } else if (rank == 1) {
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
    receive(0);
  }
  REQUIRE(send(rank) == MPI_SUCCESS);
  MPI_Request flushing = MPI_REQUEST_NULL;
  start_flush(&flushing);
  int flushed = -1;
  MPI_Test(&flushing, &flushed, MPI_STATUS_IGNORE);
  CHECK(flushed == 0);
  receive(rank);
  MPI_Wait(&flushing, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const int status = Catch::Session{}.run(argc, argv);
  MPI_Finalize();
  return status;
}
