// Reads and writes on untyped buffers, in every form. These take the lane if they need it.
//
// A status has the bytes of the buffer that were moved. Pointers move by what was asked for, even
// where a read meets the end of the file.
#pragma once

#include "mpixx/core/io/transfer.hpp"

namespace mpixx::detail {

status access_alone(file_state& file, direction way, file_place where, const buffer& data);
/// The data has been moved when this returns.
request start_alone(file_state& file, direction way, file_place where, const buffer& data);

// If any rank's data cannot be converted, read or written, these fail on all ranks.

status access_together(file_state& file, direction way, file_place where, const buffer& data);
/// Waits for no other rank, unless the place is `ordered`. The request throws `file_error`.
request start_together(file_state& file, direction way, file_place where, const buffer& data);

void begin_split(file_state& file, direction way, file_place where, const buffer& data);
status end_split(file_state& file, direction way, positioning from);

}  // namespace mpixx::detail
