// Makes the processes of other jobs reachable, notices their deaths, and takes leave of them.
#include "mpixx/core/engine/jobs/other_jobs.hpp"

#include <algorithm>
#include <fstream>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/job_news.hpp"
#include "mpixx/core/engine/jobs/job_ties.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_reviews = 200ms;

/// A process that has ended, but has not been reaped, has no memory.
bool has_ended(pid_t process) {
  std::size_t pages = 0;
  std::ifstream{text("/proc/{}/statm", process)} >> pages;
  return pages == 0;
}

}  // namespace

other_jobs::other_jobs(lane& engine) : engine_{engine} {
  engine.peers.set_handler(packet_kind::farewell, on_farewell);
}

other_jobs& other_jobs::of(lane& engine) {
  if (!engine.others) engine.others = std::make_unique<other_jobs>(engine);
  return *engine.others;
}

bool other_jobs::any_is_connected() const noexcept {
  return std::ranges::any_of(known_,
                             [](const auto& each) { return job_ties::exist_to(each.first.job); });
}

contact other_jobs::own_contact(bool with_network, bool with_bulletin) {
  review();
  contact own{.process = engine_.self()};
  engine_.transports.local().describe(own);
  if (engine_.transports.network_only()) own.machine = 0;
  if (with_bulletin || engine_.transports.survives()) {
    bulletin_of(engine_.transports.processes()).copy(own.bulletin.data(), own.bulletin.size() - 1);
  }
  if (with_network) {
    engine_.transports.open_network();
    engine_.helper.start();
    engine_.transports.network()->describe(own);
  }
  return own;
}

void other_jobs::introduce(const contact& other) {
  auto found = known_.find(other.process);
  if (found == known_.end()) {
    if (const std::string address = other.bulletin.data();
        engine_.transports.survives() && !followed_.contains(address)) {
      follow_bulletin(engine_.transports.processes(), other.process.job, address);
      followed_.insert(address);
    }
    review();
    contact own;
    engine_.transports.local().describe(own);
    const bool beside = !engine_.transports.network_only() && own.is_beside(other);
    beside ? introduce_beside(other) : engine_.transports.network()->introduce(other);
    found = known_.emplace(other.process, acquaintance{other.signature, beside}).first;
  }
  found->second.closing = false;
  if (found->second.signature != other.signature) {
    fail(errc::other, "by chance, two jobs have the id {:08x}: start the newer one again",
         other.process.job);
  }
}

void other_jobs::introduce_beside(const contact& other) {
  shared_memory& local = engine_.transports.local();
  try {
    local.introduce(other);
  } catch (const error&) {
    if (!engine_.transports.survives() || !has_ended(other.pid)) throw;
    fail(errc::proc_failed, "rank {} of the other job has failed", other.process.rank);
  }
  // `review` may let go of the process before the notice of its end has come.
  if (engine_.transports.survives()) local.connect(other.process);
  watched_.push_back(other.process);
}

peer& other_jobs::peer_of(process_id other) {
  const bool beside = known_.at(other).beside;
  return engine_.peers.on(beside ? engine_.transports.local().connect(other)
                                 : engine_.transports.network()->connect(other));
}

void other_jobs::on_farewell(peer& from, const packet_header& /*header*/,
                             std::span<const std::byte> /*nothing*/) {
  of(from.engine).known_.at(from.path.other()).closing = true;
}

void other_jobs::review() noexcept try {
  const clock::time_point now = clock::now();
  if (now < next_review_) return;
  next_review_ = now + time_between_reviews;
  std::erase_if(watched_, [&](process_id other) {
    const presence found = engine_.transports.local().check_on(other);
    if (found == presence::died && !engine_.transports.survives() &&
        job_ties::exist_to(other.job)) {
      fail(errc::proc_aborted, "rank {} of a connected job has ended without MPI_Finalize",
           other.rank);
    }
    if (found != presence::present) known_.at(other).closing = true;
    return found == presence::exited || found == presence::died;
  });
} catch (const std::exception& problem) {
  engine_.end_job(problem);
}

void other_jobs::say_farewell() {
  std::vector<std::pair<peer*, const acquaintance*>> others;
  for (const auto& each : engine_.peers.all()) {
    const auto found = known_.find(each->path.other());
    if (found == known_.end() || found->second.closing) continue;
    others.emplace_back(each.get(), &found->second);
    if (!each->path.may_be_gone()) each->send_fields(header_of(packet_kind::farewell));
  }
  job_ties::set_ended(true);
  // Sends whose requests were freed, and buffered ones.
  engine_.wait_until([&] {
    return std::ranges::all_of(others, [](const auto& each) {
      return each.second->closing || each.first->is_quiet() || each.first->path.may_be_gone();
    });
  });
}

}  // namespace mpixx::detail
