// Converts between the native API's values and the handles of <mpi.h>.
#pragma once

#include <mpi.h>

#include <concepts>
#include <memory>

#include "mpixx/mpixx.hpp"

namespace mpixx {

/// The library of the C bindings defines these, since it alone knows what a handle is. The names
/// differ because an ABI may give every kind of handle the same type.
namespace detail::c_handles {

MPI_Comm lend_communicator(const communicator& value);
MPI_Datatype lend_datatype(const datatype& value);
MPI_Win lend_window(const std::shared_ptr<window_state>& state);
MPI_File lend_file(const file& value);

communicator find_communicator(MPI_Comm handle);
datatype find_datatype(MPI_Datatype handle);
std::shared_ptr<window_state> find_window(MPI_Win handle);
file find_file(MPI_File handle);

}  // namespace detail::c_handles

// A handle from `to_c` is valid for as long as a copy of the value lives. The program does not free
// it.

/// Gives a communicator's C handle.
[[nodiscard]] inline MPI_Comm to_c(const communicator& value) {
  return detail::c_handles::lend_communicator(value);
}
/// Commits a datatype, and gives its C handle.
[[nodiscard]] inline MPI_Datatype to_c(const datatype& value) {
  return detail::c_handles::lend_datatype(value);
}
/// Gives a window's C handle.
template <class T>
[[nodiscard]] MPI_Win to_c(const window<T>& value) {
  return detail::c_handles::lend_window(value.shared_state());
}
/// Gives a file's C handle.
[[nodiscard]] inline MPI_File to_c(const file& value) {
  return detail::c_handles::lend_file(value);
}

// A value from `from_c` shares the object, and the handle remains the program's to free. A
// communicator or a datatype works after that too; a window or a file does not. An invalid handle
// throws.

/// Gives the communicator of a C handle, as in `from_c<communicator>(handle)`.
template <std::derived_from<communicator> Communicator>
[[nodiscard]] Communicator from_c(MPI_Comm handle) {
  return Communicator{detail::c_handles::find_communicator(handle)};
}
/// Gives the datatype of a C handle.
template <std::same_as<datatype> Datatype>
[[nodiscard]] Datatype from_c(MPI_Datatype handle) {
  return detail::c_handles::find_datatype(handle);
}
/// Gives the window of a C handle. Each rank's displacement unit must be the size of its elements.
template <class Window>
  requires std::constructible_from<Window, std::shared_ptr<detail::window_state>>
[[nodiscard]] Window from_c(MPI_Win handle) {
  return Window{detail::c_handles::find_window(handle)};
}
/// Gives the file of a C handle.
template <std::same_as<file> File>
[[nodiscard]] File from_c(MPI_File handle) {
  return detail::c_handles::find_file(handle);
}

}  // namespace mpixx
