// Turns a value, range or view into a `buffer`, for as long as an operation uses it.
//
// Contiguous data is used where it lies. So is a view whose elements turn out to lie at regular
// distances, which becomes a layout. Any other range is gathered first, and scattered afterwards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "mpixx/type/buffer_traits.hpp"

namespace mpixx::detail {

enum class buffer_use : bool { read, write };

/// What a call needs of the buffer's type.
enum class buffer_shape : std::uint8_t {
  any,
  elementwise,  ///< The buffer's count is the number of elements.
  packed,       ///< Its type is that of the elements, too.
};

/// Runs of `length` adjacent elements, each `stride` bytes after the one before.
struct strided_runs {
  const void* first = nullptr;
  std::int64_t count = 1;
  std::int64_t length = 0;
  std::int64_t stride = 0;
};

/// A committed type of one run, whose extent is the stride. Each thread remembers its last few.
datatype type_of_run(const type_state& element, std::int64_t length, std::int64_t stride);

/// Refuses a range in device memory that would have to be gathered element by element.
void check_gatherable(const void* first_element);

/// Compares addresses, and reads no element.
template <class Range>
std::optional<strided_runs> find_runs(Range& range) {
  auto at = std::ranges::begin(range);
  const auto end = std::ranges::end(range);
  if (at == end) return strided_runs{};
  constexpr std::int64_t width = sizeof(*at);
  strided_runs found{.first = std::addressof(*at)};
  const auto offset = [&] {
    return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(std::addressof(*at)) -
                                     reinterpret_cast<std::uintptr_t>(found.first));
  };
  for (; at != end && offset() == found.length * width; ++at) ++found.length;
  if (at == end) return found;
  found.stride = offset();
  if (found.stride < found.length * width) return std::nullopt;
  for (; at != end; ++found.count) {
    for (std::int64_t each = 0; each < found.length; ++each, ++at) {
      if (at == end || offset() != found.count * found.stride + each * width) return std::nullopt;
    }
  }
  return found;
}

/// The layout of a range that is not contiguous, or else a copy of its elements.
template <class Element>
class range_stage {
 public:
  template <class Range>
  buffer open(Range& range, buffer_shape shape) {
    const type_state& element = state_of<Element>();
    if constexpr (addressable_data<Range>) {
      const std::optional<strided_runs> runs = find_runs(range);
      if (runs && runs->count == 1) return {runs->first, runs->length, element};
      if (runs && shape != buffer_shape::packed &&
          (runs->length == 1 || shape == buffer_shape::any)) {
        layout_ = type_of_run(element, runs->length, runs->stride);
        return {runs->first, runs->count, layout_.state()};
      }
      check_gatherable(std::addressof(*std::ranges::begin(range)));
    }
    if constexpr (std::ranges::sized_range<Range&>) {
      copy_.reserve(static_cast<std::size_t>(std::ranges::size(range)));
    }
    for (auto&& each : range) copy_.push_back({static_cast<Element>(each)});
    return {copy_.data(), std::ssize(copy_), element};
  }

  template <class Range>
  void gather(Range& range) {
    visit(range, copy_.size(), [](auto&& original, Element& copy) { copy = original; });
  }
  template <class Range>
  void scatter(Range& range, std::size_t count) {
    visit(range, count, [](auto&& original, const Element& copy) { original = copy; });
  }

 private:
  /// Keeps `std::vector<bool>` out of this.
  struct cell {
    Element value;
  };

  template <class Range, class Action>
  void visit(Range& range, std::size_t count, Action action) {
    if (count > copy_.size()) count = copy_.size();
    if (count == 0) return;
    const auto end = std::ranges::end(range);
    std::size_t index = 0;
    for (auto at = std::ranges::begin(range); index < count && at != end; ++at) {
      action(*at, copy_[index++].value);
    }
  }

  datatype layout_;
  std::vector<cell> copy_;
};

struct no_stage {};

/// Borrows an lvalue, and takes an rvalue over. It may move until it is opened.
template <class Data, buffer_use Use, buffer_shape Shape = buffer_shape::any>
class bound_buffer {
 public:
  using element = element_of<Data>;

  static_assert(described_data<Data> || transmittable<element>,
                "mpixx: this type cannot travel. Data is a number, an enumeration, an array or "
                "aggregate of those with no pointer member, or a range of any of them. For a "
                "pointer and a count, pass a std::span or an mpixx::typed_span");
  static_assert(Use == buffer_use::read || data_traits<Data>::writable,
                "mpixx: cannot receive into const data, or into a view that computes its elements");

  /// Whether an operation that has started needs nothing more from this object.
  static constexpr bool dispensable =
      direct_data<Data> &&
      (std::is_reference_v<Data> || described_data<Data> || std::ranges::borrowed_range<Data>);
  /// Whether the caller gets the data back as the call's result.
  static constexpr bool returned = Use == buffer_use::write && owning_data<Data>;

  explicit bound_buffer(Data&& data) : data_{std::forward<Data>(data)} {}

  /// Called once.
  buffer open() {
    if constexpr (direct_data<Data>) {
      return buffer_of(data_);
    } else {
      return stage_.open(data_, Shape);
    }
  }

  /// Before each run of a persistent operation.
  void reload() {
    if constexpr (!direct_data<Data> && std::ranges::forward_range<Data&>) stage_.gather(data_);
  }

  /// After the first `bytes` bytes of the buffer have been written.
  void store([[maybe_unused]] std::size_t bytes) {
    if constexpr (!direct_data<Data> && data_traits<Data>::writable) {
      stage_.scatter(data_, elements_in(bytes));
    }
  }

  /// Whole elements only.
  static std::size_t elements_in(std::size_t bytes) {
    const auto width = static_cast<std::size_t>(state_of<element>().size);
    return width == 0 ? 0 : bytes / width;
  }

  std::remove_reference_t<Data>& data() noexcept { return data_; }

 private:
  Data data_;
  [[no_unique_address]] std::conditional_t<direct_data<Data>, no_stage, range_stage<element>>
      stage_;
};

template <class Data, buffer_shape Shape = buffer_shape::any>
using read_buffer = bound_buffer<Data, buffer_use::read, Shape>;
template <class Data, buffer_shape Shape = buffer_shape::any>
using write_buffer = bound_buffer<Data, buffer_use::write, Shape>;

}  // namespace mpixx::detail
