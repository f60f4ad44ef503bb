// Finds the object that an error belongs to, and calls its handler.
#include "capi/entry/reporting.hpp"

#include "capi/chapters/files.hpp"
#include "capi/chapters/initialization.hpp"
#include "capi/chapters/sessions.hpp"
#include "capi/chapters/windows.hpp"

namespace mpixx::capi {
namespace {

/// Gives a handle's object, or null if the handle is not valid. The result is a copy, since the
/// error handler may free the handle.
template <class Family>
typename Family::value object_or_null(typename Family::handle handle) {
  const auto* const found = Family::table().find(bits_of(handle));
  return found != nullptr ? *found : nullptr;
}

/// Whether the exception that is being handled is for this object's handler.
bool is_error_of(const object* owner) noexcept {
  try {
    throw;
  } catch (const stray_error&) {
    return owner != nullptr && handler_of(*owner) != nullptr;
  } catch (const std::exception&) {
    return owner != nullptr;
  }
}

/// Unlike other calls, a call on a file returns the code as the handler left it.
int raise_on_file(const char* call, const files::value& file, const failure& problem) {
  const int code = code_of(problem, call);
  if (file && problem.code_in_status != 0) {
    call_error_handler<files>(call, file, problem.code_in_status, problem.what());
    return code;
  }
  if (file) return call_error_handler<files>(call, file, code, problem.what());
  return call_error_handler<files>(call, *error_handler_of(null_file()), files::null(), code,
                                   problem.what());
}

/// The exception may name its file, window or communicator itself, as that of a request does.
int raise(const char* call, const comms::value& argument) {
  const failure problem = current_failure();
  if (problem.file) return raise_on_file(call, problem.file, problem);
  const int code = code_of(problem, call);
  const int shown = problem.code_in_status != 0 ? problem.code_in_status : code;
  if (problem.window) {
    call_error_handler<windows>(call, problem.window, shown, problem.what());
    return code;
  }
  const comms::value& named = problem.owner ? problem.owner : argument;
  const comms::value owner = or_default(is_error_of(named.get()) ? named : nullptr);
  if (!owner && is_fatal_on(nullptr)) end_job(call, problem.what(), shown);
  if (owner) call_error_handler<comms>(call, owner, shown, problem.what());
  return code;
}

template <class Family>
int report_on(const char* call, typename Family::handle handle) {
  const auto owner = object_or_null<Family>(handle);
  if (!is_error_of(owner.get())) return report(call);
  const failure problem = current_failure();
  const int code = code_of(problem, call);
  call_error_handler<Family>(call, owner, code, problem.what());
  return code;
}

template <class Family>
int report_on_handler(const char* call, MPI_Errhandler handle) {
  const auto handler = object_or_null<errhandlers>(handle);
  if (!handler || !serves(*handler, Family::kind)) return report(call);
  const failure problem = current_failure();
  const int code = code_of(problem, call);
  call_error_handler<Family>(call, *handler, Family::null(), code, problem.what());
  return code;
}

}  // namespace

int report(const char* call) { return raise(call, nullptr); }

int report_on_comm(const char* call, MPI_Comm comm) {
  return raise(call, object_or_null<comms>(comm));
}

int report_on_win(const char* call, MPI_Win win) { return report_on<windows>(call, win); }

int report_on_session(const char* call, MPI_Session session) {
  return report_on<sessions>(call, session);
}

int report_on_file(const char* call, MPI_File file) {
  if (open_models == 0) return report(call);
  const files::value found = object_or_null<files>(file);
  const failure problem = current_failure();
  return raise_on_file(call, found ? found : problem.file, problem);
}

int report_on_comm_errhandler(const char* call, MPI_Errhandler handler) {
  return report_on_handler<comms>(call, handler);
}

int report_on_session_errhandler(const char* call, MPI_Errhandler handler) {
  return report_on_handler<sessions>(call, handler);
}

}  // namespace mpixx::capi
