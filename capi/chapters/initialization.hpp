// Whether MPI is running, through MPI_Init or a session, and at which level of threads.
#pragma once

#include <atomic>
#include <cstdint>

#include "capi/convert/constants.hpp"

namespace mpixx::capi {

enum class stage : std::uint8_t { not_started, running, finalized };

/// Any thread may read the stage at any time. Acquiring loads pair with the stores that end
/// `initialize` and `finalize`.
extern constinit std::atomic<stage> current_stage;

/// The open sessions, and one more between MPI_Init and MPI_Finalize. Acquiring loads pair with
/// the increment that ends `begin_model`.
extern constinit std::atomic<int> open_models;

enum class model : bool { world, session };
void begin_model(model kind, thread_level level);
void end_model() noexcept;

/// Whether MPI is running and no call is inspected. Loads pair with the store in `begin_model`.
extern constinit std::atomic<bool> runs_plainly;

[[noreturn, gnu::cold]] void fail_not_running();

[[gnu::always_inline]] inline void require_running() {
  if (open_models.load(std::memory_order_acquire) == 0) [[unlikely]] {
    fail_not_running();
  }
}

void initialize(thread_level level);
/// For `is_initialized` and `is_finalized`, a native session stands in for MPI_Init, and its end
/// for MPI_Finalize.
bool is_initialized() noexcept;
bool is_finalized() noexcept;
void finalize();
/// In a job that survives failures, an abort of MPI_COMM_SELF ends only this process.
[[noreturn]] void abort_job(int status, bool is_of_self);

thread_level provided_level() noexcept;
bool is_main_thread() noexcept;

}  // namespace mpixx::capi
