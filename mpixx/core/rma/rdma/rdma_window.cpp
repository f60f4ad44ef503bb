// Registers a window's memory, and finds a target's.
#include "mpixx/core/rma/rdma/rdma_window.hpp"

#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/rma/protocol.hpp"
#include "mpixx/core/rma/rdma/rdma_locks.hpp"

namespace mpixx::detail {
namespace {

/// Sends a control message even if the window has been revoked.
void notify_regardless(window_state& window, int to, window_action action) {
  peer_of(window, to).send_fields(window_header(window, to, action, window.comm->rank));
}

}  // namespace

std::uint64_t listed_region::checksum() const noexcept {
  std::uint64_t sum = 1;
  for (const std::uint64_t field : {start, size, region.address, region.key}) {
    sum = (sum ^ field) * 0x9e37'79b9'7f4a'7c15;
    sum ^= sum >> 32;
  }
  return sum;
}

// The checks of MPIXX_CHECK rely on the order of a link's packets.
rdma_port* rdma_port_for(const comm_state& comm, window_flavor flavor) {
  const transport_set& transports = comm.engine.transports;
  if (transports.network() == nullptr || flavor == window_flavor::shared || inspecting.checks) {
    return nullptr;
  }
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (!transports.is_local(comm.local.member(rank))) return transports.network()->rdma();
  }
  return nullptr;
}

published_part publish_part(window_state& window) {
  rdma_window& rdma = *window.rdma;
  if (rdma.port == nullptr) return {};
  const target_state& own = window.own();
  std::optional<remote_region> memory;
  if (window.flavor == window_flavor::dynamic) {
    rdma.table = std::make_unique<region_table>();
    memory = rdma.port->publish(&rdma, std::as_bytes(std::span{*rdma.table}), false);
  } else if (own.size != 0 && buffer{own.base, own.size, byte_type()}.is_host_run()) {
    memory = rdma.port->publish(&rdma, {own.base, static_cast<std::size_t>(own.size)}, true);
  }
  const auto locks = rdma.port->publish(
      own.locks, std::as_bytes(std::span{own.locks, lock_slots_for(window)}), true);
  return {.memory = memory.value_or(remote_region{}),
          .locks = locks.value_or(remote_region{}),
          .has_memory = memory ? 1U : 0U,
          .has_locks = locks ? 1U : 0U};
}

void withdraw_part(window_state& window) noexcept {
  const rdma_window& rdma = *window.rdma;
  if (rdma.port == nullptr) return;
  rdma.port->withdraw(&rdma);
  rdma.port->withdraw(window.own().locks);
  if (!rdma.table) return;
  for (const listed_region& each : *rdma.table) rdma.port->withdraw(&each);
}

void shut_out_origins(window_state& window) {
  std::vector<rdma_target>& origins = window.rdma->targets;
  const int self = window.comm->rank;
  if (window.shared_memory || origins[self].part.has_memory == 0) return;
  const auto is_out = [&](int rank) {
    return rank == self || origins[rank].stays_out ||
           std::ranges::binary_search(window.failed, rank);
  };
  for (int rank = 0; rank < std::ssize(origins); ++rank) {
    if (!is_out(rank)) notify_regardless(window, rank, window_action::shut_out);
  }
  for (int rank = 0; rank < std::ssize(origins); ++rank) {
    if (is_out(rank)) continue;
    peer_of(window, rank).expect_action();
    window.comm->engine.wait_until([&] { return is_out(rank); });
    peer_of(window, rank).action_done();
  }
}

// A rank finishes its own accesses before it shuts others out.
void stay_out(window_state& window, int rank) {
  rdma_target& record = window.rdma->targets[rank];
  record.has_shut_out = record.stays_out = true;
  note_access_ended(window, rank);
}

void note_access_ended(window_state& window, int rank) {
  const rdma_target& record = window.rdma->targets[rank];
  if (record.has_shut_out && record.reads + record.writes + record.updates == 0) {
    notify_regardless(window, rank, window_action::stays_out);
  }
}

void abandon_atomics(window_state& window, int rank) noexcept {
  link* const path = std::exchange(window.rdma->targets[rank].atomics_path, nullptr);
  if (path != nullptr && path->owner == nullptr) path->abandon();
}

void publish_region(window_state& window, const void* base, std::int64_t size) {
  const rdma_window& rdma = *window.rdma;
  const buffer memory{base, size, byte_type()};
  if (!rdma.table || memory.size < shortest_dynamic_rdma || !memory.is_host_run()) return;
  auto* const entry = std::ranges::find(*rdma.table, 0U, &listed_region::size);
  if (entry == rdma.table->end()) return;
  if (const auto region = rdma.port->publish(entry, {memory.base, memory.size}, true)) {
    *entry = {reinterpret_cast<std::uintptr_t>(base), memory.size, *region};
    entry->check = entry->checksum();
  }
}

void withdraw_detached(window_state& window) noexcept {
  const rdma_window& rdma = *window.rdma;
  if (!rdma.table) return;
  for (listed_region& each : *rdma.table) {
    if (each.size == 0 || window.regions.covers({each.start, each.size})) continue;
    each = {};
    rdma.port->withdraw(&each);
  }
}

std::optional<remote_region> find_region(window_state& window, int rank, const hull& reach) {
  const published_part& part = window.rdma->targets[rank].part;
  if (window.flavor != window_flavor::dynamic) return part.memory;
  region_table table;
  awaited_transfers reading;
  if (!start_transfer(window, rank, rdma_direction::read, part.memory,
                      std::as_writable_bytes(std::span{table}), reading)) {
    return std::nullopt;
  }
  await(window, reading);
  const auto lower = static_cast<std::uint64_t>(reach.lower);
  const auto upper = static_cast<std::uint64_t>(reach.upper);
  for (const listed_region& each : table) {
    if (each.start <= lower && lower < upper && upper - each.start <= each.size &&
        each.check == each.checksum()) {
      return remote_region{each.region.address - each.start, each.region.key};
    }
  }
  return std::nullopt;
}

bool start_transfer(window_state& window, int rank, rdma_direction direction, remote_region at,
                    std::span<std::byte> local, awaited_transfers& awaited) {
  link& path = peer_of(window, rank).path;
  const rdma_run run{local.data(), at.address, local.size()};
  const bool started =
      path.rdma != nullptr && path.rdma->transfer(path, direction, at.key, {&run, 1}, awaited);
  if (started) ++awaited.pending;
  return started;
}

void await(window_state& window, const awaited_transfers& awaited) {
  window.comm->engine.wait_until([&] { return awaited.pending == 0; });
}

}  // namespace mpixx::detail
