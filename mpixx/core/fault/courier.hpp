// Runs agreements and revocations on the engine, and carries their notes.
//
// Notes are packets of their own kind, since no receive is posted for them: they must arrive on a
// revoked communicator, after the call has returned, and after the communicator has been freed.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "mpixx/core/fault/ledger.hpp"

namespace mpixx::detail::fault {

/// The process has one. The main lane is held.
class courier final : task {
 public:
  courier(lane& main, ledger& known) noexcept;
  ~courier();

  /// Gives the roster of a connected communicator.
  std::shared_ptr<const roster> roster_of(const comm_state& comm);

  /// `decide` is called as by `agree`, perhaps before this returns.
  void start_agreement(const comm_state& comm, ballot own, bool may_lack_members,
                       std::function<void(const ballot*)> decide);
  /// Answers the notes that have come early for a communicator that is no longer being made.
  void answer_orphans();
  /// Whether this process keeps a decision that others may yet need.
  [[nodiscard]] bool keeps_decisions() const noexcept;

  void revoke(std::uint32_t context);

  /// Takes the first packet of a note.
  void receive(peer& from, const packet_header& header, std::span<const std::byte> first);
  /// Tells all that is running of the latest departures.
  void review();

 private:
  class recovery_comm;
  class arriving_note;
  /// This process's context, and the number of an agreement or `revocation`.
  using subject = std::pair<std::uint32_t, std::uint64_t>;

  void run() override;
  void queue(std::unique_ptr<arriving_note> whole);
  void deliver(std::unique_ptr<arriving_note> arrived);
  recovery_comm& begin(subject about, std::shared_ptr<const roster> members);
  void resume(subject about);
  void spread(std::uint32_t context, record& known);

  lane& main_;
  ledger& ledger_;
  std::deque<std::unique_ptr<arriving_note>> arrived_;
  /// These are for agreements that have not started here.
  std::multimap<subject, std::unique_ptr<arriving_note>> early_;
  bool is_scheduled_ = false;
  std::size_t departures_seen_ = 0;
  std::map<subject, std::unique_ptr<recovery_comm>> running_;
};

}  // namespace mpixx::detail::fault
