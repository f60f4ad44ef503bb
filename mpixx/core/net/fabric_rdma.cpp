// Registers both ends of an access, cuts it to the provider's limits, and posts it.
#include "mpixx/core/net/fabric_rdma.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_ext.h>
#include <rdma/fi_rma.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "mpixx/core/base/instruments.hpp"
#include "mpixx/core/base/memory/recycler.hpp"
#include "mpixx/core/net/fabric_link.hpp"
#include "mpixx/core/net/provider_call.hpp"

namespace mpixx::detail {
namespace {

/// With these flags, a completion says that the data is in the target's memory.
constexpr std::uint64_t when_delivered = FI_COMPLETION | FI_DELIVERY_COMPLETE;

/// This is indexed by `rdma_atomic::kind`.
constexpr std::array atomic_operations{FI_ATOMIC_READ, FI_ATOMIC_WRITE, FI_SUM,  FI_BAND,
                                       FI_BOR,         FI_BXOR,         FI_CSWAP};

/// Asks one of efa's options, which other providers do not know.
bool is_emulated(const endpoint& port, int option) {
  bool answer = false;
  std::size_t size = sizeof answer;
  return !port.chosen().is_rdma_forced &&
         fi_getopt(&port.get()->fid, FI_OPT_ENDPOINT, option, &answer, &size) == 0 && answer;
}

bool has_every_atomic(const endpoint& port) {
  if ((port.chosen().entry->caps & FI_ATOMIC) == 0) return false;
  for (const fi_datatype type : {FI_UINT32, FI_UINT64}) {
    for (const fi_op operation : atomic_operations) {
      std::size_t count = 0;
      const auto ask = operation == FI_CSWAP ? fi_compare_atomicvalid : fi_fetch_atomicvalid;
      if (ask(port.get(), type, operation, &count) != 0 || count == 0) return false;
    }
  }
  return !is_emulated(port, FI_OPT_EFA_EMULATED_ATOMICS);
}

/// Half of the limit on locked memory is left for datagrams, without which nothing could be sent.
std::size_t most_published(const endpoint& port) noexcept {
  rlimit locked{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_MEMLOCK, &locked);
  const bool is_limited = port.has_mode(FI_MR_ALLOCATED) && ::geteuid() != 0;
  return (is_limited ? locked.rlim_cur : RLIM_INFINITY) / 2;
}

/// Gives null if nothing can be posted for the link.
fabric_link* usable(link& path) noexcept {
  auto& own = static_cast<fabric_link&>(path);
  return own.is_located() && !own.is_abandoned() ? &own : nullptr;
}

}  // namespace

/// Short accesses go through these, which are registered once.
struct fabric_rdma::bounce_buffer {
  explicit bounce_buffer(endpoint& port)
      : region{port.register_memory(bytes, {}, FI_READ | FI_WRITE)} {}

  alignas(64) std::array<std::byte, longest_copied> bytes;
  registration region;
};

/// What the postings of one call share. It ends with the last of them.
class fabric_rdma::access final : public recycled {
 public:
  access(fabric_rdma& owner, fabric_link& path, bulk_transfer& done, std::size_t bytes,
         bounce_buffer* bounce, registration region = {})
      : port{owner.port_},
        path{path},
        descriptor{(bounce != nullptr ? bounce->region : region).descriptor()},
        owner_{owner},
        done_{done},
        bytes_{bytes},
        bounce_{bounce},
        region_{std::move(region)} {}

  const endpoint& port;
  fabric_link& path;
  void* descriptor;

 private:
  friend class access_part;

  fabric_rdma& owner_;
  bulk_transfer& done_;
  std::size_t bytes_;
  std::size_t moved_ = 0;
  std::size_t parts_ = 0;
  bounce_buffer* bounce_;
  registration region_;
  std::optional<moving_data> counted_{std::in_place};
};

class fabric_rdma::access_part : public link_transfer, public recycled {
 public:
  ~access_part() override {
    if (--whole_.parts_ != 0) return;
    if (whole_.bounce_ != nullptr) whole_.owner_.spare_.push_back(whole_.bounce_);
    delete &whole_;
  }

 protected:
  explicit access_part(access& whole) noexcept : link_transfer{whole.path}, whole_{whole} {
    ++whole.parts_;
  }

