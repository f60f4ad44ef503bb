// Writes claims, and looks for those that conflict.
#include "mpixx/core/rma/rdma/rdma_locks.hpp"

#include <cstring>
#include <vector>

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/rma/protocol.hpp"
#include "mpixx/core/rma/rdma/rdma_window.hpp"

namespace mpixx::detail {
namespace {

/// Each release in flight holds one of the network's buffers.
constexpr std::size_t most_releases_at_once = 64;

remote_region locks_of(const window_state& window, int rank) noexcept {
  return window.rdma->targets[rank].part.locks;
}

bool start_claim(window_state& window, int rank, lock_hold value, awaited_transfers& awaited) {
  remote_region own = locks_of(window, rank);
  own.address += sizeof(target_locks) + window.comm->rank;
  auto written = static_cast<std::byte>(value);
  return start_transfer(window, rank, rdma_direction::write, own, {&written, 1}, awaited);
}

/// Repeats `start` until it succeeds, or the target is cut off. A short transfer to a target that
/// one has reached before can lack only a buffer, which another transfer's end will free.
template <class Start>
void insist(window_state& window, int rank, Start start) {
  window.comm->engine.wait_until([&] { return window.targets[rank].is_cut_off || start(); });
}

}  // namespace

lock_hold claim_of(window_state& window, int rank) noexcept {
  return reinterpret_cast<const std::atomic<lock_hold>*>(window.own().locks + 1)[rank];
}

bool is_claimed_against(const window_state& window, const target_locks& locks, lock_type type) {
  const auto has = [&](lock_hold wanted) {
    return std::memchr(&locks + 1, static_cast<int>(wanted), window.targets.size()) != nullptr;
  };
  // The fences keep the claims' loads after the caller's exchange, and before its accesses.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const bool found =
      has(lock_hold::exclusive) || (type == lock_type::exclusive && has(lock_hold::shared));
  std::atomic_thread_fence(std::memory_order_acquire);
  return found;
}

bool try_claim(window_state& window, int rank, bool skips_queue) {
  const lock_type type = window.targets[rank].lock;
  awaited_transfers awaited;
  if (window.rdma->targets[rank].part.has_locks == 0 ||
      !start_claim(window, rank, hold_for(type), awaited)) {
    return false;
  }
  await(window, awaited);
  std::vector<target_locks> copy(lock_slots_for(window));
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span{copy});
  if (start_transfer(window, rank, rdma_direction::read, locks_of(window, rank), bytes, awaited)) {
    await(window, awaited);
    bytes[sizeof(target_locks) + window.comm->rank] = static_cast<std::byte>(lock_hold::none);
    if (try_mapped_lock(window, copy.front(), type, skips_queue)) return true;
  }
  insist(window, rank, [&] { return start_claim(window, rank, lock_hold::none, awaited); });
  await(window, awaited);
  return false;
}

// A target marks its lock as awaited before it looks at the claims. So either it has seen a claim
// cleared, or the read that follows the clearing sees the mark.
void release_claims(window_state& window, int first, int end) {
  while (first != end) {
    std::vector<int> ranks;
    for (; first != end && ranks.size() != most_releases_at_once; ++first) {
      if (window.targets[first].right == access_right::claimed) ranks.push_back(first);
    }
    awaited_transfers awaited;
    for (const int rank : ranks) {
      insist(window, rank, [&] { return start_claim(window, rank, lock_hold::none, awaited); });
    }
    await(window, awaited);
    std::vector<target_locks> copies(ranks.size());
    for (std::size_t each = 0; each < ranks.size(); ++each) {
      insist(window, ranks[each], [&] {
        return start_transfer(window, ranks[each], rdma_direction::read,
                              locks_of(window, ranks[each]),
                              std::as_writable_bytes(std::span{&copies[each], 1}), awaited);
      });
    }
    await(window, awaited);
    for (std::size_t each = 0; each < ranks.size(); ++each) {
      if (copies[each].epochs.is_awaited()) notify(window, ranks[each], window_action::serve_queue);
    }
  }
}

}  // namespace mpixx::detail
