// What making and freeing a session's handle means.
#include "capi/sessions.hpp"

#include "capi/environment.hpp"

namespace mpixx::capi {
namespace {

template <class Family>
int report_on_handler(const char* call, MPI_Errhandler handle) {
  const errhandlers::value* const handler = errhandlers::table().find(bits_of(handle));
  if (handler == nullptr || !serves(**handler, Family::kind)) return report(call);
  const failure problem = current_failure();
  const int code = code_of(problem, call);
  call_error_handler<Family>(call, **handler, Family::null(), code, problem.what());
  return code;
}

}  // namespace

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

int report_on_session(const char* call, MPI_Session session) {
  const sessions::value* const found = sessions::table().find(bits_of(session));
  if (found == nullptr) return report(call);
  const failure problem = current_failure();
  const int code = code_of(problem, call);
  call_error_handler<sessions>(call, sessions::value{*found}, code, problem.what());
  return code;
}

int report_on_session(const char* call, const MPI_Session* session) {
  return session != nullptr ? report_on_session(call, *session) : report(call);
}

int report_on_session_errhandler(const char* call, MPI_Errhandler handler) {
  return report_on_handler<sessions>(call, handler);
}

int report_on_comm_errhandler(const char* call, MPI_Errhandler handler) {
  return report_on_handler<comms>(call, handler);
}

}  // namespace mpixx::capi