  notice count(std::size_t bytes) noexcept {
    whole_.moved_ += bytes;
    if (whole_.moved_ != whole_.bytes_) return {};
    whole_.counted_.reset();
    return {&whole_.done_, whole_.bytes_};
  }

  access& whole_;

 private:
  [[nodiscard]] bool uses_program_memory() const noexcept final {
    return whole_.bounce_ == nullptr;
  }
};

class fabric_rdma::run_posting final : public access_part {
 public:
  /// The provider uses `memory`, which is the run's own or a place in a bounce buffer.
  run_posting(access& whole, rdma_direction direction, std::uint64_t key, const rdma_run& run,
              std::byte* memory) noexcept
      : access_part{whole},
        is_read_{direction == rdma_direction::read},
        own_{run.local},
        local_{memory, run.size},
        remote_{run.remote, run.size, key} {}

 private:
  bool post() override {
    const fi_msg_rma message{&local_, &whole_.descriptor, 1, path_.address(), &remote_,
                             1,       context(),          0};
    fid_ep* const port = whole_.port.get();
    return is_read_ ? whole_.port.taken(call_provider(fi_readmsg, port, &message, FI_COMPLETION),
                                        "fi_readmsg")
                    : whole_.port.taken(call_provider(fi_writemsg, port, &message, when_delivered),
                                        "fi_writemsg");
  }

  notice conclude(bool has_succeeded, std::size_t /*bytes*/) override {
    if (has_succeeded) {
      (is_read_ ? instruments.rdma_reads : instruments.rdma_writes).add();
      if (is_read_ && own_ != local_.iov_base) std::memcpy(own_, local_.iov_base, local_.iov_len);
    }
    return count(local_.iov_len);
  }

  bool is_read_;
  std::byte* own_;
  iovec local_;
  fi_rma_iov remote_;
};

class fabric_rdma::atomic_posting final : public access_part {
 public:
  atomic_posting(access& whole, const rdma_atomic& atomic, std::byte* memory) noexcept
      : access_part{whole},
        atomic_{atomic},
        operand_{memory, 1},
        compared_{memory + 16, 1},
        result_{memory + 32, 1},
        remote_{atomic.target.address, 1, atomic.target.key} {
    std::memcpy(operand_.addr, atomic.operand.data(), atomic.width);
    std::memcpy(compared_.addr, atomic.compared.data(), atomic.width);
  }

 private:
  bool post() override {
    const fi_op operation = atomic_operations[static_cast<std::size_t>(atomic_.operation)];
    const fi_datatype type = atomic_.width == 4 ? FI_UINT32 : FI_UINT64;
    void** const descriptor = &whole_.descriptor;
    const fi_msg_atomic message{&operand_, descriptor, 1,         path_.address(), &remote_,
                                1,         type,       operation, context(),       0};
    fid_ep* const port = whole_.port.get();
    if (operation == FI_CSWAP) {
      return whole_.port.taken(
          call_provider(fi_compare_atomicmsg, port, &message, &compared_, descriptor, 1, &result_,
                        descriptor, 1, when_delivered),
          "fi_compare_atomicmsg");
    }
    return whole_.port.taken(
        call_provider(fi_fetch_atomicmsg, port, &message, &result_, descriptor, 1, when_delivered),
        "fi_fetch_atomicmsg");
  }

  notice conclude(bool has_succeeded, std::size_t /*bytes*/) override {
    if (has_succeeded) {
      instruments.rdma_atomics.add();
      std::memcpy(atomic_.before, result_.addr, atomic_.width);
    }
    return count(atomic_.width);
  }

