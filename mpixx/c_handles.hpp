// Converts between the native API's values and the handles of <mpi.h>.
#pragma once

#include <mpi.h>

#include <concepts>
#include <memory>

#include "mpixx/mpixx.hpp"

namespace mpixx {

/// In the library of the C bindings, which alone knows what a handle is. The names differ because
/// an ABI may give every kind of handle the same type.
namespace c_binding {
inline namespace v3 {

MPI_Comm lend_communicator(const communicator& value);
MPI_Datatype lend_datatype(const datatype& value);
MPI_Win lend_window(const std::shared_ptr<detail::window_state>& state);
MPI_File lend_file(const file& value);

communicator find_communicator(MPI_Comm handle);
datatype find_datatype(MPI_Datatype handle);
std::shared_ptr<detail::window_state> find_window(MPI_Win handle);
file find_file(MPI_File handle);

}  // namespace v3
}  // namespace c_binding

// The handle is valid for as long as a copy of the value lives. The program does not free it.

[[nodiscard]] inline MPI_Comm to_c(const communicator& value) {
  return c_binding::lend_communicator(value);
}
/// Commits the type.
[[nodiscard]] inline MPI_Datatype to_c(const datatype& value) {
  return c_binding::lend_datatype(value);
}
template <class T>
[[nodiscard]] MPI_Win to_c(const window<T>& value) {
  return c_binding::lend_window(value.shared_state());
}
[[nodiscard]] inline MPI_File to_c(const file& value) { return c_binding::lend_file(value); }

// The value shares the object, and the handle remains the program's to free. A communicator or a
// datatype works after that too; a window or a file does not. An invalid handle throws.

template <std::derived_from<communicator> Communicator>
[[nodiscard]] Communicator from_c(MPI_Comm handle) {
  return Communicator{c_binding::find_communicator(handle)};
}
template <std::same_as<datatype> Datatype>
[[nodiscard]] Datatype from_c(MPI_Datatype handle) {
  return c_binding::find_datatype(handle);
}
/// Each rank's displacement unit must be the size of the window's elements.
template <class Window>
  requires std::constructible_from<Window, std::shared_ptr<detail::window_state>>
[[nodiscard]] Window from_c(MPI_Win handle) {
  return Window{c_binding::find_window(handle)};
}
template <std::same_as<file> File>
[[nodiscard]] File from_c(MPI_File handle) {
  return c_binding::find_file(handle);
}

}  // namespace mpixx
