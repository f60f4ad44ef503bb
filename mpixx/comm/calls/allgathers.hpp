// A communicator's collectives that bring every rank's data to all ranks.
#pragma once

#include "mpixx/comm/calls/nested_parts.hpp"
#include "mpixx/comm/calls/staged.hpp"

namespace mpixx::detail {

template <class Communicator>
class allgather_calls {
 public:
  /// Each rank gives as much. In place, the data has a part for each rank, of which its own is
  /// sent.
  template <class Data, class Result = by_value_t>
  auto allgather(Data&& data, Result result = {}) const {
    if constexpr (returned_nested<Data, Result>) {
      return std::vector<element_of<Data>>(allgatherv(data));
    } else {
      return allgather_as(blocking_form{}, std::forward<Data>(data), std::move(result));
    }
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_allgather(Data&& data, Result result = {}) const {
    return allgather_as(nonblocking_form{}, std::forward<Data>(data), std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_allgather(Data&& data, Result result) const {
    return allgather_as(persistent_form{}, std::forward<Data>(data), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_allgather(Data&& data, Token&& token = {}) const {
    return allgather_as(async_with(std::forward<Token>(token)), std::forward<Data>(data), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_allgather(Data&& data, Result result, Token&& token = {}) const {
    return allgather_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                        std::move(result));
  }

  /// Ranks give any amount.
  template <class Data>
  [[nodiscard]] gathered<element_of<Data>> allgatherv(Data&& data) const {
    if constexpr (nested_data<Data>) {
      return decoded_parts<element_of<Data>>(allgatherv(encoded(data)));
    } else {
      return allgatherv(data, counts{allgather(element_count(data))});
    }
  }
  template <class Data>
  [[nodiscard]] auto start_allgatherv(Data&& data) const {
    return counted_allgather(nonblocking_form{}, std::forward<Data>(data));
  }
  template <class Data, completion_token Token = default_token>
  auto async_allgatherv(Data&& data, Token&& token = {}) const {
    return counted_allgather(async_with(std::forward<Token>(token)), std::forward<Data>(data));
  }

  /// Every rank knows the counts.
  template <class Data, class Result = by_value_t>
  auto allgatherv(Data&& data, counts shares, Result result = {}) const {
    return allgatherv_as(blocking_form{}, std::forward<Data>(data), std::move(shares),
                         std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_allgatherv(Data&& data, counts shares, Result result = {}) const {
    return allgatherv_as(nonblocking_form{}, std::forward<Data>(data), std::move(shares),
                         std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_allgatherv(Data&& data, counts shares, Result result) const {
    return allgatherv_as(persistent_form{}, std::forward<Data>(data), std::move(shares),
                         std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_allgatherv(Data&& data, counts shares, Token&& token = {}) const {
    return allgatherv_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                         std::move(shares), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_allgatherv(Data&& data, counts shares, Result result, Token&& token = {}) const {
    return allgatherv_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                         std::move(shares), std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Data, class Result>
  auto allgather_as(Form form, Data&& data, Result result) const {
    return collect<vector_output<Data>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [](comm_state& on, const buffer& send, auto& out) {
          const std::size_t parts = ranks_addressed(on);
          const buffer whole = out.open_for(send.size * parts);
          return collective::allgather{.send = send,
                                       .receive = is_in_place<Result>
                                                      ? equal_blocks(whole, parts)
                                                      : blocks_like(on, send, whole, parts),
                                       .in_place = is_in_place<Result>};
        });
  }

  template <class Form, class Data, class Result>
  auto allgatherv_as(Form form, Data&& data, counts shares, Result result) const {
    return collect<gathered_output<Data>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [shares = std::move(shares)](comm_state& on, const buffer& send, auto& out) {
          return collective::allgather{.send = send,
                                       .receive = out.open_for(shares, ranks_addressed(on)),
                                       .in_place = is_in_place<Result>};
        });
  }

  template <class Form, class Data>
  auto counted_allgather(Form form, Data&& data) const {
    if constexpr (nested_data<Data>) {
      return then_decode(
          std::move(form), static_cast<const Communicator*>(this), encoded(data),
          [](const auto& on, auto& bytes) { return on.start_allgatherv(bytes); },
          decoded_parts<element_of<Data>, std::byte>);
    } else {
      return after_counts(
          std::move(form), static_cast<const Communicator*>(this), std::forward<Data>(data),
          [](const auto& on, auto& mine) { return on.start_allgather(element_count(mine)); },
          [](const auto& on, auto& mine, const auto& sizes) {
            return on.start_allgatherv(mine, counts{sizes});
          });
    }
  }
};

}  // namespace mpixx::detail
