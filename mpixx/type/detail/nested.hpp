// Turns data that holds containers into bytes, and back.
//
// Plain data is packed as in any message. A container inside other data is its size and then its
// elements. The outermost one is only its elements, so that the bytes of two can be joined.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "mpixx/type/detail/containers.hpp"
#include "mpixx/type/detail/copy.hpp"
#include "mpixx/type/detail/view_shape.hpp"

namespace mpixx::detail {

using byte_vector = std::vector<std::byte>;

/// `Outer` are the types around this one, of which a tree has one inside it again.
template <class T, class... Outer>
constexpr bool is_encodable() {
  if constexpr (is_one_of<T, Outer...> || transmittable<T>) {
    return true;
  } else if constexpr (fixed_array<T>) {
    return is_encodable<typename array_traits<T>::item, Outer...>();
  } else if constexpr (of_kind<T, type_kind::range>) {
    using item = std::ranges::range_value_t<T&>;
    return (container<T> || view_data<T>) && std::ranges::input_range<const T&> &&
           !std::is_same_v<item, T> && is_encodable<item, T, Outer...>();
  } else if constexpr (of_kind<T, type_kind::optional>) {
    return is_encodable<std::remove_cv_t<typename T::value_type>, T, Outer...>();
  } else if constexpr (of_kind<T, type_kind::variant>) {
    return []<class... Cases>(std::variant<Cases...>*) {
      return (is_encodable<Cases, T, Outer...>() && ...);
    }(static_cast<T*>(nullptr));
  } else if constexpr (of_kind<T, type_kind::record>) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return (is_encodable<member_type<T, Index>, T, Outer...>() && ...);
    }(std::make_index_sequence<member_count<T>>{});
  } else {
    return false;
  }
}

/// Data whose elements cannot travel as they lie, but can be encoded.
template <class Data>
concept nested_data =
    !described_data<Data> && !multidimensional_data<Data> && !chunked_data<Data> &&
    (!transmittable<element_of<Data>> || has_mapped_values<Data>) &&
    is_encodable<element_of<Data>>();

/// What is received by decoding. A set is sent like any range, but cannot be written in place.
template <class Data>
concept decoded_data = nested_data<Data> || has_keys<Data>;

/// Appends the packed form of `data`.
inline void append(byte_vector& bytes, const buffer& data) {
  if (data.size == 0) return;
  if (data.is_host_run()) {
    bytes.insert(bytes.end(), data.first(), data.first() + data.size);
  } else {
    bytes.resize(bytes.size() + data.size);
    pack(data, 0, std::span{bytes}.last(data.size));
  }
}

template <class T>
void encode_item(byte_vector& bytes, const T& item);

template <class Range>
void encode_elements(byte_vector& bytes, Range& range) {
  using item = std::ranges::range_value_t<Range&>;
  if constexpr (contiguous_data<Range> && transmittable<item>) {
    append(bytes, buffer_of(range));
  } else {
    for (auto&& each : range) encode_item<item>(bytes, each);
  }
}

template <class T>
void encode_item(byte_vector& bytes, const T& item) {
  const auto encode = [&](const auto&... parts) { (encode_item(bytes, parts), ...); };
  if constexpr (transmittable<T>) {
    append(bytes, {std::addressof(item), 1, state_of<T>()});
  } else if constexpr (fixed_array<T>) {
    encode_elements(bytes, item);
  } else if constexpr (of_kind<T, type_kind::range>) {
    encode(static_cast<std::uint64_t>(std::ranges::distance(item)));
    encode_elements(bytes, item);
  } else if constexpr (of_kind<T, type_kind::optional>) {
    encode(std::uint8_t{item.has_value()});
    if (item) encode(*item);
  } else if constexpr (of_kind<T, type_kind::variant>) {
    encode(static_cast<std::uint32_t>(item.index()));
    std::visit(encode, item);
  } else {
    std::apply(encode, tie_members(item));
  }
}

template <class Data>
byte_vector encoded(Data& data) {
  byte_vector bytes;
  if constexpr (range_data<Data> && !chunked_data<Data>) {
    encode_elements(bytes, data);
  } else if constexpr (!value_data<Data>) {
    visit_elements(data, [&](auto&& each) {
      encode_item<element_of<Data>>(bytes, each);
      return true;
    });
  } else {
    encode_item(bytes, data);
  }
  return bytes;
}

