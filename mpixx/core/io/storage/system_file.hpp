// A file as the operating system has it. Every error has its MPI class, and names the file.
//
// On a file system with incoherent client caches, a writable file bypasses or flushes the cache. A
// read-only file uses the cache until a sync or atomic mode shows that others may be writing.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/io/storage/client_cache.hpp"
#include "mpixx/core/io/storage/write_back.hpp"

namespace mpixx::detail {

enum class direction : bool { read, write };

/// Who else uses a file that is being opened.
enum class sharing : std::uint8_t {
  none,
  possible,
  certain,  ///< Another rank has the file open, so it exists.
};

class system_file {
 public:
  /// The file is not opened yet. `name` may begin with a file system's prefix, such as "ufs:".
  explicit system_file(std::string_view name) : name_{name} {}

  /// `flags` and `permissions` are those of open(2).
  void open(int flags, unsigned permissions, sharing others);
  /// Throws if the open file's mount assumes that no other host uses it.
  void require_sharing_between_hosts() const;
  /// The file is closed even if this throws.
  void close();
  /// Deletes the file, even if the process has changed its directory since opening it.
  void remove();
  /// Lets this client see that another has removed the file.
  void notice_removal() const;

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] int number() const noexcept { return descriptor_.get(); }
  /// On a network file system, the size comes from the server.
  [[nodiscard]] std::int64_t size() const;
  void resize(std::int64_t size);
  void preallocate(std::int64_t size);

  /// Returns the bytes read, which are fewer than asked for only at the end of the file.
  [[nodiscard]] std::size_t read(std::int64_t offset, std::span<std::byte> to);
  void write(std::int64_t offset, std::span<const std::byte> from);

  /// Returns when this process's writes are on the disk, and it can see those of others.
  void synchronise();
  /// With this set, `close` syncs any changes, and large writes start their write-back early.
  void set_sync_on_close(bool wanted) noexcept { sync_on_close_ = wanted; }

  /// Makes the next `synchronise` or `close` report a failed write that no call could report.
  void note_late_error(int error_number) noexcept { late_error_ = error_number; }

  /// Whether the file system is one of those that are known to ask a server.
  [[nodiscard]] bool is_remote() const noexcept { return mount_cache_ != client_cache::coherent; }
  /// Prepares for other clients' writes by bypassing this client's cache from now on, if it can.
  void bypass_cache() noexcept;
  [[nodiscard]] bool bypasses_cache() const noexcept { return bypasses_; }
  /// Whether reads may be stale, and writes hidden from other clients, until `flush_cache`.
  [[nodiscard]] bool uses_client_cache() const noexcept {
    return cache_ != client_cache::coherent && !bypasses_;
  }
  /// Gives the server this client's writes, and drops its data and attributes of the file. An error
  /// comes from the next `synchronise` or `close`.
  void flush_cache() noexcept;

  // A range lock keeps the conflicting accesses of other processes out of the bytes [first, end).

  void lock(direction way, std::int64_t first, std::int64_t end) const;
  /// Returns false if another process holds the byte, or if the file system has no locks.
  [[nodiscard]] bool try_lock(std::int64_t byte) const noexcept;
  [[nodiscard]] bool sees_lock(std::int64_t byte) const noexcept;
  void unlock(std::int64_t first, std::int64_t end) const noexcept;

 private:
  friend class run_writer;

  [[noreturn]] void refuse(int error_number, std::string_view action) const;
  /// Makes a system call on `path_`, whose names are not taken from a stale cache.
  int call_on_path(const std::function<int()>& call);
  void drop_cached_absence() const noexcept;
  void check_size_limit(std::int64_t end, std::size_t bytes = SIZE_MAX);
  void count_write(std::size_t bytes) noexcept;
  void fill_with_zeros(std::int64_t size);
  void raise_late_error();

  std::string name_;
  std::string path_;
  descriptor descriptor_;
  int access_mode_ = 0;  ///< O_RDONLY, O_WRONLY or O_RDWR.
  bool regular_ = false;
  bool sync_on_close_ = false;
  client_cache mount_cache_ = client_cache::coherent;
  client_cache cache_ = client_cache::coherent;  ///< It is `coherent` if no other client matters.

  // Threads share these atomics. None publishes other data, so any ordering serves.
  std::atomic<bool> bypasses_ = false;
  std::atomic<bool> changed_ = false;         ///< The file was changed since the last sync.
  std::atomic<std::int64_t> size_limit_ = 0;  ///< RLIMIT_FSIZE when it was last read.
  std::atomic<int> late_error_ = 0;

  write_back write_back_;
};

}  // namespace mpixx::detail
