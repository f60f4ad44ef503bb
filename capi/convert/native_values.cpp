// Lends handles for the native API's values, and finds the values of handles.
#include <mutex>
#include <vector>

#include "capi/chapters/files.hpp"
#include "capi/chapters/initialization.hpp"
#include "capi/chapters/windows.hpp"
#include "mpixx/c_handles.hpp"
#include "mpixx/core/native/last_copy.hpp"

namespace mpixx {
namespace {

using namespace capi;  // NOLINT(google-build-using-namespace)

constinit std::mutex loans_guard;

/// The attributes go with the last handle. Their callbacks may call MPI, and wait for other ranks.
template <class Family>
void return_handle(object& state, ending how) {
  if (how == ending::orderly && open_models != 0 && Family::table().is_last_reference(state)) {
    delete_attributes(state);
  }
  Family::table().release(state);
}

/// The copies of one value hold one reference to its handle between them.
template <class Family>
typename Family::handle lend(const typename Family::value& copy) {
  const std::scoped_lock held{loans_guard};
  last_copy* const owner = last_copy::of(copy);
  const bool holds_one = copy->handle != 0 && (owner == nullptr || owner->return_handle != nullptr);
  const typename Family::handle handle = Family::add(copy->shared_from_this());
  if (holds_one) Family::table().release(*copy);
  if (owner != nullptr) owner->return_handle = return_handle<Family>;
  return handle;
}

}  // namespace

MPI_Comm detail::c_handles::lend_communicator(const communicator& value) {
  require_running();
  const runtime& core = *runtime::current();
  if (!value) return MPI_COMM_NULL;
  if (value.shared_state() == core.world()) return MPI_COMM_WORLD;
  return value.shared_state() == core.self() ? MPI_COMM_SELF : lend<comms>(value.shared_state());
}

/// The program's copies of a datatype cannot be told from the library's own, so each call also
/// frees the types that only their handles keep alive.
MPI_Datatype detail::c_handles::lend_datatype(const datatype& value) {
  static auto& lent = *new std::vector<datatype>;
  std::vector<datatype> unused;
  MPI_Datatype handle = datatypes::add(value.commit());
  if (value.as_predefined()) return handle;
  {
    const std::scoped_lock held{loans_guard};
    const bool known = std::ranges::count(lent, value) != 0;
    const bool freed_by_program = datatypes::table().is_last_reference(datatypes::object_of(value));
    if (known && !freed_by_program) datatypes::table().release(datatypes::object_of(value));
    if (known) return handle;
    const auto last = std::ranges::partition(
        lent, [](const datatype& each) { return each.shared_state().use_count() > 2; });
    unused.assign(last.begin(), last.end());
    lent.erase(last.begin(), last.end());
    lent.push_back(value);
  }
  for (const datatype& each : unused)
    return_handle<datatypes>(datatypes::object_of(each), ending::orderly);
  return handle;
}

MPI_Win detail::c_handles::lend_window(const std::shared_ptr<window_state>& state) {
  const last_copy* const owner = last_copy::of(state);
  if (owner != nullptr ? owner->ended() : state->handle == 0) {
    fail(errc::win, "this window has been freed with MPI_Win_free");
  }
  return lend<windows>(state);
}

MPI_File detail::c_handles::lend_file(const file& value) {
  if (value.shared_state() == nullptr) return MPI_FILE_NULL;
  const file_state& state = value.state();
  if (last_copy::of(value.shared_state()) == nullptr && state.handle == 0) {
    fail(errc::file, "this file has been closed with MPI_File_close");
  }
  if (!handler_of(state)) with_default_handler(value.shared_state());
  return lend<files>(value.shared_state());
}

communicator detail::c_handles::find_communicator(MPI_Comm handle) {
  if (handle == MPI_COMM_NULL) return {};
  require_running();
  return communicator{comms::find({handle, "the communicator"})};
}

datatype detail::c_handles::find_datatype(MPI_Datatype handle) {
  return datatypes::find({handle, "the datatype"});
}

std::shared_ptr<window_state> detail::c_handles::find_window(MPI_Win handle) {
  return windows::find({handle, "the window"});
}

file detail::c_handles::find_file(MPI_File handle) {
  return handle == MPI_FILE_NULL ? file{} : file{files::find({handle, "the file"})};
}

}  // namespace mpixx
