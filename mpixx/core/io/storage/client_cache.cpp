// Finds a file system's type, and makes its client revalidate cached names with the server.
#include "mpixx/core/io/storage/client_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <system_error>
#include <vector>

#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::detail {
namespace {

using std::filesystem::path;

/// Linux follows no more symbolic links in one path.
constexpr int most_links = 40;
constexpr std::uint32_t nfs = 0x6969;

client_cache cache_of(const struct statfs& facts) noexcept {
  switch (static_cast<std::uint32_t>(facts.f_type)) {
    case nfs:
      return client_cache::bypassable;
    case 0xff534d42:  // SMB 1
    case 0xfe534d42:  // SMB 2 and 3
      return client_cache::never_shrinking;
    // O_DIRECT is unsafe on FUSE: after a failed write it cuts the file to the cached size.
    case 0x65735546:  // FUSE, and virtiofs
    case 0x19830326:  // BeeGFS
    case 0x786f4256:  // VirtualBox's shared folders
      return client_cache::flushable;
    default:
      return client_cache::coherent;
  }
}

/// The target of a symbolic link. It is empty if `name` is no link, or too many were followed.
path target_of(const path& name, int& links_left) {
  std::error_code no_link;
  const path target = std::filesystem::read_symlink(name, no_link);
  return no_link || links_left-- <= 0 ? path{} : name.parent_path() / target;
}

/// The cache of the file system that holds `name`, or its nearest directory that exists.
client_cache cache_around(path name) {
  struct statfs facts{};
  int links_left = most_links;
  while (::statfs(name.c_str(), &facts) != 0 && name.has_relative_path()) {
    const path target = target_of(name, links_left);
    name = target.empty() ? name.parent_path() : target;
  }
  return cache_of(facts);
}

/// The NFS client corrects its cached names from the first reply to a listing.
void list_again(const path& directory) {
  const descriptor opened{::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  struct statfs facts{};
  if (::fstatfs(opened.get(), &facts) != 0 || facts.f_type != nfs) return;
  ::posix_fadvise(opened.get(), 0, 0, POSIX_FADV_DONTNEED);
  std::vector<std::byte> entries(std::size_t{32} << 10);
  ::syscall(SYS_getdents64, opened.get(), entries.data(), entries.size());
}

// A step that fails changes nothing, and the call that then uses the path reports the reason.
// NOLINTNEXTLINE(misc-no-recursion)
void refresh_each(const path& whole, lookup how, int& links_left) {
  path name = whole.root_path();
  for (const path& part : whole.relative_path()) {
    // A client drops the names of a directory that it finds changed.
    struct statx facts{};
    ::statx(AT_FDCWD, name.c_str(), AT_STATX_FORCE_SYNC, STATX_MTIME, &facts);
    name /= part;
    // Linking to a directory always fails. But a call that would create a name first revalidates
    // the cached name with the server, which is the only way to make FUSE do so.
    [[maybe_unused]] const int refused = ::link("/", name.c_str());
    if (const path target = target_of(name, links_left); !target.empty()) {
      refresh_each(target, how, links_left);
    } else if (how == lookup::thorough && ::access(name.c_str(), F_OK) != 0) {
      list_again(name.parent_path());
    }
  }
}

}  // namespace

client_cache cache_of(int descriptor) noexcept {
  struct statfs facts{};
  ::fstatfs(descriptor, &facts);
  return cache_of(facts);
}

bool refresh_names(const std::filesystem::path& path, lookup how) {
  const client_cache cache = cache_around(path);
  if (cache == client_cache::coherent) return false;
  int links_left = most_links;
  refresh_each(path, how, links_left);
  if (cache != client_cache::never_shrinking) return true;
  // SMB's client doubts a name that it has cached only after asking the server about its file.
  struct statx facts{};
  ::statx(AT_FDCWD, path.c_str(), AT_STATX_FORCE_SYNC, STATX_MTIME, &facts);
  return true;
}

std::int64_t size_by_reading(const std::filesystem::path& path, std::int64_t cached_size) noexcept {
  const descriptor file{::open(path.c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC)};
  const auto ends_by = [&](std::int64_t offset) {
    char byte = 0;
    return ::pread(file.get(), &byte, 1, offset) == 0;
  };
  if (cached_size == 0 || !ends_by(cached_size - 1)) return cached_size;
  std::int64_t least = 0;
  for (std::int64_t most = cached_size - 1; least < most;) {
    const std::int64_t middle = least + (most - least) / 2;
    if (ends_by(middle)) {
      most = middle;
    } else {
      least = middle + 1;
    }
  }
  return least;
}

}  // namespace mpixx::detail