  rdma_atomic atomic_;
  fi_ioc operand_, compared_, result_;
  fi_rma_ioc remote_;
};

std::unique_ptr<fabric_rdma> fabric_rdma::open(endpoint& port) {
  const bool serves = port.chosen().uses_rdma && !is_emulated(port, FI_OPT_EFA_EMULATED_READ) &&
                      !is_emulated(port, FI_OPT_EFA_EMULATED_WRITE);
  return serves ? std::make_unique<fabric_rdma>(port) : nullptr;
}

// A provider that asks for no local registration keeps its cache for its own tagged messages.
fabric_rdma::fabric_rdma(endpoint& port) : port_{port}, room_to_pin_{most_published(port)} {
  reads_messages = port.has_mode(FI_MR_LOCAL) || port.chosen().is_rdma_forced;
  has_atomics = has_every_atomic(port);
  // With one buffer, a short access can always start sooner or later.
  spare_.push_back(bounce_buffers_.emplace_back(std::make_unique<bounce_buffer>(port)).get());
}

fabric_rdma::~fabric_rdma() = default;

std::optional<remote_region> fabric_rdma::publish(const void* owner,
                                                  std::span<const std::byte> memory,
                                                  bool writable) try {
  const std::uint64_t rights = FI_REMOTE_READ | (writable ? FI_REMOTE_WRITE : 0);
  if (memory.size() > room_to_pin_) return std::nullopt;
  const registration region = port_.register_memory(memory, {}, rights);
  withdraw(owner);
  published_[owner] = {region, memory.size()};
  room_to_pin_ -= memory.size();
  const bool by_address = port_.has_mode(FI_MR_VIRT_ADDR);
  return remote_region{by_address ? reinterpret_cast<std::uintptr_t>(memory.data()) : 0,
                       region.key()};
} catch (const error&) {
  return std::nullopt;  // The limit on locked memory may have been reached.
}

void fabric_rdma::withdraw(const void* owner) noexcept {
  if (const auto gone = published_.extract(owner)) room_to_pin_ += gone.mapped().second;
}

fabric_rdma::bounce_buffer* fabric_rdma::take_bounce_buffer() try {
  if (spare_.empty()) {
    return bounce_buffers_.emplace_back(std::make_unique<bounce_buffer>(port_)).get();
  }
  bounce_buffer* const taken = spare_.back();
  spare_.pop_back();
  return taken;
} catch (const error&) {
  return nullptr;
}

bool fabric_rdma::transfer(link& path, rdma_direction direction, std::uint64_t key,
                           std::span<const rdma_run> runs, bulk_transfer& done) {
  fabric_link* const to = usable(path);
  if (to == nullptr) return false;
  std::size_t bytes = 0;
  std::byte* lowest = runs.front().local;
  std::byte* highest = lowest;
  for (const rdma_run& run : runs) {
    bytes += run.size;
    lowest = std::min(lowest, run.local);
    highest = std::max(highest, run.local + run.size);
  }

  if (bytes <= longest_copied) {
    bounce_buffer* const bounce = take_bounce_buffer();
    if (bounce == nullptr) return false;
    access& whole = *new access{*this, *to, done, bytes, bounce};
    for (std::byte* place = bounce->bytes.data(); const rdma_run& run : runs) {
      if (direction == rdma_direction::write) std::memcpy(place, run.local, run.size);
      to->post(*new run_posting{whole, direction, key, run, place});
      place += run.size;
    }
    return true;
  }

  // One registration covers all runs, and would pin what lies between them.
  constexpr std::size_t sparsest = 16;
  if (static_cast<std::size_t>(highest - lowest) / sparsest > bytes || !to->may_lend_memory())
    return false;
  registration region;
  try {
    region = port_.register_memory({lowest, highest}, {},
                                   direction == rdma_direction::read ? FI_READ : FI_WRITE);
  } catch (const error&) {
    return false;
  }
  access& whole = *new access{*this, *to, done, bytes, nullptr, std::move(region)};
  for (const rdma_run& run : runs) {
    for (std::size_t at = 0, size = 0; at < run.size; at += size) {
      size = std::min(run.size - at, port_.largest_message());
      const rdma_run piece{run.local + at, run.remote + at, size};
      to->post(*new run_posting{whole, direction, key, piece, piece.local});
    }
  }
  return true;
}

bool fabric_rdma::update(link& path, const rdma_atomic& atomic, bulk_transfer& done) {
  fabric_link* const to = usable(path);
  bounce_buffer* const bounce = to != nullptr ? take_bounce_buffer() : nullptr;
  if (bounce == nullptr) return false;
  access& whole = *new access{*this, *to, done, atomic.width, bounce};
  to->post(*new atomic_posting{whole, atomic, bounce->bytes.data()});
  return true;
}

}  // namespace mpixx::detail
