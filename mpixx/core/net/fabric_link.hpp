// The link to a process over libfabric: packets in datagrams, and bulk data in tagged messages.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <vector>

#include "mpixx/core/base/queue.hpp"
#include "mpixx/core/net/address_record.hpp"
#include "mpixx/core/net/datagram.hpp"
#include "mpixx/core/net/device_port.hpp"
#include "mpixx/core/net/endpoint.hpp"
#include "mpixx/core/net/fabric_rdma.hpp"
#include "mpixx/core/net/faults/hindrance.hpp"
#include "mpixx/core/net/faults/path_watch.hpp"
#include "mpixx/core/net/faults/tcp_sockets.hpp"
#include "mpixx/core/net/link_transfer.hpp"
#include "mpixx/core/net/send_bursts.hpp"
#include "mpixx/core/net/tag_source.hpp"

namespace mpixx::detail {

class fabric_link;
class bulk_receive;
class outgoing_datagram;

/// What the links of one endpoint have in common.
struct fabric_setup {
  fabric_setup(process_id self, provider chosen, bool survives);
  ~fabric_setup();

  // These act on the host endpoint and on the device endpoint.
  bool poll() {
    const bool any = devices.get() != nullptr && devices.get()->poll();
    return port.poll() || any;
  }
  bool prepare_to_sleep(wake_sources& sources);
  void ignore_failures(bool ignoring) noexcept;

  /// Takes a link's end for the cause of the stray errors before and after it.
  void note_abandoned();

  endpoint port;
  device_port devices{port};
  std::unique_ptr<fabric_rdma> rdma = fabric_rdma::open(port);
  process_id self;
  std::uint64_t key;
  std::string own_record;  ///< This process's address record, packed.
  tag_source tags;
  std::uint64_t polls = 0;
  std::vector<fabric_link*> unflushed;   ///< Links with something that the provider has not taken.
  std::vector<fabric_link*> unanswered;  ///< These keep copies; see `repeat_if_unanswered`.
  std::vector<outgoing_datagram*> spare;
  std::vector<std::unique_ptr<outgoing_datagram>> datagrams;

  // The rest serves a job that survives the loss of ranks.
  bool survives;
  std::size_t longest_datagram;
  std::size_t stranded = 0;  ///< The provider has so many datagrams of abandoned links.
  std::vector<fabric_link*> newly_connected;  ///< These have yet to `find_connection`.
  held_error stray_error;                     ///< This is one that names no link.
  held_error::clock::time_point strays_excused_until;
  std::exception_ptr fatal;  ///< This arose where it could not be thrown, and ends the job.
};

/// The endpoint through which some memory moves, and its registration there.
struct bulk_memory {
  endpoint& port;
  registration region;
  std::shared_ptr<const void> on_device{};  ///< See `stream_hold::mark_of_provider`.
};

class fabric_link final : public link {
 public:
  /// The link has no room for a packet until `locate` has given it an address.
  fabric_link(fabric_setup& setup, process_id other);
  ~fabric_link() override;
  void locate(const address_record& record);
  [[nodiscard]] bool is_located() const noexcept { return address_ != FI_ADDR_NOTAVAIL; }
  [[nodiscard]] fi_addr_t address() const noexcept { return address_; }

  std::byte* reserve(std::size_t bytes) override;
  void commit(const packet_header& header, std::size_t bytes, bool may_batch) override;
  remote_key expose(std::span<std::byte> to, bool on_device, bulk_transfer& transfer) override;
  void revoke(const bulk_transfer& transfer) noexcept override;
  bool can_write_from_device(std::span<const std::byte> from) override;
  write_result write(std::span<const std::byte> from, bool on_device,
                     std::span<const std::byte> key, bulk_transfer& transfer) override;
  [[nodiscard]] traffic_counts traffic() const noexcept override { return {sent_, received_}; }
  [[nodiscard]] bool may_be_gone() const noexcept override { return !has_sent_ && !has_heard_; }
  void abandon() noexcept override;

  /// If packets have passed since either end last did this, tells the other end that this one may
  /// exit, and asks it to confirm that it has them all.
  void announce_exit();
  /// Says whether the exit notice has been confirmed, or need not be, and this end has sent the
  /// confirmations that it owes.
  bool has_settled();

