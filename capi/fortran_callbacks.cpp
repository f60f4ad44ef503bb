// Reads attributes for Fortran, and runs its generalised requests.
#include "capi/fortran_callbacks.hpp"

#include "capi/predefined.hpp"

// The Fortran library points these at its sentinels when it is loaded.
MPI_Fint* MPI_F_STATUS_IGNORE;
MPI_Fint* MPI_F_STATUSES_IGNORE;
MPI_F08_status* MPI_F08_STATUS_IGNORE;
MPI_F08_status* MPI_F08_STATUSES_IGNORE;

namespace mpixx::capi {
namespace {

/// C's number for a predefined key. A Fortran program may also have been handed that one.
std::optional<int> predefined_key(int keyval) {
  if (is_predefined_key(keyval)) return keyval;
  const auto shifted = static_cast<int>(bits_of(keyval) - fortran_key_offset);
  return is_predefined_key(shifted) ? std::optional{shifted} : std::nullopt;
}

/// A callback gets a copy of the extra state, as the program may have passed a temporary. Programs
/// also count on a callback's change reaching their variable, so that is written through.
struct request_procedures {
  int call(fortran_procedure procedure, auto... arguments) {
    const MPI_Aint before = extra_state;
    const int code = call_fortran(procedure, &extra_state, arguments...);
    if (extra_state != before) *const_cast<MPI_Aint*>(original) = extra_state;
    return code;
  }

  fortran_procedure query, free, cancel;
  const MPI_Aint* original;
  MPI_Aint extra_state = *original;
};

}  // namespace

std::optional<MPI_Aint> integer_attr(object_kind kind, const object& owner, int keyval) {
  const attribute_value* const found = find_attribute(owner, find_key(kind, keyval));
  return found != nullptr ? std::optional{found->bits} : std::nullopt;
}

std::optional<MPI_Aint> integer_attr(const comm_state& comm, int keyval) {
  const auto key = predefined_key(keyval);
  if (!key) return integer_attr(comms::kind, comm, keyval);
  void* value = nullptr;
  if (!get_comm_attr(comm, *key, value)) return std::nullopt;
  return *static_cast<int*>(value);
}

std::optional<MPI_Aint> integer_attr(window_state& window, int keyval) {
  const auto key = predefined_key(keyval);
  if (!key) return integer_attr(windows::kind, window, keyval);
  void* value = nullptr;
  if (!get_window_attr(window, *key, value)) return std::nullopt;
  if (key == MPI_WIN_BASE) return reinterpret_cast<MPI_Aint>(value);
  return key == MPI_WIN_SIZE ? *static_cast<MPI_Aint*>(value) : *static_cast<int*>(value);
}

MPI_Request start_fortran_request(MPI_Grequest_query_function* on_query,
                                  MPI_Grequest_free_function* on_free,
                                  MPI_Grequest_cancel_function* on_cancel,
                                  const MPI_Aint* extra_state) {
  const auto query = [](void* own, MPI_Status* status) {
    auto* const all = static_cast<request_procedures*>(own);
    return all->call(all->query, status);
  };
  const auto free = [](void* own) {
    const std::unique_ptr<request_procedures> all{static_cast<request_procedures*>(own)};
    return all->call(all->free);
  };
  const auto cancel = [](void* own, int complete) {
    auto* const all = static_cast<request_procedures*>(own);
    return all->call(all->cancel, complete);
  };
  return start_user_request(query, free, cancel,
                            new request_procedures{as_fortran(on_query), as_fortran(on_free),
                                                   as_fortran(on_cancel), extra_state});
}

}  // namespace mpixx::capi
