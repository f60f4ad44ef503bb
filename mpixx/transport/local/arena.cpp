// Makes the arena's file, passes it around, and allocates from it.
#include "mpixx/transport/local/arena.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "mpixx/base/fail.hpp"
#include "mpixx/boot/job.hpp"
#include "mpixx/transport/contact.hpp"
#include "mpixx/transport/local/unix_socket.hpp"

namespace mpixx::detail {
namespace {

constexpr std::string_view server_key = "arena";

struct alignas(128) arena_header {
  std::atomic<std::uint64_t> allocated;  ///< Bytes after the first mapping.
};

std::size_t whole_pages(std::size_t bytes) noexcept {
  const auto page = static_cast<std::size_t>(::getpagesize());
  return std::max(page, (bytes + page - 1) / page * page);
}

/// The kernel would grant a sparse file of any size, and kill the job when it is touched.
void check_fits_in_memory(std::size_t bytes) {
  struct sysinfo machine{};
  ::sysinfo(&machine);
  const std::uint64_t total = (machine.totalram + machine.totalswap) * machine.mem_unit;
  if (bytes > total) {
    fail(errc::no_mem, "cannot allocate {} bytes: this machine has {}", bytes, total);
  }
}

}  // namespace

arena::arena(job& processes, std::size_t common_bytes) {
  const std::size_t start_bytes = whole_pages(sizeof(arena_header) + common_bytes);
  const auto local = processes.local_ranks();
  const bool first = local.front() == processes.rank();
  std::optional<descriptor_server> server;
  if (first) {
    file_ = descriptor{::memfd_create("mpixx", MFD_CLOEXEC)};
    if (!file_) fail_system("make shared memory");
    extend_to(start_bytes);
    if (local.size() > 1) {
      server.emplace();
      processes.publish(server_key, {server->name().data(), server->name().size()});
    }
  }
  processes.barrier();
  if (server) server->serve(file_, static_cast<int>(local.size()) - 1);
  if (!first) {
    socket_name name{};
    processes.look_up(local.front(), server_key).copy(name.data(), name.size());
    file_ = fetch_descriptor(name);
  }
  start_ = map(0, start_bytes);
}

arena::arena(const contact& owner)
    : file_{::open(text("/proc/{}/fd/{}", owner.pid, owner.arena_descriptor).c_str(),
                   O_RDWR | O_CLOEXEC)} {
  if (!file_) {
    fail_system(text("share memory with process {} (MPIXX_TRANSPORT=ofi needs none)", owner.pid));
  }
  start_ = map(0, owner.arena_start_bytes);
}

void arena::describe(contact& own) const {
  struct stat status{};
  if (::fstat(file_.get(), &status) != 0) fail_system("identify shared memory");
  own.arena_descriptor = file_.get();
  own.arena_inode = status.st_ino;
  own.arena_start_bytes = start_.size();
}

std::byte* arena::common() const noexcept { return start_.data() + sizeof(arena_header); }

// Unlike ftruncate, this never shrinks a file that another rank has just extended further.
void arena::extend_to(std::uint64_t end) const {
  if (TEMP_FAILURE_RETRY(::fallocate(file_.get(), 0, static_cast<off_t>(end - 1), 1)) != 0) {
    fail_system("extend shared memory");
  }
}

std::uint64_t arena::allocate(std::size_t bytes) const {
  check_fits_in_memory(bytes);
  bytes = whole_pages(bytes);
  const std::uint64_t offset = start_.size() + start_.at<arena_header>(0).allocated.fetch_add(
                                                   bytes, std::memory_order_relaxed);
  extend_to(offset + bytes);
  return offset;
}

mapping arena::map(std::uint64_t offset, std::size_t bytes) const {
  bytes = whole_pages(bytes);
  void* address = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(),
                         static_cast<off_t>(offset));
  if (address == MAP_FAILED) fail_system(text("map {} bytes of shared memory", bytes));
  return mapping{{static_cast<std::byte*>(address), bytes}};
}

mapping arena::map(std::uint64_t offset, std::size_t bytes, std::size_t alignment) const {
  if (alignment == whole_pages(1)) return map(offset, bytes);
  bytes = whole_pages(bytes);
  std::size_t room = bytes + alignment;
  void* const reserved = ::mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED) fail_system(text("reserve {} bytes of addresses", room));
  void* address = reserved;
  auto* const start = static_cast<std::byte*>(std::align(alignment, bytes, address, room));
  const mapping unused_before{{static_cast<std::byte*>(reserved), start}};
  const mapping unused_after{{start + bytes, room - bytes}};
  mapping aligned{{start, bytes}};
  if (::mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file_.get(),
             static_cast<off_t>(offset)) == MAP_FAILED) {
    fail_system(text("map {} bytes of shared memory", bytes));
  }
  return aligned;
}

void arena::free(std::uint64_t offset, std::size_t bytes) const noexcept {
  ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              static_cast<off_t>(whole_pages(bytes)));
}

void blank(const mapping& range) noexcept {
  if (range.size() == 0) return;
  std::ignore = ::mmap(range.data(), range.size(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
}

}  // namespace mpixx::detail
