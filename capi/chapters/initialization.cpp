// MPI_Init and MPI_Finalize as a user of the core's runtime, and the life of the predefined
// communicators.
#include "capi/chapters/initialization.hpp"

#include <cstdlib>
#include <mutex>
#include <thread>

#include "capi/chapters/errors.hpp"
#include "capi/entry/inspection.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/native/session_observer.hpp"

namespace mpixx::capi {
namespace {

constinit thread_level level_in_use = thread_level::single;
std::thread::id main_thread;

constinit std::mutex models_guard;
constinit bool any_thread_may_call = false;
constinit std::atomic<bool> sessions_used = false;

void define_comm(MPI_Comm handle, const comms::value& comm, const char* name) {
  comm->handle = bits_of(handle);
  comm->name = name;
  comms::define(handle, comm);
}

/// The predefined communicators exist while MPI_Init or any native session needs them.
constinit int world_users = 0;

void add_world_user() {
  const std::scoped_lock held{models_guard};
  if (world_users++ != 0) return;
  define_comm(MPI_COMM_WORLD, runtime::current()->world(), "MPI_COMM_WORLD");
  define_comm(MPI_COMM_SELF, runtime::current()->self(), "MPI_COMM_SELF");
}

void remove_world_user() {
  const std::scoped_lock held{models_guard};
  if (--world_users != 0) return;
  comms::table().undefine(bits_of(MPI_COMM_WORLD));
  comms::table().undefine(bits_of(MPI_COMM_SELF));
}

// The attributes of MPI_COMM_SELF are deleted first, because libraries use their callbacks to clean
// up while MPI still works.
void delete_predefined_attributes(const runtime& core) {
  delete_attributes(*core.self());
  delete_attributes(*core.world());
  for (const type_state* type : predefined_types) delete_attributes(object_of(*type));
}

constinit std::atomic<int> native_sessions = 0;
/// Whether MPI_Initialized has reported true because a native session was open.
constinit std::atomic<bool> session_stood_in = false;

[[gnu::constructor]] void follow_native_sessions() {
  const auto opened = [](thread_level level) {
    add_world_user();
    begin_model(model::session, level);
    ++native_sessions;
  };
  const auto closing = [] {
    if (native_sessions == 1 && current_stage != stage::running) {
      delete_predefined_attributes(*runtime::current());
    }
    --native_sessions;
    remove_world_user();
    end_model();
  };
  observe_sessions({opened, closing});
}

}  // namespace

constinit std::atomic<stage> current_stage = stage::not_started;

constinit std::atomic<int> open_models = 0;

constinit std::atomic<bool> runs_plainly = false;

// A model is the world model or one session. Handles outlive models, so their tables stay
// concurrent once any model has needed that.
void begin_model(model kind, thread_level level) {
  const std::scoped_lock held{models_guard};
  if (!any_thread_may_call) {
    any_thread_may_call = level == thread_level::multiple;
    handles.set_concurrent(any_thread_may_call);
  }
  if (kind == model::session) sessions_used = true;
  if (kind == model::world || (open_models == 0 && current_stage == stage::not_started)) {
    level_in_use = level;
    main_thread = std::this_thread::get_id();
  }
  ++open_models;
  runs_plainly = !inspecting.any;
}

void end_model() noexcept {
  const std::scoped_lock held{models_guard};
  if (--open_models == 0) runs_plainly = false;
}

void fail_not_running() {
  if (current_stage == stage::finalized) fail(errc::other, "called after MPI_Finalize");
  fail(errc::other,
       "called before MPI_Init\n  call MPI_Init, MPI_Init_thread or MPI_Session_init first");
}

void initialize(thread_level level) {
  if (current_stage == stage::finalized) fail_not_running();
  if (current_stage == stage::running) {
    fail(errc::other, "MPI is initialized already\n  MPI_Initialized tells whether it is");
  }
  const errhandlers::value first_handler = initial_error_handler();
  runtime& core = runtime::acquire(level, runtime_user::world);
  add_world_user();
  for (const comms::value& each : {core.world(), core.self(), core.parents}) {
    if (first_handler && each && !handler_of(*each)) set_handler(*each, first_handler);
  }
  begin_model(model::world, level);
  current_stage = stage::running;
}

/// A program that MPI_Initialized tells true will not call MPI_Init, so its calls must keep working
/// after the native session ends.
bool is_initialized() noexcept {
  if (current_stage != stage::not_started) return true;
  if (native_sessions != 0 && !session_stood_in.exchange(true)) {
    add_world_user();
    begin_model(model::session, level_in_use);
  }
  return session_stood_in;
}

bool is_finalized() noexcept {
  if (current_stage != stage::not_started) return current_stage == stage::finalized;
  return session_stood_in && native_sessions == 0;
}

void finalize() {
  // A program that found MPI initialized by a native session may still finalize it, even at exit.
  if (current_stage == stage::not_started && is_finalized()) {
    delete_predefined_attributes(*runtime::current());
    current_stage = stage::finalized;
    return;
  }
  if (current_stage == stage::not_started && native_sessions != 0) initialize(level_in_use);
  if (current_stage != stage::running) fail_not_running();
  runtime& core = *runtime::current();
  delete_predefined_attributes(core);
  if (checks_for(check_kind::leaks) && !sessions_used) {
    check_no_request_is_pending();
    warn_of_leaked_handles();
  }
  core.release(runtime_user::world);
  remove_world_user();
  current_stage = stage::finalized;
  end_model();
}

void abort_job(int status, bool is_of_self) {
  if (is_of_self && runtime::current() != nullptr && runtime::current()->processes().survives()) {
    print_fatal("MPI_Abort", text("the program ends this process with code {}", status));
    std::_Exit(exit_status_of(status));
  }
  print_fatal("MPI_Abort", text("the program ends the job with code {}", status));
  runtime::abort(status);
}

thread_level provided_level() noexcept { return level_in_use; }

bool is_main_thread() noexcept { return main_thread == std::this_thread::get_id(); }

}  // namespace mpixx::capi
