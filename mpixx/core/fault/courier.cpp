// Sends and delivers notes, and answers those for which nothing is running.
#include "mpixx/core/fault/courier.hpp"

#include <coroutine>

#include "mpixx/core/engine/protocol/packets.hpp"
#include "mpixx/core/fault/agreement.hpp"
#include "mpixx/core/fault/revocation.hpp"

namespace mpixx::detail::fault {
namespace {

constexpr std::uint64_t revocation = UINT64_MAX;

/// These fields begin a note, so that it can be answered with no roster. A ballot may follow.
struct addresses {
  std::uint32_t sender_context;
  std::int32_t from;
  std::int32_t to;
};

void send_note(peer& to, std::uint32_t context, std::uint64_t number, const addresses& ends,
               const note& said) {
  std::vector<std::byte> bytes(bytes_of(ends).begin(), bytes_of(ends).end());
  if (said.value) said.value->append_to(bytes);
  packet_header header = header_of(packet_kind::recovery, number, bytes.size());
  header.context = context;
  header.variant = static_cast<std::uint8_t>(said.what);
  to.send_copy(header, std::move(bytes));
}

std::shared_ptr<const roster> roster_in(record& known, const comm_state& comm) {
  if (!known.members) known.members = std::make_shared<roster>(comm);
  return known.members;
}

}  // namespace

/// The `Comm` of one agreement or revocation. The helper thread serves it while the program
/// computes.
class courier::recovery_comm {
 public:
  recovery_comm(courier& owner, subject about, std::shared_ptr<const roster> members)
      : rank{members->rank()},
        size{members->size()},
        owner_{owner},
        about_{about},
        members_{std::move(members)} {
    owner.main_.helper.try_to_start();
    owner.main_.helper.add_watcher();
    // A process that spawns job after job sees far more go than a communicator has.
    if (std::ssize(owner.ledger_.departed()) > size) {
      departures_seen_ = owner.ledger_.departed().size();
      for (int each = 0; each < size; ++each) {
        if (owner.ledger_.has_departed(members_->member(each))) failed_.push_back(each);
      }
    }
    learn_of_departures();
  }
  recovery_comm(const recovery_comm&) = delete;
  recovery_comm& operator=(const recovery_comm&) = delete;
  ~recovery_comm() {
    for (peer* each : roused_) each->action_done();
    owner_.main_.helper.remove_watcher();
  }

  void send(int to, const note& said) {
    peer& other = owner_.main_.peer_of(members_->member(to));
    send_note(other, members_->context_of(to), about_.second, {about_.first, rank, to}, said);
    // Nothing else makes the receiver of a revocation listen.
    if (said.what != note::kind::revoke) return;
    roused_.emplace_back(&other)->expect_action();
    other.path.wake_helper();
  }

  std::optional<note> take() {
    if (inbox.empty()) return std::nullopt;
    std::optional<note> oldest = std::move(inbox.front());
    inbox.pop_front();
    return oldest;
  }

  [[nodiscard]] const rank_set& failed() const noexcept { return failed_; }

  static bool round_complete() noexcept { return false; }
  void resume_when_complete(std::coroutine_handle<> rest) noexcept { suspended_ = rest; }
  void end_round() { learn_of_departures(); }
  void resume() {
    if (suspended_) std::exchange(suspended_, {}).resume();
  }

  const int rank;
  const int size;
  std::deque<note> inbox;
  collective::coroutine algorithm;
  bool has_decided = false;

 private:
  void learn_of_departures() {
    const std::vector<process_id>& departed = owner_.ledger_.departed();
    for (; departures_seen_ < departed.size(); ++departures_seen_) {
      const int gone = members_->rank_of(departed[departures_seen_]);
      if (gone == undefined || contains(failed_, gone)) continue;
      failed_.insert(std::ranges::upper_bound(failed_, gone), gone);
    }
  }

  courier& owner_;
  subject about_;
  std::shared_ptr<const roster> members_;
  rank_set failed_;
  std::size_t departures_seen_ = 0;
  std::vector<peer*> roused_;
  std::coroutine_handle<> suspended_;
};

/// It owns itself until it is whole.
class courier::arriving_note final : public sink {
 public:
  arriving_note(courier& owner, peer& from, const packet_header& header) noexcept
      : from{from}, header{header}, owner_{owner} {}

  void take(std::span<const std::byte> piece, bool last) override {
    bytes.insert(bytes.end(), piece.begin(), piece.end());
    if (last) owner_.queue(std::unique_ptr<arriving_note>{this});
  }
  void cut_off() noexcept override { delete this; }

  [[nodiscard]] note read() const {
    std::span<const std::byte> rest = bytes;
    const auto ends = take_front<addresses>(rest);
    return {static_cast<note::kind>(header.variant),
            rest.empty() ? std::nullopt : std::optional{ballot::from(rest)}, ends.from};
  }
  void answer(note::kind what) const {
    std::span<const std::byte> rest = bytes;
    const auto ends = take_front<addresses>(rest);
    send_note(from, ends.sender_context, header.word, {header.context, ends.to, ends.from}, {what});
  }

