// A communicator's collectives in which each rank has something for each other.
#pragma once

#include "mpixx/comm/calls/nested_parts.hpp"
#include "mpixx/comm/calls/reach.hpp"
#include "mpixx/comm/calls/staged.hpp"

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
auto swap_sizes(Form form, comm_state& comm, std::vector<std::int64_t> sizes) {
  return alltoall_as<Reach>(form, comm, std::move(sizes),
                            into(std::vector<std::int64_t>(Reach::sources(comm))));
}

/// Sends a range to each rank, and first its size.
template <class Reach, class Form, class Parts>
auto alltoall_parts(Form form, comm_state& comm, Parts&& parts) {
  using part = std::ranges::range_reference_t<Parts&>;
  if constexpr (nested_data<part>) {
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

  /// Takes a contiguous range for each rank, such as a vector of vectors.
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
