// What the multi-rank tests of messages and windows share.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <thread>

#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/mpixx.hpp"

namespace mpixx::test {

/// Whether the session allows several threads, as it does if TEST_THREADS is set.
bool has_threads();

/// Each test has a communicator of its own, and knows where it stands in a ring of all ranks.
struct ring {
  ring();

  communicator world;
  detail::comm_state& comm = world.state();
  int rank = world.rank();
  int size = world.size();
  int next = (rank + 1) % size;
  int previous = (rank + size - 1) % size;
};

template <class Call>
errc error_class_of(Call call) {
  try {
    call();
  } catch (const error& problem) {
    return problem.error_class();
  }
  return errc::success;
}

/// Stays out of MPI until another rank's doing makes the condition true. A test that hangs here is
/// ended by its time limit.
template <class Condition>
void compute_until(Condition condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds{200});
}

}  // namespace mpixx::test
