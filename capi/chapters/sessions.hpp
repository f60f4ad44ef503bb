// Session handles.
#pragma once

#include "capi/chapters/errors.hpp"
#include "mpixx/core/comm/session_state.hpp"

namespace mpixx::capi {

struct sessions : family<MPI_Session, &handle_tables::sessions> {
  static constexpr object_kind kind = object_kind::session;
  static handle null() noexcept { return MPI_SESSION_NULL; }
  static const object& object_of(const value& session) noexcept { return *session; }
  static handle add(const value& session);
  static void free(handle valid, const value& session);
};

sessions::value open_session(const info& hints, const errhandlers::value& handler);

namespace in {

inline session_state& session(argument<MPI_Session> given) { return *sessions::find(given); }

}  // namespace in

namespace out {

using session = handle_output<sessions>;

}  // namespace out

namespace inout {

using session = handle_reference<sessions>;

}  // namespace inout
}  // namespace mpixx::capi
