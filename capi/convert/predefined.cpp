// Defines the predefined handles that need no job. MPI_Init defines the communicators.
#include "capi/convert/predefined.hpp"

#include "capi/chapters/requests.hpp"

namespace mpixx::capi {
namespace {

// The loader runs this before the constructors of any program that depends on this library.
[[gnu::constructor]] void define_predefined_handles() {
  if (!is_first_abi()) return;
  define_types_and_operations();
  define_error_handler(MPI_ERRORS_ARE_FATAL, error_handler::action::end_job);
  define_error_handler(MPI_ERRORS_ABORT, error_handler::action::end_job);
  define_error_handler(MPI_ERRORS_RETURN, error_handler::action::return_code);
  groups::define(MPI_GROUP_EMPTY, {});
  infos::define(MPI_INFO_ENV, {});
  messages::define(MPI_MESSAGE_NO_PROC, {.envelope = {.source = proc_null}});
  requests::define(requests::finished(), request::finished());
}

}  // namespace

bool is_first_abi() noexcept {
  static const bool first = requests::table().find(bits_of(requests::finished())) == nullptr;
  return first;
}

void define_error_handler(MPI_Errhandler handle, error_handler::action does) {
  auto handler = std::make_shared<error_handler>();
  handler->handle = bits_of(handle);
  handler->does = does;
  errhandlers::define(handle, std::move(handler));
}

void define_type(MPI_Datatype handle, predefined type) {
  datatypes::object_of(type).handle = bits_of(handle);
  datatypes::define(handle, type);
}

}  // namespace mpixx::capi
