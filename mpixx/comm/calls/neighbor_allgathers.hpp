// Collectives in which each rank sends the same to all of its neighbours.
#pragma once

#include "mpixx/comm/detail/allgather.hpp"

namespace mpixx::detail {

template <class Communicator>
class neighbor_allgather_calls {
 public:
  /// Sends the data to each neighbour, and gives a vector of theirs, which is equally large. The
  /// part of a neighbour that is `proc_null` is left as it is.
  template <class Data, class Result = by_value_t>
  auto neighbor_allgather(Data&& data, Result result = {}) const {
    if constexpr (returned_nested<Data, Result>) {
      return std::vector<element_of<Data>>(neighbor_allgatherv(data));
    } else {
      return allgather_as<neighbors>(blocking_form{}, comm(), std::forward<Data>(data),
                                     std::move(result));
    }
  }
  /// The nonblocking form of `neighbor_allgather`.
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_neighbor_allgather(Data&& data, Result result = {}) const {
    return allgather_as<neighbors>(nonblocking_form{}, comm(), std::forward<Data>(data),
                                   std::move(result));
  }
  /// The persistent form of `neighbor_allgather`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_neighbor_allgather(Data&& data, Result result) const {
    return allgather_as<neighbors>(persistent_form{}, comm(), std::forward<Data>(data),
                                   std::move(result));
  }
  /// The asynchronous form of `neighbor_allgather`.
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_allgather(Data&& data, Token&& token = {}) const {
    return allgather_as<neighbors>(async_with<Data>(std::forward<Token>(token)), comm(),
                                   std::forward<Data>(data), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_neighbor_allgather(Data&& data, Result result, Token&& token = {}) const {
    return allgather_as<neighbors>(async_with<Data>(std::forward<Token>(token)), comm(),
                                   std::forward<Data>(data), std::move(result));
  }

  /// Gathers data of any size from each neighbour. It first exchanges the sizes.
  template <class Data>
  [[nodiscard]] gathered<element_of<Data>> neighbor_allgatherv(Data&& data) const {
    return counted_allgather<neighbors>(blocking_form{}, comm(), data);
  }
  /// The nonblocking form of `neighbor_allgatherv`.
  template <class Data>
  [[nodiscard]] auto start_neighbor_allgatherv(Data&& data) const {
    return counted_allgather<neighbors>(nonblocking_form{}, comm(), std::forward<Data>(data));
  }
  /// The asynchronous form of `neighbor_allgatherv`.
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_allgatherv(Data&& data, Token&& token = {}) const {
    return counted_allgather<neighbors>(async_with<Data>(std::forward<Token>(token)), comm(),
                                        std::forward<Data>(data));
  }

  /// Gathers data of any size from each neighbour, when each rank knows its neighbours' counts.
  template <class Data, class Result = by_value_t>
  auto neighbor_allgatherv(Data&& data, counts shares, Result result = {}) const {
    return allgatherv_as<neighbors>(blocking_form{}, comm(), std::forward<Data>(data),
                                    std::move(shares), std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_neighbor_allgatherv(Data&& data, counts shares,
                                               Result result = {}) const {
    return allgatherv_as<neighbors>(nonblocking_form{}, comm(), std::forward<Data>(data),
                                    std::move(shares), std::move(result));
  }
  /// The persistent form of `neighbor_allgatherv`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_neighbor_allgatherv(Data&& data, counts shares,
                                                       Result result) const {
    return allgatherv_as<neighbors>(persistent_form{}, comm(), std::forward<Data>(data),
                                    std::move(shares), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_allgatherv(Data&& data, counts shares, Token&& token = {}) const {
    return allgatherv_as<neighbors>(async_with<Data>(std::forward<Token>(token)), comm(),
                                    std::forward<Data>(data), std::move(shares), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_neighbor_allgatherv(Data&& data, counts shares, Result result,
                                 Token&& token = {}) const {
    return allgatherv_as<neighbors>(async_with<Data>(std::forward<Token>(token)), comm(),
                                    std::forward<Data>(data), std::move(shares), std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }
};

}  // namespace mpixx::detail
