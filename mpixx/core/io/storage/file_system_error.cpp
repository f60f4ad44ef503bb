// Gives each `errno` its error class and its explanation.
#include "mpixx/core/io/storage/file_system_error.hpp"

#include <cerrno>
#include <system_error>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {
namespace {

errc class_of(int error_number) noexcept {
  switch (error_number) {
    case EACCES:
    case EPERM:
      return errc::access;
    case ENOENT:
      return errc::no_such_file;
    case EEXIST:
      return errc::file_exists;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
      return errc::bad_file;
    case EBUSY:
    case ETXTBSY:
      return errc::file_in_use;
    case ENOSPC:
      return errc::no_space;
    case EDQUOT:
      return errc::quota;
    case EROFS:
      return errc::read_only;
    default:
      return errc::io;
  }
}

}  // namespace

file_system_error::file_system_error(int error_number, std::string_view action,
                                     std::string_view name)
    : error{class_of(error_number),
            text("cannot {} \"{}\": {}", action, name, reason_for(error_number))},
      error_number{error_number} {}

std::string reason_for(int error_number) {
  std::string words = std::generic_category().message(error_number);
  switch (error_number) {
    case EFBIG:
      return words + "\n  the limit is `ulimit -f` (RLIMIT_FSIZE), or else the file system's own";
    case EMFILE:
      return words + "\n  close some files, or raise `ulimit -n` (RLIMIT_NOFILE)";
    case ENFILE:
      return words + "\n  the limit is the machine's fs.file-max";
    default:
      return words;
  }
}

}  // namespace mpixx::detail
