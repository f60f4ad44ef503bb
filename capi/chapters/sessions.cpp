// What making and freeing a session's handle means.
#include "capi/chapters/sessions.hpp"

#include "capi/chapters/initialization.hpp"

namespace mpixx::capi {

MPI_Session sessions::add(const value& session) {
  return handle_from<handle>(table().acquire(*session, session));
}

void sessions::free(handle /*valid*/, const value& session) {
  session->close();
  table().release(*session);
  end_model();
}

sessions::value open_session(const info& hints, const errhandlers::value& handler) {
  check_error_handler(sessions::kind, *handler);
  auto session = std::make_shared<session_state>(hints);
  set_handler(*session, handler);
  begin_model(model::session, session->level_of_process());
  return session;
}

}  // namespace mpixx::capi
