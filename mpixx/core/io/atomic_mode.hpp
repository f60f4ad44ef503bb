// Keeps conflicting accesses apart in atomic mode.
//
// The file system's range locks do that where all ranks share them. Some mounts refuse locks, and
// others grant them within one node only. There a lock in the file's window guards the whole
// file.
#pragma once

#include <cstdint>
#include <functional>

#include "mpixx/core/io/file_state.hpp"

namespace mpixx::detail {

/// Implements MPI_File_set_atomicity, which is collective.
void set_atomicity(file_state& file, bool atomic);

/// Runs `access`, which touches the offsets `span`, while no conflicting access runs on any rank.
void atomically(file_state& file, direction way, byte_range span,
                const std::function<void()>& access);

/// MPI_File_get_size, which counts as a read of the whole file.
std::int64_t size_of(file_state& file);

/// Whether `atomically` takes the window's lock, which only a thread of the program can.
inline bool locks_in_window(const file_state& file) noexcept {
  return file.atomic && file.has_range_locks != true;
}

}  // namespace mpixx::detail
