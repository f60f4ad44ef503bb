// Reads and writes untyped buffers, in every form. These functions take the lane if they need it.
//
// A status has the bytes of the buffer that were moved. Pointers move by what was asked for, even
// where a read meets the end of the file.
#pragma once

#include "mpixx/core/io/transfer.hpp"

namespace mpixx::detail {

status access_independent(file_state& file, direction way, file_place where, const buffer& data);
/// Leaves all but a brief access to the worker thread. The request's errors are `raised_on` the
/// file, as are those of a collective one.
request start_independent(file_state& file, direction way, file_place where, const buffer& data);

// If any rank's data cannot be converted, read or written, a collective access fails on all ranks.

status access_collective(file_state& file, direction way, file_place where, const buffer& data);
/// Waits for no other rank, unless the positioning is `ordered`.
request start_collective(file_state& file, direction way, file_place where, const buffer& data);

void begin_split(file_state& file, direction way, file_place where, const buffer& data);
status end_split(file_state& file, direction way, positioning from);

}  // namespace mpixx::detail
