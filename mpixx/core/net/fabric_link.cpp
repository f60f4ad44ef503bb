// Gathers packets into datagrams, posts them in order, and moves bulk data with no copy.
#include "mpixx/core/net/fabric_link.hpp"

#include <rdma/fi_tagged.h>

#include <utility>

#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/device/stream_hold.hpp"
#include "mpixx/core/net/provider_call.hpp"

namespace mpixx::detail {
namespace {

constexpr int most_datagrams_per_link = 8;

/// A peer's helper thread confirms within milliseconds, unless that process has exited.
constexpr std::chrono::seconds time_to_confirm{10};

/// ofi_rxm sends this much in one piece. Of a longer message it may hold only a rendezvous request,
/// and it follows a stale pointer if it matches one whose connection has ended.
constexpr std::size_t rxm_buffer_bytes = 16 << 10;

link_limits limits_for(const fabric_setup& setup) noexcept {
  const std::size_t room = setup.longest_datagram - sizeof(datagram_header) - sizeof(packet_frame);
  const std::size_t payload = room - room % 64;
  return {.smallest_fragment = payload,
          .largest_fragment = payload,
          .smallest_write = largest_datagram_payload + 1};
}

/// The packets of an abandoned link are written here.
datagram_storage wastebasket;

class bulk_send final : public link_transfer {
 public:
  bulk_send(fabric_link& path, bulk_memory memory, fi_addr_t to, std::uint64_t tag,
            std::span<const std::byte> data, bulk_transfer& transfer)
      : link_transfer{path},
        memory_{std::move(memory)},
        to_{to},
        tag_{tag},
        data_{data},
        transfer_{transfer} {}

 private:
  bool post() override {
    return memory_.port.taken(
        call_provider(fi_tsend, memory_.port.get(), data_.data(), data_.size(),
                      memory_.region.descriptor(), to_, tag_, context()),
        "fi_tsend");
  }

  notice conclude(bool /*has_succeeded*/, std::size_t /*bytes*/) override {
    counted_.reset();
    memory_.on_device.reset();
    return {&transfer_, data_.size()};
  }

  bulk_memory memory_;
  fi_addr_t to_;
  std::uint64_t tag_;
  std::span<const std::byte> data_;
  bulk_transfer& transfer_;
  std::optional<moving_data> counted_{std::in_place};
};

}  // namespace

class bulk_receive final : public link_transfer {
 public:
  bulk_receive(fabric_link& from, bulk_memory memory, std::span<std::byte> to,
               bulk_transfer& transfer)
      : link_transfer{from},
        tag{from.setup_.tags.take()},
        memory_{std::move(memory)},
        to_{to},
        transfer_{transfer} {}

  void cancel() noexcept override { memory_.port.cancel(*this); }

  const std::uint32_t tag;

 private:
  bool post() override {
    return memory_.port.taken(
        fi_trecv(memory_.port.get(), to_.data(), to_.size(), memory_.region.descriptor(),
                 FI_ADDR_UNSPEC, tag, 0, context()),
        "fi_trecv");
  }

  notice conclude(bool has_succeeded, std::size_t bytes) override {
    path_.exposed_.erase(&transfer_);
    path_.setup_.tags.give_back(tag);
    counted_.reset();
    memory_.on_device.reset();
    return {&transfer_, has_succeeded ? bytes : to_.size()};
  }

  bulk_memory memory_;
  std::span<std::byte> to_;
  bulk_transfer& transfer_;
  std::optional<moving_data> counted_{std::in_place};
};

class outgoing_datagram final : public fabric_send {
 public:
  explicit outgoing_datagram(endpoint& port) : memory_{port.register_memory(storage_)} {}

  static outgoing_datagram& open_for(fabric_link& user) {
    fabric_setup& setup = user.setup_;
    if (setup.spare.empty()) {
      setup.spare.push_back(
          setup.datagrams.emplace_back(std::make_unique<outgoing_datagram>(setup.port)).get());
    }
    outgoing_datagram& taken = *setup.spare.back();
    setup.spare.pop_back();
    ++user.datagrams_in_use_;
    taken.user_ = &user;
    const datagram_header header{.from = setup.self, .sequence = user.sent_++, .key = user.key_};
    std::memcpy(taken.storage_.data(), &header, sizeof header);
    taken.size_ = sizeof header;
    return taken;
  }

