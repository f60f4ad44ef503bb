// Loads libfabric, chooses a provider, and reads completions.
//
// A provider's descriptor takes the lowest free number, and cannot be moved. So this file occupies
// closed standard streams before a provider starts, connects to a peer, or accepts one.
#include "mpixx/core/net/endpoint.hpp"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/base/system/shared_library.hpp"
#include "mpixx/core/boot/wire/channel.hpp"
#include "mpixx/core/boot/wire/network.hpp"
#include "mpixx/core/net/datagram.hpp"
#include "mpixx/core/net/provider_call.hpp"

namespace mpixx::detail {
namespace {

constexpr std::uint32_t api_version = FI_VERSION(1, 15);

/// A provider that runs into a limit often reports something else, such as having no device.
std::string limit_in_the_way() {
  constexpr std::size_t needed_to_start = 8;
  return limit_behind(has_spare_descriptors(needed_to_start) ? ENOMEM : EMFILE);
}

constinit shared_library libfabric{"libfabric.so.1", RTLD_NOW | RTLD_LOCAL,
                                   "this job needs libfabric",
                                   "add the folder that holds libfabric.so.1 to LD_LIBRARY_PATH"};

/// Gives one of the few functions that are not inline in libfabric's headers.
#define FABRIC(name) MPIXX_FUNCTION_OF(libfabric, fi_##name)

fabric_owner<fi_info> make_hints() {
  // tcp would fill 16 MiB with room for tagged messages that are unexpected, as ours never are.
  ::setenv("FI_TCP_MAX_RX_SIZE", "512", 0);
  fabric_owner<fi_info> hints{FABRIC(dupinfo)(nullptr)};
  if (!hints) throw std::bad_alloc{};
  hints->caps = FI_MSG | FI_TAGGED;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->ep_attr->max_msg_size = sizeof(datagram_storage);
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  return hints;
}

std::optional<sockaddr_in> ipv4_address(const fi_info& entry, const void* bytes, std::size_t size) {
  sockaddr_in address{};
  const bool of_sockets = entry.addr_format == FI_SOCKADDR_IN || entry.addr_format == FI_SOCKADDR;
  if (of_sockets && bytes != nullptr && size >= sizeof address)
    std::memcpy(&address, bytes, sizeof address);
  return address.sin_family == AF_INET ? std::optional{address} : std::nullopt;
}

/// A provider lists an entry for each interface, and the first may lead to no other host.
const fi_info* on_best_interface(const fi_info* first) {
  std::map<in_addr_t, const fi_info*> entries;
  for (const fi_info* each = first; each != nullptr; each = each->next) {
    const auto address = ipv4_address(*each, each->src_addr, each->src_addrlen);
    if (address && std::strcmp(each->fabric_attr->prov_name, first->fabric_attr->prov_name) == 0) {
      entries.emplace(address->sin_addr.s_addr, each);
    }
  }
  if (entries.size() < 2) return first;
  for (const in_addr wanted : outward_addresses()) {
    if (const auto found = entries.find(wanted.s_addr); found != entries.end())
      return found->second;
  }
  return first;
}

/// libfabric lists the best provider first, and FI_PROVIDER narrows its list.
fabric_owner<fi_info> choose_provider() {
  occupy_closed_streams();
  const fabric_owner<fi_info> hints = make_hints();
  fi_info* found = nullptr;
  if (const int result = FABRIC(getinfo)(api_version, nullptr, nullptr, 0, hints.get(), &found);
      result != 0) {
    const char* chosen = std::getenv("FI_PROVIDER");
    fail(errc::other,
         "libfabric has no provider of reliable datagrams here: {} (FI_PROVIDER is {})\n"
         "  `fi_info -t FI_EP_RDM` lists those that it has{}",
         FABRIC(strerror)(-result), chosen != nullptr ? chosen : "not set", limit_in_the_way());
  }
  const fabric_owner<fi_info> all{found};
  if (found->ep_attr->protocol == FI_PROTO_RXD) {
    fail(errc::other,
         "libfabric's {} provider is not supported: it can lose messages, hang and crash\n"
         "  set FI_PROVIDER=tcp, with a libfabric that has the tcp provider",
         found->fabric_attr->prov_name);
  }
  fabric_owner<fi_info> chosen{FABRIC(dupinfo)(on_best_interface(found))};
  if (!chosen) throw std::bad_alloc{};
  return chosen;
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

void fabric_closer::operator()(fi_info* info) const noexcept { FABRIC(freeinfo)(info); }

endpoint::endpoint() : endpoint{choose_provider()} {}

endpoint::endpoint(fabric_owner<fi_info> info) : info_{std::move(info)} {
  check(FABRIC(fabric)(info_->fabric_attr, into{fabric_}, nullptr), "fi_fabric");
  check(fi_domain(fabric_.get(), info_.get(), into{domain_}, nullptr), "fi_domain");
  fi_av_attr address_table{};
  address_table.type = info_->domain_attr->av_type;
  check(fi_av_open(domain_.get(), &address_table, into{addresses_}, nullptr), "fi_av_open");
  open_completion_queue();
  check(fi_endpoint(domain_.get(), info_.get(), into{endpoint_}, nullptr), "fi_endpoint");
  check(fi_ep_bind(get(), &addresses_->fid, 0), "fi_ep_bind");
  check(fi_ep_bind(get(), &completions_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  check(fi_enable(get()), "fi_enable");
}

// Host and device endpoints talk to each other, so they must have one protocol.
std::unique_ptr<endpoint> endpoint::twin_for_devices() const {
  const fabric_owner<fi_info> hints = make_hints();
  hints->caps |= FI_HMEM;
  hints->domain_attr->mr_mode |= FI_MR_HMEM;
  fabric_owner<fi_info> all;
  if (FABRIC(getinfo)(api_version, nullptr, nullptr, 0, hints.get(), into{all}) != 0)
    return nullptr;
  const auto identity = [](const fi_info& info) {
    const auto text = [](const char* name) {
      return std::string_view{name != nullptr ? name : ""};
    };
    return std::tuple{text(info.fabric_attr->prov_name), text(info.fabric_attr->name),
                      text(info.domain_attr->name), info.ep_attr->protocol, info.addr_format};
  };
  for (const fi_info* each = all.get(); each != nullptr; each = each->next) {
    if (identity(*each) != identity(*info_)) continue;
    fabric_owner<fi_info> chosen{FABRIC(dupinfo)(each)};
    if (!chosen) throw std::bad_alloc{};
    return std::make_unique<endpoint>(std::move(chosen));
  }
  return nullptr;
}

// Some providers, such as shm, have no descriptor to sleep on.
void endpoint::open_completion_queue() {
  fi_cq_attr attributes{};
  attributes.format = FI_CQ_FORMAT_MSG;
  attributes.wait_obj = FI_WAIT_FD;
  if (fi_cq_open(domain_.get(), &attributes, into{completions_}, nullptr) != 0)
    completions_.reset();
  if (completions_ && fi_control(&completions_->fid, FI_GETWAIT, &wait_descriptor_) == 0) return;
  wait_descriptor_ = -1;
  attributes.wait_obj = FI_WAIT_NONE;
  check(fi_cq_open(domain_.get(), &attributes, into{completions_}, nullptr), "fi_cq_open");
}

void endpoint::check(ssize_t result, std::string_view call) const {
  if (result < 0) {
    fail(errc::other, "libfabric's {} provider failed in {}: {}{}{}", info_->fabric_attr->prov_name,
         call, FABRIC(strerror)(static_cast<int>(-result)), limit_in_the_way(),
         result == -FI_ENOMEM ? describe_locked_memory_limit() : "");
  }
}

bool endpoint::taken(ssize_t result, std::string_view call) const {
  if (result == -FI_EAGAIN) return false;
  if (!ignoring_failures_) check(result, call);
  return true;
}

std::string endpoint::own_address() const {
  std::size_t size = 256;
  std::string address(size, '\0');
  check(fi_getname(&endpoint_->fid, address.data(), &size), "fi_getname");
  address.resize(size);
  return address;
}

std::optional<sockaddr_in> endpoint::as_socket_address(std::string_view address) const {
  if (!runs_on_tcp_) return std::nullopt;
  return ipv4_address(*info_, address.data(), address.size());
}

fi_addr_t endpoint::resolve(std::string_view address) {
  occupy_closed_streams();
  fi_addr_t resolved = FI_ADDR_NOTAVAIL;
  const int inserted = fi_av_insert(addresses_.get(), address.data(), 1, &resolved, 0, nullptr);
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
  const int mode = info_->domain_attr->mr_mode;
  if ((mode & FI_MR_LOCAL) == 0 && !device) return {};
  const iovec range{const_cast<std::byte*>(memory.data()), memory.size()};
  fi_mr_attr attributes{};
  attributes.mr_iov = &range;
  attributes.iov_count = 1;
  attributes.access = access;
  attributes.requested_key = ++last_key_;
  attributes.iface = device ? FI_HMEM_CUDA : FI_HMEM_SYSTEM;
  attributes.device.cuda = device.value_or(0);
  fabric_owner<fid_mr> region;
  check(fi_mr_regattr(domain_.get(), &attributes, 0, into{region}), "fi_mr_regattr");
  if ((mode & FI_MR_ENDPOINT) != 0) {
    check(fi_mr_bind(region.get(), &endpoint_->fid, 0), "fi_mr_bind");
    check(fi_mr_enable(region.get()), "fi_mr_enable");
  }
  return registration{std::move(region)};
}

void endpoint::cancel(std::unique_ptr<posting> receive) {
  fi_cancel(&endpoint_->fid, cancelled_.emplace_back(std::move(receive))->context());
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
  if (fi_cq_readerr(completions_.get(), &failure, 0) <= 0 || ignoring_failures_) return;
  const auto has_failed = [&](const auto& each) { return each->context() == failure.op_context; };
  if (std::erase_if(cancelled_, has_failed) != 0) return;
  auto* const failed = static_cast<posting*>(static_cast<fi_context2*>(failure.op_context));
  if (failure.err == FI_ETRUNC && failed != nullptr && failed->overrun()) return;
  fail(errc::proc_aborted, "a transfer failed in libfabric's {} provider: {} ({})",
       info_->fabric_attr->prov_name, FABRIC(strerror)(failure.err),
       fi_cq_strerror(completions_.get(), failure.prov_errno, failure.err_data, nullptr, 0));
}

bool endpoint::has_pending_event() const {
  return wait_descriptor_ >= 0 && await_socket(wait_descriptor_, POLLIN, {});
}

bool endpoint::prepare_to_sleep(wake_sources& sources) {
  if (wait_descriptor_ < 0) {
    sources.longest = std::min(sources.longest, std::chrono::microseconds{200});
    return true;
  }
  // fi_cxi(7) leaves a race between fi_trywait and the wait open, and asks for short waits.
  // psm3's descriptor does not fire.
  if (const std::string_view name = info_->fabric_attr->prov_name;
      name == "cxi" || name == "psm3") {
    sources.longest =
        std::min<std::chrono::microseconds>(sources.longest, std::chrono::milliseconds{10});
  }
  (sources.network < 0 ? sources.network : sources.device_network) = wait_descriptor_;
  fid* awaited = &completions_->fid;
  return call_provider(fi_trywait, fabric_.get(), &awaited, 1) == FI_SUCCESS;
}

}  // namespace mpixx::detail
