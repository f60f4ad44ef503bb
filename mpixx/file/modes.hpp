// How a file is opened, and its file pointers.
#pragma once

namespace mpixx {

/// How a file is opened. Join the modes with `|`, and give exactly one of the first three. All but
/// `truncate` have the values of the standard ABI.
enum class open_mode : int {
  read_only = 16,
  read_write = 32,
  write_only = 256,
  append = 1,  ///< The pointers start at the end.
  create = 2,
  delete_on_close = 4,
  exclusive = 8,  ///< With `create`: the file must not exist.
  truncate = 1 << 16,
};

/// Joins two modes.
constexpr open_mode operator|(open_mode left, open_mode right) noexcept {
  return static_cast<open_mode>(static_cast<int>(left) | static_cast<int>(right));
}

/// The pointers that an access may use in place of an `at`. A collective access uses the shared
/// one in the order of the ranks.
enum class file_pointer : bool { own, shared };

}  // namespace mpixx
