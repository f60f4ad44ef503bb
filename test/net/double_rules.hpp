// What libfabric's test double demands of memory, by fi_mr(3) and NVIDIA's rules for GPUDirect
// RDMA.
#pragma once

#include <dlfcn.h>
#include <rdma/fi_domain.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "test/net/double_providers.hpp"

namespace fabric_double {

/// A key holds its region's address, so that an origin can turn an address into tcp's offset.
inline constexpr int address_bits = 48;

inline void require(bool holds, const char* complaint) {
  if (holds) return;
  std::fprintf(stderr, "libfabric test double: %s\n", complaint);
  std::abort();
}

/// What a network card sees at an address of the CUDA driver's double.
struct device_memory {
  void* bytes = nullptr;
  std::uint64_t id = 0;
  int device = 0;
  bool synchronised =
      false;  ///< It has CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, which only cuMemAlloc's can.
};

inline std::optional<device_memory> device_memory_at(const void* address) {
  void* const driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return std::nullopt;
  const auto look = reinterpret_cast<void* (*)(const void*, std::uint64_t*, int*, bool*)>(
      ::dlsym(driver, "double_device_memory"));
  device_memory found;
  found.bytes = look(address, &found.id, &found.device, &found.synchronised);
  return found.bytes != nullptr ? std::optional{found} : std::nullopt;
}

struct region : fid_mr {
  const ::fid* domain;
  std::uintptr_t start, end;
  std::uint64_t access;
  std::uint64_t allocation;  ///< 0 for host memory.
  int uses = 0;
  bool bound = false;
  bool enabled = false;
  fid_mr* real = nullptr;  ///< This is tcp's, if peers may use the region.
};

/// The library has one thread in libfabric at a time, and so do the tests that read these.
struct double_state {
  std::set<const fid*> domains_with_hmem;
  std::set<region*> regions;
  std::map<void*, region*> posted;  ///< By context.
  std::map<std::string, long> counts;
  int modes = 0;  ///< These are the open domain's.
  decltype(fi_ops_mr::regattr) register_really = nullptr;
  bool refuses_devices = false;
  bool refuses_hosts = false;  ///< Beyond the size of a datagram.
};

inline double_state& state = *new double_state;

/// A network card pins pages when they are registered, and for writing if it is to receive.
inline bool has_pages(std::uintptr_t start, std::uintptr_t end, bool writable) {
  std::ifstream mappings{"/proc/self/maps"};
  for (std::string line; start < end && std::getline(mappings, line);) {
    char* rest = nullptr;
    const std::uintptr_t first = std::strtoull(line.c_str(), &rest, 16);
    const std::uintptr_t last = std::strtoull(rest + 1, &rest, 16);
    if (first <= start && start < last && (!writable || rest[2] == 'w')) start = last;
  }
  return start >= end;
}

inline int close_region(fid* closed) {
  auto* const old = reinterpret_cast<region*>(closed);
  require(old->uses == 0, "a region was closed while a transfer uses it");
  if (old->allocation != 0) --state.counts["device regions"];
  if (old->real != nullptr) {
    fi_close(&old->real->fid);
    --state.counts["remote regions"];
  }
  state.regions.erase(old);
  delete old;
  return 0;
}

inline int register_region(fid* domain, const fi_mr_attr* asked, std::uint64_t /*flags*/,
                           fid_mr** made) {
  require(asked->iov_count == 1, "a region has one range");
  const auto memory = device_memory_at(asked->mr_iov->iov_base);
  const auto start = reinterpret_cast<std::uintptr_t>(asked->mr_iov->iov_base);
  const std::uintptr_t end = start + asked->mr_iov->iov_len;
  require(asked->iface == (memory ? FI_HMEM_CUDA : FI_HMEM_SYSTEM), "a region has the wrong iface");
  if (memory) {
    require(state.domains_with_hmem.contains(domain), "device memory needs FI_HMEM");
    require(asked->device.cuda == memory->device, "a region names the wrong device");
    require(memory->synchronised, "device memory needs CU_POINTER_ATTRIBUTE_SYNC_MEMOPS");
    for (const region* each : state.regions) {
      require(each->allocation == 0 || each->allocation == memory->id || each->end <= start ||
                  end <= each->start,
              "freed device memory is still registered where new memory is");
    }
    ++state.counts["device registrations"];
    if (state.refuses_devices) return -FI_ENOMEM;
    ++state.counts["device regions"];
  } else {
    require(has_pages(start, end, (asked->access & (FI_RECV | FI_READ | FI_REMOTE_WRITE)) != 0),
            "a region's pages cannot be pinned");
    const bool refused = state.refuses_hosts && end - start > 128 << 10;
    ++state.counts[refused ? "refused registrations" : "host registrations"];
    if (refused) return -FI_ENOMEM;
  }
  static fi_ops operations = [] {
    fi_ops table{};
    table.size = sizeof table;
    table.close = close_region;
    table.bind = [](fid* own, fid* port, std::uint64_t /*flags*/) {
      require(port->fclass == FI_CLASS_EP, "a region was bound to what is no endpoint");
      require((state.modes & FI_MR_ENDPOINT) != 0, "a region was bound without FI_MR_ENDPOINT");
      reinterpret_cast<region*>(own)->bound = true;
      return 0;
    };
    table.control = [](fid* own, int command, void* /*argument*/) {
      auto* const asked = reinterpret_cast<region*>(own);
      require(command == FI_ENABLE && asked->bound, "a region is bound, and then enabled");
      asked->enabled = true;
      if (asked->real != nullptr) asked->key = fi_mr_key(asked->real);
      return 0;
    };
    return table;
  }();
  auto* const added = new region{{}, domain, start, end, asked->access, memory ? memory->id : 0};
  added->fid.ops = &operations;
  added->mem_desc = added;
  added->enabled = (state.modes & FI_MR_ENDPOINT) == 0;
  added->key = FI_KEY_NOTAVAIL;
  if ((asked->access & (FI_REMOTE_READ | FI_REMOTE_WRITE)) != 0) {
    fi_mr_attr plain = *asked;
    plain.requested_key =
        std::uint64_t(++state.counts["remote registrations"] % 30000) << address_bits | start;
    require(state.register_really(domain, &plain, 0, &added->real) == 0, "tcp refused a region");
    ++state.counts["remote regions"];
    if (added->enabled) added->key = fi_mr_key(added->real);
  }
  *made = *state.regions.insert(added).first;
  return 0;
}

/// Checks a transfer's memory, and gives the address at which the host reaches it.
inline void* reach(const fid* domain, const void* address, std::size_t size, void* descriptor,
                   std::uint64_t access) {
  auto* const used = static_cast<region*>(descriptor);
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  if (used == nullptr && (state.modes & FI_MR_LOCAL) == 0 && !device_memory_at(address)) {
    return const_cast<void*>(address);
  }
  require(state.regions.contains(used), "a transfer has no valid descriptor");
  require(used->enabled, "a region has not been enabled");
  require(used->domain == domain, "a descriptor belongs to another domain");
  require(used->start <= start && start + size <= used->end, "a transfer overruns its region");
  require((used->access & access) == access, "a region does not allow this access");
  const auto memory = device_memory_at(address);
  require(used->allocation == (memory ? memory->id : 0), "a region is for memory that was freed");
  if (!memory) return const_cast<void*>(address);
  ++state.counts[access == FI_SEND ? "device sends" : "device receives"];
  return memory->bytes;
}

/// Gives the offset by which tcp names a peer's memory.
inline std::uint64_t offset_of(std::uint64_t address, std::uint64_t key) {
  require(key != FI_KEY_NOTAVAIL, "a key was taken before its region was enabled");
  return (state.modes & FI_MR_VIRT_ADDR) != 0 ? address - key % (1ULL << address_bits) : address;
}

/// With FI_CONTEXT2 the provider owns the context's block until the completion.
inline constexpr char in_contexts = 0x5a;

inline ssize_t note_posted(ssize_t result, void* context, void* descriptor) {
  if (result != 0) return result;
  require(state.posted.emplace(context, static_cast<region*>(descriptor)).second,
          "a context is in use");
  if (descriptor != nullptr) ++static_cast<region*>(descriptor)->uses;
  std::memset(context, in_contexts, sizeof(fi_context2));
  return 0;
}

inline void note_completed(void* context) {
  const auto ended = state.posted.extract(context);
  if (!ended) return;
  if (ended.mapped() != nullptr) --ended.mapped()->uses;
  const std::string_view block{static_cast<const char*>(context), sizeof(fi_context2)};
  require(block.find_first_not_of(in_contexts) == std::string_view::npos, "a context was changed");
}

}  // namespace fabric_double
