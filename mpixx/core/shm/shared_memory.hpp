// The transport between the processes of one machine, and from a process to itself.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "mpixx/core/shm/arena.hpp"
#include "mpixx/core/shm/link/local_link.hpp"
#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

enum class presence : std::uint8_t { present, left, exited, died };

class shared_memory final : public transport {
 public:
  /// Announces this rank as ready. If `together`, it then waits for all others to be.
  shared_memory(job& processes, process_id self, bool together);
  /// Makes a side lane's transport. It has its own inbox, and shares the arena and the doorbells.
  shared_memory(const shared_memory& main, std::size_t lane);

  [[nodiscard]] bool reaches(process_id other) const noexcept;
  [[nodiscard]] bool oversubscribed() const noexcept { return setup_.oversubscribed; }
  /// Counts this job's ranks on this machine.
  [[nodiscard]] std::size_t rank_count() const noexcept { return ranks_.size(); }
  [[nodiscard]] const arena& memory() const noexcept { return *memory_; }
  [[nodiscard]] std::atomic<bool>& inside_mpi() const noexcept { return lane_.inside_mpi; }

  [[nodiscard]] control_block& control_block_of(int rank) const noexcept;
  [[nodiscard]] doorbell& own_bell(listener who) const noexcept { return own_.bell(who); }
  /// Throws unless all local ranks have found the arena. Every rank of the job must be ready.
  void check_all_have_come() const;
  /// Says whether all local ranks have filled in their control blocks. The last wakes the others.
  [[nodiscard]] bool all_have_started() const noexcept;

  void describe(contact& own) const override;
  void introduce(const contact& other) override;
  local_link& connect(process_id other) override;
  /// Says whether a process that was introduced still runs. One that has ended is let go once all
  /// its packets are read, and must not be asked about again.
  presence check_on(process_id other);
  /// Lets go of a process that has failed, if it was of this machine. Its packets have been read.
  void note_death(process_id other) noexcept;
  void set_left(bool left) noexcept { own_.left.store(left, std::memory_order_release); }
  /// A waiter on an oversubscribed machine calls this before it yields its core. See
  /// `even_out_cores`.
  void review_core(std::chrono::steady_clock::time_point now) noexcept;

  /// Empties the inbox. Reads one packet from each ring unless the receiver wants more, so that a
  /// waiter can stop as soon as it has its message.
  bool poll(packet_receiver& receiver) override {
    if (lane_.needs_sweep.load(std::memory_order_relaxed) || --polls_until_review_ == 0)
        [[unlikely]] {
      sweep();
    }
    bool any = inbox_.has_packet();
    if (any) [[unlikely]] {
      read_inbox(receiver);
    }
    for (local_link* each : polled_) {
      if (each->has_packet()) {
        each->expect_to_answer();
        each->read_packet(receiver);
        if (receiver.packets_wanted > 1) each->read_burst(receiver, receiver.packets_wanted - 1);
        any = true;
      }
    }
    return any;
  }

  bool prepare_to_sleep(listener who, wake_sources& sources) override;
  /// Says whether neither the inbox nor any ring has a packet, parked rings included.
  bool is_quiet();
  /// Undoes `prepare_to_sleep` or `helper_goes_idle`, whether or not the thread slept.
  void awake(listener who) noexcept;
  /// Lets peers wake the helper thread, which is about to sleep. The lane need not be held.
  void helper_goes_idle() noexcept { own_.helper_idle.store(true, std::memory_order_release); }

 private:
  static constexpr std::uint32_t polls_between_reviews = 1 << 16;

  /// A process of another job.
  struct foreign_process {
    std::shared_ptr<const arena> memory;  ///< This is null once the process has ended.
    mapping start;
    control_block* block;
    std::unique_ptr<local_link> path;
  };

  local_link& connect_foreign(process_id other);
  [[nodiscard]] std::size_t index_of(int rank) const noexcept;
  void read_inbox(packet_receiver& receiver);
  void wake_writers(std::uint64_t waiting) noexcept;
  void stop_polling(local_link& from);
  void sweep();
  void free_lost_cells() noexcept;
  void review_rings();

  std::span<const int> ranks_;
  std::shared_ptr<const arena> memory_;
  control_block& own_;
  lane_control& lane_;
  mapping inbox_memory_;
  inbox inbox_;
  std::vector<local_link*> polled_;
  std::uint32_t polls_until_review_ = polls_between_reviews;
  bool may_have_lost_cells_ = false;  ///< A writer may have died with a cell of the inbox.
  std::vector<local_link*> parked_;
  std::vector<std::unique_ptr<local_link>> links_;
  local_setup setup_;
  std::chrono::steady_clock::time_point next_idle_check_;
  std::chrono::microseconds time_between_moves_{};
  std::chrono::steady_clock::time_point next_move_;
  std::map<process_id, foreign_process> foreign_processes_;
  std::map<std::uint64_t, std::weak_ptr<const arena>> foreign_arenas_;  ///< The key is the inode.
};

}  // namespace mpixx::detail
