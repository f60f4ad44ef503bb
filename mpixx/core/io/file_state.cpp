// Throws for the calls that a file's mode or state forbids, and waits for its pending accesses.
#include "mpixx/core/io/file_state.hpp"

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {

void finish_independent_accesses(file_state& file, byte_range span) {
  auto& pending = file.background;
  const std::uint64_t started = pending.started.load(std::memory_order_relaxed);
  // Pairs with the release in `independent_access::finished`.
  const auto have_ended = [&] {
    return pending.finished.load(std::memory_order_acquire) >= started;
  };
  if (have_ended()) return;
  lane& engine = file.comm().engine;
  const std::scoped_lock held{engine};
  if (span.first < pending.span.end && pending.span.first < span.end) engine.wait_until(have_ended);
}

void finish_accesses(file_state& file) {
  check_no_split(file);
  finish_independent_accesses(file);
  lane& engine = file.comm().engine;
  const std::scoped_lock held{engine};
  engine.wait_until([&] { return file.collective_queue.empty(); });
}

void check_no_split(const file_state& file) {
  if (file.split.pending) {
    fail(errc::io, "a split collective on \"{}\" has begun\n  make its _end call first",
         file.storage.name());
  }
}

void check_may_close(const file_state& file) {
  if (!file.shared_pointer->has_faults) check_no_split(file);
}

void check_random_access(const file_state& file) {
  if (file.has(file_mode::sequential)) {
    fail(errc::unsupported_operation,
         "\"{}\" was opened with MPI_MODE_SEQUENTIAL\n  use the _shared and _ordered accesses",
         file.storage.name());
  }
}

void check_direction(const file_state& file, direction way) {
  if (way == direction::write && file.has(file_mode::read_only)) {
    fail(errc::read_only, "cannot change \"{}\": it was opened with MPI_MODE_RDONLY",
         file.storage.name());
  }
  if (way == direction::read && file.has(file_mode::write_only)) {
    fail(errc::access, "cannot read \"{}\": it was opened with MPI_MODE_WRONLY",
         file.storage.name());
  }
}

}  // namespace mpixx::detail
