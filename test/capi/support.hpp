// What the tests of the C interface share. Errors are fatal unless a test asks for their codes.
#pragma once

#include <mpi.h>

#include <catch2/catch_test_macros.hpp>
#include <functional>
#include <string>
#include <vector>

using ints = std::vector<int>;

// A test that takes `world` knows where it stands in a ring of all ranks.
struct world {
  world();

  MPI_Comm comm = MPI_COMM_WORLD;
  int rank = 0;
  int size = 0;
  int next = 0;
  int previous = 0;
};

struct returning_errors : world {
  returning_errors();
  returning_errors(const returning_errors&) = delete;
  returning_errors& operator=(const returning_errors&) = delete;
  ~returning_errors();
};

int class_of(int code);
std::string string_of(int code);
/// Checks an error code's class, and that its string holds `words`.
void check_error(int code, int error_class, const std::string& words);

/// What a call with one `int` output writes to it.
template <class Function, class... Inputs>
int ask(Function function, Inputs... inputs) {
  int answer = -12345;
  function(inputs..., &answer);
  return answer;
}

/// Empty if the key is not set.
std::string value_of(MPI_Info info, const char* key);

/// A message of this size waits in the sender's buffer until it is received.
inline constexpr int buffered_bytes = 100'000;
inline constexpr int room_for_one_message = buffered_bytes + MPI_BSEND_OVERHEAD;
/// Checks that both flushes wait for a buffered send on `comm`, which has that much room.
void check_flushes(MPI_Comm comm, const std::function<void()>& flush,
                   const std::function<void(MPI_Request*)>& start_flush);
