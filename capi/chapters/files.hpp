// File handles, and the arguments that only I/O calls have.
#pragma once

#include <optional>

#include "capi/chapters/errors.hpp"
#include "mpixx/core/io/access.hpp"
#include "mpixx/core/io/atomic_mode.hpp"
#include "mpixx/core/io/lifetime.hpp"
#include "mpixx/core/io/pointers.hpp"

namespace mpixx::capi {

struct files : family<MPI_File, &handle_tables::files> {
  static constexpr object_kind kind = object_kind::file;
  static handle null() noexcept { return MPI_FILE_NULL; }
  static const object& object_of(const value& file) noexcept { return *file; }
  static handle add(const value& file);
};

/// Gives the object that holds the error handler of MPI_FILE_NULL.
const object& null_file();
/// Gives a new file the error handler of MPI_FILE_NULL.
files::value with_default_handler(files::value file);
/// Closes a file. Its handle is freed even if closing fails.
void close_handle(argument<MPI_File*> handle);

int constant_of_mode(int mode) noexcept;
/// Gives a view's type to the program. A derived type is returned as a new one, which the program
/// frees.
datatype for_program(const datatype& type);

namespace in {

inline file_state& file(argument<MPI_File> given) { return *files::find(given); }
/// Gives the object that holds a file's error handler. MPI_FILE_NULL has one too.
const object& file_or_null(argument<MPI_File> given);

int access_mode(argument<int> given);
seek_origin whence(argument<int> given);
inline file_place file_offset(argument<MPI_Offset> given) noexcept {
  return {positioning::offset, given.value};
}
inline std::optional<std::int64_t> view_displacement(argument<MPI_Offset> given) noexcept {
  return given.value == MPI_DISPLACEMENT_CURRENT ? std::nullopt : std::optional{given.value};
}

}  // namespace in

namespace out {

using file = handle_output<files>;

}  // namespace out

namespace inout {

inline argument<MPI_File*> file(argument<MPI_File*> given) noexcept { return given; }

}  // namespace inout
}  // namespace mpixx::capi
