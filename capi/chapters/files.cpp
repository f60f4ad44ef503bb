// What making and closing a file's handle means, and the ABI's I/O constants.
#include "capi/chapters/files.hpp"

#include "capi/convert/constants.hpp"
#include "mpixx/core/base/raised_on.hpp"

namespace mpixx::capi {
namespace {

constexpr choices<int> modes = {
    {MPI_MODE_APPEND, file_mode::append},
    {MPI_MODE_CREATE, file_mode::create},
    {MPI_MODE_DELETE_ON_CLOSE, file_mode::delete_on_close},
    {MPI_MODE_EXCL, file_mode::exclusive},
    {MPI_MODE_RDONLY, file_mode::read_only},
    {MPI_MODE_RDWR, file_mode::read_write},
    {MPI_MODE_SEQUENTIAL, file_mode::sequential},
    {MPI_MODE_UNIQUE_OPEN, file_mode::unique_open},
    {MPI_MODE_WRONLY, file_mode::write_only},
};

}  // namespace

MPI_File files::add(const value& file) { return handle_from<handle>(table().acquire(*file, file)); }

const object& null_file() {
  static const object* const never_destroyed = [] {
    const auto* const made = new object;
    set_handler(*made, errhandlers::find({MPI_ERRORS_RETURN, "errhandler"}));
    return made;
  }();
  return *never_destroyed;
}

files::value with_default_handler(files::value file) {
  set_handler(*file, handler_of(null_file()));
  return file;
}

void close_handle(argument<MPI_File*> handle) {
  const files::value file = files::find({*not_null(handle), handle.name});
  check_may_close(*file);
  files::table().release(*file);
  *handle.value = MPI_FILE_NULL;
  try {
    close_file(*file);
  } catch (const error& problem) {
    raise_on(file, problem);
  }
}

int constant_of_mode(int mode) noexcept {
  int constants = 0;
  for (const auto& [constant, bit] : modes) constants |= (mode & bit) != 0 ? constant : 0;
  return constants;
}

datatype for_program(const datatype& type) {
  return type.is_predefined() ? type : type.duplicate();
}

const object& in::file_or_null(argument<MPI_File> given) {
  return given.value == MPI_FILE_NULL ? null_file() : file(given);
}

int in::access_mode(argument<int> given) {
  return choose_bits(given, modes, "a file's MPI_MODE_ constants", errc::amode);
}

seek_origin in::whence(argument<int> given) {
  using enum seek_origin;
  return choose<seek_origin>(given,
                             {{MPI_SEEK_SET, start}, {MPI_SEEK_CUR, current}, {MPI_SEEK_END, end}},
                             "MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END");
}

}  // namespace mpixx::capi
