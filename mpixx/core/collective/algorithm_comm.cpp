// Reduces the messages that cannot be reduced as they arrive, and reports a collective's failure.
#include "mpixx/core/collective/algorithm_comm.hpp"

#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/collective/checks.hpp"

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

buffer algorithm_comm::reduce_later(const local_reduction& how) {
  // An operation overwrites its right operand, so the message goes into the result if it is the
  // right operand. A kernel can overwrite either operand.
  const bool into_result =
      (how.operand_is_left || kernel_of(how) != nullptr) && !same_place(how.operand, how.result);
  deferred_ = {.operation = &how.operation,
               .operand = how.operand,
               .result = how.result,
               .message = into_result ? how.result : round_scratch.like(how.result),
               .operand_is_left = how.operand_is_left};
  return deferred_->message;
}

void algorithm_comm::finish_reduction() noexcept try {
  const auto [operation, operand, result, message, operand_is_left] = *deferred_;
  deferred_.reset();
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

void algorithm_comm::note_mismatch(int from, std::size_t sent, std::size_t expected) noexcept {
  // Where ranks may forward what they get, an empty message says that its sender has failed.
  const auto* const gathers = std::get_if<allgather>(call);
  const auto* const exchanges = std::get_if<alltoall>(call);
  const blocks* const all = gathers != nullptr     ? &gathers->receive
                            : exchanges != nullptr ? &exchanges->receive
                                                   : nullptr;
  const bool has_failed = sent == 0 && all != nullptr && (all->equal() || !has_few_ranks());
  if (sent < expected && call != nullptr && !is_inter && !has_failed &&
      has_spare_room(*call, rank, from, expected)) {
    return tolerate("a collective's receive count describes {} bytes, but rank {} sent {}",
                    expected, from, sent);
  }
  if (!failed()) mismatch_ = {.from = from, .sent = sent, .expected = expected};
}

void algorithm_comm::throw_failure() const {
  if (!mismatch_) std::rethrow_exception(failure_);
  const auto [from, sent, expected] = *mismatch_;
  fail(errc::truncate,
       "ranks disagree on the size of the data: rank {} sent {} bytes where {} were expected{}\n"
       "  in a collective, each count and datatype must describe as much data as its counterpart",
       from, sent, expected, sent == 0 ? ", or the call had already failed there" : "");
}

}  // namespace mpixx::detail::collective
