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

#include "mpixx/type/detail/encodable.hpp"
#include "mpixx/type/detail/view_shape.hpp"

namespace mpixx::detail {

enum class data_use : bool { read, write };

/// Assigns an element, which may be a C array.
template <class To, class From>
void assign_element(To& to, const From& from) {
  if constexpr (std::is_array_v<To>) {
    for (std::size_t each = 0; each < std::extent_v<To>; ++each)
      assign_element(to[each], from[each]);
  } else {
    to = from;
  }
}

/// The layout of a range that is not contiguous, or else a copy of its elements.
template <class Element>
class range_stage {
 public:
  /// A range may name other elements in each run of a persistent operation, whose layout is fixed.
  /// So it is then gathered, unless it is in device memory.
  void expect_reruns() noexcept { reruns_ = true; }

  template <class Range>
  buffer open(Range& range, buffer_shape shape) {
    const type_state& element = state_of<Element>();
    if constexpr (data_traits<Range&>::addressable) {
      view_shape found{element};
      const bool traced = trace(range, found);
      const bool may_move = reruns_ && !has_fixed_places<Range>();
      const bool regular = traced && !(may_move && found.is_on_host());
      if (const auto as_it_lies = found.in_place(regular, shape, layout_)) {
        if (may_move) places_ = digest_of_places(range);
        return *as_it_lies;
      }
    }
    if constexpr (std::ranges::sized_range<Range&>) {
      copy_.reserve(static_cast<std::size_t>(std::ranges::size(range)));
    }
    visit_elements(range, [&](auto&& each) {
      if constexpr (std::is_array_v<Element>) {
        assign_element(copy_.emplace_back().value, each);
      } else {
        copy_.push_back({static_cast<Element>(each)});
      }
      return true;
    });
    gathered_ = true;
    return {copy_.data(), std::ssize(copy_), element};
  }

  /// Refuses a range that no longer fits the buffer.
  template <class Range>
  void gather(Range& range) {
    if constexpr (data_traits<Range&>::addressable) {
      if (places_ && places_ != digest_of_places(range)) refuse_changed_view();
    }
    if (!gathered_) return;
    auto next = copy_.begin();
    const bool fits = visit_elements(range, [&](auto&& each) {
      if (next == copy_.end()) return false;
      if constexpr (std::is_array_v<Element>) {
        assign_element(next++->value, each);
      } else {
        next++->value = static_cast<Element>(each);
      }
      return true;
    });
    if (!fits || next != copy_.end()) refuse_changed_view();
  }

  template <class Range>
  void scatter(Range& range, std::size_t count) {
    if (count > copy_.size()) count = copy_.size();
    if (count == 0) return;
    std::size_t index = 0;
    visit_elements(range, [&](auto&& each) {
      assign_element(each, copy_[index].value);
      return ++index < count;
    });
  }

 private:
  /// Wraps an element, so that the copy is never a `std::vector<bool>`.
  struct cell {
    Element value;
  };

  template <class Range>
  static constexpr bool has_fixed_places() {
    if constexpr (multidimensional_data<Range>) {
      return strided_memory<Range>;
    } else {
      return false;
    }
  }

  template <class Range>
  static std::uint64_t digest_of_places(Range& range) {
    std::uint64_t digest = 0;
    visit_elements(range, [&](auto& each) {
      digest = (digest ^ digest >> 32) * 0x9e37'79b9'7f4a'7c15 +
               reinterpret_cast<std::uintptr_t>(std::addressof(each));
      return true;
    });
    return digest;
  }

  datatype layout_;
  std::vector<cell> copy_;
  std::optional<std::uint64_t> places_;
  bool reruns_ = false;
  bool gathered_ = false;
};

struct no_stage {};

template <class Data, data_use Use = data_use::write>
constexpr auto check_writable() {
  if constexpr (Use == data_use::write && !data_traits<Data>::writable)
    misuse::const_storage<Data>();
}

/// The data of one call. It borrows an lvalue, and takes an rvalue over. It may move until it is
/// opened.
template <class Data, data_use Use, buffer_shape Shape = buffer_shape::any>
class bound_buffer {
 public:
  using element = element_of<Data>;
  using can_travel = decltype(check_encodable<std::remove_cvref_t<Data>, element, true>());
  using can_be_written = decltype(check_writable<Data, Use>());

  /// Whether an operation that has started needs nothing more from this object.
  static constexpr bool dispensable =
      direct_data<Data> &&
      (std::is_reference_v<Data> || described_data<Data> || std::ranges::borrowed_range<Data>);
  /// Whether the caller gets the data back as the call's result.
  static constexpr bool returned = Use == data_use::write && owning_data<Data>;
  /// Whether it needs nothing that the caller keeps.
  static constexpr bool owns = self_contained_data<Data>;

  explicit bound_buffer(Data&& data) : data_{std::forward<Data>(data)} {}

  /// Gives the buffer. It is called once.
  buffer open() {
    if constexpr (direct_data<Data>) {
      return buffer_of(data_);
    } else {
      auto&& range = elements();
      return stage_.open(range, Shape);
    }
  }

  /// A persistent operation calls this before it opens the buffer.
  void expect_reruns() {
    if constexpr (!direct_data<Data>) stage_.expect_reruns();
  }

  /// Gathers the elements again, before each run of a persistent operation.
  void reload() {
    if constexpr (!direct_data<Data>) {
      auto&& range = elements();
      stage_.gather(range);
    }
  }

  /// Scatters the elements, after the first `bytes` bytes of the buffer have been written.
  void store([[maybe_unused]] std::size_t bytes) {
    if constexpr (!direct_data<Data> && data_traits<Data>::writable) {
      auto&& range = elements();
      stage_.scatter(range, elements_in(bytes));
    }
  }

  /// Counts the whole elements in that many bytes.
  static std::size_t elements_in(std::size_t bytes) {
    const auto width = static_cast<std::size_t>(state_of<element>().size);
    return width == 0 ? 0 : bytes / width;
  }

  /// How many elements a container needs for a message of that size.
  static std::size_t length_for(std::size_t bytes) {
    if constexpr (transmittable<element>) {
      static_assert(!static_layout<element>.empty(),
                    "mpixx: these elements hold no data, so their number would be lost");
    }
    return elements_in(bytes);
  }

  std::remove_reference_t<Data>& data() noexcept { return data_; }

 private:
  /// A view such as `filter` remembers where it began, so each pass is over a fresh copy.
  decltype(auto) elements() {
    using plain = std::remove_cvref_t<Data>;
    if constexpr (mapped_data<Data>) {
      return view_of(data_);
    } else if constexpr (range_data<Data> && view_data<Data> && !std::ranges::range<const plain> &&
                         std::ranges::forward_range<plain> && std::is_copy_constructible_v<plain>) {
      return plain(data_);
    } else {
      return (data_);
    }
  }

  Data data_;
  [[no_unique_address]] std::conditional_t<direct_data<Data>, no_stage, range_stage<element>>
      stage_;
};

template <class Data, buffer_shape Shape = buffer_shape::any>
using read_buffer = bound_buffer<Data, data_use::read, Shape>;
template <class Data, buffer_shape Shape = buffer_shape::any>
using write_buffer = bound_buffer<Data, data_use::write, Shape>;

}  // namespace mpixx::detail
