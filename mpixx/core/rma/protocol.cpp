// Finds the window that a packet is for, and handles every packet that is not an access.
#include "mpixx/core/rma/protocol.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/wire.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/rma/conflicts.hpp"
#include "mpixx/core/rma/failures.hpp"
#include "mpixx/core/rma/rdma/rdma_locks.hpp"
#include "mpixx/core/rma/rdma/rdma_window.hpp"

namespace mpixx::detail {
namespace {

/// The windows by context id. The lane guards the map, which the helper may use after `main` ends.
auto& served_windows() {
  static auto* const windows = new std::unordered_map<std::uint32_t, std::shared_ptr<window_state>>;
  return *windows;
}

/// Reassembles a message from its packets, and passes it on whole.
class collected_message final : public sink {
 public:
  using user = std::function<void(std::span<const std::byte>)>;
  explicit collected_message(user use) : use_{std::move(use)} {}

  void take(std::span<const std::byte> piece, bool last) override {
    bytes_.insert(bytes_.end(), piece.begin(), piece.end());
    if (!last) return;
    const std::unique_ptr<collected_message> self{this};
    use_(bytes_);
  }
  void cut_off() noexcept override { delete this; }

 private:
  std::vector<std::byte> bytes_;
  user use_;
};

/// Finds a rank that has failed with a hold or a claim that keeps out a holder of this type.
std::optional<int> failed_holder_against(window_state& window, lock_type type) {
  const auto conflicts = [&](lock_hold held) {
    return held == lock_hold::exclusive ||
           (held == lock_hold::shared && type == lock_type::exclusive);
  };
  for (const int rank : window.failed) {
    if (conflicts(window.hold_of(rank, window.comm->rank)) ||
        (window.rdma && conflicts(claim_of(window, rank)))) {
      return rank;
    }
  }
  return std::nullopt;
}

void drop_hopeless_requests(window_state& window) {
  std::erase_if(window.lock_queue, [&](const lock_request& each) {
    if (window.targets[each.origin].is_cut_off) return true;
    const std::optional<int> holder = failed_holder_against(window, each.type);
    if (holder) notify_with(window, each.origin, window_action::refuse, 0, bytes_of(*holder));
    return holder.has_value();
  });
}

void serve_control_message(window_state& window, peer& from, const packet_header& header,
                           std::span<const std::byte> payload) {
  const int rank = static_cast<int>(header.word);
  target_state& sender = target_of(window, rank);
  const auto type = static_cast<lock_type>(header.detail);
  const auto collect = [&](collected_message::user use) {
    from.receive_into(*new collected_message{std::move(use)}, header.size, payload);
  };
  const auto answered = [&] {
    --sender.answers;
    from.action_done();
  };
  const auto enqueue = [&](const auto& place) {
    window.own().locks->epochs.set_waiters(true);
    window.lock_queue.insert(place, {rank, type});
    serve_lock_queue(window);
  };
  switch (static_cast<window_action>(header.variant)) {
    case window_action::define_type:
      return collect([&slot = window.origin_types[rank].at(header.detail)](auto bytes) {
        slot = decode(bytes);
      });
    case window_action::remote_error:
      return collect([&window](auto bytes) {
        if (!window.remote_error.empty()) return;
        window.remote_error.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      });
    case window_action::flush:
      return notify(window, rank, window_action::acknowledge);
    case window_action::acknowledge:
      --sender.unacknowledged;
      return answered();
    case window_action::lock:
      return enqueue(window.lock_queue.end());
    case window_action::lock_ahead:
      return enqueue(window.lock_queue.begin());
    case window_action::grant:
      sender.right.store(access_right::locked, std::memory_order_relaxed);
      return answered();
    case window_action::refuse:
      sender.failed_holder = take_front<int>(payload);
      return answered();
    case window_action::unlock:
      window.hold_of(rank, window.comm->rank).store(lock_hold::none, std::memory_order_relaxed);
      if (window.own().locks->epochs.unlock(type)) serve_lock_queue(window);
      return;
    case window_action::serve_queue:
      return serve_lock_queue(window);
    case window_action::post:
      ++sender.posts;
      return;
    case window_action::complete:
      ++sender.completions;
      return;
    case window_action::shut_out:
      return stay_out(window, rank);
    case window_action::stays_out:
      window.rdma->targets[rank].stays_out = true;
      return;
    default:
      return;
  }
}

/// Takes the rest of a message that is not served.
struct ignoring_sink final : sink {
  void take(std::span<const std::byte> /*piece*/, bool /*last*/) override {}
};

void on_window_packet(peer& from, const packet_header& header, std::span<const std::byte> payload) {
  const auto action = static_cast<window_action>(header.variant);
  const bool is_access = action < window_action::define_type;
  const auto found = served_windows().find(header.context);
  // Nobody waits for an unlock to arrive, or for anything that was sent before a revocation.
  if (found == served_windows().end() ||
      (found->second->is_revoked && action < window_action::shut_out)) [[unlikely]] {
    static constinit ignoring_sink ignored;
    if (header.size == 0) return;
    return from.receive_into(ignored, header.size,
                             payload.subspan(is_access ? sizeof(access_fields) : 0));
  }
  (is_access ? serve_access : serve_control_message)(*found->second, from, header, payload);
}

void review_all_windows() {
  for (const auto& [context, window] : served_windows()) review_faults(*window);
}

}  // namespace

void serve_lock_queue(window_state& window) {
  target_locks& locks = *window.own().locks;
  std::deque<lock_request>& queue = window.lock_queue;
  if (window.has_faults.load(std::memory_order_relaxed)) drop_hopeless_requests(window);
  while (!queue.empty() && try_mapped_lock(window, locks, queue.front().type, true)) {
    const auto [origin, type] = queue.front();
    queue.pop_front();
    window.hold_of(origin, window.comm->rank).store(hold_for(type), std::memory_order_relaxed);
    notify(window, origin, window_action::grant);
  }
  if (queue.empty()) locks.epochs.set_waiters(false);
}

void refuse_target(const window_state& window, int rank) {
  fail(errc::rank, "invalid target rank {}: the window has ranks 0 to {}", rank,
       window.targets.size() - 1);
}

void notify_with(window_state& window, int to, window_action action, std::uint16_t detail,
                 std::span<const std::byte> bytes) {
  packet_header header = window_header(window, to, action, window.comm->rank);
  header.detail = detail;
  header.size = bytes.size();
  peer_of(window, to).send_copy(header, {bytes.begin(), bytes.end()});
}

void begin_serving(std::shared_ptr<window_state> window) {
  window->comm->engine.peers.set_handler(packet_kind::window, on_window_packet);
  window->comm->engine.peers.set_handler(packet_kind::access_note, on_access_note);
  window->comm->engine.add_fault_reviewer(review_all_windows);
  review_faults(*window);
  const std::uint32_t context = window->comm->context.value();
  served_windows().emplace(context, std::move(window));
}

void end_serving(const window_state& window) {
  served_windows().erase(window.comm->context.value());
}

}  // namespace mpixx::detail
