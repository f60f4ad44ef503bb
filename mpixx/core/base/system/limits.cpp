// Reads and raises limits, as getrlimit(2) and the kernel's cgroup documentation describe them.
#include "mpixx/core/base/system/limits.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::detail {
namespace {

namespace fs = std::filesystem;

rlimit limit_on(int resource) noexcept {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(resource, &limit);
  return limit;
}

std::string describe_limit(int resource, std::string_view option, rlim_t unit,
                           std::string_view what) {
  const rlim_t soft = limit_on(resource).rlim_cur;
  if (soft == RLIM_INFINITY) return "";
  return text("\n  this process is limited to {} {}; raise that with ulimit {}", soft / unit, what,
              option);
}

/// Lists the folders of this process's cgroup and of its ancestors, innermost first. Version 1 has
/// a tree for each controller, and version 2 has one for all.
std::vector<fs::path> cgroup_folders(std::string_view controller) {
  std::vector<fs::path> folders;
  std::ifstream listing{"/proc/self/cgroup"};
  for (std::string number, controllers, path; std::getline(listing, number, ':') &&
                                              std::getline(listing, controllers, ':') &&
                                              std::getline(listing, path);) {
    if (!controllers.empty() && controllers != controller) continue;
    const fs::path root = fs::path{"/sys/fs/cgroup"} / controllers;
    for (fs::path each = fs::path{path}.relative_path(); !each.empty(); each = each.parent_path()) {
      folders.push_back(root / each);
    }
    folders.push_back(root);
  }
  return folders;
}

}  // namespace

bool raise_soft_limit(int resource, rlim_t wanted) noexcept {
  rlimit limit = limit_on(resource);
  wanted = std::min(wanted, limit.rlim_max);
  return std::exchange(limit.rlim_cur, wanted) < wanted && ::setrlimit(resource, &limit) == 0;
}

// A program that uses select(2) may rely on a limit of 1,024, so a small need leaves it alone.
void make_room_for_descriptors(std::size_t count) noexcept {
  const rlim_t soft = limit_on(RLIMIT_NOFILE).rlim_cur;
  if (count > soft / 4 || !has_spare_descriptors(4)) raise_soft_limit(RLIMIT_NOFILE, soft + count);
}

void make_room_for_mappings(std::size_t bytes) noexcept try {
  const rlimit limit = limit_on(RLIMIT_AS);
  if (limit.rlim_cur == limit.rlim_max) return;
  rlim_t pages_in_use = 0;
  const bool known = static_cast<bool>(std::ifstream{"/proc/self/statm"} >> pages_in_use);
  raise_soft_limit(RLIMIT_AS, (known ? pages_in_use * ::getpagesize() : limit.rlim_cur) + bytes);
} catch (const std::bad_alloc&) {
  raise_soft_limit(RLIMIT_AS, limit_on(RLIMIT_AS).rlim_cur + bytes);
}

bool has_spare_descriptors(std::size_t count) noexcept {
  if (count == 0) return true;
  const descriptor one{::open("/", O_PATH | O_CLOEXEC)};
  return one ? has_spare_descriptors(count - 1) : errno != EMFILE;
}

std::string describe_locked_memory_limit() {
  return describe_limit(RLIMIT_MEMLOCK, "-l", 1024, "KiB of locked memory");
}

std::string limit_behind(int error_number) {
  switch (error_number) {
    case EMFILE:
      return describe_limit(RLIMIT_NOFILE, "-n", 1, "open files");
    case EFBIG:
      return describe_limit(RLIMIT_FSIZE, "-f", 1024, "KiB in a file, shared memory included");
    case ENOMEM:
      return describe_limit(RLIMIT_AS, "-v", 1024, "KiB of address space") +
             describe_limit(RLIMIT_DATA, "-d", 1024, "KiB of data");
    default:
      return "";
  }
}

std::optional<memory_limit> cgroup_memory_limit() {
  // Version 2 writes "max" where there is no limit, and version 1 a number near 2^63.
  memory_limit least{.bytes = std::uint64_t{1} << 62, .cgroup = 0};
  for (const fs::path& folder : cgroup_folders("memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      struct stat status{};
      if (std::uint64_t bytes = 0; std::ifstream{folder / name} >> bytes && bytes < least.bytes &&
                                   ::stat(folder.c_str(), &status) == 0) {
        least = {.bytes = bytes, .cgroup = status.st_ino};
      }
    }
  }
  return least.cgroup != 0 ? std::optional{least} : std::nullopt;
}

std::optional<int> cgroup_cores() {
  std::optional<int> least;
  for (const fs::path& folder : cgroup_folders("cpu")) {
    // With no quota, the first word is "max".
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (std::ifstream{folder / "cpu.max"} >> quota >> period && period > 0) {
      least = std::min(least.value_or(INT32_MAX), static_cast<int>((quota + period - 1) / period));
    }
  }
  return least;
}

std::uint64_t cgroup_memory_kills() {
  for (const fs::path& folder : cgroup_folders("memory")) {
    for (const char* name : {"memory.events", "memory.oom_control"}) {
      std::ifstream events{folder / name};
      std::string event;
      for (std::uint64_t count = 0; events >> event >> count;) {
        if (event == "oom_kill") return count;
      }
    }
  }
  return 0;
}

}  // namespace mpixx::detail
