// Finds the arena's file, and allocates from it.
#include "mpixx/core/shm/arena.hpp"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <bitset>
#include <cerrno>
#include <mutex>
#include <optional>
#include <tuple>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/boot/wire/channel.hpp"
#include "mpixx/core/shm/arena_handoff.hpp"
#include "mpixx/core/shm/free_ranges.hpp"
#include "mpixx/core/transport/contact.hpp"

namespace mpixx::detail {
namespace {

struct alignas(128) arena_header {
  std::atomic<bool>
      is_changing;  ///< The holder of the `range_lock` may have changed `ranges` in part.
  std::atomic<std::size_t> members;
  free_ranges ranges;  ///< Offsets here count from the end of the first mapping.
};

/// Guards an arena's free ranges. It is a record lock on the file, since the kernel frees that when
/// its holder dies. Such a lock belongs to a process, so threads need a mutex too.
class range_lock {
 public:
  range_lock(const descriptor& file, arena_header& header) noexcept
      : file_{file.get()}, header_{header} {
    set(F_WRLCK);
    // Pairs with the store in the destructor.
    if (header.is_changing.exchange(true)) header.ranges.forget_gaps();
  }
  range_lock(const range_lock&) = delete;
  range_lock& operator=(const range_lock&) = delete;
  ~range_lock() {
    header_.is_changing = false;
    set(F_UNLCK);
  }

 private:
  // The kernel may lack memory for a moment, or take two processes' threads for a deadlock.
  void set(short type) const noexcept {
    struct flock whole{.l_type = type, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
    while (::fcntl(file_, F_SETLKW, &whole) != 0 &&
           (errno == EINTR || errno == ENOLCK || errno == EDEADLK)) {
      ::sched_yield();
    }
  }

  static inline constinit std::mutex threads;
  std::scoped_lock<std::mutex> held_{threads};
  int file_;
  arena_header& header_;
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

/// Gives 0 for a descriptor that is closed.
std::uint64_t inode_of(const descriptor& file) noexcept {
  struct stat status{};
  return ::fstat(file.get(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

arena::arena(job& processes, std::size_t common_bytes) {
  const std::size_t start_bytes = whole_pages(sizeof(arena_header) + common_bytes);
  std::optional<arena_handoff> handoff;
  if (descriptor given = processes.take_machine_memory()) {
    file_ = std::make_shared<descriptor>(std::move(given));
  } else if (processes.local_ranks().size() == 1) {
    file_ = std::make_shared<descriptor>(make_machine_memory());
  } else {
    file_ = handoff.emplace(processes).file();
  }
  inode_ = inode_of(*file_);
  extend_to(start_bytes);
  make_room_for_mappings(start_bytes);
  start_ = map(0, start_bytes);
  const bool is_last = ++start_.at<arena_header>(0).members == processes.local_ranks().size();
  if (handoff) std::move(*handoff).leave(is_last);
}

arena::arena(const contact& owner)
    : file_{std::make_shared<descriptor>(::open(
          text("/proc/{}/fd/{}", owner.pid, owner.arena_descriptor).c_str(), O_RDWR | O_CLOEXEC))} {
  if (!*file_) {
    fail_system(text("share memory with process {} (MPIXX_TRANSPORT=ofi needs none)", owner.pid));
  }
  start_ = map(0, owner.arena_start_bytes);
}

bool arena::is_still_open() const noexcept { return inode_of(*file_) == inode_; }

void arena::describe(contact& own) const {
  own.arena_descriptor = file_->get();
  own.arena_inode = inode_;
  own.arena_start_bytes = start_.size();
}

std::byte* arena::common() const noexcept { return start_.data() + sizeof(arena_header); }

std::size_t arena::members() const noexcept { return start_.at<arena_header>(0).members; }

void arena::extend_to(std::uint64_t end) const {
  // `ulimit -f` applies to this file too, and the kernel would enforce it with SIGXFSZ. The soft
  // limit is meant for the program's own files, so it is lifted only for a moment.
  static constinit std::mutex lifting;
  const std::scoped_lock held{lifting};
  rlimit before{};
  ::getrlimit(RLIMIT_FSIZE, &before);
  const bool lifted = end > before.rlim_cur && raise_soft_limit(RLIMIT_FSIZE, end);
  errno = EFBIG;
  // Unlike ftruncate, this never shrinks a file that another rank has just extended further.
  const bool done =
      end <= before.rlim_max &&
      TEMP_FAILURE_RETRY(::fallocate(file_->get(), 0, static_cast<off_t>(end - 1), 1)) == 0;
  const int problem = errno;
  if (lifted) ::setrlimit(RLIMIT_FSIZE, &before);
  errno = problem;
  if (!done) fail_system(text("extend this machine's shared memory to {} KiB", end >> 10));
}

std::uint64_t arena::allocate(std::size_t bytes) const {
  check_fits_in_memory(bytes);
  bytes = whole_pages(bytes);
  auto& header = start_.at<arena_header>(0);
  const std::uint64_t offset = [&] {
    const range_lock held{*file_, header};
    return start_.size() + header.ranges.take(bytes);
  }();
  try {
    extend_to(offset + bytes);
  } catch (...) {
    free(offset, bytes);
    throw;
  }
  return offset;
}

mapping arena::map(std::uint64_t offset, std::size_t bytes) const {
  bytes = whole_pages(bytes);
  void* address = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_->get(),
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
  if (::mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file_->get(),
             static_cast<off_t>(offset)) == MAP_FAILED) {
    fail_system(text("map {} bytes of shared memory", bytes));
  }
  return aligned;
}

bool arena::discard(std::uint64_t offset, std::size_t bytes) const noexcept {
  return TEMP_FAILURE_RETRY(::fallocate(file_->get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                        static_cast<off_t>(offset), static_cast<off_t>(bytes))) ==
         0;
}

void arena::free(std::uint64_t offset, std::size_t bytes) const noexcept {
  bytes = whole_pages(bytes);
  // A range that kept its contents could not pass for a fresh one.
  if (!discard(offset, bytes)) return;
  auto& header = start_.at<arena_header>(0);
  const range_lock held{*file_, header};
  header.ranges.give_back(offset - start_.size(), bytes);
}

shared_range::shared_range(const arena& memory, std::uint64_t offset, mapping mapped) noexcept
    : memory_{memory}, offset_{offset}, mapped_{std::move(mapped)} {
  ++mapped_.at<std::atomic<int>>(0);
}

shared_range::~shared_range() {
  if (--mapped_.at<std::atomic<int>>(0) == 0) memory_.free(offset_, mapped_.size());
}

// A kernel without NUMA, or a container that forbids the call, leaves the pages where they fall.
void prefer_own_numa_domain(const mapping& range) noexcept {
  std::bitset<1024> domains;
  unsigned domain = 0;
  if (::syscall(SYS_getcpu, nullptr, &domain, nullptr) != 0 || domain >= domains.size()) return;
  domains[domain] = true;
  // The kernel reads one bit fewer than it is told.
  ::syscall(SYS_mbind, range.data(), range.size(), MPOL_PREFERRED, &domains, domains.size() + 1, 0);
}

}  // namespace mpixx::detail
