// Opens, changes and closes files. All but `delete_file` are collective, and fail on all ranks,
// except with a `process_failure`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "mpixx/core/io/file_state.hpp"

namespace mpixx::detail {

/// `mode` has bits of `file_mode`.
std::shared_ptr<file_state> open_file(comm_state& comm, std::string_view name, int mode,
                                      const info& hints);
/// Unless `check_may_close` throws, the file is closed even if this does. A failure is reported
/// only if it leaves in doubt whether this rank's data is stored.
void close_file(file_state& file);
void delete_file(std::string_view name);

void resize(file_state& file, std::int64_t size);
void preallocate(file_state& file, std::int64_t size);
void synchronise(file_state& file);
/// Applies the hints that are known and valid, and ignores the others.
void set_hints(file_state& file, const info& hints);

/// An empty `displacement` is MPI_DISPLACEMENT_CURRENT. After a failure the old view remains.
void set_view(file_state& file, std::optional<std::int64_t> displacement, const datatype& etype,
              const datatype& filetype, std::string_view representation, const info& hints);

}  // namespace mpixx::detail
