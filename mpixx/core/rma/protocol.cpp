// Finds the window that a packet is for, and handles every packet that is not an access.
#include "mpixx/core/rma/protocol.hpp"

#include <functional>
#include <unordered_map>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/wire.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/rma/conflicts.hpp"
#include "mpixx/core/rma/rdma/rdma_locks.hpp"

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

 private:
  std::vector<std::byte> bytes_;
  user use_;
};

void serve_lock_queue(window_state& window) {
  target_locks& locks = *window.own().locks;
  std::deque<lock_request>& queue = window.lock_queue;
  while (!queue.empty() && try_mapped_lock(window, locks, queue.front().type, true)) {
    notify(window, queue.front().origin, window_action::grant);
    queue.pop_front();
  }
  if (queue.empty()) locks.epochs.set_waiters(false);
}

void serve_control_message(window_state& window, peer& from, const packet_header& header,
                           std::span<const std::byte> payload) {
  const int rank = static_cast<int>(header.word);
  target_state& sender = target_of(window, rank);
  const auto type = static_cast<lock_type>(header.detail);
  const auto collect = [&](collected_message::user use) {
    from.receive_into(*new collected_message{std::move(use)}, header.size, payload);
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
      return from.action_done();
    case window_action::lock:
      return enqueue(window.lock_queue.end());
    case window_action::lock_ahead:
      return enqueue(window.lock_queue.begin());
    case window_action::grant:
      sender.right.store(access_right::locked, std::memory_order_relaxed);
      return from.action_done();
    case window_action::unlock:
      if (window.own().locks->epochs.unlock(type)) serve_lock_queue(window);
      return;
    case window_action::serve_queue:
      return serve_lock_queue(window);
    case window_action::post:
      ++sender.posts;
      return;
    case window_action::complete:
      ++window.completions;
      return;
    default:
      return;
  }
}

void on_window_packet(peer& from, const packet_header& header, std::span<const std::byte> payload) {
  const auto found = served_windows().find(header.context);
  // Nobody waits for an unlock to arrive, so one may come after its window has been freed.
  if (found == served_windows().end()) return;
  if (header.variant < static_cast<std::uint8_t>(window_action::define_type)) {
    serve_access(*found->second, from, header, payload);
  } else {
    serve_control_message(*found->second, from, header, payload);
  }
}

}  // namespace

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
  const std::uint32_t context = window->comm->context.value();
  served_windows().emplace(context, std::move(window));
}

void end_serving(const window_state& window) {
  served_windows().erase(window.comm->context.value());
}

}  // namespace mpixx::detail
