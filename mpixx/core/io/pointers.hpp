// A file's individual and shared pointers. Both count etypes of the view.
#pragma once

#include <cstdint>

#include "mpixx/core/io/file_state.hpp"

namespace mpixx::detail {

enum class seek_origin : std::uint8_t { start, current, end };

/// Runs a collective change of the shared pointer. Where that fails, other ranks may go on from the
/// new position or from the old one, so this rank must not use either.
template <class Change>
auto change_together(file_state& file, Change change) {
  try {
    return change();
  } catch (const process_failure&) {
    file.pointer_failure = std::current_exception();
    throw;
  }
}

void seek(file_state& file, std::int64_t distance, seek_origin from);
/// Implements MPI_File_seek_shared, which is collective.
void seek_shared(file_state& file, std::int64_t distance, seek_origin from);

/// Advances a pointer, and returns where this rank's `etypes` begin. It is collective if `ordered`.
std::int64_t advance(file_state& file, positioning pointer, std::int64_t etypes);
/// MPI_File_get_position and MPI_File_get_position_shared.
std::int64_t position_of(file_state& file, positioning pointer);
/// MPI_File_get_byte_offset.
std::int64_t byte_offset_of(const file_state& file, std::int64_t index);

/// Sets both pointers. Every rank calls this, at a time when none uses the shared pointer.
void reset_pointers(file_state& file, std::int64_t index);

}  // namespace mpixx::detail
