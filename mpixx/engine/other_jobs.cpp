// Makes the processes of other jobs reachable, notices their deaths, and takes leave of them.
#include "mpixx/engine/other_jobs.hpp"

#include <algorithm>

#include "mpixx/base/fail.hpp"
#include "mpixx/transport/fabric/fabric.hpp"
#include "mpixx/transport/local/shared_memory.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_reviews = 200ms;
/// A peer's helper thread answers within milliseconds, unless that process has died.
constexpr auto time_for_answers = 10s;

enum farewell : std::uint8_t { closing, question, answer };

void send(peer& to, farewell what) {
  packet_header header = header_of(packet_kind::farewell);
  header.variant = what;
  to.send_fields(header);
}

}  // namespace

other_jobs::other_jobs(lane& home) : home_{home} {
  home.set_handler(packet_kind::farewell, on_farewell);
}

other_jobs& other_jobs::of(lane& home) {
  if (!home.other_jobs_) home.other_jobs_ = std::make_unique<other_jobs>(home);
  return *home.other_jobs_;
}

contact other_jobs::own_contact(bool with_network) {
  review();
  contact own{.process = home_.self()};
  home_.local_->describe(own);
  if (home_.network_only_) own.machine = 0;
  if (with_network && !home_.network_) {
    home_.network_ = open_fabric(home_.job_, home_.self());
    home_.has_network_.store(true, std::memory_order_relaxed);
    home_.need_helper();
  }
  if (with_network) home_.network_->describe(own);
  return own;
}

void other_jobs::connect(const contact& other) {
  auto found = known_.find(other.process);
  if (found == known_.end()) {
    const bool beside = own_contact(false).is_beside(other);
    (beside ? static_cast<transport&>(*home_.local_) : *home_.network_).introduce(other);
    if (beside) watched_.push_back(other.process);
    const std::scoped_lock held{guard_};
    found = known_.emplace(other.process, acquaintance{other.signature, beside}).first;
  }
  if (found->second.signature != other.signature) {
    fail(errc::other, "by chance, two jobs have the id {:08x}: start the newer one again",
         other.process.job);
  }
  const std::scoped_lock held{guard_};
  ++found->second.connections;
}

void other_jobs::disconnect(process_id other) noexcept {
  const std::scoped_lock held{guard_};
  const auto found = known_.find(other);
  if (found != known_.end() && found->second.connections > 0) --found->second.connections;
}

bool other_jobs::connected_to(std::uint32_t job) const noexcept {
  const std::scoped_lock held{guard_};
  for (auto each = known_.lower_bound({job, 0}); each != known_.end() && each->first.job == job;
       ++each) {
    if (each->second.connections != 0) return true;
  }
  return false;
}

peer& other_jobs::peer_of(process_id other) {
  const bool beside = known_.at(other).beside;
  return home_.peer_on(beside ? home_.local_->connect(other) : home_.network_->connect(other));
}

void other_jobs::note_closing(process_id other) noexcept {
  const std::scoped_lock held{guard_};
  acquaintance& known = known_.at(other);
  known.closing = true;
  known.connections = 0;
}

void other_jobs::on_farewell(peer& from, const packet_header& header, std::span<const std::byte>) {
  other_jobs& jobs = of(from.home);
  if (header.variant == question) send(from, answer);
  if (header.variant == answer) jobs.known_.at(from.path.other()).answered = true;
  if (header.variant == closing) {
    jobs.note_closing(from.path.other());
    from.credit_batch = SIZE_MAX;  // Credit would be sent to a process that has gone.
  }
}

void other_jobs::review() noexcept try {
  const clock::time_point now = clock::now();
  if (now < next_review_) return;
  next_review_ = now + time_between_reviews;
  std::erase_if(watched_, [&](process_id other) {
    const presence found = home_.local_->check_on(other);
    if (found == presence::died && known_.at(other).connections != 0) {
      fail(errc::proc_aborted, "rank {} of a connected job has ended without MPI_Finalize",
           other.rank);
    }
    if (found != presence::present) note_closing(other);
    return found != presence::present;
  });
} catch (const std::exception& problem) {
  home_.end_job(problem);
}

void other_jobs::say_farewell() {
  std::vector<std::pair<peer*, acquaintance*>> others;
  for (const auto& each : home_.peers_) {
    const auto found = known_.find(each->path.other());
    if (found != known_.end() && !found->second.closing) {
      others.emplace_back(each.get(), &found->second);
    }
  }
  for (const std::scoped_lock held{guard_}; auto& [other, known] : known_) known.connections = 0;
  const auto wait_for_each = [&](auto done) {
    home_.wait_until([&] {
      return std::ranges::all_of(others, [&](const auto& each) {
        return each.second->closing || done(*each.first, *each.second);
      });
    });
  };
  for (const auto& [other, known] : others) send(*other, closing);
  // Sends whose requests were freed, and buffered ones.
  wait_for_each([](const peer& other, const acquaintance&) { return other.is_quiet(); });

  // A ring keeps what was written to it, but a provider drops it when the endpoint closes.
  if (!home_.network_) return;
  home_.network_->begin_closing();
  for (const auto& [other, known] : others) {
    if (!known->beside && !known->closing) send(*other, question);
  }
  const clock::time_point end = clock::now() + time_for_answers;
  wait_for_each([&](const peer&, const acquaintance& known) {
    return known.beside || known.answered || clock::now() > end;
  });
}

}  // namespace mpixx::detail
