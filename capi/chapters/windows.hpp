// Window handles, and the arguments that only one-sided calls have.
#pragma once

#include "capi/chapters/errors.hpp"
#include "capi/convert/buffers.hpp"
#include "mpixx/window/detail/access.hpp"
#include "mpixx/window/detail/epochs.hpp"
#include "mpixx/window/detail/lifetime.hpp"

namespace mpixx::capi {

struct windows : family<MPI_Win, &handle_tables::windows> {
  static constexpr object_kind kind = object_kind::window;
  static handle null() noexcept { return MPI_WIN_NULL; }
  static const object& object_of(const value& window) noexcept { return *window; }
  static handle add(const value& window);
  static void free(handle valid, const value& window);
};

/// Runs a request-based access, such as MPI_Rput, and gives its request.
template <class Access>
request tracked(Access access) {
  request tracker;
  access(&tracker);
  return tracker;
}

namespace in {

[[gnu::always_inline]] inline window_state& win(argument<MPI_Win> given) {
  return *windows::find(given);
}

template <class T>
T unit(argument<T> given) noexcept {
  return given.value;
}
int assertions(argument<int> given);
mpixx::lock_type lock_type(argument<int> given);

template <class Void>
[[gnu::always_inline]] inline buffer element(argument<Void*> address, argument<MPI_Datatype> type) {
  return data(address, argument{1, "count"}, type);
}

}  // namespace in

namespace out {

using in::element;
using win = handle_output<windows>;

template <class T>
number_output<T> unit(argument<T*> given) {
  return count(given);
}

}  // namespace out

namespace inout {

using win = handle_reference<windows>;

}  // namespace inout
}  // namespace mpixx::capi
