// Finds out which kind of lock works for atomic mode, and takes it.
#include "mpixx/core/io/atomic_mode.hpp"

#include <chrono>
#include <mutex>

#include "mpixx/core/io/collective/agreement.hpp"
#include "mpixx/window/detail/epochs.hpp"

namespace mpixx::detail {
namespace {

/// No file system holds data from this offset on, so trial locks there block no access.
constexpr std::int64_t beyond_data = std::int64_t{1} << 62;

/// Rank 0 locks a byte, and every other rank must see that.
bool ranks_share_locks(file_state& file) {
  comm_state& comm = file.comm();
  // Another group may be testing the same file, and its lock must not be mistaken for this group's.
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  std::int64_t byte = beyond_data + now % (beyond_data / 2);
  // Flushing a cache closes a descriptor, at which SMB's client gives up every lock of the process.
  const bool keeps_locks = !file.storage.uses_client_cache();
  const bool locked = comm.rank == 0 && keeps_locks && file.storage.try_lock(byte);
  collective::run(comm, collective::broadcast{.data = buffer::of_bytes(&byte, sizeof byte)});
  const bool shared =
      holds_for_all(comm, comm.rank == 0 ? locked : keeps_locks && file.storage.sees_lock(byte));
  if (locked) file.storage.unlock(byte, byte + 1);
  return shared;
}

/// Runs `release` whether or not `work` throws.
void run_then(const auto& work, const auto& release) {
  try {
    work();
  } catch (...) {
    release();
    throw;
  }
  release();
}

/// Runs `work` under the last rank's window lock, because an epoch is always open on rank 0.
void under_window_lock(file_state& file, direction way, const auto& work) {
  const int keeper = file.comm().size() - 1;
  if (keeper == 0) return work();
  window_state& window = *file.shared_pointer;
  lock(window, way == direction::write ? lock_type::exclusive : lock_type::shared, keeper, 0);
  run_then(work, [&] { unlock(window, keeper); });
}

}  // namespace

void set_atomicity(file_state& file, bool atomic) {
  finish_accesses(file);
  if (file.storage.uses_client_cache()) file.storage.flush_cache();
  require_same(file.comm(), atomic ? 1 : 0, "the flag");
  if (atomic && !file.has_range_locks.has_value()) {
    file.storage.bypass_cache();
    file.has_range_locks = ranks_share_locks(file);
  }
  file.atomic = atomic;
}

void atomically(file_state& file, direction way, byte_range span,
                const std::function<void()>& access) {
  system_file& storage = file.storage;
  if (file.has_range_locks == true) {
    const std::scoped_lock among_threads{file.atomic_mutex};
    storage.lock(way, span.first, span.end);
    return run_then(access, [&] { storage.unlock(span.first, span.end); });
  }
  const auto flush = [&] {
    if (storage.uses_client_cache()) storage.flush_cache();
  };
  const auto access_afresh = [&] {
    flush();
    run_then(access, flush);
  };
  const std::scoped_lock among_threads{file.atomic_mutex};
  under_window_lock(file, way, access_afresh);
}

std::int64_t size_of(file_state& file) {
  finish_independent_accesses(file);
  if (!file.atomic) return file.storage.size();
  std::int64_t size = 0;
  atomically(file, direction::read, {0, beyond_data}, [&] { size = file.storage.size(); });
  return size;
}

}  // namespace mpixx::detail
