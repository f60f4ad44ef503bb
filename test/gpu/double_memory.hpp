// The memory of the driver's test double. The host faults on a device address: the bytes are in a
// memory file, which only the double has mapped, at another address.
#pragma once

#include <cuda.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

namespace driver_double {

/// For what NVIDIA leaves undefined, and what would kill a kernel.
inline void require(bool holds, const char* complaint) {
  if (holds) return;
  std::fprintf(stderr, "CUDA test double: %s\n", complaint);
  std::abort();
}

enum class origin : std::uint8_t { device, pool, managed, pinned, imported };

/// What a CUipcMemHandle holds.
struct ipc_name {
  pid_t process;
  int file;
  ino_t inode;  ///< In another PID namespace, `process` may name some other process.
  std::uint64_t id, start, size;
};

inline ino_t inode_of(int file) {
  struct stat facts{};
  return ::fstat(file, &facts) == 0 ? facts.st_ino : 0;
}

/// The work in a stream up to some moment.
struct stream_mark {
  CUstream stream = nullptr;
  std::uint64_t steps = 0;
};

struct allocation {
  origin source;
  CUcontext context;
  int device;
  std::uint64_t start, size, id;
  std::byte* bytes;
  int file;
  ipc_name imported{};
  bool synchronised = false;  ///< CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
  std::vector<stream_mark>
      early_calls{};  ///< Synchronous calls that returned before they were done.
};

class address_space {
 public:
  /// `file` holds the bytes of another process's allocation.
  allocation& add(origin source, CUcontext context, int device, std::size_t size, int file = -1) {
    const bool fresh = file < 0;
    if (fresh) file = ::memfd_create("device", MFD_CLOEXEC);
    require(file >= 0 && ::ftruncate(file, static_cast<off_t>(size)) == 0, "no memory file");
    void* const bytes = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(bytes != MAP_FAILED, "cannot map a memory file");
    if (fresh) std::memset(bytes, 0xcd, size);
    const std::uint64_t start =
        source == origin::pinned ? reinterpret_cast<std::uint64_t>(bytes) : forbidden_range(size);
    return live_[start] = {
               source, context, device, start, size, ++made_, static_cast<std::byte*>(bytes), file};
  }

  void remove(const allocation& old) {
    ::munmap(old.bytes, old.size);
    ::close(old.file);
    if (old.source != origin::pinned) freed_.emplace(old.size, old.start);
    live_.erase(std::uint64_t{old.start});
  }

  allocation* at(std::uint64_t address) {
    auto after = live_.upper_bound(address);
    if (after == live_.begin()) return nullptr;
    allocation& found = (--after)->second;
    return address - found.start < found.size ? &found : nullptr;
  }

  template <class Predicate>
  allocation* find(Predicate wanted) {
    const auto found =
        std::ranges::find_if(live_, [&](const auto& each) { return wanted(each.second); });
    return found != live_.end() ? &found->second : nullptr;
  }

 private:
  /// A freed address is reused at once. Managed memory faults too, as it does on some devices
  /// while any kernel runs.
  std::uint64_t forbidden_range(std::size_t size) {
    if (const auto after = freed_.upper_bound(size);
        after != freed_.begin() && std::prev(after)->first == size) {
      return freed_.extract(std::prev(after)).mapped();
    }
    void* const range = ::mmap(nullptr, size + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(range != MAP_FAILED, "no address space");
    return reinterpret_cast<std::uint64_t>(range);
  }

  std::map<std::uint64_t, allocation> live_;
  std::multimap<std::size_t, std::uint64_t> freed_;
  std::uint64_t made_ = 0;
};

}  // namespace driver_double
