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

#include "mpixx/type/view_shape.hpp"

namespace mpixx::detail {

enum class data_use : bool { read, write };

/// The layout of a range that is not contiguous, or else a copy of its elements.
template <class Element>
class range_stage {
 public:
  template <class Range>
  buffer open(Range& range, buffer_shape shape) {
    const type_state& element = state_of<Element>();
    if constexpr (data_traits<Range&>::addressable) {
      view_shape found{element};
      if (const auto as_it_lies = found.in_place(trace(range, found), shape, layout_)) {
        return *as_it_lies;
      }
    }
    if constexpr (std::ranges::sized_range<Range&>) {
      copy_.reserve(static_cast<std::size_t>(std::ranges::size(range)));
    }
    visit_elements(range, [&](auto&& each) {
      copy_.push_back({static_cast<Element>(each)});
      return true;
    });
    return {copy_.data(), std::ssize(copy_), element};
  }

  template <class Range>
  void gather(Range& range) {
    visit(range, copy_.size(), [](auto&& original, Element& copy) { copy = original; });
  }
  template <class Range>
  void scatter(Range& range, std::size_t count) {
    visit(range, count, [](auto& original, const Element& copy) { original = copy; });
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
    std::size_t index = 0;
    visit_elements(range, [&](auto&& each) {
      action(each, copy_[index].value);
      return ++index < count;
    });
  }

  datatype layout_;
  std::vector<cell> copy_;
};

struct no_stage {};

/// Borrows an lvalue, and takes an rvalue over. It may move until it is opened.
template <class Data, data_use Use, buffer_shape Shape = buffer_shape::any>
class bound_buffer {
 public:
  using element = element_of<Data>;

  static_assert(described_data<Data> || transmittable<element>,
                "mpixx: this type cannot travel. Data is a number, an enumeration, an array or "
                "aggregate of those with no pointer member, or a range of any of them. For a "
                "pointer and a count, pass a std::span or an mpixx::typed_span. Nested containers "
                "travel only in sends, receives and collectives that return their result");
  static_assert(Use == data_use::read || data_traits<Data>::writable,
                "mpixx: cannot receive into const data, or into a view that computes its elements");

  /// Whether an operation that has started needs nothing more from this object.
  static constexpr bool dispensable =
      direct_data<Data> &&
      (std::is_reference_v<Data> || described_data<Data> || std::ranges::borrowed_range<Data>);
  /// Whether the caller gets the data back as the call's result.
  static constexpr bool returned = Use == data_use::write && owning_data<Data>;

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
    if constexpr (!direct_data<Data>) {
      if constexpr (data_traits<Data>::repeatable) stage_.gather(data_);
    }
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
using read_buffer = bound_buffer<Data, data_use::read, Shape>;
template <class Data, buffer_shape Shape = buffer_shape::any>
using write_buffer = bound_buffer<Data, data_use::write, Shape>;

}  // namespace mpixx::detail
