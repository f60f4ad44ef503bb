// Reduces what cannot be reduced as it arrives, and reports what went wrong in a collective.
#include "mpixx/core/collective/port.hpp"

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"

namespace mpixx::detail::collective {

thresholds thresholds::from_settings() {
  return {.split_reduction = setting{"MPIXX_SPLIT_REDUCTION"}.number(),
          .split_broadcast = setting{"MPIXX_SPLIT_BROADCAST"}.number(),
          .direct_block = setting{"MPIXX_DIRECT_BLOCK"}.number(),
          .direct_alltoall = setting{"MPIXX_DIRECT_ALLTOALL"}.number(),
          .few_ranks = setting{"MPIXX_FEW_RANKS"}.number(),
          .few_crowded_ranks = setting{"MPIXX_FEW_CROWDED_RANKS"}.number()};
}

const thresholds& thresholds::following_settings() {
  static thresholds chosen;
  follow_settings([] { chosen = from_settings(); });
  return chosen;
}

buffer port_base::fold_later(const fold& how) {
  // An operation overwrites its right side, so that side had best be in the result already. A
  // kernel may overwrite either.
  const bool into_result =
      (how.operand_is_left || kernel_of(how) != nullptr) && !same_place(how.operand, how.result);
  waiting_fold_ = {.operation = &how.operation,
                   .operand = how.operand,
                   .result = how.result,
                   .message = into_result ? how.result : step_scratch.like(how.result),
                   .operand_is_left = how.operand_is_left};
  return waiting_fold_->message;
}

void port_base::finish_fold() noexcept try {
  const auto [operation, operand, result, message, operand_is_left] = *waiting_fold_;
  waiting_fold_.reset();
  if (failed() || message.size == 0) return;
  if (const kernel combine = kernel_of({*operation, operand, result, operand_is_left})) {
    combine((operand_is_left ? operand : message).first(),
            (operand_is_left ? message : operand).first(), result.first(),
            result.size / result.type->element_size);
  } else if (operand_is_left) {
    detail::reduce(*operation, operand, message);
    copy(message, result);
  } else {
    copy(operand, result);
    detail::reduce(*operation, message, result);
  }
} catch (...) {
  note_failure(std::current_exception());
}

void port_base::note_mismatch(int from, std::size_t sent, std::size_t expected) noexcept {
  if (!failed()) mismatch_ = {.from = from, .sent = sent, .expected = expected};
}

void port_base::throw_failure() const {
  if (!mismatch_) std::rethrow_exception(failure_);
  fail_sizes_differ(mismatch_->from, mismatch_->sent, mismatch_->expected);
}

void fail_sizes_differ(int from, std::size_t sent, std::size_t expected) {
  fail(errc::truncate,
       "ranks disagree on the size of the data: rank {} sent {} bytes where {} were expected{}\n"
       "  in a collective, each count and datatype must describe as much data as its counterpart",
       from, sent, expected, sent == 0 ? ", or the call had already failed there" : "");
}

}  // namespace mpixx::detail::collective
