// Turns data that holds containers into bytes, and back.
//
// Plain data is packed as in any message. A container inside other data is its size and then its
// elements. The outermost one is only its elements, so that the bytes of two can be joined.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "mpixx/detail/standard_library.hpp"
#include "mpixx/type/detail/bound_buffer.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {

using byte_vector = unchecked::vector<std::byte>;
using byte_span = std::span<const std::byte>;

/// Appends the packed form of `data`.
template <class Bytes>
void append(Bytes& bytes, const buffer& data) {
  if (data.size == 0) return;
  if (data.is_host_run()) {
    bytes.insert(bytes.end(), data.first(), data.first() + data.size);
  } else {
    bytes.resize(bytes.size() + data.size);
    pack(data, 0, std::span{bytes}.last(data.size));
  }
}

/// The extents of the view that a `buffer_map` gives.
template <mapped_data T>
auto extents_of(const T& item) {
  auto view = view_of(item);
  if constexpr (multidimensional_data<decltype(view)>) {
    indices_of<decltype(view)> extents;
    for (std::size_t each = 0; each < extents.size(); ++each) extents[each] = view.extent(each);
    return extents;
  } else {
    return std::array{length_of(view)};
  }
}

template <class T>
void encode_item(byte_vector& bytes, const T& item);
template <class Data>
void encode(byte_vector& bytes, Data& data);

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
  const auto add = [&](const auto&... parts) { (encode_item(bytes, parts), ...); };
  if constexpr (transmittable<T>) {
    append(bytes, {std::addressof(item), 1, state_of<T>()});
  } else if constexpr (fixed_array<T>) {
    encode_elements(bytes, item);
  } else if constexpr (of_kind<T, type_kind::range>) {
    add(static_cast<std::uint64_t>(std::ranges::distance(item)));
    encode_elements(bytes, item);
  } else if constexpr (mapped_data<T>) {
    add(extents_of(item));
    encode(bytes, item);
  } else if constexpr (of_kind<T, type_kind::saved>) {
    // The size lets the decoder check that `load` reads just what `save` wrote.
    add(std::uint64_t{});
    const std::size_t first = bytes.size();
    when_used<writer, T> out{bytes};
    type_map<T>::save(out, item);
    const std::uint64_t size = bytes.size() - first;
    std::memcpy(bytes.data() + first - sizeof size, &size, sizeof size);
  } else if constexpr (of_kind<T, type_kind::optional>) {
    add(std::uint8_t{static_cast<bool>(item)});
    if (item) add(*item);
  } else if constexpr (of_kind<T, type_kind::variant>) {
    add(static_cast<std::uint32_t>(item.index()));
    std::visit(add, item);
  } else {
    std::apply(add, tie_members(item));
  }
}

/// Appends the data of a call.
template <class Data>
void encode(byte_vector& bytes, Data& data) {
  if constexpr (mapped_data<Data>) {
    append(bytes, read_buffer<Data&>{data}.open());
  } else if constexpr (range_data<Data> && !chunked_data<Data>) {
    encode_elements(bytes, data);
  } else if constexpr (!value_data<Data>) {
    visit_elements(data, [&](auto&& each) {
      encode_item<element_of<Data>>(bytes, each);
      return true;
    });
  } else {
    encode_item(bytes, data);
  }
}

template <class Data>
byte_vector encoded(Data& data) {
  byte_vector bytes;
  encode(bytes, data);
  return bytes;
}

template <class T>
struct without_const_key : std::type_identity<T> {};
template <class Key, class Value>
struct without_const_key<std::pair<const Key, Value>> : std::type_identity<std::pair<Key, Value>> {
};

/// Refuses elements that cannot be overwritten where they are, as those in a map cannot.
template <class Range, class Element = element_of<Range>>
constexpr auto check_decodes_in_place() {
  constexpr bool in_a_map = !std::is_same_v<typename without_const_key<Element>::type, Element> &&
                            !contiguous_data<Range>;
  if constexpr (!data_traits<Range>::writable || in_a_map) misuse::const_storage<Range>();
}

/// Refuses, with errc::type, bytes that cannot be what is asked for.
class decoder {
 public:
  explicit decoder(std::span<const std::byte> bytes) noexcept : rest_{bytes} {}