  [[nodiscard]] bool has_room(std::size_t payload) const noexcept {
    return size_ + packet_frame::space_for(payload) <= user_->setup_.longest_datagram;
  }
  std::byte* next_payload() noexcept { return storage_.data() + size_ + sizeof(packet_frame); }
  void append(const packet_frame& frame) noexcept {
    const std::size_t padding = -frame.payload_size % 8;
    std::memset(next_payload() + frame.payload_size, 0, padding);
    std::memcpy(storage_.data() + size_, &frame, sizeof frame);
    size_ += packet_frame::space_for(frame.payload_size);
  }

  bool try_post() override {
    const endpoint& port = user_->setup_.port;
    const bool injects = size_ <= port.largest_inject();
    const bool taken =
        injects ? port.taken(
                      call_provider(fi_inject, port.get(), storage_.data(), size_, user_->address_),
                      "fi_inject")
                : port.taken(call_provider(fi_send, port.get(), storage_.data(), size_,
                                           memory_.descriptor(), user_->address_, context()),
                             "fi_send");
    if (!taken) return false;
    if (user_->keeps_copies_) [[unlikely]] {
      user_->keep_copy(std::span{storage_}.first(size_));
    }
    if (injects) completed(0);  // An injected message has no completion.
    return true;
  }

  void completed(std::size_t /*bytes*/) override {
    --user_->datagrams_in_use_;
    if (user_->is_abandoned_) --user_->setup_.stranded;
    user_->setup_.spare.push_back(this);
  }
  void dropped() override { completed(0); }
  bool failed(int /*code*/, const error& problem) override {
    completed(0);
    return user_->tolerate_loss(problem);
  }

