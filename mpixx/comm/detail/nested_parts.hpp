// Lets nested data through a collective: each rank's part travels as bytes, in the `v` form.
#pragma once

#include <vector>

#include "mpixx/comm/detail/results.hpp"
#include "mpixx/type/detail/nested.hpp"

namespace mpixx::detail {

template <class Data, class Result>
concept returned_nested = nested_data<Data> && std::is_same_v<Result, by_value_t>;

template <class Parts>
std::vector<byte_vector> encoded_parts(Parts& parts) {
  std::vector<byte_vector> result;
  // NOLINTNEXTLINE(performance-inefficient-vector-operation): the range may have no size.
  for (auto&& part : parts) result.push_back(encoded(part));
  return result;
}

template <class Data>
std::vector<byte_vector> encoded_parts(Data& data, const counts& shares, std::size_t parts) {
  static_assert(std::ranges::forward_range<Data&>, "mpixx: only a range can be divided into parts");
  static_assert(!(has_mapped_values<Data> && requires { typename std::remove_cv_t<Data>::hasher; }),
                "mpixx: an unordered map has no order by which to divide it among ranks. To send "
                "by key, pass it to alltoallv with no counts");
  const auto starts = starts_of(shares, parts, element_count(data));
  std::vector<byte_vector> result(parts);
  for (std::size_t part = 0; part < parts; ++part) {
    auto at = std::ranges::next(std::ranges::begin(data), starts[part]);
    for (std::int64_t left = shares.sizes()[part]; left != 0; --left, ++at) {
      encode_item<element_of<Data&>>(result[part], *at);
    }
  }
  return result;
}

template <class T>
T decoded(const byte_vector& bytes) {
  T value{};
  decoder{bytes}.read_all(value);
  return value;
}

template <class T, class Byte>
gathered<T> decoded_parts(const gathered<Byte>& bytes) {
  std::vector<T> items;
  std::vector<std::size_t> sizes;
  for (int part = 0; part < bytes.parts(); ++part) {
    const std::size_t before = items.size();
    decoder{bytes.part(part)}.add_all(items);
    sizes.push_back(items.size() - before);
  }
  gathered<T> result{counts{sizes}};
  result.swap(items);
  return result;
}

}  // namespace mpixx::detail
