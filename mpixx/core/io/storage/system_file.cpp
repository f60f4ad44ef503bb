// The system calls on files.
#include "mpixx/core/io/storage/system_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/instruments.hpp"
#include "mpixx/core/io/storage/file_system_error.hpp"
#include "mpixx/core/io/storage/mount_table.hpp"

namespace mpixx::detail {
namespace {

/// A longer write is split, so that the disk can start on it while the rest is copied.
constexpr std::size_t write_back_piece = std::size_t{16} << 20;
constexpr std::size_t temporary_size = std::size_t{1} << 20;
constexpr std::int64_t page_size = 4096;

/// Programs written for ROMIO choose a driver with a prefix. mpixx has one driver, and ignores it.
std::string_view without_prefix(std::string_view name) noexcept {
  for (const std::string_view prefix : {"ufs:", "nfs:", "xfs:", "lustre:", "gpfs:"}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name;
}

std::string absolute_path(std::string_view name) {
  const std::string_view path = without_prefix(name);
  if (path.empty()) fail(errc::bad_file, "the file's name is empty");
  std::error_code problem;
  std::string found = std::filesystem::absolute(path, problem);
  if (problem) throw file_system_error{problem.value(), "find", name};
  return found;
}

template <class Call>
auto uninterrupted(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

/// Whether a transfer's result may mean that the kernel cannot pin the memory, as with a driver's.
/// O_DIRECT then gives EFAULT. SMB's client, without a lease, moves only what comes before such a
/// page, and so may give 0. Part of the data is then moved through a copy, which tells for certain.
bool may_need_copy(ssize_t moved, client_cache cache) noexcept {
  if (moved == 0) return cache == client_cache::never_shrinking;
  return moved < 0 && errno == EFAULT && cache != client_cache::coherent;
}

/// A direct read also starts on a page, as a cached one does. Linux 6.1's NFS server answers with
/// wrong data if a read starts elsewhere in a hole of a tmpfs file.
ssize_t read_some(int file, std::int64_t offset, std::span<std::byte> to, client_cache cache,
                  bool direct) {
  const std::int64_t skipped = direct ? offset % page_size : 0;
  if (skipped == 0) {
    const ssize_t got = ::pread(file, to.data(), to.size(), offset);
    if (!may_need_copy(got, cache)) return got;
  }
  std::vector<std::byte> copy(std::min(skipped + to.size(), temporary_size));
  const ssize_t got = ::pread(file, copy.data(), copy.size(), offset - skipped);
  if (got <= skipped) return std::min<ssize_t>(got, 0);
  std::copy(copy.begin() + skipped, copy.begin() + got, to.begin());
  return got - skipped;
}

ssize_t write_some(int file, std::int64_t offset, std::span<const std::byte> from,
                   client_cache cache) {
  const ssize_t put = ::pwrite(file, from.data(), from.size(), offset);
  if (!may_need_copy(put, cache)) return put;
  from = from.first(std::min(from.size(), temporary_size));
  const std::vector<std::byte> copy{from.begin(), from.end()};
  return ::pwrite(file, copy.data(), copy.size(), offset);
}

/// Runs an F_OFD_ lock command, and returns the lock type that the kernel answers with, or -1.
/// Unlike a process's lock, an OFD lock survives the closing of another descriptor of the file.
int control_lock(int file, int command, int type, std::int64_t first, std::int64_t end) noexcept {
  struct flock range{};
  range.l_type = static_cast<short>(type);
  range.l_whence = SEEK_SET;
  range.l_start = first;
  range.l_len = end - first;
  return uninterrupted([&] { return ::fcntl(file, command, &range); }) == 0 ? range.l_type : -1;
}

}  // namespace

void system_file::refuse(int error_number, std::string_view action) const {
  throw file_system_error{error_number, action, name_};
}

int system_file::call_on_path(const std::function<int()>& call) {
  if (path_.empty()) path_ = absolute_path(name_);
  const bool cached = refresh_names(path_);
  const int result = uninterrupted(call);
  if (result >= 0 || errno != ENOENT || !cached) return result;
  refresh_names(path_, lookup::thorough);
  return uninterrupted(call);
}

// Drops a cached "no such file". A client always passes an exclusive creation to the server, and
// forgets the name when that fails. It succeeds only if the ranks do not name the same file.
void system_file::drop_cached_absence() const noexcept {
  if (descriptor{::open(path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0)}) {
    ::unlink(path_.c_str());
  }
}

void system_file::require_sharing_between_hosts() const {
  struct stat facts{};
  if (::fstat(descriptor_.get(), &facts) != 0) refuse(errno, "open");
  std::ifstream mounts{"/proc/self/mountinfo"};
  if (const auto mount = single_client_mount(mounts, facts.st_dev)) {
    fail(errc::unsupported_operation,
         "cannot open \"{}\" for writing on several hosts: its mount ({}) assumes one client, so "
         "data would be lost\n  use another file system or mount, or open the file on one host",
         name_, *mount);
  }
}

void system_file::open(int flags, unsigned permissions, sharing others) {
  const auto open_path = [&] { return ::open(path_.c_str(), flags | O_CLOEXEC, permissions); };
  int number = call_on_path(open_path);
  if (number < 0 && errno == ENOENT && others == sharing::certain) {
    if (refresh_names(path_)) drop_cached_absence();
    number = uninterrupted(open_path);
  }
  descriptor_ = descriptor{number};
  if (!descriptor_) refuse(errno, "open");
  access_mode_ = flags & O_ACCMODE;
  struct stat facts{};
  if (::fstat(descriptor_.get(), &facts) != 0) refuse(errno, "open");
  if (S_ISDIR(facts.st_mode)) refuse(EISDIR, "open");
  regular_ = S_ISREG(facts.st_mode);
  if (regular_) cache_ = mount_cache_ = cache_of(descriptor_.get());
  // SMB's client keeps a file open for seconds after its close, and meanwhile still reads it after
  // another client has deleted it. It closes at once a file on which any lock call was made.
  // The query locks its byte for a moment, so it asks about one that holds no data.
  if (cache_ == client_cache::never_shrinking) static_cast<void>(sees_lock(INT64_MAX - 1));
  if (access_mode_ != O_RDONLY && others != sharing::none) bypass_cache();
  // A client's own check on opening trusts time stamps, and a mount may have turned it off.
  flush_cache();
  if (others == sharing::none) cache_ = client_cache::coherent;
}

// A file system may report a failed write only when the file is closed.
void system_file::close() {
  write_back_.stop();
  try {
    if (sync_on_close_ && changed_) {
      synchronise();
    } else if (access_mode_ != O_RDONLY) {
      // The program may go on to use the file without MPI.
      flush_cache();
      raise_late_error();
    }
  } catch (...) {
    descriptor_ = {};
    throw;
  }
  if (::close(descriptor_.release()) != 0 && errno != EINTR) refuse(errno, "close");
}

void system_file::remove() {
  if (call_on_path([&] { return ::unlink(path_.c_str()); }) != 0) refuse(errno, "delete");
}

void system_file::notice_removal() const {
  if (cache_ != client_cache::coherent) refresh_names(path_);
}

std::int64_t system_file::size() const {
  const int freshness = cache_ == client_cache::coherent ? 0 : AT_STATX_FORCE_SYNC;
  struct statx facts{};
  // Asking for the time makes a client send its cached writes first.
  if (::statx(descriptor_.get(), "", AT_EMPTY_PATH | freshness, STATX_SIZE | STATX_MTIME, &facts) !=
      0) {
    refuse(errno, "find the size of");
  }
  const auto size = static_cast<std::int64_t>(facts.stx_size);
  if (cache_ != client_cache::never_shrinking) return size;
  return size_by_reading(text("/proc/self/fd/{}", descriptor_.get()), size);
}

// The NFS client ignores a change to the size that it has cached, so that size must be fresh.
void system_file::resize(std::int64_t size) {
  if (size > this->size()) check_size_limit(size);
  changed_ = true;
  if (uninterrupted([&] { return ::ftruncate(descriptor_.get(), size); }) != 0) {
    refuse(errno, "resize");
  }
}

void system_file::preallocate(std::int64_t size) {
  if (size == 0) return;
  if (size > this->size()) {
    check_size_limit(size);
    // An SMB client would not grow a file that it still believes to be larger.
    if (cache_ == client_cache::never_shrinking) resize(size);
  }
  changed_ = true;
  if (uninterrupted([&] { return ::fallocate(descriptor_.get(), 0, 0, size); }) == 0) return;
  if (errno != EOPNOTSUPP) refuse(errno, "allocate space for");
  fill_with_zeros(size);
}

// posix_fallocate would write one byte to each block, and wait for a server each time.
void system_file::fill_with_zeros(std::int64_t size) {
  struct stat facts{};
  if (::fstat(descriptor_.get(), &facts) != 0) refuse(errno, "find the size of");
  const bool fills_holes = access_mode_ == O_RDWR && facts.st_blocks * 512 < facts.st_size;
  std::vector<std::byte> piece;
  for (std::int64_t offset = fills_holes ? 0 : facts.st_size; offset < size;) {
    piece.assign(std::min<std::size_t>(size - offset, temporary_size), std::byte{});
    if (offset < facts.st_size) static_cast<void>(read(offset, piece));
    write(offset, piece);
    offset += std::ssize(piece);
  }
}

std::size_t system_file::read(std::int64_t offset, std::span<std::byte> to) {
  std::size_t done = 0;
  bool trusts_end = cache_ == client_cache::coherent;
  while (done < to.size()) {
    const std::int64_t next = offset + static_cast<std::int64_t>(done);
    const bool direct = bypasses_;
    const ssize_t got = uninterrupted(
        [&] { return read_some(descriptor_.get(), next, to.subspan(done), mount_cache_, direct); });
    if (got < 0) refuse(errno, "read");
    // A client may end a read at the size that it has cached, which may be stale.
    if (got == 0 && (std::exchange(trusts_end, true) || size() <= next)) break;
    done += got;
  }
  instruments.file_reads.add_atomically(1);
  instruments.file_bytes_read.add_atomically(done);
  return done;
}

// After a short write, the next call gives the reason.
void system_file::write(std::int64_t offset, std::span<const std::byte> from) {
  check_size_limit(offset + std::ssize(from), from.size());
  for (std::span rest = from; !rest.empty();) {
    const bool direct = bypasses_;
    const bool writes_back = sync_on_close_ && regular_ && !direct;
    const std::span piece =
        writes_back ? rest.first(std::min(rest.size(), write_back_piece)) : rest;
    const ssize_t put =
        uninterrupted([&] { return write_some(descriptor_.get(), offset, piece, mount_cache_); });
    if (put <= 0) {
      const int problem = put < 0 ? errno : EIO;
      changed_ = true;
      refuse(problem, "write to");
    }
    if (writes_back) write_back_.note(descriptor_.get(), offset, offset + put);
    offset += put;
    rest = rest.subspan(put);
  }
  count_write(from.size());
}

void system_file::count_write(std::size_t bytes) noexcept {
  changed_.store(true, std::memory_order_relaxed);
  instruments.file_writes.add_atomically(1);
  instruments.file_bytes_written.add_atomically(bytes);
}

// Past the limit, the kernel would end the process with SIGXFSZ. A small write trusts the limit
// that was last read, because asking again would slow it.
void system_file::check_size_limit(std::int64_t end, std::size_t bytes) {
  if (!regular_ || (bytes < page_size && end <= size_limit_)) return;
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  const auto most = static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, INT64_MAX));
  size_limit_.store(most, std::memory_order_relaxed);
  if (end > most) refuse(EFBIG, text("pass the limit of {} bytes in", most));
}

void system_file::synchronise() {
  write_back_.stop();
  changed_ = false;
  // EINVAL is from a device that has nothing to synchronise.
  if (access_mode_ != O_RDONLY && uninterrupted([&] { return ::fsync(descriptor_.get()); }) != 0 &&
      errno != EINVAL) {
    refuse(errno, "synchronise");
  }
  if (access_mode_ == O_RDONLY) bypass_cache();
  flush_cache();
  raise_late_error();
}

// A cache that stays in use stops reading ahead, because a page on its way cannot be dropped.
void system_file::bypass_cache() noexcept {
  if (!uses_client_cache()) return;
  const int file = descriptor_.get();
  bypasses_ = cache_ == client_cache::bypassable && ::fcntl(file, F_SETFL, O_DIRECT) == 0;
  if (!bypasses_) ::posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
}

void system_file::flush_cache() noexcept {
  if (cache_ == client_cache::coherent) return;
  const int file = descriptor_.get();
  if (!bypasses_) {
    // Closing any descriptor flushes the client's buffers, and does not wait for the server's disk.
    const int copy = ::fcntl(file, F_DUPFD_CLOEXEC, 0);
    if ((copy >= 0 ? ::close(copy) : ::fsync(file)) != 0 && errno != EINTR) late_error_ = errno;
  }
  struct statx facts{};
  ::statx(file, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &facts);
  ::posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
}

void system_file::raise_late_error() {
  if (const int problem = late_error_.exchange(0)) refuse(problem, "write to");
}

void system_file::lock(direction way, std::int64_t first, std::int64_t end) const {
  const bool shared = way == direction::read && access_mode_ != O_WRONLY;
  if (control_lock(descriptor_.get(), F_OFD_SETLKW, shared ? F_RDLCK : F_WRLCK, first, end) < 0) {
    refuse(errno, "lock, as atomic mode needs,");
  }
}

bool system_file::try_lock(std::int64_t byte) const noexcept {
  const int type = access_mode_ == O_RDONLY ? F_RDLCK : F_WRLCK;
  return control_lock(descriptor_.get(), F_OFD_SETLK, type, byte, byte + 1) >= 0;
}

bool system_file::sees_lock(std::int64_t byte) const noexcept {
  const int held = control_lock(descriptor_.get(), F_OFD_GETLK, F_WRLCK, byte, byte + 1);
  return held == F_RDLCK || held == F_WRLCK;
}

void system_file::unlock(std::int64_t first, std::int64_t end) const noexcept {
  control_lock(descriptor_.get(), F_OFD_SETLK, F_UNLCK, first, end);
}

}  // namespace mpixx::detail
