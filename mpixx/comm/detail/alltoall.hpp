// Runs the all-to-alls, over all ranks or over neighbours.
#pragma once

#include "mpixx/comm/detail/nested_parts.hpp"
#include "mpixx/comm/detail/reach.hpp"
#include "mpixx/comm/detail/staged.hpp"

namespace mpixx::detail {

template <class Reach, class Form, class Data, class Result>
auto alltoall_as(Form form, comm_state& comm, Data&& data, Result result) {
  if constexpr (nested_data<Data>) {
    return move_nested<Reach::nested_alltoall, std::vector<element_of<Data>>>(
        std::move(form), comm, std::forward<Data>(data), std::move(result), {});
  } else {
    return collect<vector_output<Data>>(
        std::move(form), comm, std::forward<Data>(data), std::move(result),
        [](comm_state& on, const buffer& send, auto& out) {
          const blocks sent = equal_blocks(send, Reach::destinations(on));
          const std::size_t parts = Reach::sources(on);
          const buffer whole = out.open_for(sent[0].size * parts);
          // In a graph, a rank may send more or less to a neighbour than it gets from one.
          constexpr bool alike = std::is_same_v<Reach, every_rank> && !is_in_place<Result>;
          return placed<Result>(
              typename Reach::alltoall{.send = sent,
                                       .receive = alike ? blocks_like(on, sent[0], whole, parts)
                                                        : equal_blocks(whole, parts)});
        });
  }
}

template <class Reach, class Form, class Data, class Result>
auto alltoallv_as(Form form, comm_state& comm, Data&& data, counts sent, counts received,
                  Result result) {
  if constexpr (nested_data<Data>) {
    return move_nested<Reach::nested_alltoall, gathered<element_of<Data>>>(
        std::move(form), comm, std::forward<Data>(data), std::move(result),
        {.sent = is_in_place<Result> ? received : sent, .received = received});
  } else {
    return collect<gathered_output<Data>>(
        std::move(form), comm, std::forward<Data>(data), std::move(result),
        [sent = std::move(sent), received = std::move(received)](comm_state& on, const buffer& send,
                                                                 auto& out) {
          return placed<Result>(typename Reach::alltoall{
              .send = is_in_place<Result> ? blocks{}
                                          : counted_blocks(send, sent, Reach::destinations(on)),
              .receive = out.open_for(received, Reach::sources(on))});
        });
  }
}

template <class Reach, class Form, class Sent, class Received>
auto alltoallw_as(Form form, comm_state& comm, Sent& sent, Received& received) {
  if constexpr (nested_data<std::ranges::range_reference_t<Sent&>>) {
    static_assert(!has_keys<Sent>,
                  "mpixx: these parts go to ranks by their position, not by a key");
    check_same_encoding<element_of<std::ranges::range_reference_t<Sent&>>,
                        element_of<std::ranges::range_reference_t<Received&>>>();
    return collect_encoded<void>(std::move(form), comm, sent, into(received),
                                 &encode_each<Reach::nested_alltoall, Sent>,
                                 &decode_each<Received>);
  } else {
    if constexpr (std::is_same_v<Reach, every_rank>) {
      check_same_elements<element_of<std::ranges::range_reference_t<Sent&>>,
                          element_of<std::ranges::range_reference_t<Received&>>>();
    }
    return run_collective(std::move(form), comm, no_buffer{}, no_buffer{},
                          [&sent, &received](comm_state&, const buffer&, no_buffer&) {
                            return typename Reach::alltoall{
                                .send = listed_blocks<data_use::read>(sent),
                                .receive = listed_blocks<data_use::write>(received)};
                          });
  }
}

/// Gives a size from each source, also to a rank that has no destination to learn a block's size
/// from.
template <class Reach, class Form>
auto swap_sizes(Form form, comm_state& comm, unchecked::vector<std::int64_t> sizes) {
  return alltoall_as<Reach>(form, comm, std::move(sizes),
                            into(std::vector<std::int64_t>(Reach::sources(comm))));
}

/// Sends each value of a map to the rank that its key names. The result's keys are the sources.
template <class Reach, class Form, class Map>
auto alltoall_by_key(Form form, comm_state& comm, const Map& parts) {
  using key = typename Map::key_type;
  // The flag gives every entry a size, even if its value has none.
  using entry = std::pair<bool, typename Map::mapped_type>;
  static_assert(std::is_same_v<Reach, every_rank> && std::is_integral_v<key>,
                "mpixx: only alltoallv takes a map, and its keys are ranks");
  check_encodable<Map, entry>();
  const auto encode_by_key = [](comm_state& on, const Map& all) {
    std::vector<std::vector<const typename Map::mapped_type*>> values(ranks_addressed(on));
    for (const auto& [rank, part] : all) {
      if (static_cast<std::size_t>(rank) >= values.size()) {
        refuse_key(static_cast<std::int64_t>(rank), values.size());
      }
      values[static_cast<std::size_t>(rank)].push_back(std::addressof(part));
    }
    encoded_call call{pattern::alltoall};
    for (const auto& for_one_rank : values) {
      for (const auto* const value : for_one_rank) {
        encode_item(call.bytes, true);
        encode_item(call.bytes, *value);
      }
      call.end_part();
    }
    return call;
  };
  const auto decode_by_key = [](const encoded_call& call, Map& result) {
    for (std::size_t source = 0; source < call.parts(); ++source) {
      std::vector<entry> entries;
      call.part(source).add_all(entries);
      for (entry& each : entries) result.emplace(static_cast<key>(source), std::move(each.second));
    }
  };
  return collect_encoded<Map>(std::move(form), comm, parts, by_value, encode_by_key, decode_by_key);
}

/// Sends a range to each rank, and first its size. Parts that are no buffers as they stand are
/// encoded.
template <class Reach, class Form, class Parts>
auto alltoall_parts(Form form, comm_state& comm, Parts&& parts) {
  using part = std::ranges::range_reference_t<Parts&>;
  constexpr bool in_memory =
      direct_data<part> && (std::is_reference_v<part> || std::ranges::borrowed_range<part>);
  static_assert(!described_data<part>, "mpixx: parts that are typed_spans need alltoallw");
  if constexpr (has_mapped_values<Parts>) {
    return alltoall_by_key<Reach>(std::move(form), comm, parts);
  } else if constexpr (nested_data<part> || (!in_memory && is_encodable<element_of<part>>())) {
    using made = gathered<element_of<part>>;
    return collect_encoded<made>(
        std::move(form), comm, parts, by_value,
        &encode_each<Reach::nested_alltoall, std::remove_reference_t<Parts>>, &append_parts<made>);
  } else {
    return after_counts(
        std::move(form), comm, std::forward<Parts>(parts),
        [](auto step, comm_state& on, auto& mine) {
          return swap_sizes<Reach>(step, on, sizes_of_parts(mine));
        },
        [](auto step, comm_state& on, auto& mine, const auto& sizes) {
          return run_collective(step, on, no_buffer{}, gathered_output<part>{},
                                [&](comm_state& /*on*/, const buffer& /*send*/, auto& out) {
                                  return typename Reach::alltoall{
                                      .send = listed_blocks<data_use::read>(mine),
                                      .receive = out.open_for(counts{sizes}, Reach::sources(on))};
                                });
        });
  }
}

template <class Reach, class Form, class Data>
auto counted_alltoall(Form form, comm_state& comm, Data&& data, const counts& sent) {
  if constexpr (nested_data<Data>) {
    return move_nested<Reach::nested_alltoall, gathered<element_of<Data>>>(
        std::move(form), comm, std::forward<Data>(data), by_value, {.sent = sent});
  } else {
    const std::size_t parts = Reach::destinations(comm);
    // Wrong counts are refused before any is sent. Only a blocking call takes data of no known
    // size.
    if constexpr (std::is_same_v<Form, blocking_form>) {
      elements_needed(sent, parts);
    } else {
      starts_of(sent, parts, element_count(data));
    }
    return after_counts(
        std::move(form), comm, std::forward<Data>(data),
        [sent](auto step, comm_state& on, auto& /*mine*/) {
          return swap_sizes<Reach>(step, on, sizes_in(sent));
        },
        [sent](auto step, comm_state& on, auto& mine, const auto& sizes) {
          return alltoallv_as<Reach>(step, on, mine, sent, counts{sizes}, by_value);
        });
  }
}

}  // namespace mpixx::detail
