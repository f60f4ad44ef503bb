// Divides nested data into the parts of a collective, and puts those that arrive in their places.
#pragma once

#include <optional>
#include <vector>

#include "mpixx/comm/detail/encoded_call.hpp"

namespace mpixx::detail {

[[noreturn]] void refuse_part_count(std::size_t given, std::size_t parts);

template <class Later>
using optional_counts = std::optional<when_used<counts, Later>>;

/// The arguments of a collective besides its data. Without counts, parts are equal, except that a
/// result that is returned takes whatever arrives.
template <class Later>
struct collective_arguments {
  int root = 0;
  optional_counts<Later> sent{};
  optional_counts<Later> received{};
};

/// Whether the encoding of a `Sent` is that of a `Stored`, as a view's is that of a container.
template <class Sent, class Stored>
constexpr bool same_encoding() {
  if constexpr (std::is_same_v<Sent, Stored>) {
    return true;
  } else if constexpr (of_kind<Sent, type_kind::range> && of_kind<Stored, type_kind::range>) {
    return same_encoding<std::ranges::range_value_t<Sent&>, std::ranges::range_value_t<Stored&>>();
  } else {
    return std::is_same_v<typename without_const_key<Sent>::type,
                          typename without_const_key<Stored>::type>;
  }
}

template <class Sent, class Stored>
constexpr auto check_same_encoding() {
  if constexpr (!same_encoding<Sent, Stored>()) misuse::other_elements<Sent, Stored>();
}

/// Gives data as a range of `Element`s, of which it may be one.
template <class Element, class Data>
decltype(auto) as_elements(Data& data) {
  if constexpr (value_data<Data> || same_encoding<Element, std::remove_const_t<Data>>()) {
    return std::span{std::addressof(data), 1};
  } else {
    return (data);
  }
}

/// Calls `visit(part, first, count)` for each part of a range. `first` is an iterator.
template <class Range, class Visit>
void visit_parts(Range& range, const optional_counts<Range>& given, std::size_t parts,
                 Visit visit) {
  if constexpr (!std::ranges::forward_range<Range&>) misuse::single_pass<Range>();
  const std::int64_t elements = element_count(range);
  const counts shares = given ? *given : equal_counts(elements, parts);
  const auto starts = starts_of(shares, parts, elements);
  auto first = std::ranges::begin(range);
  std::int64_t position = 0;
  for (std::size_t part = 0; part < parts; ++part) {
    if (shares.sizes()[part] != 0) {
      if (starts[part] < position) first = std::ranges::begin(range), position = 0;
      std::ranges::advance(first, starts[part] - std::exchange(position, starts[part]));
    }
    visit(part, first, shares.sizes()[part]);
  }
}

/// Encodes the parts of the data, or else `only` one of them.
template <class Data>
void encode_parts(encoded_call& call, Data& data, const optional_counts<Data>& shares,
                  std::size_t parts, std::optional<std::size_t> only = {}) {
  auto&& elements = as_elements<element_of<Data>>(data);
  visit_parts(elements, shares, parts, [&](std::size_t part, auto at, std::int64_t count) {
    if (part != only.value_or(part)) return;
    call.absent_elements = shares ? 0 : static_cast<std::size_t>(count);
    for (; count != 0; --count, ++at) encode_item<element_of<Data>>(call.bytes, *at);
    call.end_part();
  });
}

/// Decodes the parts that arrived into storage, which is not resized.
template <class Element, class Storage>
void place_parts(const encoded_call& call, Storage& storage,
                 const optional_counts<Storage>& shares) {
  auto&& elements = as_elements<Element>(storage);
  check_same_encoding<Element, element_of<decltype(elements)>>();
  check_decodes_in_place<decltype(elements)>();
  if (call.parts() == 0) return;
  visit_parts(elements, shares, call.parts(), [&](std::size_t part, auto at, auto count) {
    if (!call.has_part(part)) return;
    decoder source = call.part(part);
    for (; count != 0; --count, ++at) source.read(*at);
    source.expect_end();
  });
}

/// Makes a vector or a `gathered` of the parts that arrived, whatever their sizes.
template <class Made>
void append_parts(const encoded_call& call, Made& result) {
  using element = typename Made::value_type;
  std::vector<element> items;
  std::vector<when_used<std::size_t, Made>> sizes;
  for (std::size_t part = 0; part < call.parts(); ++part) {
    const std::size_t before = items.size();
    call.part(part).add_all(items);
    if constexpr (std::is_same_v<Made, std::vector<element>> &&
                  std::is_default_constructible_v<element>) {
      if (!call.has_part(part)) items.resize(before + call.absent_elements);
    }
    sizes.push_back(items.size() - before);
  }
  if constexpr (std::is_same_v<Made, gathered<element>>) result = Made{counts{sizes}};
  result.swap(items);
}

/// Encodes a range that has a value or a range for each rank.
template <pattern Kind, class Parts>
encoded_call encode_each(comm_state& /*comm*/, Parts& parts) {
  encoded_call call{Kind};
  for (auto&& part : parts) {
    encode(call.bytes, part);
    call.end_part();
  }
  return call;
}

template <class Parts>
void decode_each(const encoded_call& call, Parts& parts) {
  if (length_of(parts) != call.parts()) refuse_part_count(length_of(parts), call.parts());
  for (std::size_t index = 0; auto&& part : parts) {
    if (call.has_part(index)) call.part(index).read_all(part);
    ++index;
  }
}

/// Runs a gather, a scatter, an allgather or an all-to-all. `Made` is the result that is returned.
template <pattern Kind, class Made, class Form, class Data, class Result>
auto move_nested(Form form, comm_state& comm, Data&& data, Result result,
                 const collective_arguments<Form>& how) {
  using enum pattern;
  using element = element_of<Data>;
  if constexpr (Kind == neighbor_allgather || Kind == neighbor_alltoall) {
    check_not_in_place<Result>();
  }
  constexpr bool divides = Kind == scatter || Kind == alltoall || Kind == neighbor_alltoall;
  static_assert(!(divides && has_mapped_values<Data> &&
                  requires { typename std::remove_cvref_t<Data>::hasher; }),
                "mpixx: an unordered map has no order by which to divide it among ranks. To send "
                "by key, pass it to alltoallv with no counts");
  const auto encode_own = [how](comm_state& on, auto& mine) {
    encoded_call call{Kind, how.root, is_in_place<Result>};
    if constexpr (divides) {
      const std::size_t parts = parts_sent(on, Kind, how.root);
      if (parts != 0) encode_parts(call, mine, how.sent, parts);
    } else if constexpr (Kind == allgather && is_in_place<Result>) {
      encode_parts(call, mine, how.received, ranks_addressed(on), own_rank(on));
    } else if (!is_in_place<Result> || !collective::role_of(on, how.root).is_root) {
      encode(call.bytes, mine);
      if constexpr (Kind == neighbor_allgather && !std::is_same_v<Made, gathered<element>>) {
        call.absent_elements = static_cast<std::size_t>(element_count(mine));
      }
    }
    return call;
  };
  const auto decode = [shares = how.received](const encoded_call& call, auto& target) {
    if constexpr (!std::is_same_v<Result, by_value_t> || std::is_same_v<Made, element>) {
      place_parts<element>(call, target, shares);
    } else {
      if constexpr (std::is_same_v<Made, gathered<element>> &&
                    std::is_default_constructible_v<element>) {
        if (shares && call.parts() != 0) {
          target = Made{*shares};
          target.resize(elements_needed(*shares, call.parts()));
          return place_parts<element>(call, target, shares);
        }
      }
      append_parts(call, target);
    }
  };
  return collect_encoded<Made>(std::move(form), comm, std::forward<Data>(data), std::move(result),
                               encode_own, decode);
}

}  // namespace mpixx::detail
