// Returns a lent handle, and then closes the state.
#include "mpixx/core/native/last_copy.hpp"

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {

void last_copy::end(ending how) {
  if (ended()) return;
  ended_ = true;
  if (return_handle != nullptr) return_handle(*state_, how);
  if (close_ != nullptr) close_(*state_, how);
}

void last_copy::operator()(const object* /*state*/) noexcept {
  try {
    end(std::uncaught_exceptions() > exceptions_at_start_ ? ending::unwinding : ending::orderly);
  } catch (const process_failure&) {  // NOLINT(bugprone-empty-catch): other calls report it.
  } catch (const std::exception& problem) {
    lane::current->end_job(problem);
  }
  state_.reset();
}

}  // namespace mpixx::detail
