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

#include "mpixx/type/buffer_traits.hpp"

namespace mpixx::detail {

using byte_vector = std::vector<std::byte>;

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;
template <class T>
inline constexpr bool is_variant = false;
template <class... Cases>
inline constexpr bool is_variant<std::variant<Cases...>> = true;

template <class T>
concept has_keys = requires { typename std::remove_cvref_t<T>::key_type; };
template <class T>
concept has_mapped_values = requires { typename std::remove_cvref_t<T>::mapped_type; };
template <class T>
concept sequence = range_data<T> && !requires(const T& value) { type_map<T>::members(value); };

/// `Outer` are the types around this one, of which a tree has one inside it again.
template <class T, class... Outer>
constexpr bool is_encodable() {
  if constexpr (is_one_of<T, Outer...> || transmittable<T>) {
    return true;
  } else if constexpr (sequence<T>) {
    using item = std::ranges::range_value_t<T&>;
    return !std::is_same_v<item, T> && is_encodable<item, T, Outer...>();
  } else if constexpr (is_optional<T>) {
    return is_encodable<typename T::value_type, T, Outer...>();
  } else if constexpr (is_variant<T>) {
    return []<class... Cases>(std::variant<Cases...>*) {
      return (is_encodable<Cases, T, Outer...>() && ...);
    }(static_cast<T*>(nullptr));
  } else if constexpr (std::is_class_v<T>) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return sizeof...(Index) != 0 && (is_encodable<member_type<T, Index>, T, Outer...>() && ...);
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
concept decoded_data = nested_data<Data> || (has_keys<Data> && range_data<Data>);

/// Appends the packed form of `data`.
void append(byte_vector& bytes, const buffer& data);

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
  } else if constexpr (sequence<T>) {
    encode(static_cast<std::uint64_t>(std::ranges::distance(item)));
    encode_elements(bytes, item);
  } else if constexpr (is_optional<T>) {
    encode(std::uint8_t{item.has_value()});
    if (item) encode(*item);
  } else if constexpr (is_variant<T>) {
    encode(static_cast<std::uint32_t>(item.index()));
    std::visit(encode, item);
  } else {
    std::apply(encode, tie_members(item));
  }
}

template <class Data>
byte_vector encoded(Data& data) {
  byte_vector bytes;
  if constexpr (range_data<Data>) {
    encode_elements(bytes, data);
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
    if constexpr (requires { data.clear(); } && range_data<Data>) {
      data.clear();
      add_all(data);
    } else if constexpr (range_data<Data>) {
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
  void add_all(Container& container) {
    for (std::size_t left = 0; (left = rest_.size()) != 0; expect(rest_.size() < left)) {
      add(container);
    }
  }

 private:
  template <class Container>
  void add(Container& container) {
    auto item = next<typename without_const_key<typename Container::value_type>::type>();
    if constexpr (has_keys<Container>) {
      container.insert(container.end(), std::move(item));
    } else {
      container.push_back(std::move(item));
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
    } else if constexpr (sequence<T>) {
      read_container(item);
    } else if constexpr (is_optional<T>) {
      const auto present = next<std::uint8_t>();
      expect(present <= 1);
      present != 0 ? read(item.emplace()) : item.reset();
    } else if constexpr (is_variant<T>) {
      [&, index = next<std::uint32_t>()]<std::size_t... Index>(std::index_sequence<Index...>) {
        expect(((index == Index && (read(item.template emplace<Index>()), true)) || ...));
      }(std::make_index_sequence<std::variant_size_v<T>>{});
    } else {
      std::apply([&]<class... Members>(
                     const Members&... members) { (read(const_cast<Members&>(members)), ...); },
                 tie_members(item));
    }
  }

  template <class Container>
  void read_container(Container& container) {
    static_assert(!view_data<Container>,
                  "mpixx: a view inside other data can be sent, but is received as a container");
    using item = typename Container::value_type;
    const auto count = next<std::uint64_t>();
    expect(count <= rest_.size() || (std::is_empty_v<item> && count <= UINT32_MAX));
    container.clear();
    if constexpr (contiguous_data<Container> && transmittable<item>) {
      container.resize(count);
      fill(buffer_of(container));
    } else {
      for (std::uint64_t each = 0; each < count; ++each) add(container);
    }
  }

  void fill(const buffer& data);
  static void expect(bool as_expected);

  std::span<const std::byte> rest_;
};

}  // namespace mpixx::detail
