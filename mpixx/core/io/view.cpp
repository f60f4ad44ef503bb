// Checks a view's types, and finds where its stream lies. Nothing here takes time or memory in
// proportion to a filetype's number of runs, except a visit of them.
#include "mpixx/core/io/view.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {
namespace {

/// How the runs of a part of a layout follow each other.
struct run_order {
  /// Notes that the next run starts at `next`.
  void meet(std::int64_t next) noexcept {
    goes_back |= next < last_start;
    overlaps |= next < last_end;
  }
  void append(const run_order& next) noexcept {
    meet(next.first_start);
    goes_back |= next.goes_back;
    overlaps |= next.overlaps;
    last_start = next.last_start;
    last_end = next.last_end;
    runs += next.runs;
  }

  std::int64_t first_start = 0;
  std::int64_t last_start = 0;
  std::int64_t last_end = 0;
  std::int64_t runs = 0;
  bool goes_back = false;
  bool overlaps = false;
};

/// Each node's order includes its earlier siblings, so the last sibling summarises a whole body,
/// however many nodes share that body.
run_order order_of(layout_view layout) {
  std::vector<run_order> orders;
  orders.reserve(layout.size());
  for (const layout_node& node : layout) {
    run_order body = node.is_leaf() ? run_order{.last_end = node.size, .runs = 1}
                                    : orders[node.first_child + node.children - 1];
    if (node.count > 1) body.meet(body.first_start + node.stride);
    const std::int64_t last_origin = node.displacement + (node.count - 1) * node.stride;
    body.first_start += node.displacement;
    body.last_start += last_origin;
    body.last_end += last_origin;
    body.runs *= node.count;
    orders.push_back(node.start == 0 ? body : orders.back());
    if (node.start != 0) orders.back().append(body);
  }
  return orders.empty() ? run_order{} : orders.back();
}

/// Checks an etype or filetype. The standard names no error class; other libraries use MPI_ERR_IO.
run_order checked_order(const char* role, const datatype& type, bool writable) {
  const run_order order = order_of(type.state().layout);
  if (type.true_lower_bound() < 0 || type.extent() < 0) {
    fail(errc::io, "the {} starts at byte {} and has extent {}, but neither may be negative", role,
         type.true_lower_bound(), type.extent());
  }
  if (order.goes_back) {
    fail(errc::io,
         "the displacements of the {} decrease\n"
         "  sort them, and put the permutation into the buffer's datatype",
         role);
  }
  if (order.overlaps && writable) {
    fail(errc::io, "parts of the {} overlap, which only a file opened MPI_MODE_RDONLY allows",
         role);
  }
  return order;
}

}  // namespace

file_view::file_view(std::int64_t displacement, datatype etype, datatype filetype,
                     const representation& form, bool writable)
    : displacement_{displacement},
      etype_{std::move(etype)},
      filetype_{std::move(filetype)},
      form_{&form},
      tile_{form.in_file(filetype_)} {
  if (displacement < 0) fail(errc::arg, "the displacement {} is negative", displacement);
  if (!etype_.committed() || !filetype_.committed()) {
    fail(errc::type, "the {} is not committed\n  call MPI_Type_commit first",
         etype_.committed() ? "filetype" : "etype");
  }
  const datatype element = form.in_file(etype_);
  checked_order("etype", element, writable);
  const run_order order = checked_order("filetype", tile_, writable);
  runs_in_tile_ = order.runs;
  tile_overlaps_itself_ = order.overlaps;
  unit_ = std::max<std::int64_t>(element.size(), 1);
  if (tile_.size() % unit_ != 0 || (element.size() == 0 && !is_empty())) {
    fail(errc::arg, "the filetype's {} bytes are not a whole number of etypes of {} bytes",
         tile_.size(), element.size());
  }
}

byte_range file_view::positions(std::int64_t index, std::int64_t bytes) const {
  if (index < 0) fail(errc::arg, "the offset {} is negative", index);
  const __int128_t end = __int128_t{index} * unit_ + bytes;
  const auto last_offset = [&] {
    return end / tile_.size() * tile_.extent() + displacement_ + tile_.true_lower_bound() +
           tile_.true_extent();
  };
  if (end >= INT64_MAX || (!is_empty() && last_offset() > INT64_MAX)) {
    fail(errc::arg, "{} bytes at offset {} of the view lie beyond the largest possible file", bytes,
         index);
  }
  return {index * unit_, static_cast<std::int64_t>(end)};
}

std::int64_t file_view::offset_of(std::int64_t position) const {
  std::int64_t found = displacement_;
  if (!is_empty()) {
    visit({position, position + 1}, [&](std::int64_t offset, std::size_t) { found = offset; });
  }
  return found;
}

std::int64_t file_view::etypes_in(std::int64_t file_size) const {
  if (is_empty() || file_size <= displacement_) return 0;
  const std::int64_t tiles =
      tile_.extent() == 0 ? 1 : (file_size - displacement_) / tile_.extent() + 1;
  const auto most = static_cast<std::int64_t>(
      std::min<__int128_t>(__int128_t{tiles} * tile_.size(), INT64_MAX - unit_));
  return (before({0, most}, file_size).end + unit_ - 1) / unit_;
}

bool file_view::ascends(byte_range positions) const noexcept {
  if (positions.empty()) return true;
  const bool in_one_tile = positions.first / tile_.size() == (positions.end - 1) / tile_.size();
  return !tile_overlaps_itself_ && (in_one_tile || tile_.true_extent() <= tile_.extent());
}

byte_range file_view::span_of(byte_range positions) const {
  if (positions.empty()) return {};
  if (ascends(positions)) return {offset_of(positions.first), offset_of(positions.end - 1) + 1};
  const auto tile_start = [&](std::int64_t position) {
    return displacement_ + position / tile_.size() * tile_.extent() + tile_.true_lower_bound();
  };
  return {tile_start(positions.first), tile_start(positions.end - 1) + tile_.true_extent()};
}

byte_range file_view::before(byte_range positions, std::int64_t offset) const {
  byte_range unknown = positions;
  if (unknown.empty() || offset_of(unknown.end - 1) < offset) return positions;
  if (offset_of(unknown.first) >= offset) return {positions.first, positions.first};
  while (!unknown.empty()) {
    const std::int64_t middle = unknown.first + unknown.size() / 2;
    if (offset_of(middle) < offset) {
      unknown.first = middle + 1;
    } else {
      unknown.end = middle;
    }
  }
  return {positions.first, unknown.first};
}

std::int64_t file_view::runs_in(byte_range positions) const noexcept {
  if (positions.empty()) return 0;
  if (tile_.state().dense) return 1;
  return (positions.size() - 1) / (tile_.size() / runs_in_tile_) + 1;
}

void file_view::visit(byte_range positions, const run_visitor& visitor) const {
  if (positions.empty()) return;
  visit_runs(
      tile_.state(), positions.first, positions.size(),
      [&](std::int64_t offset, std::size_t length) { visitor(displacement_ + offset, length); });
}

buffer file_view::over(const std::byte* copy, std::int64_t offset) const noexcept {
  buffer stream;
  stream.base = displaced(copy, displacement_ - offset);
  stream.size = INT64_MAX;
  stream.type = &tile_.state();
  stream.contiguous = false;
  return stream;
}

}  // namespace mpixx::detail
