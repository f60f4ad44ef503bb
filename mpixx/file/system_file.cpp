// The system calls on files, and what their errors mean in MPI.
#include "mpixx/file/system_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "mpixx/base/fail.hpp"
#include "mpixx/base/instruments.hpp"

namespace mpixx::detail {
namespace {

errc class_of(int error_number) noexcept {
  switch (error_number) {
    case EACCES:
    case EPERM:
      return errc::access;
    case ENOENT:
      return errc::no_such_file;
    case EEXIST:
      return errc::file_exists;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
      return errc::bad_file;
    case EBUSY:
    case ETXTBSY:
      return errc::file_in_use;
    case ENOSPC:
      return errc::no_space;
    case EDQUOT:
      return errc::quota;
    case EROFS:
      return errc::read_only;
    default:
      return errc::io;
  }
}

/// Programs written for other libraries choose a driver in this way. One driver serves all here.
std::string_view without_prefix(std::string_view name) noexcept {
  for (const std::string_view prefix : {"ufs:", "nfs:", "xfs:", "lustre:", "gpfs:"}) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return name;
}

template <class Call>
auto uninterrupted(Call call) noexcept {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

}  // namespace

system_file::system_file(std::string_view name) : name_{name} {
  const std::string_view path = without_prefix(name);
  if (path.empty()) fail(errc::bad_file, "the file's name is empty");
  std::error_code problem;
  path_ = std::filesystem::absolute(path, problem);
  if (problem) refuse(problem.value(), "find");
}

void system_file::refuse(int error_number, std::string_view action) const {
  fail(class_of(error_number), "cannot {} \"{}\": {}", action, name_,
       std::generic_category().message(error_number));
}

void system_file::open(int flags, unsigned permissions) {
  const int number =
      uninterrupted([&] { return ::open(path_.c_str(), flags | O_CLOEXEC, permissions); });
  if (number < 0) refuse(errno, "open");
  descriptor_ = descriptor{number};
  struct stat facts{};
  if (::fstat(number, &facts) == 0 && S_ISDIR(facts.st_mode)) refuse(EISDIR, "open");
}

// A network file system may report a failed write only now.
void system_file::close() {
  if (::close(descriptor_.release()) != 0 && errno != EINTR) refuse(errno, "close");
}

void system_file::remove() const {
  if (::unlink(path_.c_str()) != 0) refuse(errno, "delete");
}

std::int64_t system_file::size() const {
  struct stat facts{};
  if (::fstat(descriptor_.get(), &facts) != 0) refuse(errno, "find the size of");
  return facts.st_size;
}

void system_file::resize(std::int64_t size) const {
  if (uninterrupted([&] { return ::ftruncate(descriptor_.get(), size); }) != 0) {
    refuse(errno, "resize");
  }
}

void system_file::preallocate(std::int64_t size) const {
  int result = size == 0 ? 0 : EINTR;
  while (result == EINTR) result = ::posix_fallocate(descriptor_.get(), 0, size);
  if (result != 0) refuse(result, "allocate space for");
}

// EINVAL is from a device that has nothing to synchronise.
void system_file::synchronise() const {
  if (uninterrupted([&] { return ::fsync(descriptor_.get()); }) != 0 && errno != EINVAL) {
    refuse(errno, "synchronise");
  }
}

std::size_t system_file::read(std::int64_t offset, std::span<std::byte> to) const {
  std::size_t done = 0;
  while (done < to.size()) {
    const ssize_t got = uninterrupted(
        [&] { return ::pread(descriptor_.get(), &to[done], to.size() - done, offset + done); });
    if (got < 0) refuse(errno, "read");
    if (got == 0) break;
    done += got;
  }
  instruments.file_reads.add_atomically(1);
  instruments.file_bytes_read.add_atomically(done);
  return done;
}

// After a short write, the next call gives the reason.
void system_file::write(std::int64_t offset, std::span<const std::byte> from) const {
  for (std::size_t done = 0; done < from.size();) {
    const ssize_t put = uninterrupted([&] {
      return ::pwrite(descriptor_.get(), &from[done], from.size() - done, offset + done);
    });
    if (put <= 0) refuse(put < 0 ? errno : EIO, "write to");
    done += put;
  }
  instruments.file_writes.add_atomically(1);
  instruments.file_bytes_written.add_atomically(from.size());
}

system_file::range_lock::range_lock(const system_file& file, direction way, std::int64_t first,
                                    std::int64_t end)
    : descriptor_{file.descriptor_.get()}, first_{first}, end_{end} {
  if (set(way == direction::write ? F_WRLCK : F_RDLCK) != 0) {
    file.refuse(errno, "lock, as atomic mode needs,");
  }
}

system_file::range_lock::~range_lock() { static_cast<void>(set(F_UNLCK)); }

// Unlike a process's lock, this kind outlasts the closing of another descriptor of the same file.
int system_file::range_lock::set(short type) const noexcept {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = first_;
  range.l_len = end_ - first_;
  return uninterrupted([&] { return ::fcntl(descriptor_, F_OFD_SETLKW, &range); });
}

}  // namespace mpixx::detail
