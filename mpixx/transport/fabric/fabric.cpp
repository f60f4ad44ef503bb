// Keeps receive buffers posted, and finds the link that each datagram came over.
#include "mpixx/transport/fabric/fabric.hpp"

#include <unordered_map>
#include <vector>

#include "mpixx/boot/job.hpp"
#include "mpixx/transport/contact.hpp"
#include "mpixx/transport/fabric/fabric_link.hpp"

namespace mpixx::detail {
namespace {

constexpr std::string_view address_key = "fabric";
constexpr int receive_buffers = 16;
constexpr int polls_between_clock_reads = 4096;
constexpr int most_new_doubts = 16;

class fabric final : public transport {
 public:
  fabric(job& processes, process_id self) : job_{processes}, setup_{self} {
    for (int each = 0; each < receive_buffers; ++each) {
      unposted_.push_back(buffers_.emplace_back(std::make_unique<receive_buffer>(*this)).get());
    }
    post_receives();
    processes.publish(address_key, own_card());
  }
  ~fabric() override { setup_.port.close(); }

  void describe(contact& own) const override {
    own_card().copy(own.network_address.data(), own.network_address.size());
  }

  void introduce(const contact& other) override {
    const auto card =
        calling_card::from({other.network_address.data(), other.network_address.size()});
    links_[other.process.bits()] = std::make_unique<fabric_link>(setup_, other.process, card);
  }

  link& connect(process_id other) override {
    std::unique_ptr<fabric_link>& found = links_[other.bits()];
    if (!found) {
      const auto card = calling_card::from(job_.look_up(other.rank, address_key));
      found = std::make_unique<fabric_link>(setup_, other, card);
    }
    return *found;
  }

  bool poll(packet_receiver& receiver) override {
    ++setup_.polls;
    if (--polls_until_clock_read_ == 0) [[unlikely]] {
      review_links();
    }
    receiver_ = &receiver;
    const bool flushed = flush();
    post_receives();
    return setup_.poll() || flushed;
  }

  bool prepare_to_sleep(listener /*who*/, wake_sources& sources) override {
    polls_until_clock_read_ = 1;
    // No event says that a refused post would now be taken.
    if (!setup_.unflushed.empty() || !unposted_.empty()) {
      sources.longest = std::min(sources.longest, std::chrono::microseconds{500});
    }
    return setup_.prepare_to_sleep(sources);
  }

  void send_lingering() override {
    ++setup_.polls;
    flush();
  }

  void begin_closing() override {
    closing_ = true;
    setup_.ignore_failures();
  }

 private:
  class receive_buffer final : public posting {
   public:
    explicit receive_buffer(fabric& owner)
        : owner_{owner}, memory_{owner.setup_.port.register_memory(storage_)} {}

    bool try_post() {
      const endpoint& port = owner_.setup_.port;
      return port.taken(fi_recv(port.get(), storage_.data(), storage_.size(), memory_.descriptor(),
                                FI_ADDR_UNSPEC, context()),
                        "fi_recv");
    }

    // Posting again is left to the next poll, which keeps it off this message's path.
    void completed(std::size_t bytes) override {
      owner_.receive(std::span{storage_}.first(bytes));
      owner_.unposted_.push_back(this);
    }

    // Only a stranger sends more than a datagram holds.
    bool overrun() override {
      completed(0);
      return true;
    }

   private:
    fabric& owner_;
    alignas(16) datagram_storage storage_;
    registration memory_;
  };

  [[nodiscard]] std::string own_card() const {
    return calling_card{setup_.key, host_name(), setup_.port.own_address()}.packed();
  }

  void review_links() {
    polls_until_clock_read_ = polls_between_clock_reads;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_review_ || closing_) return;
    next_review_ = now + time_between_reviews_;
    for (int budget = most_new_doubts; const auto& [name, each] : links_) {
      if (each) each->review(budget);
    }
  }

  bool flush() {
    return std::erase_if(setup_.unflushed, [](fabric_link* each) { return each->flush(); }) != 0;
  }

  void post_receives() {
    while (!unposted_.empty() && unposted_.back()->try_post()) unposted_.pop_back();
  }

  /// Drops what cannot have come from a process of this job, or from one that was introduced.
  void receive(std::span<const std::byte> datagram) {
    datagram_header header;
    if (datagram.size() < sizeof header) return;
    std::memcpy(&header, datagram.data(), sizeof header);
    if (header.key != setup_.key) return;
    const process_id from = header.from;
    const bool may_look_up =
        !closing_ && from.job == setup_.self.job && from.rank >= 0 && from.rank < job_.size();
    if (!may_look_up && !links_.contains(from.bits())) return;
    static_cast<fabric_link&>(connect(from))
        .receive(header.sequence, datagram.subspan(sizeof header), *receiver_);
  }

  job& job_;
  fabric_setup setup_;
  bool closing_ = false;
  int polls_until_clock_read_ = 1;
  std::chrono::milliseconds time_between_reviews_ =
      std::chrono::milliseconds{host_timeout()} / path_watch::reviews_per_timeout;
  std::chrono::steady_clock::time_point next_review_;
  packet_receiver* receiver_ = nullptr;
  std::vector<std::unique_ptr<receive_buffer>> buffers_;
  std::vector<receive_buffer*> unposted_;
  std::unordered_map<std::uint64_t, std::unique_ptr<fabric_link>> links_;
};

}  // namespace

std::unique_ptr<transport> open_fabric(job& processes, process_id self) {
  return std::make_unique<fabric>(processes, self);
}

}  // namespace mpixx::detail