template <class T>
struct without_const_key : std::type_identity<T> {};
template <class Key, class Value>
struct without_const_key<std::pair<const Key, Value>> : std::type_identity<std::pair<Key, Value>> {
};

/// Refuses, with errc::type, bytes that cannot be what is asked for.
class decoder {
 public:
  explicit decoder(std::span<const std::byte> bytes) noexcept : rest_{bytes} {}

  /// Replaces the contents of `data` with all that is left.
  template <class Data>
  void read_all(Data& data) {
    if constexpr (container<Data>) {
      replace(data, [&](auto& items) { add_all(items); });
    } else if constexpr (range_data<Data>) {
      static_assert(
          data_traits<Data>::writable &&
              std::is_same_v<typename without_const_key<element_of<Data>>::type, element_of<Data>>,
          "mpixx: cannot receive into const data, or into a view that computes its elements");
      for (auto& each : data) read(each);
    } else {
      read(data);
    }
    expect(rest_.empty());
  }

  template <class T>
  void read_one(T& item) {
    read(item);
    expect(rest_.empty());
  }

  template <class Container>
  void add_all(Container& data) {
    for (std::size_t left = 0; (left = rest_.size()) != 0; expect(rest_.size() < left)) {
      add(data);
    }
  }

 private:
  /// `add(items)` appends the new elements. A container that has `resize` may lack `push_back`, or
  /// drop its oldest element in it, so they reach that one through a vector.
  template <class Container, class Add>
  static void replace(Container& data, Add add) {
    using item = element_of<Container>;
    if constexpr (resizable_data<Container> && !has_keys<Container> &&
                  std::is_move_assignable_v<item> &&
                  !std::is_same_v<Container, std::vector<item>>) {
      std::vector<item> items;
      add(items);
      assign_items(data, items);
    } else {
      data.clear();
      add(data);
    }
  }

  template <class Container>
  void add(Container& data) {
    auto item = next<typename without_const_key<element_of<Container>>::type>();
    if constexpr (has_keys<Container>) {
      data.insert(data.end(), std::move(item));
    } else {
      data.push_back(std::move(item));
    }
  }

  template <class T>
  T next() {
    static_assert(std::is_default_constructible_v<T>,
                  "mpixx: what is received into a container needs a default constructor");
    T item{};
    read(item);
    return item;
  }

  template <class T>
  void read(T& item) {
    if constexpr (transmittable<T>) {
      fill({std::addressof(item), 1, state_of<T>()});
    } else if constexpr (fixed_array<T>) {
      for (auto& each : item) read(each);
    } else if constexpr (of_kind<T, type_kind::range>) {
      read_container(item);
    } else if constexpr (of_kind<T, type_kind::optional>) {
      const auto present = next<std::uint8_t>();
      expect(present <= 1);
      present != 0 ? read(item.emplace()) : item.reset();
    } else if constexpr (of_kind<T, type_kind::variant>) {
      [&, index = next<std::uint32_t>()]<std::size_t... Index>(std::index_sequence<Index...>) {
        expect(((index == Index && (read(item.template emplace<Index>()), true)) || ...));
      }(std::make_index_sequence<std::variant_size_v<T>>{});
    } else if constexpr (!holds_only_references<tied_members<T>>) {
      auto copies = tie_members(item);
      std::apply(
          [&](auto&... members) { (read(members), ...), item = aggregate_of<T>(members...); },
          copies);
    } else {
      std::apply([&]<class... Members>(
                     const Members&... members) { (read(const_cast<Members&>(members)), ...); },
                 tie_members(item));
    }
  }

  template <class Container>
  void read_container(Container& data) {
    static_assert(!view_data<Container>,
                  "mpixx: a view inside other data can be sent, but is received as a container");
    using item = element_of<Container>;
    const auto count = next<std::uint64_t>();
    expect(count <= rest_.size() || (std::is_empty_v<item> && count <= UINT32_MAX));
    if constexpr (contiguous_data<Container> && resizable_data<Container> && transmittable<item>) {
      set_size(data, count);
      fill(buffer_of(data));
    } else if constexpr (!view_data<Container>) {
      replace(data, [&](auto& items) {
        for (std::uint64_t each = 0; each < count; ++each) add(items);
      });
    }
  }

  void fill(const buffer& data);
  static void expect(bool as_expected);

  std::span<const std::byte> rest_;
};

}  // namespace mpixx::detail
