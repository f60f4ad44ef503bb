// Makes requests of probes.
#include <list>
#include <mutex>

#include "mpixx/comm/message.hpp"
#include "mpixx/core/comm/immediate.hpp"
#include "mpixx/core/engine/protocol/probed_messages.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/p2p/addressing.hpp"

namespace mpixx::detail {
namespace {

class probe_operation final : public operation {
 public:
  /// With a place for the message, this is a matched probe.
  probe_operation(comm_state& comm, int from, int tag, std::shared_ptr<message> place)
      : operation{&comm.routed_message_lane(), comm.context.value()},
        kept_{kept_for_failures(comm)},
        pattern_{pattern_for(comm, from, tag)},
        place_{std::move(place)} {}

  void start() override {
    if (search()) return complete();
    waiting().push_back(this);
    engine->on_unexpected = tell_probes;
    lane::current->add_fault_reviewer(end_obstructed);
  }

  void cancel() override {
    const std::scoped_lock held{*engine};
    if (std::erase(waiting(), this) == 0) return;
    outcome.cancelled = true;
    complete();
  }

  void check() override {
    if (obstacle_) std::rethrow_exception(obstacle_);
    if (taken_ != nullptr) *place_ = message{{std::exchange(taken_, nullptr), context, outcome}};
  }
  /// A message that nobody asked for is then dropped with its place.
  void retire() override {
    if (!obstacle_) check();
  }
  [[nodiscard]] bool only_receives() const noexcept override { return true; }

 private:
  /// Gives the probes that are waiting, oldest first. The lane guards the list.
  static std::list<probe_operation*>& waiting() {
    static auto* const never_destroyed = new std::list<probe_operation*>;
    return *never_destroyed;
  }

  static void tell_probes(envelope key) noexcept {
    waiting().remove_if([&](probe_operation* probe) {
      const bool found = probe->pattern_.accepts(key) && probe->search();
      if (found) probe->complete();
      return found;
    });
  }

  static void end_obstructed() {
    waiting().remove_if([](probe_operation* probe) {
      const bool has_ended = probe->search();
      if (has_ended) probe->complete();
      return has_ended;
    });
  }

  /// Says whether it has found a message or an obstacle.
  bool search() noexcept {
    unexpected_message* const found = engine->unexpected.find(pattern_);
    if (engine->faults != nullptr) {
      obstacle_ = engine->faults->obstacle_to_match(pattern_, found != nullptr);
    }
    if (found == nullptr || obstacle_) return obstacle_ != nullptr;
    outcome = found->describe();
    if (!place_) return true;
    take_for_probe(*(taken_ = found));
    return true;
  }

  std::shared_ptr<comm_state> kept_;
  std::exception_ptr obstacle_;
  envelope pattern_;
  std::shared_ptr<message> place_;
  unexpected_message* taken_ = nullptr;
};

request start_looking(comm_state& comm, int from, int tag, const std::shared_ptr<message>& place) {
  const observed_call seen{place ? "start_match" : "start_probe"};
  if (!check_source(comm, from, tag)) {
    if (place) *place = message{match(comm, from, tag)};
    return immediate_request(comm.engine, nothing_received);
  }
  auto looking = std::make_unique<probe_operation>(comm, from, tag, place);
  const std::scoped_lock held{comm.engine};
  looking->start();
  return request{std::move(looking)};
}

}  // namespace

request start_probe(comm_state& comm, int from, int tag) {
  return start_looking(comm, from, tag, nullptr);
}

pending<message> start_match(comm_state& comm, int from, int tag) {
  const auto place = std::make_shared<message>();
  return {start_looking(comm, from, tag, place), place};
}

}  // namespace mpixx::detail