 private:
  fabric_link* user_ = nullptr;
  std::size_t size_ = 0;
  alignas(16) datagram_storage storage_;
  registration memory_;
};

fabric_setup::fabric_setup(process_id self, provider chosen, bool survives)
    : port{std::move(chosen)},
      self{self},
      key{random_word()},
      own_record{
          address_record{key, host_name(), std::string{port.chosen().name()}, port.own_address()}
              .packed()},
      tags{static_cast<std::uint32_t>(random_word())},
      survives{survives},
      longest_datagram{survives && port.runs_on_rxm() ? rxm_buffer_bytes
                                                      : sizeof(datagram_storage)} {
  if (!survives) return;
  port.on_stray_error = [this](const error& problem) {
    if (held_error::clock::now() > strays_excused_until) stray_error.hold(problem);
    return true;
  };
}

void fabric_setup::note_abandoned() {
  stray_error = {};
  strays_excused_until = held_error::clock::now() + held_error::time_for_news();
}

fabric_setup::~fabric_setup() = default;

bool fabric_setup::prepare_to_sleep(wake_sources& sources) {
  const bool is_transferring =
      moving_data::count != 0 || spare.size() + stranded != datagrams.size();
  return port.prepare_to_sleep(sources, is_transferring) &&
         (devices.get() == nullptr || devices.get()->prepare_to_sleep(sources, is_transferring));
}

// In a job that survives, each link must learn of its own errors.
void fabric_setup::ignore_failures(bool ignoring) noexcept {
  if (survives) {
    stray_error = {};
    strays_excused_until =
        ignoring ? held_error::clock::time_point::max() : held_error::clock::now();
    return;
  }
  port.ignore_failures(ignoring);
  if (devices.get() != nullptr) devices.get()->ignore_failures(ignoring);
}

fabric_link::fabric_link(fabric_setup& setup, process_id other)
    : link{other, limits_for(setup)},
      setup_{setup},
      may_miss_confirmation_{other.job != setup.self.job},
      keeps_copies_{setup.port.hides_connections()} {
  rdma = setup.rdma.get();
}

// The endpoints have been closed.
fabric_link::~fabric_link() {
  while (transfers_ != nullptr) delete transfers_;  // NOLINT(*-NewDelete): it leaves the list.
}

void fabric_link::locate(const address_record& record) {
  if (is_located() || is_abandoned_) return;
  if (record.provider != setup_.port.chosen().name()) {
    fail(errc::other,
         "rank {} on {} uses libfabric's {} provider, which cannot talk to {} on {}\n"
         "  set FI_PROVIDER to one that every host has",
         other().rank, record.host, record.provider, setup_.port.chosen().name(), host_name());
  }
  address_ = setup_.port.resolve(record.address);
  host_address_ = record.address;
  key_ = record.key;
  peer_socket_ = setup_.port.as_socket_address(record.address);
  if (peer_socket_ && record.host != host_name()) {
    // In a job that survives, the news of a lost host must come first.
    watch_.emplace(*peer_socket_, other().rank, record.host, setup_.survives ? 2 : 1);
  }
}

/// A signal is exempt from the limit on datagrams, and leaves with the next flush.
void fabric_link::send_signal(signal what, std::string_view payload) {
  if (sent_ == 0 && what != signal::address && what != signal::answer)
    send_signal(signal::address, setup_.own_record);
  if (open_ != nullptr && !open_->has_room(payload.size())) seal();
  if (open_ == nullptr) open_ = &outgoing_datagram::open_for(*this);
  payload.copy(reinterpret_cast<char*>(open_->next_payload()), payload.size());
  open_->append({.header = {.kind = own_kind, .variant = static_cast<std::uint8_t>(what)},
                 .payload_size = payload.size()});
  list_as_unflushed();
}

void fabric_link::on_signal(signal what, std::span<const std::byte> payload) {
  if (is_abandoned_) return;
  const std::string_view written{reinterpret_cast<const char*>(payload.data()), payload.size()};
  if (what == signal::port) return note_far_port(written);
  if (what == signal::address || what == signal::answer) return on_first_signal(what, written);
  has_heard_ = false;
  if (what == signal::exit_notice) {
    has_sent_ = false;
    send_signal(signal::confirmation);
    last_exit_notice_ = std::chrono::steady_clock::now();
  } else if (--confirmations_due_ == 0 && !has_sent_) {
    drop_unposted_copies();  // The peer has everything, and may have exited.
  }
  may_miss_confirmation_ = true;
}

void fabric_link::announce_exit() {
  if (may_be_gone() || is_abandoned_) return;
  has_sent_ = has_heard_ = false;
  ++confirmations_due_;
  last_exit_notice_ = std::chrono::steady_clock::now();
  send_signal(signal::exit_notice);
}

// A process of this job that has sent no exit notice is still there, even if a debugger stopped it.
bool fabric_link::has_settled() {
  if (is_abandoned_ || (confirmations_due_ == 0 && !listed_)) return true;
  return may_miss_confirmation_ &&
         (fault_ || std::chrono::steady_clock::now() > last_exit_notice_ + time_to_confirm);
}

std::byte* fabric_link::reserve(std::size_t bytes) {
  if (is_abandoned_) [[unlikely]] {
    return wastebasket.data();
  }
  if (sent_ == 0) [[unlikely]] {
    if (!is_located()) return nullptr;
    send_signal(signal::address, setup_.own_record);
  }
  if (open_ != nullptr && !open_->has_room(bytes)) {
    seal();
    post_waiting();
  }
  if (open_ == nullptr) {
    if (datagrams_in_use_ >= most_datagrams_per_link) return nullptr;
    open_ = &outgoing_datagram::open_for(*this);
  }
  return open_->next_payload();
}

void fabric_link::commit(const packet_header& header, std::size_t bytes, bool may_batch) {
  if (is_abandoned_) [[unlikely]] {
    return;
  }
  open_->append({.header = header, .payload_size = bytes});
  has_sent_ = true;
  // Behind a refused post, packets gather in the open datagram whether they may be batched or not.
  if ((may_batch && bursts_.holds_next(setup_.polls)) || !post_waiting()) {
    list_as_unflushed();
    return;
  }
  seal();
  if (!post_waiting()) list_as_unflushed();
}

void fabric_link::seal() { waiting_.push(*std::exchange(open_, nullptr)); }

bool fabric_link::post_waiting() try {
  if (!pace_.allows_post()) [[unlikely]] {
    return false;
  }
  for (; !waiting_.empty(); waiting_.pop(), pace_.note_taken()) {
    if (waiting_.front().try_post()) continue;
    if (setup_.survives) pace_.note_refused();
    return false;
  }
  return true;
} catch (const error& problem) {
  if (!tolerate(problem)) throw;
  return false;
}

void fabric_link::post(link_transfer& transfer) {
  waiting_.push(transfer);
  if (!post_waiting()) list_as_unflushed();
}

void fabric_link::drop_waiting() {
  setup_.stranded += datagrams_in_use_;
  copies_.clear();
  if (open_ != nullptr) seal();
  while (!waiting_.empty()) waiting_.pop().dropped();
}

void fabric_link::list_as_unflushed() {
  if (!std::exchange(listed_, true)) setup_.unflushed.push_back(this);
}

bool fabric_link::flush() {
  if (fault_ || is_abandoned_) return true;  // The link stays `listed_`, so it is not listed again.
  if (!post_waiting()) return false;
  if (open_ != nullptr) seal();
  listed_ = !post_waiting();
  return !listed_;
}

/// Registers memory for one transfer, or gives nothing if the data must go in packets.
std::optional<bulk_memory> fabric_link::register_for_bulk(std::span<const std::byte> memory,
                                                          bool on_device, std::uint64_t access) {
  if (memory.size() > setup_.port.largest_message() || is_abandoned_ || !may_lend_memory())
    return std::nullopt;
  // Nothing stays registered, so memory may be freed at will. Providers keep caches of their own.
  try {
    if (!on_device)
      return bulk_memory{setup_.port, setup_.port.register_memory(memory, {}, access)};
  } catch (const error&) {
    return std::nullopt;  // The limit on locked memory may have been reached.
  }
  registration region = setup_.devices.cover(memory);
  if (!region || memory.size() > setup_.devices.get()->largest_message()) return std::nullopt;
  return bulk_memory{*setup_.devices.get(), std::move(region), stream_hold::mark_of_provider()};
}

// A write is a tagged message to a receive that is already posted. So a remote key is that tag,
// followed by the address of the device endpoint if the receive is posted there.
remote_key fabric_link::expose(std::span<std::byte> to, bool on_device, bulk_transfer& transfer) {
  std::optional<bulk_memory> memory = register_for_bulk(to, on_device, FI_RECV);
  if (!memory) return {};
  const std::string address = on_device ? memory->port.own_address() : "";
  auto* const receive = new bulk_receive{*this, std::move(*memory), to, transfer};
  const std::uint32_t tag = receive->tag;
  if (!receive->try_post()) {
    receive->give_up(false);
    return {};
  }
  exposed_[&transfer] = receive;
  remote_key key(sizeof tag + address.size());
  std::memcpy(key.data(), &tag, sizeof tag);
  std::memcpy(key.data() + sizeof tag, address.data(), address.size());
  return key;
}

bool fabric_link::can_write_from_device(std::span<const std::byte> from) {
  return register_for_bulk(from, true, FI_SEND).has_value();
}

write_result fabric_link::write(std::span<const std::byte> from, bool on_device,
                                std::span<const std::byte> key, bulk_transfer& transfer) {
  std::optional<bulk_memory> memory = register_for_bulk(from, on_device, FI_SEND);
  if (!memory) return write_result::refused;
  std::uint32_t tag = 0;
  std::memcpy(&tag, key.data(), sizeof tag);
  const std::string device_address{reinterpret_cast<const char*>(key.data()) + sizeof tag,
                                   key.size() - sizeof tag};
  fi_addr_t to = address_;
  if (on_device || !device_address.empty()) {
    to = memory->port.resolve_once(device_address.empty() ? host_address_ : device_address);
  }
  has_sent_ = true;
  post(*new bulk_send{*this, std::move(*memory), to, tag, from, transfer});
  return write_result::posted;
}

void fabric_link::revoke(const bulk_transfer& transfer) noexcept {
  const auto unused = exposed_.find(&transfer);
  if (unused == exposed_.end()) return;
  unused->second->cancel();
  unused->second->give_up(false);
}

void fabric_link::receive(std::uint64_t sequence, std::span<const std::byte> packets,
                          packet_receiver& receiver) {
  if (sequence != received_) {
    send_copies();  // The peer's first datagrams may have been lost too.
    if (sequence > received_ && !is_abandoned_)
      early_.try_emplace(sequence, packets.begin(), packets.end());
    return;
  }
  const auto hand_over = [&](const packet_header& header, std::span<const std::byte> payload) {
    if (header.kind == own_kind) [[unlikely]] {
      return on_signal(static_cast<signal>(header.variant), payload);
    }
    has_heard_ = true;
    receiver.receive(*this, header, payload);
  };
  for_each_packet(packets, hand_over);
  for (++received_; !early_.empty() && early_.begin()->first == received_; ++received_) {
    for_each_packet(early_.extract(early_.begin()).mapped(), hand_over);
  }
}

}  // namespace mpixx::detail
