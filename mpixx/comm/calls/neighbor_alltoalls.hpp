// Collectives in which each rank has something for each of its neighbours.
#pragma once

#include "mpixx/comm/detail/alltoall.hpp"

namespace mpixx::detail {

template <class Communicator>
class neighbor_alltoall_calls {
 public:
  /// Sends each neighbour an equal part of the data, and gives a vector of the parts that arrived.
  template <class Data, class Result = by_value_t>
  auto neighbor_alltoall(Data&& data, Result result = {}) const {
    if constexpr (returned_nested<Data, Result>) {
      return std::vector<element_of<Data>>(neighbor_alltoallv(
          data, equal_counts(element_count(data), destinations_of(comm()).size())));
    } else {
      return alltoall_as<neighbors>(blocking_form{}, comm(), std::forward<Data>(data),
                                    std::move(result));
    }
  }
  /// The nonblocking form of `neighbor_alltoall`.
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_neighbor_alltoall(Data&& data, Result result = {}) const {
    return alltoall_as<neighbors>(nonblocking_form{}, comm(), std::forward<Data>(data),
                                  std::move(result));
  }
  /// The persistent form of `neighbor_alltoall`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_neighbor_alltoall(Data&& data, Result result) const {
    return alltoall_as<neighbors>(persistent_form{}, comm(), std::forward<Data>(data),
                                  std::move(result));
  }
  /// The asynchronous form of `neighbor_alltoall`.
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_alltoall(Data&& data, Token&& token = {}) const {
    return alltoall_as<neighbors>(async_with<Data>(std::forward<Token>(token)), comm(),
                                  std::forward<Data>(data), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_neighbor_alltoall(Data&& data, Result result, Token&& token = {}) const {
    return alltoall_as<neighbors>(async_with<Data>(std::forward<Token>(token)), comm(),
                                  std::forward<Data>(data), std::move(result));
  }

  /// Sends each neighbour as many elements as `sent` says. It first exchanges the sizes.
  template <class Data>
  [[nodiscard]] gathered<element_of<Data>> neighbor_alltoallv(Data&& data,
                                                              const counts& sent) const {
    return counted_alltoall<neighbors>(blocking_form{}, comm(), data, sent);
  }
  /// The nonblocking form of `neighbor_alltoallv`.
  template <class Data>
  [[nodiscard]] auto start_neighbor_alltoallv(Data&& data, const counts& sent) const {
    return counted_alltoall<neighbors>(nonblocking_form{}, comm(), std::forward<Data>(data), sent);
  }
  /// The asynchronous form of `neighbor_alltoallv`.
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_alltoallv(Data&& data, const counts& sent, Token&& token = {}) const {
    return counted_alltoall<neighbors>(async_with<Data>(std::forward<Token>(token)), comm(),
                                       std::forward<Data>(data), sent);
  }

  /// Sends each neighbour one of a range of ranges, such as a vector of vectors.
  template <class Parts>
  [[nodiscard]] auto neighbor_alltoallv(Parts&& parts) const {
    return alltoall_parts<neighbors>(blocking_form{}, comm(), parts);
  }
  template <class Parts>
  [[nodiscard]] auto start_neighbor_alltoallv(Parts&& parts) const {
    return alltoall_parts<neighbors>(nonblocking_form{}, comm(), std::forward<Parts>(parts));
  }
  template <class Parts, completion_token Token = default_token>
  auto async_neighbor_alltoallv(Parts&& parts, Token&& token = {}) const {
    return alltoall_parts<neighbors>(async_with<Parts>(std::forward<Token>(token)), comm(),
                                     std::forward<Parts>(parts));
  }

  /// Exchanges parts of any size, when each rank also knows how much it receives.
  template <class Data, class Result = by_value_t>
  auto neighbor_alltoallv(Data&& data, counts sent, counts received, Result result = {}) const {
    return alltoallv_as<neighbors>(blocking_form{}, comm(), std::forward<Data>(data),
                                   std::move(sent), std::move(received), std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_neighbor_alltoallv(Data&& data, counts sent, counts received,
                                              Result result = {}) const {
    return alltoallv_as<neighbors>(nonblocking_form{}, comm(), std::forward<Data>(data),
                                   std::move(sent), std::move(received), std::move(result));
  }
  /// The persistent form of `neighbor_alltoallv`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_neighbor_alltoallv(Data&& data, counts sent, counts received,
                                                      Result result) const {
    return alltoallv_as<neighbors>(persistent_form{}, comm(), std::forward<Data>(data),
                                   std::move(sent), std::move(received), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_alltoallv(Data&& data, counts sent, counts received,
                                Token&& token = {}) const {
    return alltoallv_as<neighbors>(async_with<Data>(std::forward<Token>(token)), comm(),
                                   std::forward<Data>(data), std::move(sent), std::move(received),
                                   by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_neighbor_alltoallv(Data&& data, counts sent, counts received, Result result,
                                Token&& token = {}) const {
    return alltoallv_as<neighbors>(async_with<Data>(std::forward<Token>(token)), comm(),
                                   std::forward<Data>(data), std::move(sent), std::move(received),
                                   std::move(result));
  }

  /// Exchanges parts of any types. Both arguments are ranges with a value, a contiguous range or a
  /// `typed_span` for each neighbour.
  template <class Sent, class Received>
  void neighbor_alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as<neighbors>(blocking_form{}, comm(), sent, received);
  }
  /// The nonblocking form of `neighbor_alltoallw`.
  template <class Sent, class Received>
  [[nodiscard]] request start_neighbor_alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as<neighbors>(nonblocking_form{}, comm(), sent, received);
  }
  /// The persistent form of `neighbor_alltoallw`.
  template <class Sent, class Received>
  [[nodiscard]] request persistent_neighbor_alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as<neighbors>(persistent_form{}, comm(), sent, received);
  }
  /// The asynchronous form of `neighbor_alltoallw`.
  template <class Sent, class Received, completion_token Token = default_token>
  auto async_neighbor_alltoallw(Sent& sent, Received& received, Token&& token = {}) const {
    return alltoallw_as<neighbors>(async_with(std::forward<Token>(token)), comm(), sent, received);
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }
};

}  // namespace mpixx::detail
