// Gives an exception its code, keeps error handlers, and ends the job for a fatal error.
#include "capi/chapters/errors.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <new>
#include <stdexcept>

#include "capi/convert/predefined.hpp"
#include "mpixx/core/base/raised_on.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/call_site.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/complaints.hpp"
#include "mpixx/core/comm/runtime.hpp"

namespace mpixx::capi {
namespace {

/// The exit status is the error class if that is known, since a shell keeps only the low byte.
int exit_status_for(int code) noexcept {
  try {
    const int error_class = codes().class_of(code);
    return error_class > 0 && error_class < 128 ? error_class : 1;
  } catch (const error&) {
    return 1;
  }
}

/// Reporting that memory has run out takes some, so a few blocks are set aside for that.
class memory_reserve {
 public:
  memory_reserve() noexcept {
    for (auto& each : blocks_) each = std::malloc(block_bytes);
  }

  /// Frees one block, and replaces those that earlier reports have freed if memory has come back.
  void spend() noexcept {
    for (auto& each : blocks_) {
      if (each == nullptr) std::free(each.exchange(std::malloc(block_bytes)));
    }
    const auto held = std::ranges::find_if(blocks_, [](auto& each) { return each != nullptr; });
    if (held != blocks_.end()) std::free(held->exchange(nullptr));
  }

 private:
  static constexpr std::size_t block_bytes = 32 << 10;

  std::array<std::atomic<void*>, 4> blocks_;
};

memory_reserve reserve;

}  // namespace

error_codes& codes() {
  static auto* const never_destroyed = new error_codes{error_classes(), MPI_ERR_LASTCODE};
  return *never_destroyed;
}

failure current_failure() {
  try {
    throw;
  } catch (const failure& problem) {
    return problem;
  } catch (const error& problem) {
    failure found{problem.error_class(), problem.what()};
    found.file = owner_of<file_state>(problem);
    found.window = owner_of<window_state>(problem);
    return found;
  } catch (const std::bad_alloc&) {
    reserve.spend();
    return {errc::no_mem, "out of memory" + limit_behind(ENOMEM)};
  } catch (const std::length_error&) {
    return {errc::no_mem, "out of memory"};
  } catch (const std::exception& problem) {
    return {errc::other, problem.what()};
  }
}

int code_of(const failure& problem, const char* call) {
  if (problem.fixed_code != 0) return problem.fixed_code;
  return codes().record(problem.error_class(), text("{}: {}", call, problem.what()));
}

std::string describe_code(int code) {
  try {
    if (std::string known = codes().text_of(code); !known.empty()) return known;
  } catch (const error&) {
    return text("{}, which is not an error code", code);
  }
  return text("error code {}", code);
}

void check_callback(int code, const char* callback) {
  if (code == MPI_SUCCESS) return;
  throw failure{errc::other, text("the {} callback failed: {}", callback, describe_code(code)),
                code};
}

void rethrow_on(std::uint32_t context) {
  failure problem = current_failure();
  if (context != 0) problem.owner = communicator_of(context);
  throw failure{std::move(problem)};
}

comms::value or_default(const comms::value& owner) {
  const comms::value* const self = comms::table().find(bits_of(MPI_COMM_SELF));
  if (owner || self == nullptr) return owner;
  return handler_of(**self) ? *self : runtime::current()->world();
}

bool is_fatal_on(const comms::value& owner) {
  const comms::value chosen = or_default(owner);
  if (!chosen) return setting{"MPIXX_INITIAL_ERRHANDLER"}.text() != "mpi_errors_return";
  return error_handler_of(*chosen)->does == error_handler::action::end_job;
}

void print_fatal(const char* call, const std::string& message) {
  const runtime* const started = runtime::current();
  const call_site site = call_site::of_this_thread();
  complain(started != nullptr ? &started->processes() : nullptr,
           text("{}: {}{}", call, message, site.as_last_line()));
}

void end_job(const char* call, const std::string& message, int code) {
  print_fatal(call, message);
  const bool is_fault = code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_PROC_FAILED_PENDING ||
                        code == MPIX_ERR_REVOKED;
  if (is_fault && runtime::current() != nullptr)
    runtime::current()->processes().tell("cmd=stranded");
  runtime::abort(exit_status_for(code));
}

void abort_alone_if_meant(const char* call, const error_handler& handler, object_kind kind,
                          const object& owner, int code, const std::string& message) {
  runtime* const core = runtime::current();
  if (handler.handle != bits_of(MPI_ERRORS_ABORT) || core == nullptr) return;
  const bool is_alone = kind == object_kind::session || &owner == core->self().get();
  if (!is_alone || !core->processes().survives()) return;
  print_fatal(call, message);
  std::_Exit(exit_status_for(code));
}

errhandlers::value initial_error_handler() {
  const std::string_view name = setting{"MPIXX_INITIAL_ERRHANDLER"}.one_of(
      {"mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"});
  if (name == "mpi_errors_are_fatal") return nullptr;
  return errhandlers::find(
      {name == "mpi_errors_abort" ? MPI_ERRORS_ABORT : MPI_ERRORS_RETURN, "errhandler"});
}

errhandlers::value error_handler_of(const object& owner) {
  errhandlers::value handler = handler_of(owner);
  return handler ? handler : errhandlers::find({MPI_ERRORS_ARE_FATAL, "errhandler"});
}

void check_error_handler(object_kind kind, const error_handler& handler) {
  if (!serves(handler, kind)) {
    fail(errc::errhandler, "errhandler was created for another kind of object");
  }
}

void set_error_handler(object_kind kind, const object& owner, const errhandlers::value& handler) {
  check_error_handler(kind, *handler);
  set_handler(owner, handler);
}

}  // namespace mpixx::capi