  /// Throws if the network no longer leads to the peer (see `path_watch`), or if no death has
  /// explained an error in time.
  void review(int& budget);
  /// Says whether the job may go on after a provider's error. If so, the link posts nothing more,
  /// and waits to be abandoned.
  bool tolerate(const error& problem);
  /// Says whether the job may go on after a datagram has failed, which may yet be repeated.
  bool tolerate_loss(const error& problem) { return keeps_copies_ || tolerate(problem); }
  [[nodiscard]] bool is_abandoned() const noexcept { return is_abandoned_; }
  /// Learns which socket the tcp provider uses for the peer, and tells the peer.
  void find_connection(const near_port_table& ports);
  /// Says whether the provider may have memory of the program, which `abandon` must get back.
  [[nodiscard]] bool may_lend_memory() const noexcept {
    return !setup_.survives || connection_ || !setup_.port.hides_connections();
  }

  /// Posts the first datagram again if the peer has long been silent, since both ends' may have
  /// been lost. Gives the time for the next call, or nothing once the peer has been heard.
  std::optional<retry_pace::clock::time_point> repeat_if_unanswered(
      retry_pace::clock::time_point now);

  /// Posts a transfer after what already waits.
  void post(link_transfer& transfer);
  /// Gives the time before which `flush` will post nothing.
  [[nodiscard]] retry_pace::clock::time_point next_try() const noexcept { return pace_.next_try(); }
  /// Posts what waits, and says whether all of it went. If so, the link counts as flushed.
  bool flush();
  /// Hands over a datagram's packets, after those of all earlier ones.
  void receive(std::uint64_t sequence, std::span<const std::byte> packets,
               packet_receiver& receiver);

 private:
  friend class bulk_receive;
  friend class link_transfer;
  friend class outgoing_datagram;

  /// The variants of the link's own packets. The first datagram each way begins with an address
  /// record, or over tcp with an answer if its sender has had the other's.
  enum class signal : std::uint8_t { address, answer, exit_notice, confirmation, port };
  static constexpr std::uint8_t own_kind = packet_header::transport_kind;

  void send_signal(signal what, std::string_view payload = {});
  void on_signal(signal what, std::span<const std::byte> payload);
  void on_first_signal(signal what, std::string_view record);
  std::optional<bulk_memory> register_for_bulk(std::span<const std::byte> memory, bool on_device,
                                               std::uint64_t access);
  void seal();
  bool post_waiting();
  void list_as_unflushed();
  void drop_waiting();
  void keep_copy(std::span<const std::byte> datagram);
  void send_copies();
  void drop_unposted_copies();
  void note_far_port(std::string_view number);
  [[nodiscard]] bool provider_holds_memory() const noexcept;

  fabric_setup& setup_;
  fi_addr_t address_ = FI_ADDR_NOTAVAIL;
  std::string host_address_;  ///< The device endpoint needs this, to resolve it for itself.
  std::uint64_t key_ = 0;
  std::optional<path_watch> watch_;
  outgoing_datagram* open_ = nullptr;
  queue<fabric_send> waiting_;
  int datagrams_in_use_ = 0;
  bool listed_ = false;
  // These two say whether the engine's packets have passed since either end's last exit notice.
  bool has_sent_ = false;
  bool has_heard_ = false;
  bool may_miss_confirmation_ = false;  ///< The other end may exit without hearing us.
  int confirmations_due_ = 0;
  std::chrono::steady_clock::time_point last_exit_notice_;  ///< Either end may have sent it.
  send_bursts<> bursts_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
  std::map<std::uint64_t, std::vector<std::byte>> early_;
  std::map<const bulk_transfer*, bulk_receive*> exposed_;
  link_transfer* transfers_ = nullptr;  ///< This is the first of a list.
  retry_pace pace_;
  held_error fault_;
  bool is_abandoned_ = false;
  std::optional<socket_address> peer_socket_;  ///< The peer's tcp provider listens there.
  std::optional<tcp_connection> connection_;
  /// tcp reuses its record of a connection that has ended without clearing it. When two ranks
  /// connect to each other at once, it may then close the good connection and keep the other, and
  /// what either has posted is lost. So what is posted before the peer's first datagram is posted
  /// once more after it, unless that is an answer.
  bool keeps_copies_;
  std::vector<std::vector<std::byte>> copies_;
  retry_pace::clock::time_point first_copied_;
  retry_pace::clock::time_point next_repeat_;
};

}  // namespace mpixx::detail
