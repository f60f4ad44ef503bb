// Turns exceptions into error codes, and calls error handlers. reporting.hpp chooses the handler.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "capi/convert/handles.hpp"
#include "mpixx/core/handle/error_codes.hpp"

namespace mpixx::capi {

error_codes& codes();

/// An error whose code or communicator the entry point cannot tell from its arguments.
struct failure : error {
  failure(errc error_class, const std::string& text, int fixed_code = 0)
      : error{error_class, text}, fixed_code{fixed_code} {}

  /// If this code is not 0, the call returns exactly it.
  int fixed_code;
  /// With MPI_ERR_IN_STATUS, the error handler is given this, the code of the request that failed.
  int code_in_status = 0;
  std::shared_ptr<comm_state> owner;
  std::shared_ptr<file_state> file;  ///< If a file is set, its handler is called, not `owner`'s.
  std::shared_ptr<window_state> window;  ///< So is a window's.
};

/// Describes the exception that is being handled.
failure current_failure();
/// Gives the code to return for a failure. The code's string begins with the name of the call.
int code_of(const failure& problem, const char* call);

/// Throws the code that one of the program's callbacks returned, unless that is MPI_SUCCESS.
void check_callback(int code, const char* callback);
/// Rethrows the exception that is being handled, for the communicator with this context id.
[[noreturn, gnu::cold]] void rethrow_on(std::uint32_t context);

/// An error of no object belongs to MPI_COMM_SELF. Before MPI 4 it belonged to MPI_COMM_WORLD, and
/// programs of that time set only that one's handler, so it serves until MPI_COMM_SELF is given
/// one. Null before MPI_Init and after MPI_Finalize.
comms::value or_default(const comms::value& owner);
/// Whether an error of this communicator, or of none, ends the job.
bool is_fatal_on(const comms::value& owner);

/// Shows the message with this process's rank, the call's name and its place in the program.
void print_fatal(const char* call, const std::string& message);
[[noreturn]] void end_job(const char* call, const std::string& message, int code);
/// In a job that survives failures, MPI_ERRORS_ABORT on MPI_COMM_SELF or on a session ends only
/// this process. In any other case this returns.
void abort_alone_if_meant(const char* call, const error_handler& handler, object_kind kind,
                          const object& owner, int code, const std::string& message);

/// Reads MPIXX_INITIAL_ERRHANDLER, and gives null for MPI_ERRORS_ARE_FATAL.
errhandlers::value initial_error_handler();
errhandlers::value error_handler_of(const object& owner);

template <class Family>
errhandlers::value user_error_handler(void (*function)(typename Family::handle*, int*, ...)) {
  auto handler = std::make_shared<error_handler>();
  handler->does = error_handler::action::call_function;
  handler->function = reinterpret_cast<void (*)()>(function);
  handler->kind = Family::kind;
  return handler;
}

/// Makes a handler that calls a function of another language, through `proxy(handle, &code)`.
template <class Family, class Proxy>
std::shared_ptr<error_handler> proxy_error_handler(const Proxy& proxy) {
  auto handler = std::make_shared<error_handler>();
  handler->does = error_handler::action::call_function;
  handler->kind = Family::kind;
  handler->proxy = [proxy](void* handle, int* code) {
    proxy(*static_cast<typename Family::handle*>(handle), code);
  };
  return handler;
}

inline bool serves(const error_handler& handler, object_kind kind) noexcept {
  return handler.does != error_handler::action::call_function || handler.kind == kind;
}
void check_error_handler(object_kind kind, const error_handler& handler);
void set_error_handler(object_kind kind, const object& owner, const errhandlers::value& handler);

/// Calls an error handler, and gives the code as the handler left it. `shown` may be the null
/// handle.
template <class Family>
int call_error_handler(const char* call, const error_handler& handler,
                       typename Family::handle shown, int code, const std::string& message) {
  if (handler.does == error_handler::action::end_job) end_job(call, message, code);
  if (handler.proxy) {
    handler.proxy(&shown, &code);
  } else if (handler.does == error_handler::action::call_function) {
    using function = void(typename Family::handle*, int*, ...);
    reinterpret_cast<function*>(handler.function)(&shown, &code);
  }
  return code;
}

template <class Family>
int call_error_handler(const char* call, const typename Family::value& owner, int code,
                       const std::string& message) {
  const errhandlers::value handler = error_handler_of(Family::object_of(owner));
  abort_alone_if_meant(call, *handler, Family::kind, Family::object_of(owner), code, message);
  std::optional<lent_handle<Family>> lent;
  if (handler->does == error_handler::action::call_function) lent.emplace(owner);
  return call_error_handler<Family>(call, *handler, lent ? *lent->address() : Family::null(), code,
                                    message);
}

/// A code's string, or its number if it has none.
std::string describe_code(int code);

}  // namespace mpixx::capi
