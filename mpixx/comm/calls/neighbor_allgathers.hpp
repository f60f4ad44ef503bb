// Collectives in which each rank sends the same to all of its neighbours.
#pragma once

#include "mpixx/comm/calls/nested_parts.hpp"
#include "mpixx/comm/calls/staged.hpp"
#include "mpixx/comm/neighbors.hpp"

namespace mpixx::detail {

template <class Communicator>
class neighbor_allgather_calls {
 public:
  /// Each rank gives as much. The part of a neighbour that is `proc_null` is left as it is.
  template <class Data, class Result = by_value_t>
  auto neighbor_allgather(Data&& data, Result result = {}) const {
    if constexpr (returned_nested<Data, Result>) {
      return std::vector<element_of<Data>>(neighbor_allgatherv(data));
    } else {
      return neighbor_allgather_as(blocking_form{}, std::forward<Data>(data), std::move(result));
    }
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_neighbor_allgather(Data&& data, Result result = {}) const {
    return neighbor_allgather_as(nonblocking_form{}, std::forward<Data>(data), std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_neighbor_allgather(Data&& data, Result result) const {
    return neighbor_allgather_as(persistent_form{}, std::forward<Data>(data), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_allgather(Data&& data, Token&& token = {}) const {
    return neighbor_allgather_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                                 by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_neighbor_allgather(Data&& data, Result result, Token&& token = {}) const {
    return neighbor_allgather_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                                 std::move(result));
  }

  /// Ranks give any amount.
  template <class Data>
  [[nodiscard]] gathered<element_of<Data>> neighbor_allgatherv(Data&& data) const {
    if constexpr (nested_data<Data>) {
      return decoded_parts<element_of<Data>>(neighbor_allgatherv(encoded(data)));
    } else {
      return neighbor_allgatherv(data, counts{neighbor_allgather(element_count(data))});
    }
  }
  template <class Data>
  [[nodiscard]] auto start_neighbor_allgatherv(Data&& data) const {
    return counted_neighbor_allgather(nonblocking_form{}, std::forward<Data>(data));
  }
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_allgatherv(Data&& data, Token&& token = {}) const {
    return counted_neighbor_allgather(async_with(std::forward<Token>(token)),
                                      std::forward<Data>(data));
  }

  /// Each rank knows its neighbours' counts.
  template <class Data, class Result = by_value_t>
  auto neighbor_allgatherv(Data&& data, counts shares, Result result = {}) const {
    return neighbor_allgatherv_as(blocking_form{}, std::forward<Data>(data), std::move(shares),
                                  std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_neighbor_allgatherv(Data&& data, counts shares,
                                               Result result = {}) const {
    return neighbor_allgatherv_as(nonblocking_form{}, std::forward<Data>(data), std::move(shares),
                                  std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_neighbor_allgatherv(Data&& data, counts shares,
                                                       Result result) const {
    return neighbor_allgatherv_as(persistent_form{}, std::forward<Data>(data), std::move(shares),
                                  std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_allgatherv(Data&& data, counts shares, Token&& token = {}) const {
    return neighbor_allgatherv_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                                  std::move(shares), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_neighbor_allgatherv(Data&& data, counts shares, Result result,
                                 Token&& token = {}) const {
    return neighbor_allgatherv_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                                  std::move(shares), std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Data, class Result>
  auto neighbor_allgather_as(Form form, Data&& data, Result result) const {
    check_not_in_place<Result>();
    return collect<vector_output<Data>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [](comm_state& on, const buffer& send, auto& out) {
          const std::size_t parts = sources_of(on).size();
          return collective::neighbor_allgather{
              .send = send,
              .receive = blocks_like(on, send, out.open_for(send.size * parts), parts)};
        });
  }

  template <class Form, class Data, class Result>
  auto neighbor_allgatherv_as(Form form, Data&& data, counts shares, Result result) const {
    check_not_in_place<Result>();
    return collect<gathered_output<Data>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [shares = std::move(shares)](comm_state& on, const buffer& send, auto& out) {
          return collective::neighbor_allgather{
              .send = send, .receive = out.open_for(shares, sources_of(on).size())};
        });
  }

  template <class Form, class Data>
  auto counted_neighbor_allgather(Form form, Data&& data) const {
    if constexpr (nested_data<Data>) {
      return then_decode(
          std::move(form), static_cast<const Communicator*>(this), encoded(data),
          [](const auto& on, auto& bytes) { return on.start_neighbor_allgatherv(bytes); },
          decoded_parts<element_of<Data>, std::byte>);
    } else {
      return after_counts(
          std::move(form), static_cast<const Communicator*>(this), std::forward<Data>(data),
          [](const auto& on, auto& mine) {
            return on.start_neighbor_allgather(element_count(mine));
          },
          [](const auto& on, auto& mine, const auto& sizes) {
            return on.start_neighbor_allgatherv(mine, counts{sizes});
          });
    }
  }
};

}  // namespace mpixx::detail
