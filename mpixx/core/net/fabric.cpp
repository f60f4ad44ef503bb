// Keeps receive buffers posted, and finds the link that each datagram came over.
#include "mpixx/core/net/fabric.hpp"

#include <set>
#include <unordered_map>
#include <vector>

#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/complaints.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/net/fabric_link.hpp"
#include "mpixx/core/net/provider_report.hpp"
#include "mpixx/core/transport/contact.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr std::string_view address_key = "fabric";
constexpr int receive_buffers = 16;
constexpr int polls_between_clock_reads = 4096;
constexpr std::size_t notices_per_flush = 64;
constexpr int most_new_probes = 16;
constexpr auto time_between_upkeeps = 20ms;
/// The program may hold every descriptor for this long while the provider has work to do.
constexpr auto time_without_descriptors = 3s;

/// tcp has two sockets for a moment when two ranks connect to each other at once.
std::size_t descriptors_for(const job& processes) noexcept { return 2 * processes.size() + 32; }

std::size_t local_rank_of(const job& processes) noexcept {
  return std::ranges::find(processes.local_ranks(), processes.rank()) -
         processes.local_ranks().begin();
}

datagram_header header_of(std::span<const std::byte> datagram) noexcept {
  datagram_header header;
  std::memcpy(&header, datagram.data(), sizeof header);
  return header;
}

class fabric final : public transport {
 public:
  fabric(job& processes, process_id self)
      : job_{processes},
        setup_{self, choose_provider(local_rank_of(processes), processes.size()),
               processes.survives()} {
    if (const std::string& why = setup_.port.chosen().missed_card;
        !why.empty() && local_rank_of(processes) == 0) {
      complain(&processes, why);
    }
    if (is_verbose()) tell_choice(processes, describe_choice(setup_.port.chosen()));
    for (int each = 0; each < receive_buffers; ++each) add_receive_buffer();
    post_receives();
    processes.publish(address_key, setup_.own_record);
  }
  ~fabric() override {
    setup_.port.close();
    if (setup_.devices.get() != nullptr) setup_.devices.get()->close();
  }

  void describe(contact& own) const override {
    setup_.own_record.copy(own.network_address.data(), own.network_address.size());
  }

  void introduce(const contact& other) override {
    const auto record =
        address_record::from({other.network_address.data(), other.network_address.size()});
    link_to(other.process).locate(record);
  }

  link& connect(process_id other) override {
    fabric_link& path = link_to(other);
    if (!try_to_locate(path)) unlocated_.insert(&path);
    return path;
  }

  bool poll(packet_receiver& receiver) override {
    ++setup_.polls;
    const bool is_spinning = std::exchange(receiver.is_spinning, false);
    if (std::ssize(links_) + 1 < job_.size()) setup_.port.prepare_to_accept(is_spinning);
    if (--polls_until_clock_read_ == 0) [[unlikely]] {
      keep_up();
    }
    receiver_ = &receiver;
    const bool flushed = flush();
    post_receives();
    return setup_.poll() || flushed;
  }

  bool prepare_to_sleep(listener /*who*/, wake_sources& sources) override {
    polls_until_clock_read_ = 1;
    const auto wake_by = [&](clock::time_point time) {
      const auto left = std::chrono::ceil<std::chrono::microseconds>(time - clock::now());
      sources.longest = std::clamp(left, 0us, sources.longest);
    };
    if (!setup_.unanswered.empty()) wake_by(repeat_unanswered(clock::now()));
    if (!unlocated_.empty()) wake_by(next_look_up_);
    // No event says that a refused post would now be taken.
    if (!setup_.unflushed.empty() || !unposted_.empty()) {
      clock::time_point next = unposted_.empty() ? clock::time_point::max() : opened_;
      for (const fabric_link* each : setup_.unflushed) next = std::min(next, each->next_try());
      const auto left = std::chrono::ceil<std::chrono::microseconds>(next - clock::now());
      sources.longest = std::min(sources.longest, std::max(left, 500us));
    }
    return setup_.prepare_to_sleep(sources);
  }

  void send_batched() override {
    ++setup_.polls;
    flush();
  }