  /// Replaces the contents of `data` with all that is left.
  template <class Data>
  void read_all(Data& data) {
    if constexpr (container<Data> && contiguous_data<Data> && resizable_data<Data> &&
                  transmittable<element_of<Data>>) {
      set_size(data, write_buffer<Data&>::length_for(rest_.size()));
      fill(buffer_of(data));
    } else if constexpr (container<Data>) {
      replace(data, [&](auto& items) { add_all(items); });
    } else if constexpr (mapped_data<Data>) {
      fill_all(data);
    } else if constexpr (range_data<Data>) {
      check_decodes_in_place<Data&>();
      for (auto& each : data) read(each);
    } else {
      read(data);
    }
    expect_end();
  }

  /// Makes a value or a container of all that is left.
  template <class T>
  T take_all() {
    if constexpr (value_data<T>) {
      T value = next<T>();
      expect_end();
      return value;
    } else {
      if constexpr (!fixed_array<T>) check_can_be_made<T>();
      check_keeps_order<T>();
      T data{};
      read_all(data);
      return data;
    }
  }

  void expect_end() const { expect(rest_.empty()); }

  template <class Container>
  void add_all(Container& data) {
    for (std::size_t left = 0; (left = rest_.size()) != 0; expect(rest_.size() < left)) {
      add(data);
    }
  }

  template <class T>
  T next() {
    if constexpr (of_kind<T, type_kind::saved>) {
      const auto size = next<std::uint64_t>();
      expect(size <= rest_.size());
      decoder part{rest_.first(size)};
      rest_ = rest_.subspan(size);
      when_used<reader, T> in{part};
      T item = type_map<T>::load(in);
      part.expect_end();
      return item;
    } else if constexpr (is_tuple<T> && !std::is_default_constructible_v<T>) {
      return [&]<class... Members>(type_pack<Members...>) {
        return T{next<Members>()...};
      }(parts_of<T>());
    } else {
      check_default_constructor<T>();
      check_keeps_order<T>();
      T item{};
      read(item);
      return item;
    }
  }

  template <class T>
  void read(T& item) {
    if constexpr (transmittable<T>) {
      fill({std::addressof(item), 1, state_of<T>()});
    } else if constexpr (fixed_array<T>) {
      for (auto& each : item) read(each);
    } else if constexpr (of_kind<T, type_kind::range>) {
      read_container(item);
    } else if constexpr (mapped_data<T>) {
      read_mapped(item);
    } else if constexpr (of_kind<T, type_kind::saved>) {
      item = next<T>();
    } else if constexpr (of_kind<T, type_kind::optional>) {
      read_optional(item);
    } else if constexpr (of_kind<T, type_kind::variant>) {
      [&, index = next<std::uint32_t>()]<std::size_t... Index>(std::index_sequence<Index...>) {
        (check_keeps_order<std::variant_alternative_t<Index, T>>(), ...);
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

  template <class Container>
  void read_container(Container& data) {
    if constexpr (view_data<Container>) misuse::view_received<Container>();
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

  template <class T>
  void read_optional(T& item) {
    using value = std::remove_cvref_t<decltype(*item)>;
    const auto present = next<std::uint8_t>();
    expect(present <= 1);
    if (present == 0) {
      item.reset();
    } else if constexpr (requires { item.has_value(); }) {
      item.emplace(next<value>());
    } else {
      item.reset(new value(next<value>()));
    }
  }

  template <class T>
  void read_mapped(T& item) {
    const auto extents = next<decltype(extents_of(item))>();
    std::size_t count = 1;
    for (const std::size_t each : extents) expect(!__builtin_mul_overflow(count, each, &count));
    expect(count <= rest_.size());
    const auto resize = [&](auto... wanted) {
      if constexpr (requires { buffer_map<T>::resize(item, wanted...); }) {
        buffer_map<T>::resize(item, wanted...);
      }
    };
    if (extents_of(item) != extents) std::apply(resize, extents);
    if (extents_of(item) != extents) refuse_shape(extents, extents_of(item));
    fill_all(item);
  }

  template <class Data>
  void fill_all(Data& data) {
    write_buffer<Data&> out{data};
    const buffer room = out.open();
    fill(room);
    out.store(room.size);
  }

  [[noreturn]] static void refuse_shape(std::span<const std::size_t> sent,
                                        std::span<const std::size_t> stored);
  void fill(const buffer& data);
  static void expect(bool as_expected);

  std::span<const std::byte> rest_;
};

}  // namespace mpixx::detail
