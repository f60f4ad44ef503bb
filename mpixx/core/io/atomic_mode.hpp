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

/// A thread runs deferred tasks while it waits for a window's lock, and a task that then took a
/// file's lock could deadlock. If this returns true, `work` will run once the lock is released.
bool postpone_while_locking(task& work);

}  // namespace mpixx::detail
