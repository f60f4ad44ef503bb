// A communicator's collectives in which each rank has something for each other.
#pragma once

#include "mpixx/comm/detail/nested_parts.hpp"
#include "mpixx/comm/detail/reach.hpp"
#include "mpixx/comm/detail/staged.hpp"

namespace mpixx::detail {

template <class Reach, class Form, class Data, class Result>
auto alltoall_as(Form form, comm_state& comm, Data&& data, Result result) {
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

template <class Reach, class Form, class Data, class Result>
auto alltoallv_as(Form form, comm_state& comm, Data&& data, counts sent, counts received,
                  Result result) {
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

template <class Reach, class Form, class Sent, class Received>
auto alltoallw_as(Form form, comm_state& comm, Sent& sent, Received& received) {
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

/// Gives a size from each source, also to a rank that has no destination to learn a block's size
/// from.
template <class Reach, class Form>
auto swap_sizes(Form form, comm_state& comm, unchecked::vector<std::int64_t> sizes) {
  return alltoall_as<Reach>(form, comm, std::move(sizes),
                            into(std::vector<std::int64_t>(Reach::sources(comm))));
}

template <class Reach, class Form, class Parts>
auto alltoall_parts(Form form, comm_state& comm, Parts&& parts);

/// Sends each value of a map to the rank that its key names. The result's keys are the sources.
template <class Reach, class Form, class Map>
auto alltoall_by_key(Form form, comm_state& comm, const Map& parts) {
  using key = typename Map::key_type;
  // The flag gives every entry a size, even if its value has none.
  using entry = std::pair<bool, typename Map::mapped_type>;
  static_assert(std::is_same_v<Reach, every_rank> && std::is_integral_v<key>,
                "mpixx: only alltoallv takes a map, and its keys are ranks");
  static_assert(is_encodable<entry>(), "mpixx: the values of this map cannot travel");
  std::vector<byte_vector> bytes(ranks_addressed(comm));
  for (const auto& [rank, part] : parts) {
    if (static_cast<std::size_t>(rank) >= bytes.size()) {
      refuse_key(static_cast<std::int64_t>(rank), bytes.size());
    }
    encode_item(bytes[static_cast<std::size_t>(rank)], true);
    encode_item(bytes[static_cast<std::size_t>(rank)], part);
  }
  return then_decode(
      std::move(form), comm, std::move(bytes),
      [](auto step, comm_state& on, auto& all) { return alltoall_parts<Reach>(step, on, all); },
      [](const gathered<std::byte>& arrived) {
        Map result;
        for (int source = 0; source < arrived.parts(); ++source) {
          std::vector<entry> entries;
          decoder{arrived.part(source)}.add_all(entries);
          for (entry& each : entries)
            result.emplace(static_cast<key>(source), std::move(each.second));
        }
        return result;
      });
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
    return then_decode(
        std::move(form), comm, encoded_parts(parts),
        [](auto step, comm_state& on, auto& bytes) {
          return alltoall_parts<Reach>(step, on, bytes);
        },
        decoded_parts<element_of<part>, std::byte>);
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
  const std::size_t parts = Reach::destinations(comm);
  if constexpr (nested_data<Data>) {
    return then_decode(
        std::move(form), comm, encoded_parts(data, sent, parts),
        [](auto step, comm_state& on, auto& bytes) {
          return alltoall_parts<Reach>(step, on, bytes);
        },
        decoded_parts<element_of<Data>, std::byte>);
  } else {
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

template <class Communicator>
class alltoall_calls {
 public:
  /// The data has an equal part for each rank.
  template <class Data, class Result = by_value_t>
  auto alltoall(Data&& data, Result result = {}) const {
    if constexpr (returned_nested<Data, Result>) {
      return std::vector<element_of<Data>>(
          alltoallv(data, equal_counts(element_count(data), ranks_addressed(comm()))));
    } else {
      return alltoall_as<every_rank>(blocking_form{}, comm(), std::forward<Data>(data),
                                     std::move(result));
    }
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_alltoall(Data&& data, Result result = {}) const {
    return alltoall_as<every_rank>(nonblocking_form{}, comm(), std::forward<Data>(data),
                                   std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_alltoall(Data&& data, Result result) const {
    return alltoall_as<every_rank>(persistent_form{}, comm(), std::forward<Data>(data),
                                   std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_alltoall(Data&& data, Token&& token = {}) const {
    return alltoall_as<every_rank>(async_with(std::forward<Token>(token)), comm(),
                                   std::forward<Data>(data), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_alltoall(Data&& data, Result result, Token&& token = {}) const {
    return alltoall_as<every_rank>(async_with(std::forward<Token>(token)), comm(),
                                   std::forward<Data>(data), std::move(result));
  }

  /// `sent` says how many elements go to each rank.
  template <class Data>
  [[nodiscard]] gathered<element_of<Data>> alltoallv(Data&& data, const counts& sent) const {
    return counted_alltoall<every_rank>(blocking_form{}, comm(), data, sent);
  }
  template <class Data>
  [[nodiscard]] auto start_alltoallv(Data&& data, const counts& sent) const {
    return counted_alltoall<every_rank>(nonblocking_form{}, comm(), std::forward<Data>(data), sent);
  }
  template <class Data, completion_token Token = default_token>
  auto async_alltoallv(Data&& data, const counts& sent, Token&& token = {}) const {
    return counted_alltoall<every_rank>(async_with(std::forward<Token>(token)), comm(),
                                        std::forward<Data>(data), sent);
  }

  /// Takes a range for each rank, such as a vector of vectors. A map from ranks to values gives a
  /// map from the ranks that sent to their values.
  template <class Parts>
  [[nodiscard]] auto alltoallv(Parts&& parts) const {
    return alltoall_parts<every_rank>(blocking_form{}, comm(), parts);
  }
  template <class Parts>
  [[nodiscard]] auto start_alltoallv(Parts&& parts) const {
    return alltoall_parts<every_rank>(nonblocking_form{}, comm(), std::forward<Parts>(parts));
  }
  template <class Parts, completion_token Token = default_token>
  auto async_alltoallv(Parts&& parts, Token&& token = {}) const {
    return alltoall_parts<every_rank>(async_with(std::forward<Token>(token)), comm(),
                                      std::forward<Parts>(parts));
  }

  /// Each rank also knows how much it receives. In place, `received` describes both directions.
  template <class Data, class Result = by_value_t>
  auto alltoallv(Data&& data, counts sent, counts received, Result result = {}) const {
    return alltoallv_as<every_rank>(blocking_form{}, comm(), std::forward<Data>(data),
                                    std::move(sent), std::move(received), std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_alltoallv(Data&& data, counts sent, counts received,
                                     Result result = {}) const {
    return alltoallv_as<every_rank>(nonblocking_form{}, comm(), std::forward<Data>(data),
                                    std::move(sent), std::move(received), std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_alltoallv(Data&& data, counts sent, counts received,
                                             Result result) const {
    return alltoallv_as<every_rank>(persistent_form{}, comm(), std::forward<Data>(data),
                                    std::move(sent), std::move(received), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_alltoallv(Data&& data, counts sent, counts received, Token&& token = {}) const {
    return alltoallv_as<every_rank>(async_with(std::forward<Token>(token)), comm(),
                                    std::forward<Data>(data), std::move(sent), std::move(received),
                                    by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_alltoallv(Data&& data, counts sent, counts received, Result result,
                       Token&& token = {}) const {
    return alltoallv_as<every_rank>(async_with(std::forward<Token>(token)), comm(),
                                    std::forward<Data>(data), std::move(sent), std::move(received),
                                    std::move(result));
  }

  /// Both are ranges with a value, a contiguous range or a `typed_span` for each rank.
  template <class Sent, class Received>
  void alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as<every_rank>(blocking_form{}, comm(), sent, received);
  }
  template <class Sent, class Received>
  [[nodiscard]] request start_alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as<every_rank>(nonblocking_form{}, comm(), sent, received);
  }
  template <class Sent, class Received>
  [[nodiscard]] request persistent_alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as<every_rank>(persistent_form{}, comm(), sent, received);
  }
  template <class Sent, class Received, completion_token Token = default_token>
  auto async_alltoallw(Sent& sent, Received& received, Token&& token = {}) const {
    return alltoallw_as<every_rank>(async_with(std::forward<Token>(token)), comm(), sent, received);
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }
};

}  // namespace mpixx::detail