  void begin_settling() override {
    setup_.ignore_failures(true);
    unsettled_.clear();
    for (const auto& [name, each] : links_) {
      each->announce_exit();
      unsettled_.push_back(each.get());
      // Each notice holds a datagram until it is flushed.
      if (unsettled_.size() % notices_per_flush == 0) flush();
    }
  }

  bool has_settled() override {
    while (!unsettled_.empty() && unsettled_.back()->has_settled()) unsettled_.pop_back();
    // A link that had settled may have been asked for a confirmation since.
    return unsettled_.empty() && std::ranges::all_of(setup_.unflushed, &fabric_link::has_settled);
  }

  void resume() override { setup_.ignore_failures(false); }

  [[nodiscard]] rdma_port* rdma() const noexcept override { return setup_.rdma.get(); }

 private:
  class receive_buffer final : public posting {
   public:
    explicit receive_buffer(fabric& owner)
        : owner_{owner}, memory_{owner.setup_.port.register_memory(storage_)} {
      std::memset(storage_.data(), 0, sizeof(datagram_header));
    }

    bool try_post() {
      const endpoint& port = owner_.setup_.port;
      return port.taken(fi_recv(port.get(), storage_.data(), storage_.size(), memory_.descriptor(),
                                FI_ADDR_UNSPEC, context()),
                        "fi_recv");
    }

    // Posting again is left to the next poll, which keeps it off this message's path.
    void completed(std::size_t bytes) override {
      owner_.receive(std::span{storage_}.first(bytes));
      std::memset(storage_.data(), 0, sizeof(datagram_header));
      (std::exchange(is_replaced, false) ? owner_.in_reserve_ : owner_.unposted_).push_back(this);
    }

    bool failed(int code, const error& problem) override {
      // Only a stranger sends more than a datagram holds.
      const bool is_foreign = code == FI_ETRUNC;
      fabric_link* const from = is_foreign ? nullptr : sender();
      completed(0);
      return from != nullptr ? from->tolerate(problem) : is_foreign || owner_.setup_.survives;
    }

    /// Gives the link whose datagram has begun to arrive here, if any.
    [[nodiscard]] fabric_link* sender() const { return owner_.sender_of(storage_); }

    bool is_replaced = false;  ///< Another buffer has been posted in place of this one.

   private:
    fabric& owner_;
    alignas(16) datagram_storage storage_;
    registration memory_;
  };

  void add_receive_buffer() {
    if (in_reserve_.empty()) {
      in_reserve_.push_back(buffers_.emplace_back(std::make_unique<receive_buffer>(*this)).get());
    }
    unposted_.push_back(in_reserve_.back());
    in_reserve_.pop_back();
  }

  /// A sender that dies, or whose host falls silent, may keep a buffer half filled for ever.
  void replace_held_buffers() {
    std::vector<receive_buffer*> held;
    for (const auto& each : buffers_) {
      if (!each->is_replaced && each->sender() != nullptr) held.push_back(each.get());
    }
    if (held.size() < receive_buffers / 2) return;
    for (receive_buffer* each : held) {
      add_receive_buffer();
      each->is_replaced = true;
    }
  }

  /// One search serves all new connections, and searches take a twentieth of the time at most.
  void find_connections(clock::time_point now) {
    if (setup_.newly_connected.empty() || now < next_search_) return;
    const near_port_table ports = near_ports();
    for (fabric_link* each : std::exchange(setup_.newly_connected, {}))
      each->find_connection(ports);
    next_search_ = now + 20 * (clock::now() - now);
  }

  /// Gives the time at which this is next due.
  clock::time_point repeat_unanswered(clock::time_point now) {
    clock::time_point next = now + 1h;
    std::erase_if(setup_.unanswered, [&](fabric_link* each) {
      const auto due = each->repeat_if_unanswered(now);
      if (due) next = std::min(next, *due);
      return !due;
    });
    return next;
  }

  fabric_link& link_to(process_id other) {
    std::unique_ptr<fabric_link>& found = links_[other.bits()];
    if (!found) found = std::make_unique<fabric_link>(setup_, other);
    return *found;
  }

  /// A rank that has not yet opened its first session has published nothing.
  bool try_to_locate(fabric_link& path) {
    if (path.is_located() || path.is_abandoned()) return true;
    std::optional<std::string> record;
    try {
      record = job_.look_up(path.other().rank, address_key);
    } catch (const error& problem) {
      if (!path.tolerate(problem)) throw;
      return true;
    }
    if (record) path.locate(address_record::from(*record));
    return record.has_value();
  }

