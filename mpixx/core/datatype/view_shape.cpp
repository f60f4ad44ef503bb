// Fits loops to the rows of a view, and makes their datatype.
#include "mpixx/type/detail/view_shape.hpp"

#include <algorithm>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/type/strided_span.hpp"

namespace mpixx::detail {
namespace {

using axis = view_shape::axis;

/// Makes a view's datatype. With `one_element`, it is a single element whose extent is the stride.
datatype make_type_of(const type_state& element, std::span<const axis> axes, bool one_element) {
  datatype type{element};
  if (one_element) return datatype::resized(type, 0, axes[0].stride).commit();
  for (const axis& each : axes) type = datatype::hvector(each.count, 1, each.stride, type);
  return type.commit();
}

// Types are cached, since programs resend the same few views and a type costs more than a message.
const datatype& type_of(const type_state& element, std::span<const axis> axes, bool one_element) {
  struct remembered {
    const type_state* element = nullptr;
    std::vector<axis> axes;
    datatype type;
  };
  thread_local std::array<remembered, 16> recent;
  thread_local std::size_t made = 0;
  const axis any_count{0, axes[0].stride};
  const std::span key = one_element ? std::span<const axis>{&any_count, 1} : axes;
  for (const remembered& each : recent) {
    if (each.element == &element && std::ranges::equal(each.axes, key)) return each.type;
  }
  remembered& oldest = recent[made++ % recent.size()];
  oldest = {&element, {key.begin(), key.end()}, make_type_of(element, axes, one_element)};
  return oldest.type;
}

}  // namespace

bool view_shape::add_row(const void* first, axis row) noexcept {
  if (row.count == 0) return true;
  if (first_ == nullptr) first_ = first;
  const std::int64_t offset = distance_between(first_, first);
  if (open_.count != 0) {
    if (offset == open_row_ + open_.count * open_.stride && row.stride == open_.stride) {
      open_.count += row.count;
      return true;
    }
    if (!end_row()) return false;
  }
  open_row_ = offset;
  open_ = row;
  return true;
}

bool view_shape::last_row_is_in(const void* object, std::size_t size) const noexcept {
  const std::int64_t last = open_row_ + (open_.count - 1) * open_.stride;
  return static_cast<std::size_t>(distance_between(object, displaced(first_, last))) < size;
}

/// Closes the open row. Adjacent rows have been merged into it, and are split again here.
bool view_shape::end_row() noexcept {
  if (rank_ == 0) {
    axes_[rank_++] = open_;
    return true;
  }
  const auto [length, stride] = axes_[0];
  if (open_.stride != stride || open_.count % length != 0) return false;
  for (std::int64_t done = 0; done < open_.count; done += length) {
    if (!step_to(open_row_ + done * stride)) return false;
  }
  return true;
}

/// Advances to the next row like an odometer. Only the outermost axis may grow or be enclosed.
bool view_shape::step_to(std::int64_t row) noexcept {
  std::int64_t expected = std::exchange(last_row_, row);
  std::size_t level = 1;
  for (; level + 1 < rank_ && ++position_[level] == axes_[level].count; ++level) {
    expected -= (std::exchange(position_[level], 0) - 1) * axes_[level].stride;
  }
  if (level < rank_ && row == expected + axes_[level].stride) {
    if (level + 1 == rank_) ++axes_[level].count;
    return true;
  }
  if (level + 1 < rank_ || rank_ == most_axes) return false;
  axes_[rank_++] = {2, row};
  return true;
}

/// Whether the rows fill every axis and ascend without overlap. A view may name an element twice,
/// but a receive may not.
bool view_shape::ends_evenly() noexcept {
  if (open_.count != 0 && !end_row()) return false;
  std::int64_t covered = element_.extent;
  for (std::size_t level = 0; level < rank_; ++level) {
    const auto [count, stride] = axes_[level];
    if (stride < covered) return false;
    if (level != 0 && level + 1 < rank_ && position_[level] + 1 != count) return false;
    covered += (count - 1) * stride;
  }
  return true;
}

bool view_shape::assign(const void* first, std::span<const axis> loops) noexcept {
  from_rows_ = false;
  if (std::ranges::find(loops, 0, &axis::count) != loops.end()) return true;
  first_ = first;
  if (loops.size() > most_axes) return false;
  rank_ = std::ranges::reverse_copy(loops, axes_.begin()).out - axes_.begin();
  return true;
}

void view_shape::merge_axes() noexcept {
  std::size_t kept = 0;
  for (const axis each : std::span{axes_}.first(rank_)) {
    if (each.count == 1) continue;
    if (kept != 0 && each.stride == axes_[kept - 1].count * axes_[kept - 1].stride) {
      axes_[kept - 1].count *= each.count;
    } else {
      axes_[kept++] = each;
    }
  }
  if (kept == 0) axes_[kept++] = {rank_ == 0 ? 0 : 1, element_.extent};
  rank_ = kept;
}

std::optional<buffer> view_shape::in_place(bool regular, buffer_shape wanted, datatype& keeper) {
  if (regular && (!from_rows_ || ends_evenly())) {
    merge_axes();
    const bool one_loop = rank_ == 1 && axes_[0].stride >= element_.extent;
    if (one_loop && axes_[0].stride == element_.extent) return {{first_, axes_[0].count, element_}};
    if (wanted == buffer_shape::any || (one_loop && wanted == buffer_shape::elementwise)) {
      keeper = type_of(element_, std::span{axes_}.first(rank_), one_loop);
      return {{first_, one_loop ? axes_[0].count : 1, keeper.state()}};
    }
  }
  if (is_on_host()) return std::nullopt;
  fail(errc::buffer,
       "this call would have to gather the view at {}, but the host cannot read device memory\n"
       "  pass a contiguous range, or a typed_span whose datatype describes the elements",
       first_);
}

void refuse_changed_view() {
  fail(errc::buffer,
       "the range of this persistent request has changed its size, or its places in device memory\n"
       "  make a new request");
}

void refuse_extents(std::size_t dimension, std::int64_t first, std::int64_t extent,
                    std::int64_t available) {
  fail(errc::arg, "a block of {} elements from index {} does not fit dimension {}, which has {}",
       extent, first, dimension, available);
}

void check_extents(std::span<const std::int64_t> extents, std::size_t available) {
  std::size_t needed = 1;
  for (const std::int64_t extent : extents) {
    if (extent < 0 || __builtin_mul_overflow(needed, extent, &needed)) {
      fail(errc::arg, "a view cannot have the extent {}", extent);
    }
  }
  if (needed > available) {
    fail(errc::arg, "the view has {} elements, but its memory only {}", needed, available);
  }
}

}  // namespace mpixx::detail
