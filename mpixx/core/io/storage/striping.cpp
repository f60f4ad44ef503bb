// The numbers and layouts here are those of Lustre's header lustre_user.h.
#include "mpixx/core/io/storage/striping.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <vector>

namespace mpixx::detail {
namespace {

constexpr std::uint32_t lustre = 0x0bd00bd0;
constexpr std::uint32_t gpfs = 0x47504653;

constexpr std::uint32_t plain_magic = 0x0bd10bd0;
constexpr std::uint32_t pool_magic = 0x0bd30bd0;
constexpr std::uint32_t composite_magic = 0x0bd60bd0;
constexpr std::int64_t smallest_stripe = 1 << 16;
constexpr std::int64_t largest_stripe = 1 << 30;
constexpr std::int64_t most_stripes = 2000;

/// This is lov_user_md_v1, with which a layout that names a pool begins too.
struct plain_layout {
  std::uint32_t magic = 0;
  std::uint32_t pattern = 0;
  std::array<std::uint32_t, 4> object{};
  std::uint32_t stripe_size = 0;
  std::uint16_t stripe_count = 0;
  std::uint16_t first_server = UINT16_MAX;
};

/// Gives zeros for what lies past the end.
template <class T>
T read(std::span<const std::byte> bytes, std::size_t offset) noexcept {
  T value{};
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

std::uint32_t file_system_of(int descriptor) noexcept {
  struct statfs facts{};
  ::fstatfs(descriptor, &facts);
  return static_cast<std::uint32_t>(facts.f_type);
}

}  // namespace

striping read_lustre_layout(std::span<const std::byte> layout) noexcept {
  // These are places in lov_comp_md_v1 and lov_comp_md_entry_v1.
  constexpr std::size_t entry_count = 14;
  constexpr std::size_t first_entry = 32;
  constexpr std::size_t entry_size = 48;
  constexpr std::size_t offset_in_entry = 24;
  constexpr std::size_t flags_in_entry = 4;
  // A component with this flag is only room into which the one before it may grow.
  constexpr std::uint32_t extension = 0x40;
  const bool is_composite = read<std::uint32_t>(layout, 0) == composite_magic;
  const std::size_t entries = is_composite ? read<std::uint16_t>(layout, entry_count) : 0;
  std::size_t start = 0;
  for (std::size_t at = first_entry; at < first_entry + (entries * entry_size); at += entry_size) {
    if ((read<std::uint32_t>(layout, at + flags_in_entry) & extension) != 0) continue;
    start = read<std::uint32_t>(layout, at + offset_in_entry);
  }
  const auto plain = read<plain_layout>(layout, start);
  if (plain.magic != plain_magic && plain.magic != pool_magic) return {};
  // A component that holds no data yet may ask for all servers, with a number beyond the limit.
  return {plain.stripe_size, plain.stripe_count <= most_stripes ? plain.stripe_count : 0};
}

striping striping_of(int descriptor) {
  const std::uint32_t type = file_system_of(descriptor);
  if (struct stat facts{}; type == gpfs && ::fstat(descriptor, &facts) == 0) {
    return {.unit = facts.st_blksize};
  }
  if (type != lustre) return {};
  std::vector<std::byte> layout(XATTR_SIZE_MAX);
  layout.resize(
      std::max<ssize_t>(::fgetxattr(descriptor, "lustre.lov", layout.data(), layout.size()), 0));
  return read_lustre_layout(layout);
}

int flags_for_own_striping() noexcept { return O_NOCTTY | O_ASYNC; }

void set_striping(int descriptor, striping wanted, std::int64_t first_server) noexcept {
  if (file_system_of(descriptor) != lustre) return;
  constexpr auto set_stripe = _IOW('f', 154, long);
  const std::int64_t unit = std::min(wanted.unit, largest_stripe) + smallest_stripe - 1;
  plain_layout layout{
      .magic = plain_magic,
      .stripe_size = static_cast<std::uint32_t>(unit - (unit % smallest_stripe)),
      .stripe_count = static_cast<std::uint16_t>(std::min(wanted.servers, most_stripes)),
      .first_server = static_cast<std::uint16_t>(first_server)};
  // A file that existed keeps its stripes. A new one must get some.
  if (::ioctl(descriptor, set_stripe, &layout) == 0 || errno == EEXIST) return;
  layout = {.magic = plain_magic};
  ::ioctl(descriptor, set_stripe, &layout);
}

}  // namespace mpixx::detail
