// Opens an endpoint, registers memory, and reads completions.
//
// A provider's descriptor takes the lowest free number, and cannot be moved. So this file occupies
// closed standard streams before a provider starts, connects to a peer, or accepts one.
#include "mpixx/core/net/endpoint.hpp"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/wire/channel.hpp"
#include "mpixx/core/net/address_record.hpp"
#include "mpixx/core/net/provider_call.hpp"

namespace mpixx::detail {
namespace {

constexpr const char* cleanup_variable = "FI_AV_REMOVE_CLEANUP";

/// An address travels without the zeros at its end.
std::array<char, longest_address> padded(std::string_view address) noexcept {
  std::array<char, longest_address> whole{};
  address.copy(whole.data(), whole.size());
  return whole;
}

/// Lets a C call fill in an owner, as C++23's std::out_ptr does.
template <class Object>
class into {
 public:
  explicit into(fabric_owner<Object>& owner) noexcept : owner_{owner} {}
  into(const into&) = delete;
  into& operator=(const into&) = delete;
  ~into() { owner_.reset(raw_); }

  operator Object**() noexcept { return &raw_; }  // NOLINT(google-explicit-constructor)

 private:
  fabric_owner<Object>& owner_;
  Object* raw_ = nullptr;
};

}  // namespace

endpoint::endpoint(provider chosen) : provider_{std::move(chosen)} {
  check(provider_.library.fabric(info_->fabric_attr, into{fabric_}, nullptr), "fi_fabric");
  check(fi_domain(fabric_.get(), info_, into{domain_}, nullptr), "fi_domain");
  fi_av_attr address_table{};
  address_table.type = info_->domain_attr->av_type;
  check(fi_av_open(domain_.get(), &address_table, into{addresses_}, nullptr), "fi_av_open");
  open_completion_queue();
  check(fi_endpoint(domain_.get(), info_, into{endpoint_}, nullptr), "fi_endpoint");
  check(fi_ep_bind(get(), &addresses_->fid, 0), "fi_ep_bind");
  check(fi_ep_bind(get(), &completions_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  check(fi_enable(get()), "fi_enable");
}

// Some providers, such as shm, have no descriptor to sleep on. That of psm3 fires only while a
// thread is in fi_wait, and ucx has one but no fi_trywait.
void endpoint::open_completion_queue() {
  fi_cq_attr attributes{};
  attributes.format = FI_CQ_FORMAT_MSG;
  attributes.wait_obj = FI_WAIT_FD;
  if (provider_.name() == "psm3" ||
      fi_cq_open(domain_.get(), &attributes, into{completions_}, nullptr) != 0) {
    completions_.reset();
  }
  fid* awaited = completions_ ? &completions_->fid : nullptr;
  if (awaited != nullptr && fi_control(awaited, FI_GETWAIT, &wait_descriptor_) == 0 &&
      fi_trywait(fabric_.get(), &awaited, 1) != -FI_ENOSYS) {
    return;
  }
  wait_descriptor_ = -1;
  attributes.wait_obj = FI_WAIT_NONE;
  check(fi_cq_open(domain_.get(), &attributes, into{completions_}, nullptr), "fi_cq_open");
}

void endpoint::check(ssize_t result, std::string_view call) const {
  if (result < 0) {
    fail(errc::other, "libfabric's {} provider failed in {}: {}{}{}{}",
         info_->fabric_attr->prov_name, call, provider_.library.strerror(static_cast<int>(-result)),
         limit_in_the_way(), result == -FI_ENOMEM ? describe_locked_memory_limit() : "",
         is_software(provider_.name()) ? "" : "\n  FI_PROVIDER=tcp runs the job without the card");
  }
}

bool endpoint::taken(ssize_t result, std::string_view call) const {
  if (result == -FI_EAGAIN) return false;
  if (!ignoring_failures_) check(result, call);
  return true;
}

std::string endpoint::own_address() const {
  std::size_t size = longest_address;
  std::string address(size, '\0');
  check(fi_getname(&endpoint_->fid, address.data(), &size), "fi_getname");
  address.resize(size);
  return address;
}

std::optional<socket_address> endpoint::as_socket_address(std::string_view address) const {
  if (!runs_on_tcp_) return std::nullopt;
  return ip_address_in(*info_, padded(address).data(), longest_address);
}

fi_addr_t endpoint::resolve(std::string_view address) {
  occupy_closed_streams();
  fi_addr_t resolved = FI_ADDR_NOTAVAIL;
  const int inserted =
      fi_av_insert(addresses_.get(), padded(address).data(), 1, &resolved, 0, nullptr);
  check(inserted == 0 ? -FI_EADDRNOTAVAIL : inserted, "fi_av_insert");
  return resolved;
}

fi_addr_t endpoint::resolve_once(const std::string& address) {
  const auto found = resolved_.find(address);
  return found != resolved_.end() ? found->second : resolved_[address] = resolve(address);
}

// Device memory is registered even where that is optional, to learn whether the provider takes it.
registration endpoint::register_memory(std::span<const std::byte> memory, std::optional<int> device,
                                       std::uint64_t access) {
  if (!has_mode(FI_MR_LOCAL) && !device && (access & FI_REMOTE_READ) == 0) return {};
  const iovec range{const_cast<std::byte*>(memory.data()), memory.size()};
  fi_mr_attr attributes{};
  attributes.mr_iov = &range;
  attributes.iov_count = 1;
  attributes.access = access;
  const std::size_t key_bits = 8 * info_->domain_attr->mr_key_size;
  attributes.requested_key = ++last_key_ & (key_bits < 64 ? (1ULL << key_bits) - 1 : INT64_MAX);
  attributes.iface = device ? FI_HMEM_CUDA : FI_HMEM_SYSTEM;
  attributes.device.cuda = device.value_or(0);
  fabric_owner<fid_mr> region;
  check(fi_mr_regattr(domain_.get(), &attributes, 0, into{region}), "fi_mr_regattr");
  if (has_mode(FI_MR_ENDPOINT)) {
    check(fi_mr_bind(region.get(), &endpoint_->fid, 0), "fi_mr_bind");
    check(fi_mr_enable(region.get()), "fi_mr_enable");
  }
  return registration{std::move(region)};
}

// ofi_rxm loops for ever if a connection ends while a segmented message is half received.
void endpoint::prepare_for_deaths() noexcept {
  ::setenv(cleanup_variable, "1", 1);
  ::setenv("FI_OFI_RXM_SAR_LIMIT", "0", 1);
}

// For other providers fi_av(3) leaves open what removing an address does to its transfers.
bool endpoint::disconnect(fi_addr_t peer) noexcept {
  return runs_on_rxm() && environment_value(cleanup_variable) == "1" &&
         fi_av_remove(addresses_.get(), &peer, 1, 0) == 0;
}

// While this thread spins, only another can close a stream, and no check could exclude that race.
void endpoint::prepare_to_accept(bool is_spinning) noexcept {
  constexpr unsigned spins_between_checks = 32;
  if (runs_on_tcp_ && (!is_spinning || ++spins_ % spins_between_checks == 0)) {
    occupy_closed_streams();
  }
}

bool endpoint::poll() {
  std::array<fi_cq_msg_entry, 16> entries;
  const ssize_t count =
      call_provider(fi_cq_read, completions_.get(), entries.data(), entries.size());
  if (count == -FI_EAGAIN) return false;
  if (count == -FI_EAVAIL) {
    read_failure();
    return true;
  }
  check(count, "fi_cq_read");
  for (const fi_cq_msg_entry& entry : std::span{entries}.first(count)) {
    static_cast<posting*>(static_cast<fi_context2*>(entry.op_context))->completed(entry.len);
  }
  return true;
}

void endpoint::read_failure() {
  fi_cq_err_entry failure{};
  if (fi_cq_readerr(completions_.get(), &failure, 0) <= 0) return;
  const error problem{
      errc::proc_aborted,
      text("a transfer failed in libfabric's {} provider: {} ({})", info_->fabric_attr->prov_name,
           provider_.library.strerror(failure.err),
           fi_cq_strerror(completions_.get(), failure.prov_errno, failure.err_data, nullptr, 0))};
  auto* const owner = static_cast<posting*>(static_cast<fi_context2*>(failure.op_context));
  const bool goes_on = owner != nullptr ? owner->failed(failure.err, problem)
                                        : on_stray_error && on_stray_error(problem);
  if (!goes_on && !ignoring_failures_) throw error{problem};
}

bool endpoint::has_pending_event() const {
  return wait_descriptor_ >= 0 && await_socket(wait_descriptor_, POLLIN, {});
}

bool endpoint::prepare_to_sleep(wake_sources& sources, bool is_transferring) {
  if (wait_descriptor_ < 0) {
    sources.longest = std::min(sources.longest, std::chrono::microseconds{200});
    // Such a provider moves data only while it is polled.
    if (is_transferring) ::sched_yield();
    return !is_transferring;
  }
  // fi_cxi(7) leaves a race between fi_trywait and the wait open, and asks for short waits.
  if (provider_.name() == "cxi") {
    sources.longest =
        std::min<std::chrono::microseconds>(sources.longest, std::chrono::milliseconds{10});
  }
  (sources.network < 0 ? sources.network : sources.device_network) = wait_descriptor_;
  fid* awaited = &completions_->fid;
  return call_provider(fi_trywait, fabric_.get(), &awaited, 1) == FI_SUCCESS;
}

}  // namespace mpixx::detail
