// Reads a mount's type and options. proc_pid_mountinfo(5) gives the format.
#include "mpixx/core/io/storage/mount_table.hpp"

#include <sys/sysmacros.h>

#include <algorithm>
#include <array>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::detail {
namespace {

/// These store a file as a whole, so the last host that closes it overwrites the others' bytes.
constexpr std::array whole_file_types{"afs", "fuse.gcsfuse", "fuse.rclone", "fuse.s3fs"};

bool has_private_cache(std::string_view type, std::string_view option) {
  if (type == "cifs" || type == "smb3") {
    return option == "cache=loose" || option == "cache=singleclient" || option == "cache=ro";
  }
  // 9p shows this option only if it caches, and its old mode `mmap` caches only mapped files.
  return type == "9p" && option.starts_with("cache=") && option != "cache=mmap";
}

}  // namespace

std::optional<std::string> single_client_mount(std::istream& mounts, dev_t device) {
  const std::string wanted = text("{}:{}", major(device), minor(device));
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string_view> fields = parts_of(line, ' ');
    const auto separator = std::ranges::find(fields, "-");
    if (fields.end() - separator < 4 || fields[2] != wanted) continue;
    const std::string_view type = separator[1];
    if (std::ranges::count(whole_file_types, type) != 0) return std::string{type};
    for (const std::string_view option : parts_of(separator[3], ',')) {
      if (has_private_cache(type, option)) return text("{} with {}", type, option);
    }
  }
  return std::nullopt;
}

}  // namespace mpixx::detail
