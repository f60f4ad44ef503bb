// The copy primitive for buffers that are not one run: a walk of the layout with a sink that moves.
#include "mpixx/type/detail/copy.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "mpixx/core/datatype/copy/bounce.hpp"
#include "mpixx/core/datatype/copy/copy_rows.hpp"
#include "mpixx/core/datatype/copy/layout_walk.hpp"
#include "mpixx/core/datatype/device/device_copy.hpp"

namespace mpixx::detail {
namespace {

/// Comparing longer layouts would cost more than the second copy that it saves.
constexpr std::size_t most_compared_nodes = 64;

std::uintptr_t address_of(const buffer& data) {
  return reinterpret_cast<std::uintptr_t>(data.base);
}
std::byte* memory_at(std::uintptr_t address) { return reinterpret_cast<std::byte*>(address); }

/// Copies one run of an irregular layout. Most are so short that a call would double their cost.
[[gnu::always_inline]] inline void copy_block(std::byte* to, const std::byte* from,
                                              std::size_t bytes) noexcept {
  if (bytes <= 16 || bytes > 64) return copy_run(to, from, bytes);
  std::memcpy(to, from, 16);
  std::memcpy(to + bytes - 16, from + bytes - 16, 16);
  if (bytes <= 32) return;
  std::memcpy(to + 16, from + 16, 16);
  std::memcpy(to + bytes - 32, from + bytes - 32, 16);
}

struct gather {
  static constexpr bool in_order = false;
  std::byte* packed;

  void run(std::uintptr_t address, std::int64_t position, std::int64_t width) const {
    copy_block(packed + position, memory_at(address), width);
  }
  void take(const rows& part) const {
    copy_rows(packed + part.position, part.pitch, memory_at(part.address), part.stride, part.width,
              part.count);
  }
};

struct scatter {
  static constexpr bool in_order = false;
  const std::byte* packed;

  void run(std::uintptr_t address, std::int64_t position, std::int64_t width) const {
    copy_block(memory_at(address), packed + position, width);
  }
  void take(const rows& part) const {
    copy_rows(memory_at(part.address), part.stride, packed + part.position, part.pitch, part.width,
              part.count);
  }
};

/// Copies each run to the same layout, `distance` bytes further on.
struct translate {
  static constexpr bool in_order = false;
  std::uintptr_t distance;

  void run(std::uintptr_t address, std::int64_t /*position*/, std::int64_t width) const {
    copy_block(memory_at(address + distance), memory_at(address), width);
  }
  void take(const rows& part) const {
    copy_rows(memory_at(part.address + distance), part.stride, memory_at(part.address), part.stride,
              part.width, part.count);
  }
};

/// Passes runs to a visitor. It holds each run back until it knows that the next is not adjacent.
struct report {
  struct held_run {
    std::uintptr_t address = 0;
    std::size_t length = 0;
  };
  static constexpr bool in_order = true;
  const run_visitor& visit;
  held_run& held;

  void run(std::uintptr_t address, std::int64_t /*position*/, std::int64_t width) const {
    if (held.address + held.length != address) {
      flush();
      held = {.address = address};
    }
    held.length += width;
  }
  void take(rows part) const {
    if (part.stride == part.width) return run(part.address, 0, part.width * part.count);
    for (; part.count != 0; --part.count, part.address += part.stride) {
      run(part.address, 0, part.width);
    }
  }
  void flush() const {
    if (held.length != 0) visit(static_cast<std::int64_t>(held.address), held.length);
  }
};

/// Whether the first `bytes` bytes of both streams have the same layout, apart from their starts.
bool have_same_layout(const type_state& left, const type_state& right, std::size_t bytes) {
  if (left.extent != right.extent && bytes > static_cast<std::size_t>(left.size)) return false;
  if (left.layout.size() != right.layout.size()) return false;
  if (left.layout.data() == right.layout.data()) return true;
  if (left.layout.size() > most_compared_nodes) return false;
  layout_node root = left.layout.back();
  root.displacement = right.layout.back().displacement;
  return root == right.layout.back() &&
         std::equal(left.layout.begin(), left.layout.end() - 1, right.layout.begin());
}

/// The stride, if the first `bytes` bytes of the stream are evenly spaced runs of the root's size.
std::optional<std::int64_t> even_spacing(const type_state& type, std::size_t bytes) {
  const layout_node& root = type.layout.back();
  if (root.is_run()) return type.extent;
  const bool even = root.continues_at(type.extent) || bytes <= static_cast<std::size_t>(type.size);
  return root.is_leaf() && even ? std::optional{root.stride} : std::nullopt;
}

void copy_in_pieces(const buffer& from, const buffer& to, std::size_t bytes, bool with_device) {
  in_pieces(bytes, 1, with_device, [&](std::size_t offset, std::span<std::byte> piece) {
    pack_general(from, offset, piece);
    unpack_general(piece, to, offset);
  });
}

void copy_general(const buffer& from, const buffer& to, std::size_t bytes) {
  const layout_node& from_root = from.type->layout.back();
  const layout_node& to_root = to.type->layout.back();
  const std::uintptr_t source = address_of(from) + from_root.displacement;
  const std::uintptr_t target = address_of(to) + to_root.displacement;
  const auto length = static_cast<std::int64_t>(bytes);
  const auto from_stride = even_spacing(*from.type, bytes);
  const auto to_stride = even_spacing(*to.type, bytes);
  if (from_stride && to_stride && from_root.size == to_root.size && length % to_root.size == 0) {
    copy_rows(memory_at(target), *to_stride, memory_at(source), *from_stride, from_root.size,
              length / from_root.size);
  } else if (have_same_layout(*from.type, *to.type, bytes)) {
    layout_walk{*from.type, translate{target - source}}(address_of(from), 0, bytes);
  } else {
    copy_in_pieces(from, to, bytes, false);
  }
}

void copy_with_device(const buffer& from, const buffer& to, std::size_t bytes) {
  if (!update_on_device(from, to, bytes)) copy_in_pieces(from, to, bytes, true);
}

}  // namespace

void pack_general(const buffer& from, std::size_t offset, std::span<std::byte> to) {
  if (from.kind != memory_kind::host) return pack_from_device(from, offset, to);
  layout_walk{*from.type, gather{to.data()}}(address_of(from), offset, to.size());
}

void unpack_general(std::span<const std::byte> from, const buffer& to, std::size_t offset) {
  if (to.kind != memory_kind::host) return unpack_to_device(from, to, offset);
  layout_walk{*to.type, scatter{from.data()}}(address_of(to), offset, from.size());
}

void copy(const buffer& from, const buffer& to, std::size_t bytes) {
  if (from.is_host_run()) {
    unpack({from.first(), bytes}, to, 0);
  } else if (to.is_host_run()) {
    pack_general(from, 0, {to.first(), bytes});
  } else if (bytes != 0) {
    const bool on_host = from.kind == memory_kind::host && to.kind == memory_kind::host;
    (on_host ? copy_general : copy_with_device)(from, to, bytes);
  }
}

void visit_runs(const type_state& type, std::size_t offset, std::size_t bytes,
                const run_visitor& visit) {
  report::held_run held;
  const report sink{visit, held};
  layout_walk{type, sink}(0, offset, bytes);
  sink.flush();
}

}  // namespace mpixx::detail
