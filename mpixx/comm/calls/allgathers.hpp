// A communicator's collectives that bring every rank's data to all ranks.
#pragma once

#include "mpixx/comm/detail/allgather.hpp"

namespace mpixx::detail {

template <class Communicator>
class allgather_calls {
 public:
  /// Gives every rank a vector of all ranks' data, which is equally large on each. In place, the
  /// data has a part for each rank, of which the caller's own is sent.
  template <class Data, class Result = by_value_t>
  auto allgather(Data&& data, Result result = {}) const {
    if constexpr (returned_nested<Data, Result>) {
      return std::vector<element_of<Data>>(allgatherv(data));
    } else {
      return allgather_as<every_rank>(blocking_form{}, comm(), std::forward<Data>(data),
                                      std::move(result));
    }
  }
  /// The nonblocking form of `allgather`.
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_allgather(Data&& data, Result result = {}) const {
    return allgather_as<every_rank>(nonblocking_form{}, comm(), std::forward<Data>(data),
                                    std::move(result));
  }
  /// The persistent form of `allgather`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_allgather(Data&& data, Result result) const {
    return allgather_as<every_rank>(persistent_form{}, comm(), std::forward<Data>(data),
                                    std::move(result));
  }
  /// The asynchronous form of `allgather`.
  template <class Data, completion_token Token = default_token>
  auto async_allgather(Data&& data, Token&& token = {}) const {
    return allgather_as<every_rank>(async_with<Data>(std::forward<Token>(token)), comm(),
                                    std::forward<Data>(data), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_allgather(Data&& data, Result result, Token&& token = {}) const {
    return allgather_as<every_rank>(async_with<Data>(std::forward<Token>(token)), comm(),
                                    std::forward<Data>(data), std::move(result));
  }

  /// Gathers data of any size from each rank, to every rank. It first exchanges the sizes.
  template <class Data>
  [[nodiscard]] gathered<element_of<Data>> allgatherv(Data&& data) const {
    return counted_allgather<every_rank>(blocking_form{}, comm(), data);
  }
  /// The nonblocking form of `allgatherv`.
  template <class Data>
  [[nodiscard]] auto start_allgatherv(Data&& data) const {
    return counted_allgather<every_rank>(nonblocking_form{}, comm(), std::forward<Data>(data));
  }
  /// The asynchronous form of `allgatherv`.
  template <class Data, completion_token Token = default_token>
  auto async_allgatherv(Data&& data, Token&& token = {}) const {
    return counted_allgather<every_rank>(async_with<Data>(std::forward<Token>(token)), comm(),
                                         std::forward<Data>(data));
  }

  /// Gathers data of any size to every rank, when every rank knows the counts.
  template <class Data, class Result = by_value_t>
  auto allgatherv(Data&& data, counts shares, Result result = {}) const {
    return allgatherv_as<every_rank>(blocking_form{}, comm(), std::forward<Data>(data),
                                     std::move(shares), std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_allgatherv(Data&& data, counts shares, Result result = {}) const {
    return allgatherv_as<every_rank>(nonblocking_form{}, comm(), std::forward<Data>(data),
                                     std::move(shares), std::move(result));
  }
  /// The persistent form of `allgatherv`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_allgatherv(Data&& data, counts shares, Result result) const {
    return allgatherv_as<every_rank>(persistent_form{}, comm(), std::forward<Data>(data),
                                     std::move(shares), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_allgatherv(Data&& data, counts shares, Token&& token = {}) const {
    return allgatherv_as<every_rank>(async_with<Data>(std::forward<Token>(token)), comm(),
                                     std::forward<Data>(data), std::move(shares), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_allgatherv(Data&& data, counts shares, Result result, Token&& token = {}) const {
    return allgatherv_as<every_rank>(async_with<Data>(std::forward<Token>(token)), comm(),
                                     std::forward<Data>(data), std::move(shares),
                                     std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }
};

}  // namespace mpixx::detail
