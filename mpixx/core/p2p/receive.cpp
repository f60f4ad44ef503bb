// Receives and probes.
#include "mpixx/core/engine/protocol/receive.hpp"

#include <mutex>

#include "mpixx/comm/detail/point_to_point.hpp"
#include "mpixx/core/comm/immediate.hpp"
#include "mpixx/core/engine/protocol/checked_send.hpp"
#include "mpixx/core/p2p/addressing.hpp"

namespace mpixx::detail {
namespace {

/// Makes a receive that outlasts its call. The caller holds the lane.
std::unique_ptr<receive_operation> make_receive(lane& home, const envelope& pattern,
                                                const buffer& data) {
  auto made = std::make_unique<receive_operation>(home, pattern, data);
  made->keep_type();
  if (data.size > home.eager_limit) {
    home.helper.start();
    made->is_watched = true;
  }
  return made;
}

enum class waiting : bool { no, yes };
enum class taking : bool { no, yes };

std::optional<matched_message> look_for(comm_state& comm, int from, int tag, waiting wait,
                                        taking take) {
  matched_message found{.context = comm.context.value(), .envelope = nothing_received};
  if (!check_source(comm, from, tag)) return found;
  lane& home = comm.message_lane();
  const std::scoped_lock held{home};
  const auto search = [&, pattern = pattern_for(comm, from, tag)] {
    found.message = home.unexpected.find(pattern);
    return found.message != nullptr;
  };
  if (wait == waiting::yes) {
    home.wait_until(
        search, [&](wait_account& account) { account.for_message(pattern_for(comm, from, tag)); });
  } else if (!search()) {
    home.progress();
    if (!search()) return std::nullopt;
  }
  found.envelope = found.message->describe();
  if (take == taking::yes) {
    checked_send::acknowledge(*found.message);
    home.unexpected.remove(*found.message);
  }
  return found;
}

}  // namespace

[[gnu::flatten]] void receive(comm_state& comm, const buffer& data, int from, int tag,
                              status& result) {
  if (!check_source(comm, from, tag)) {
    result = nothing_received;
    return;
  }
  lane& home = lane_for(comm, data);
  receive_operation receiving{home, pattern_for(comm, from, tag), data};
  {
    const std::scoped_lock held{home};
    receiving.start();
    home.wait_for(receiving);
  }
  result = receiving.outcome;
  receiving.check();
}

[[gnu::flatten]] request start_receive(comm_state& comm, const buffer& data, int from, int tag) {
  if (!check_source(comm, from, tag)) return immediate_request(comm.home, nothing_received);
  lane& home = lane_for(comm, data);
  const std::scoped_lock held{home};
  auto receiving = make_receive(home, pattern_for(comm, from, tag), data);
  receiving->start();
  return request{std::move(receiving)};
}

request persistent_receive(comm_state& comm, const buffer& data, int from, int tag) {
  if (!check_source(comm, from, tag)) {
    return persistent_request(comm,
                              std::make_unique<immediate_operation>(comm.home, nothing_received));
  }
  lane& home = lane_for(comm, data);
  const std::scoped_lock held{home};
  return persistent_request(comm, make_receive(home, pattern_for(comm, from, tag), data));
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
  lane& home = matched.message->from.home;
  if (data.kind != memory_kind::host) home.side.route_through_main_lane();
  const std::scoped_lock held{home};
  auto receiving = make_receive(home, matched.message->key, data);
  receiving->start_with(*matched.message);
  return request{std::move(receiving)};
}

void receive(const matched_message& matched, const buffer& data, status& result) {
  start_receive(matched, data).wait(result);
}

}  // namespace mpixx::detail
