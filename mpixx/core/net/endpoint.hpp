// A reliable datagram endpoint of libfabric.
#pragma once

#include <netinet/in.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/net/provider.hpp"
#include "mpixx/core/transport/link.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {

/// Memory that the provider may use. It is empty where the provider needs no registration.
/// Copies share it.
class registration {
 public:
  registration() = default;
  explicit registration(fabric_owner<fid_mr> region) : region_{std::move(region)} {}

  explicit operator bool() const noexcept { return region_ != nullptr; }
  [[nodiscard]] void* descriptor() const noexcept {
    return region_ ? fi_mr_desc(region_.get()) : nullptr;
  }
  /// Gives the key of memory that is registered for peers.
  [[nodiscard]] std::uint64_t key() const noexcept { return fi_mr_key(region_.get()); }

 private:
  std::shared_ptr<fid_mr> region_;
};

/// The context of something posted to an endpoint. The provider owns the block until completion.
class posting : public fi_context2 {
 public:
  posting() noexcept : fi_context2{} {}
  posting(const posting&) = delete;
  posting& operator=(const posting&) = delete;
  virtual ~posting() = default;

  /// `bytes` counts only for a receive.
  virtual void completed(std::size_t bytes) = 0;
  /// This is called in place of `completed` for a provider's error, whose number is `code`. It says
  /// whether the job may go on.
  virtual bool failed(int /*code*/, const error& /*problem*/) { return false; }
  void* context() noexcept { return static_cast<fi_context2*>(this); }
};

/// A send that keeps its place in line while the provider answers -FI_EAGAIN.
class fabric_send : public posting {
 public:
  virtual bool try_post() = 0;
  /// This is called for a send that leaves its line without having been posted.
  virtual void dropped() {}

  fabric_send* next = nullptr;
};

class endpoint {
 public:
  explicit endpoint(provider chosen);

  [[nodiscard]] const provider& chosen() const noexcept { return provider_; }
  [[nodiscard]] fid_ep* get() const noexcept { return endpoint_.get(); }
  [[nodiscard]] std::size_t largest_inject() const noexcept { return info_->tx_attr->inject_size; }
  [[nodiscard]] std::size_t largest_message() const noexcept {
    return info_->ep_attr->max_msg_size;
  }
  [[nodiscard]] bool has_mode(int bit) const noexcept {
    return (info_->domain_attr->mr_mode & bit) != 0;
  }

  [[nodiscard]] std::string own_address() const;
  /// Gives a peer's socket address, if the provider runs on the kernel's TCP.
  [[nodiscard]] std::optional<socket_address> as_socket_address(std::string_view address) const;
  fi_addr_t resolve(std::string_view address);
  /// Resolves an address and remembers the result, so that the provider never gets it twice.
  fi_addr_t resolve_once(const std::string& address);
  /// Registers host memory, or that of a CUDA device. Memory that is only sent may be read-only.
  registration register_memory(std::span<const std::byte> memory, std::optional<int> device = {},
                               std::uint64_t access = FI_SEND | FI_RECV);

  /// Says whether a post was taken: false for -FI_EAGAIN. Any other failure throws.
  bool taken(ssize_t result, std::string_view call) const;
  /// Makes a receive fail, unless a message has matched it.
  void cancel(posting& receive) noexcept { fi_cancel(&endpoint_->fid, receive.context()); }
  /// Makes ofi_rxm close a connection in `disconnect`, and send no message in segments. This must
  /// precede the start of libfabric.
  static void prepare_for_deaths() noexcept;
  [[nodiscard]] bool runs_on_rxm() const noexcept {
    return info_->ep_attr->protocol == FI_PROTO_RXM;
  }
  /// Closes the connection to a peer, if the provider has a call for that, and says whether it did.
  /// The provider then uses no more of what was posted for the peer, but may not give it back.
  bool disconnect(fi_addr_t peer) noexcept;
  /// Says whether a connection can be closed only through its socket. See tcp_sockets.hpp.
  [[nodiscard]] bool hides_connections() const noexcept { return runs_on_tcp_ && !runs_on_rxm(); }
  /// Comes before a poll that may accept a new peer. `is_spinning` says that the calling thread
  /// has run none of the program's code since its last poll.
  void prepare_to_accept(bool is_spinning) noexcept;
  /// Runs the postings that have completed, and says whether there were any.
  bool poll();
  /// `is_transferring` says that something has been posted whose data has yet to move.
  bool prepare_to_sleep(wake_sources& sources, bool is_transferring);
  /// Says whether the provider signals that it has work. Some providers never do.
  [[nodiscard]] bool has_pending_event() const;
  /// While the job is ending, peers close their endpoints, which is then no fault.
  void ignore_failures(bool ignoring) noexcept { ignoring_failures_ = ignoring; }
  /// Drops what is posted. Memory and registrations must last until then.
  void close() noexcept { endpoint_.reset(); }

  /// This is told of an error that names no posting, and says whether the job may go on.
  std::function<bool(const error&)> on_stray_error;

 private:
  void check(ssize_t result, std::string_view call) const;
  void open_completion_queue();
  void read_failure();

  provider provider_;
  fi_info* info_ = provider_.entry.get();
  fabric_owner<fid_fabric> fabric_;
  fabric_owner<fid_domain> domain_;
  fabric_owner<fid_av> addresses_;
  fabric_owner<fid_cq> completions_;
  fabric_owner<fid_ep> endpoint_;
  std::map<std::string, fi_addr_t> resolved_;
  int wait_descriptor_ = -1;
  std::uint64_t last_key_ =
      random_word();  ///< With a random start, a stray access matches nothing.
  bool runs_on_tcp_ = provider_.name().starts_with("tcp");
  unsigned spins_ = 0;
  bool ignoring_failures_ = false;
};

}  // namespace mpixx::detail