  peer& from;
  packet_header header;
  std::vector<std::byte> bytes;

 private:
  courier& owner_;
};

courier::courier(lane& main, ledger& known) noexcept : main_{main}, ledger_{known} {}
courier::~courier() = default;

std::shared_ptr<const roster> courier::roster_of(const comm_state& comm) {
  return roster_in(ledger_.record_of(comm.context.value()), comm);
}

courier::recovery_comm& courier::begin(subject about, std::shared_ptr<const roster> members) {
  return *(running_[about] = std::make_unique<recovery_comm>(*this, about, std::move(members)));
}

/// Lets an algorithm have a round, and forgets it if it has ended.
void courier::resume(subject about) {
  recovery_comm& comm = *running_.at(about);
  comm.resume();
  if (!comm.algorithm.done()) return;
  comm.algorithm.await_resume();
  running_.erase(about);
}

void courier::start_agreement(const comm_state& comm, ballot own, bool may_lack_members,
                              std::function<void(const ballot*)> decide) {
  record& known = ledger_.record_of(comm.context.value());
  const subject about{comm.context.value(), known.agreements_started++};
  recovery_comm& port = begin(about, roster_in(known, comm));
  while (auto early = early_.extract(about)) {
    port.inbox.push_back(early.mapped()->read());
  }
  port.algorithm = agree(
      port, std::move(own),
      [&port, decide = std::move(decide)](const ballot* result) {
        port.has_decided = true;
        decide(result);
      },
      may_lack_members);
  if (port.algorithm.done()) resume(about);
}

void courier::answer_orphans() {
  std::erase_if(early_, [](const auto& each) {
    const bool is_orphan = !context_id::is_taken(each.first.first);
    if (is_orphan) each.second->answer(note::kind::forget);
    return is_orphan;
  });
}

bool courier::keeps_decisions() const noexcept {
  return std::ranges::any_of(running_, [](const auto& each) { return each.second->has_decided; });
}

void courier::spread(std::uint32_t context, record& known) {
  const std::shared_ptr<comm_state> comm = known.comm.lock();
  if (!comm) return;
  known.failed_when_spread = known.failed.size();
  const subject about{context, revocation};
  recovery_comm& port = begin(about, roster_in(known, *comm));
  port.algorithm = spread_revocation(port);
  if (port.algorithm.done()) resume(about);
}

void courier::revoke(std::uint32_t context) {
  if (!ledger_.record_of(context).must_spread) ledger_.note_revocation(context);
  if (record& known = ledger_.record_of(context); !known.failed_when_spread) spread(context, known);
}

void courier::receive(peer& from, const packet_header& header, std::span<const std::byte> first) {
  from.receive_into(*new arriving_note{*this, from, header}, header.size, first);
}

void courier::queue(std::unique_ptr<arriving_note> whole) {
  arrived_.push_back(std::move(whole));
  if (!std::exchange(is_scheduled_, true)) main_.tasks.schedule(*this);
}

void courier::run() try {
  for (; !arrived_.empty(); arrived_.pop_front()) deliver(std::move(arrived_.front()));
  is_scheduled_ = false;
} catch (const std::exception& problem) {
  main_.end_job(problem);
}

void courier::deliver(std::unique_ptr<arriving_note> arrived) {
  const subject about{arrived->header.context, arrived->header.word};
  const auto [context, number] = about;
  const auto what = static_cast<note::kind>(arrived->header.variant);
  if (what == note::kind::revoke) {
    revoke(context);
    const bool is_absent = ledger_.record_of(context).comm.expired();
    arrived->answer(is_absent ? note::kind::absent : note::kind::revoked);
  } else if (const auto found = running_.find(about); found != running_.end()) {
    found->second->inbox.push_back(arrived->read());
    resume(about);
  } else if (number != revocation && what != note::kind::forget) {
    if (!context_id::is_taken(context) || number < ledger_.record_of(context).agreements_started) {
      return arrived->answer(note::kind::forget);
    }
    early_.emplace(about, std::move(arrived));
  }
}

// The ranks that have answered a revocation may have failed before their own notes left.
void courier::review() {
  const std::size_t departures = ledger_.departed().size();
  const bool have_more_gone = std::exchange(departures_seen_, departures) != departures;
  if (!ledger_.has_late_revocation() && !have_more_gone) return;
  for (auto each = running_.begin(); each != running_.end();) resume(each++->first);
  ledger_.for_each_record([this](std::uint32_t context, record& known) {
    if (known.must_spread && known.failed_when_spread != known.failed.size())
      spread(context, known);
  });
}

}  // namespace mpixx::detail::fault
