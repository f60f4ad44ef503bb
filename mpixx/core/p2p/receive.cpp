// Receives and probes.
#include "mpixx/core/engine/protocol/receive.hpp"

#include <mutex>

#include "mpixx/comm/detail/point_to_point.hpp"
#include "mpixx/core/comm/immediate.hpp"
#include "mpixx/core/engine/interruption.hpp"
#include "mpixx/core/engine/protocol/probed_messages.hpp"
#include "mpixx/core/p2p/addressing.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {
namespace {

/// A receive from one rank, in a job that survives failures. It knows its sender, since its
/// communicator may be freed before that fails.
class surviving_receive final : public receive_operation {
 public:
  surviving_receive(lane& engine, const envelope& pattern, const buffer& data,
                    process_id sender) noexcept
      : receive_operation{engine, pattern, data}, sender_{sender} {}

 private:
  [[nodiscard]] std::exception_ptr obstacle() const noexcept override {
    return engine->faults->obstacle_to_reach(context, sender_);
  }

  process_id sender_;
};

/// A receive from any source, in such a job.
class surviving_wildcard final : public receive_operation {
 public:
  surviving_wildcard(lane& engine, const envelope& pattern, const buffer& data, comm_state& comm,
                     on_failure wildcard)
      : receive_operation{engine, pattern, data}, comm_{comm.shared_from_this()} {
    may_stall = wildcard == on_failure::stays_pending;
  }

  [[nodiscard]] std::exception_ptr stall() const noexcept override {
    return may_stall && order != 0 ? engine->faults->stall_of_wildcard(context) : nullptr;
  }

 private:
  [[nodiscard]] std::exception_ptr obstacle() const noexcept override {
    return may_stall ? engine->faults->obstacle_to_use(context) : receive_operation::obstacle();
  }

  std::shared_ptr<comm_state> comm_;
};

/// Readies a receive to outlast its call. The caller holds the lane.
std::unique_ptr<receive_operation> lasting(std::unique_ptr<receive_operation> made,
                                           const buffer& data) {
  made->keep_type();
  if (data.size > made->engine->eager_limit) {
    made->engine->helper.start();
    made->is_watched = true;
  }
  return made;
}

[[gnu::noinline]] std::unique_ptr<receive_operation> make_surviving_receive(lane& engine,
                                                                            comm_state& comm,
                                                                            const buffer& data,
                                                                            const envelope& pattern,
                                                                            on_failure wildcard) {
  if (pattern.source() == any_source) {
    return std::make_unique<surviving_wildcard>(engine, pattern, data, comm, wildcard);
  }
  return std::make_unique<surviving_receive>(engine, pattern, data,
                                             comm.remote.member(pattern.source()));
}

std::unique_ptr<receive_operation> make_receive(lane& engine, comm_state& comm, const buffer& data,
                                                int from, int tag, on_failure wildcard) {
  const envelope pattern = pattern_for(comm, from, tag);
  if (engine.transports.survives()) [[unlikely]] {
    return lasting(
        make_surviving_receive(engine, comm, data, pattern_for(comm, from, tag), wildcard), data);
  }
  return lasting(std::make_unique<receive_operation>(engine, pattern, data), data);
}

enum class waiting : bool { no, yes };
enum class taking : bool { no, yes };

std::optional<matched_message> look_for(comm_state& comm, int from, int tag, waiting wait,
                                        taking take) {
  matched_message found{.context = comm.context.value(), .envelope = nothing_received};
  if (!check_source(comm, from, tag)) {
    throw_if_revoked(comm.engine, comm.context.value());
    return found;
  }
  lane& engine = comm.message_lane();
  const std::scoped_lock held{engine};
  std::exception_ptr obstacle;
  const auto search = [&, pattern = pattern_for(comm, from, tag)] {
    found.message = engine.unexpected.find(pattern);
    if (engine.faults != nullptr) [[unlikely]] {
      obstacle = engine.faults->obstacle_to_match(pattern, found.message != nullptr);
    }
    return found.message != nullptr || obstacle;
  };
  if (wait == waiting::yes) {
    engine.wait_until(
        search, [&](wait_account& account) { account.for_message(pattern_for(comm, from, tag)); });
  } else if (!search()) {
    engine.progress();
    if (!search()) return std::nullopt;
  }
  if (obstacle) std::rethrow_exception(obstacle);
  found.envelope = found.message->describe();
  if (take == taking::yes) take_for_probe(*found.message);
  return found;
}

}  // namespace

[[gnu::flatten]] void receive(comm_state& comm, const buffer& data, int from, int tag,
                              status& result) {
  if (!check_source(comm, from, tag)) {
    throw_if_revoked(comm.engine, comm.context.value());
    result = nothing_received;
    return;
  }
  lane& engine = lane_for(comm, data);
  receive_operation receiving{engine, pattern_for(comm, from, tag), data};
  {
    const std::scoped_lock held{engine};
    receiving.start();
    engine.wait_for(receiving);
  }
  result = receiving.outcome;
  receiving.check();
}

[[gnu::flatten]] request start_receive(comm_state& comm, const buffer& data, int from, int tag,
                                       on_failure wildcard) {
  if (!check_source(comm, from, tag)) return immediate_request(comm.engine, nothing_received);
  lane& engine = lane_for(comm, data);
  const std::scoped_lock held{engine};
  auto receiving = make_receive(engine, comm, data, from, tag, wildcard);
  receiving->start();
  return request{std::move(receiving)};
}

request persistent_receive(comm_state& comm, const buffer& data, int from, int tag,
                           on_failure wildcard) {
  if (!check_source(comm, from, tag)) {
    return persistent_request(comm,
                              std::make_unique<immediate_operation>(comm.engine, nothing_received));
  }
  lane& engine = lane_for(comm, data);
  const std::scoped_lock held{engine};
  return persistent_request(comm, make_receive(engine, comm, data, from, tag, wildcard));
}

matched_message match(comm_state& comm, int from, int tag) {
  return look_for(comm, from, tag, waiting::yes, taking::yes).value_or(matched_message{});
}

std::optional<matched_message> try_match(comm_state& comm, int from, int tag) {
  return look_for(comm, from, tag, waiting::no, taking::yes);
}

status probe(comm_state& comm, int from, int tag) {
  return look_for(comm, from, tag, waiting::yes, taking::no).value_or(matched_message{}).envelope;
}

std::optional<status> try_probe(comm_state& comm, int from, int tag) {
  const auto found = look_for(comm, from, tag, waiting::no, taking::no);
  return found ? std::optional{found->envelope} : std::nullopt;
}

request start_receive(const matched_message& matched, const buffer& data) {
  if (matched.message == nullptr) return immediate_request(*lane::current, nothing_received);
  lane& engine = matched.message->from.engine;
  if (data.kind != memory_kind::host) engine.side.route_through_main_lane();
  const std::scoped_lock held{engine};
  auto receiving =
      lasting(std::make_unique<receive_operation>(engine, matched.message->key, data), data);
  if (!claim_probed(*matched.message)) [[unlikely]] {
    matched.message->destroy();
    receiving->failure = std::make_exception_ptr(
        process_failure{errc::revoked, "the communicator has been revoked since the probe"});
    receiving->complete();
    return request{std::move(receiving)};
  }
  if (receiving->is_watched) engine.helper.add_watcher();
  receiving->start_with(*matched.message);
  return request{std::move(receiving)};
}

void receive(const matched_message& matched, const buffer& data, status& result) {
  start_receive(matched, data).wait(result);
}

}  // namespace mpixx::detail
