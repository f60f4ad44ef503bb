// Starts written data on its way to the disk, so that the sync in MPI_File_close finds little left.
#pragma once

#include <cstdint>
#include <mutex>

#include "mpixx/core/base/system/thread.hpp"

namespace mpixx::detail {

/// A thread starts the write-back, because that takes time and blocks while the disk is busy. The
/// thread lives only while enough data is waiting. Any error comes from the later fsync.
class write_back {
 public:
  write_back() = default;
  write_back(const write_back&) = delete;
  write_back& operator=(const write_back&) = delete;
  ~write_back() { stop(); }

  /// Notes that the bytes [first, end) were written. The descriptor stays open until `stop`.
  void note(int descriptor, std::int64_t first, std::int64_t end) noexcept;
  /// Forgets all that was noted, and waits for the thread.
  void stop() noexcept;

 private:
  /// The smallest range that holds all the ranges added to it.
  struct hull {
    void add(hull other) noexcept;

    std::int64_t first = INT64_MAX;
    std::int64_t end = 0;
  };

  void drain(int descriptor) noexcept;

  std::mutex mutex_;
  hull waiting_;
  std::int64_t waiting_bytes_ = 0;
  /// Data that is rewritten in this range is left to the kernel, as it may be overwritten often.
  hull started_;
  bool draining_ = false;
  library_thread thread_;
};

}  // namespace mpixx::detail
