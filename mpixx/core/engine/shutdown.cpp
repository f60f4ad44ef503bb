// Drains, suspends, resumes and closes the main lane.
#include "mpixx/core/engine/shutdown.hpp"

#include <mutex>

#include "mpixx/core/engine/jobs/job_ties.hpp"
#include "mpixx/core/engine/jobs/other_jobs.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {

void drain(lane& main) {
  const std::scoped_lock held{main};
  main.wait_until([&] {
    bool drained = true;
    main.for_each_lane([&](const lane& each) {
      for (const peer* other : each.peers.with_backlog()) {
        drained &= other->path.other().job != main.self().job || other->path.may_be_gone();
      }
    });
    return drained;
  });
  // A ring keeps what was written to it, but a provider drops it when its process exits.
  transport* const network = main.transports.network();
  if (network == nullptr) return;
  network->begin_settling();
  main.wait_until([&] { return network->has_settled(); });
}

void part_from_other_jobs(lane& main) {
  const std::scoped_lock held{main};
  if (main.others) main.others->say_farewell();
}

void suspend(lane& main, bool for_good) {
  main.worker.stop();
  if (for_good) main.helper.stop();
  const std::scoped_lock held{main};
  main.sleepers.release_resources();
  main.transports.local().set_left(true);
}

void resume(lane& main) {
  const std::scoped_lock held{main};
  main.helper.resume();
  main.transports.local().set_left(false);
  job_ties::set_ended(false);
  if (transport* const network = main.transports.network()) network->resume();
}

void close_network(lane& main) {
  const std::scoped_lock held{main};
  main.for_each_lane([](lane& each) { each.peers.forget_pending(); });
  main.sides.forget_backlog();
  main.transports.close_network();
}

}  // namespace mpixx::detail
