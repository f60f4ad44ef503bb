// Gives a series of calls its shared buffer, and passes that from call to call.
#include "mpixx/core/collective/shared/call_series.hpp"

#include <utility>
#include <vector>

#include "mpixx/core/collective/algorithms/allgather.hpp"
#include "mpixx/core/collective/algorithms/level_comm.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail::collective {

bool call_series::take_turn(task& call) {
  if (!std::exchange(has_begun_, true)) {
    attaching_ = attach_buffer();
    is_taken_ = !attaching_.done();
  }
  if (!std::exchange(is_taken_, true)) return true;
  waiting_.push(call);
  return false;
}

void call_series::end_turn() noexcept {
  is_taken_ = !waiting_.empty();
  if (is_taken_) transfers_.state().engine.tasks.schedule(waiting_.pop());
}

coroutine call_series::attach_buffer() {
  comm_state& comm = transfers_.state();
  try {
    const hierarchy& layout = *transfers_.layout();
    const level host = layout.levels_on_host(comm.rank, all_ranks, true).at(0);
    std::shared_ptr<shared_buffer> reserved = shared_buffer::reserve_for_series();
    const buffer_name own = reserved ? reserved->name_for_series() : buffer_name{};
    std::vector<buffer_name> names(host.lowest.size());
    const blocks all{detail::buffer::of_bytes(names.data(), sizeof own)};
    level_comm neighbors{transfers_, host, layout.oversubscribed};
    co_await neighbors.run(
        allgather_intra(neighbors, detail::buffer::of_bytes(&own, sizeof own), all));
    transfers_.check();
    if (reserved && reserved->attach(comm, layout, names)) buffer_ = std::move(reserved);
  } catch (const process_failure&) {  // NOLINT(bugprone-empty-catch): see `is_broken`.
  } catch (const std::exception& problem) {
    comm.engine.end_job(problem);  // The other ranks could not learn of the failure.
  }
}

void call_series::run() {
  transfers_.resume();
  if (attaching_.done()) end_turn();
}

}  // namespace mpixx::detail::collective