  void keep_up() {
    polls_until_clock_read_ = polls_between_clock_reads;
    if (setup_.fatal) std::rethrow_exception(setup_.fatal);
    const auto now = clock::now();
    find_connections(now);
    if (!unlocated_.empty() && now >= next_look_up_) {
      std::erase_if(unlocated_, [&](fabric_link* each) { return try_to_locate(*each); });
      next_look_up_ = clock::now() + std::min<clock::duration>((now - opened_) / 8, 100ms);
    }
    if (now < next_upkeep_) return;
    next_upkeep_ = now + time_between_upkeeps;
    review_descriptors(now);
    repeat_unanswered(now);
    if (setup_.survives) replace_held_buffers();
    if (now < next_review_) return;
    setup_.stray_error.throw_if_due();
    next_review_ = now + time_between_reviews_;
    for (int budget = most_new_probes; const auto& [name, each] : links_) each->review(budget);
  }

  /// A provider that cannot make or accept a connection tries again for ever, and says nothing.
  void review_descriptors(clock::time_point now) {
    const bool hindered =
        (!setup_.unflushed.empty() || setup_.port.has_pending_event()) && !has_spare_descriptors(1);
    if (!hindered) return hindered_since_.reset();
    make_room_for_descriptors(descriptors_for(job_));
    if (!hindered_since_) hindered_since_ = now;
    if (now - *hindered_since_ < time_without_descriptors || has_spare_descriptors(1)) return;
    fail(errc::other, "cannot connect to another rank: Too many open files{}",
         limit_behind(EMFILE));
  }

  bool flush() {
    return std::erase_if(setup_.unflushed, [](fabric_link* each) { return each->flush(); }) != 0;
  }

  void post_receives() {
    while (!unposted_.empty() && unposted_.back()->try_post()) unposted_.pop_back();
  }

  /// Gives null for what cannot have come from a process of this job, or from one that was
  /// introduced.
  fabric_link* sender_of(std::span<const std::byte> datagram) {
    if (datagram.size() < sizeof(datagram_header)) return nullptr;
    const datagram_header header = header_of(datagram);
    if (header.key != setup_.key) return nullptr;
    const process_id from = header.from;
    const bool of_our_job =
        from.job == setup_.self.job && from.rank >= 0 && from.rank < job_.size();
    return of_our_job || links_.contains(from.bits()) ? &link_to(from) : nullptr;
  }

  void receive(std::span<const std::byte> datagram) {
    if (fabric_link* const from = sender_of(datagram)) {
      from->receive(header_of(datagram).sequence, datagram.subspan(sizeof(datagram_header)),
                    *receiver_);
    }
  }

  job& job_;
  fabric_setup setup_;
  int polls_until_clock_read_ = 1;
  std::chrono::milliseconds time_between_reviews_ =
      std::chrono::milliseconds{host_timeout()} / path_watch::reviews_per_timeout;
  clock::time_point opened_ = clock::now();
  clock::time_point next_look_up_;
  clock::time_point next_upkeep_;
  clock::time_point next_review_;
  clock::time_point next_search_;
  std::optional<clock::time_point> hindered_since_;
  std::set<fabric_link*> unlocated_;
  std::vector<fabric_link*> unsettled_;
  packet_receiver* receiver_ = nullptr;
  std::vector<std::unique_ptr<receive_buffer>> buffers_;
  std::vector<receive_buffer*> unposted_;
  std::vector<receive_buffer*> in_reserve_;
  std::unordered_map<std::uint64_t, std::unique_ptr<fabric_link>> links_;
};

}  // namespace

std::unique_ptr<transport> open_fabric(job& processes, process_id self) {
  constexpr std::size_t for_libraries_and_buffers = std::size_t{256} << 20;
  make_room_for_descriptors(descriptors_for(processes));
  make_room_for_mappings(for_libraries_and_buffers);
  raise_soft_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
  if (processes.survives()) endpoint::prepare_for_deaths();
  return std::make_unique<fabric>(processes, self);
}

}  // namespace mpixx::detail
