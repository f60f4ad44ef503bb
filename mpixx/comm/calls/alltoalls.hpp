// A communicator's collectives in which each rank has something for each other.
#pragma once

#include "mpixx/comm/detail/alltoall.hpp"

namespace mpixx::detail {

template <class Communicator>
class alltoall_calls {
 public:
  /// Sends each rank an equal part of the data, and gives a vector of the parts that arrived.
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
  /// The nonblocking form of `alltoall`.
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_alltoall(Data&& data, Result result = {}) const {
    return alltoall_as<every_rank>(nonblocking_form{}, comm(), std::forward<Data>(data),
                                   std::move(result));
  }
  /// The persistent form of `alltoall`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_alltoall(Data&& data, Result result) const {
    return alltoall_as<every_rank>(persistent_form{}, comm(), std::forward<Data>(data),
                                   std::move(result));
  }
  /// The asynchronous form of `alltoall`.
  template <class Data, completion_token Token = default_token>
  auto async_alltoall(Data&& data, Token&& token = {}) const {
    return alltoall_as<every_rank>(async_with<Data>(std::forward<Token>(token)), comm(),
                                   std::forward<Data>(data), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_alltoall(Data&& data, Result result, Token&& token = {}) const {
    return alltoall_as<every_rank>(async_with<Data>(std::forward<Token>(token)), comm(),
                                   std::forward<Data>(data), std::move(result));
  }

  /// Sends each rank as many elements as `sent` says, and gives a `gathered`. It first exchanges
  /// the sizes.
  template <class Data>
  [[nodiscard]] gathered<element_of<Data>> alltoallv(Data&& data, const counts& sent) const {
    return counted_alltoall<every_rank>(blocking_form{}, comm(), data, sent);
  }
  /// The nonblocking form of `alltoallv`.
  template <class Data>
  [[nodiscard]] auto start_alltoallv(Data&& data, const counts& sent) const {
    return counted_alltoall<every_rank>(nonblocking_form{}, comm(), std::forward<Data>(data), sent);
  }
  /// The asynchronous form of `alltoallv`.
  template <class Data, completion_token Token = default_token>
  auto async_alltoallv(Data&& data, const counts& sent, Token&& token = {}) const {
    return counted_alltoall<every_rank>(async_with<Data>(std::forward<Token>(token)), comm(),
                                        std::forward<Data>(data), sent);
  }

  /// Sends each rank one of a range of ranges, such as a vector of vectors. It also takes a map
  /// whose keys are ranks, and then gives a map whose keys are the sources.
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
    return alltoall_parts<every_rank>(async_with<Parts>(std::forward<Token>(token)), comm(),
                                      std::forward<Parts>(parts));
  }

  /// Exchanges parts of any size, when each rank also knows how much it receives. In place,
  /// `received` describes both directions.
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
  /// The persistent form of `alltoallv`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_alltoallv(Data&& data, counts sent, counts received,
                                             Result result) const {
    return alltoallv_as<every_rank>(persistent_form{}, comm(), std::forward<Data>(data),
                                    std::move(sent), std::move(received), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_alltoallv(Data&& data, counts sent, counts received, Token&& token = {}) const {
    return alltoallv_as<every_rank>(async_with<Data>(std::forward<Token>(token)), comm(),
                                    std::forward<Data>(data), std::move(sent), std::move(received),
                                    by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_alltoallv(Data&& data, counts sent, counts received, Result result,
                       Token&& token = {}) const {
    return alltoallv_as<every_rank>(async_with<Data>(std::forward<Token>(token)), comm(),
                                    std::forward<Data>(data), std::move(sent), std::move(received),
                                    std::move(result));
  }

  /// Exchanges parts of any types. Both arguments are ranges with a value, a contiguous range or a
  /// `typed_span` for each rank.
  template <class Sent, class Received>
  void alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as<every_rank>(blocking_form{}, comm(), sent, received);
  }
  /// The nonblocking form of `alltoallw`.
  template <class Sent, class Received>
  [[nodiscard]] request start_alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as<every_rank>(nonblocking_form{}, comm(), sent, received);
  }
  /// The persistent form of `alltoallw`.
  template <class Sent, class Received>
  [[nodiscard]] request persistent_alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as<every_rank>(persistent_form{}, comm(), sent, received);
  }
  /// The asynchronous form of `alltoallw`.
  template <class Sent, class Received, completion_token Token = default_token>
  auto async_alltoallw(Sent& sent, Received& received, Token&& token = {}) const {
    return alltoallw_as<every_rank>(async_with(std::forward<Token>(token)), comm(), sent, received);
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }
};

}  // namespace mpixx::detail
