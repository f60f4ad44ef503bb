// Algorithms for a group that spans machines. One rank speaks for each machine, so data crosses the
// network once for a machine and not once for a rank. Each level runs the algorithms of one group.
#pragma once

#include <algorithm>
#include <memory>

#include "mpixx/core/collective/algorithms/reduce.hpp"
#include "mpixx/core/collective/machines.hpp"

namespace mpixx::detail::collective {

using shared_layout = std::shared_ptr<const machine_layout>;

/// A port for some of another port's ranks: those of this machine, or the machines' speakers. The
/// root, if there is one, speaks for its machine, and the lowest rank for any other.
template <class Whole>
class level_port : public port_base {
 public:
  level_port(Whole& whole, const machine_layout& layout, int root, bool between_machines)
      : port_base{{}, whole.limits},
        whole_{whole},
        layout_{layout},
        root_{root},
        beside_{between_machines ? nullptr : &layout.members[layout.machine_of[whole.rank]]} {
    size = remote_size =
        static_cast<int>(beside_ != nullptr ? beside_->size() : layout.members.size());
    rank = part_of(whole.rank);
    crowded = beside_ != nullptr && layout.crowded && size > 2 &&
              static_cast<std::size_t>(size) <= limits.few_crowded_ranks;
  }

  /// Who stands here for a rank of the whole.
  [[nodiscard]] int part_of(int member) const noexcept {
    if (beside_ == nullptr) return member == everyone ? everyone : layout_.machine_of[member];
    return static_cast<int>(std::ranges::lower_bound(*beside_, member) - beside_->begin());
  }
  [[nodiscard]] int speaker_of(int machine) const noexcept {
    const bool has_root = root_ != everyone && layout_.machine_of[root_] == machine;
    return has_root ? root_ : layout_.members[machine].front();
  }
  /// This machine's, on the port of this machine.
  [[nodiscard]] int speaker() const noexcept {
    return part_of(speaker_of(layout_.machine_of[whole_.rank]));
  }

  bool send(int to, const buffer& data) {
    share_failure();
    return whole_.send(member(to), data);
  }
  void receive(int from, const buffer& data, const combination& how = {}) {
    whole_.receive(member(from), data, how);
  }
  // Algorithms name these, and call them only for two groups.
  bool send_remote(int to, const buffer& data) { return send(to, data); }
  void receive_remote(int from, const buffer& data) { receive(from, data); }

  [[nodiscard]] bool arrives_in_packets(int from, std::size_t bytes) const noexcept {
    return whole_.arrives_in_packets(member(from), bytes);
  }
  bool step_complete() { return whole_.step_complete(); }
  void resume_when_complete(std::coroutine_handle<> rest) { whole_.resume_when_complete(rest); }
  void end_step() {
    share_failure();
    port_base::end_step();
    share_failure();
  }

  /// Whatever the algorithm throws, this port's memory outlasts its transfers.
  steps run(steps algorithm) {
    try {
      co_await algorithm;
    } catch (...) {
      note_failure(std::current_exception());
    }
    co_await end_of_step{*this};
  }

 private:
  [[nodiscard]] int member(int part) const noexcept {
    return beside_ != nullptr ? (*beside_)[part] : speaker_of(part);
  }

  void share_failure() noexcept {
    if (failed() == whole_.failed()) return;
    try {
      check();
      whole_.check();
    } catch (...) {
      note_failure(std::current_exception());
      whole_.note_failure(std::current_exception());
    }
  }

  Whole& whole_;
  const machine_layout& layout_;
  int root_;
  const std::vector<int>* beside_;
};

template <class Port>
steps broadcast_by_machines(Port& port, shared_layout layout, buffer data, int root) {
  level_port within{port, *layout, root, false};
  if (within.rank == within.speaker()) {
    level_port between{port, *layout, root, true};
    co_await between.run(broadcast_within(between, data, between.part_of(root)));
  }
  co_await within.run(broadcast_within(within, data, within.speaker()));
}

/// As `reduce_within`. The operation is commutative, or the machines are in rank order.
template <class Port>
steps reduce_by_machines(Port& port, shared_layout layout, buffer in, buffer out,
                         const reduction& operation, int root) {
  level_port within{port, *layout, root, false};
  const bool speaks = within.rank == within.speaker();
  const bool keeps = root == everyone || root == port.rank;
  const buffer partial = !speaks ? buffer{} : keeps ? out : port.scratch.like(in);
  co_await within.run(reduce_within(within, in, partial, operation, within.speaker()));
  if (speaks) {
    level_port between{port, *layout, root, true};
    const buffer result = keeps ? out : buffer{};
    co_await between.run(reduce_within(between, partial, result, operation, between.part_of(root)));
  }
  if (root == everyone) co_await within.run(broadcast_within(within, out, within.speaker()));
}

template <class Port>
steps barrier_by_machines(Port& port, shared_layout layout) {
  level_port within{port, *layout, everyone, false};
  const tree links{within, 0, within.crowded};
  for (int each = 0; each < links.children(); ++each) within.receive(links.child(each).rank, {});
  co_await end_of_step{within};
  if (links.is_root()) {
    level_port between{port, *layout, everyone, true};
    co_await between.run(barrier_within(between));
  } else {
    within.send(links.parent(), {});
  }
  co_await within.run(broadcast_by_tree(within, {}, 0));
}

/// For small blocks, of which each rank gives one. They travel packed, in the machines' order.
template <class Port>
steps allgather_by_machines(Port& port, shared_layout layout, buffer mine, const blocks& all) {
  level_port within{port, *layout, everyone, false};
  const std::size_t block = all[0].size;
  const buffer packed = port.scratch.bytes(block * port.size);
  std::vector<buffer> of_machines;
  of_machines.reserve(layout->members.size());
  for (std::byte* next = packed.base; const std::vector<int>& members : layout->members) {
    next += of_machines.emplace_back(buffer::of_bytes(next, block * members.size())).size;
  }
  const buffer ours = of_machines[layout->machine_of[port.rank]];
  const blocks of_ranks{buffer::of_bytes(ours.base, block)};
  port.copy(mine, of_ranks[within.rank]);
  // GCC 12 destroys a conditional's value twice if that stands in a `co_await`.
  steps gathering = within.few() ? gather_directly(within, of_ranks[within.rank], of_ranks, 0)
                                 : gather_by_tree(within, of_ranks[within.rank], of_ranks, 0);
  co_await within.run(std::move(gathering));
  if (within.rank == 0) {
    level_port between{port, *layout, everyone, true};
    const blocks gathered{std::move(of_machines)};
    co_await between.run(allgather_within(between, ours, gathered));
  }
  co_await within.run(broadcast_by_tree(within, packed, 0));
  for (std::byte* next = packed.base; const std::vector<int>& members : layout->members) {
    for (const int rank : members)
      port.copy(buffer::of_bytes(std::exchange(next, next + block), block), all[rank]);
  }
}

}  // namespace mpixx::detail::collective
