// Repeats a step on the survivors, and spreads an error that repeating cannot cure.
#include "mpixx/algorithms/with_recovery.hpp"

#include <exception>
#include <string>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/fault/recovery.hpp"

namespace mpixx::detail {
namespace {

// These are the bits on which the ranks agree.
constexpr int has_succeeded = 1;
constexpr int may_retry = 2;

struct cause {
  errc error_class = errc::other;
  std::string message = "it threw something that is no std::exception";
};

cause cause_of(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error& problem) {
    return {problem.error_class(), problem.what()};
  } catch (const std::exception& problem) {
    return {.message = problem.what()};
  } catch (...) {
    return {};
  }
}

/// A rank that has failed counts as one that has not succeeded.
int agreed_on(const communicator& comm, int bits) {
  const observed_call seen{"with_recovery"};
  try {
    start_agreement(comm.state(), bits).wait();
    return bits;
  } catch (const process_failure&) {
    return bits & ~has_succeeded;
  }
}

/// Collectively throws. A rank that has no exception of its own quotes the lowest rank that has.
[[noreturn]] void throw_everywhere(const communicator& survivors, const std::exception_ptr& own) {
  int first = survivors.size();
  cause quoted;
  try {
    const int lowest = survivors.allreduce(own ? survivors.rank() : survivors.size(), minimum{});
    if (own) quoted = cause_of(own);
    if (lowest != survivors.size()) survivors.broadcast(quoted, root{lowest});
    first = lowest;
  } catch (const process_failure&) {  // NOLINT(bugprone-empty-catch): only the quote is lost.
  }
  // A rank that went on at once might revoke the communicator before the others have the quote.
  agreed_on(survivors, 0);
  if (own) std::rethrow_exception(own);
  if (first == survivors.size()) fail(errc::other, "with_recovery: the step threw on another rank");
  fail(quoted.error_class, "with_recovery: the step threw on rank {}: {}", first, quoted.message);
}

struct attempt {
  int agreed = has_succeeded | may_retry;
  std::exception_ptr thrown;
};

attempt try_once(const communicator& comm, const std::function<void(const communicator&)>& step) {
  comm.state().passes_on_revocation = true;
  attempt made;
  try {
    step(comm);
  } catch (const process_failure&) {
    made = {may_retry, std::current_exception()};
  } catch (...) {
    made = {0, std::current_exception()};
  }
  if (made.thrown) comm.revoke();
  made.agreed = agreed_on(comm, made.agreed);
  return made;
}

}  // namespace

void run_with_recovery(communicator& comm, const std::function<void(const communicator&)>& step) {
  for (bool is_first = true;; is_first = false) {
    const communicator tried = comm;
    const auto [agreed, thrown] = try_once(tried, step);
    if ((agreed & has_succeeded) != 0) return;
    comm = tried.shrink();
    const errc own = thrown ? cause_of(thrown).error_class : errc::revoked;
    if ((agreed & may_retry) == 0)
      throw_everywhere(comm, own < errc::proc_failed ? thrown : nullptr);
    // The first communicator may have come revoked. On a later one, a failure that costs it no
    // member is another communicator's, and would recur for ever.
    if (!is_first && comm.size() == tried.size()) {
      throw_everywhere(comm, own != errc::revoked ? thrown : nullptr);
    }
  }
}

}  // namespace mpixx::detail
