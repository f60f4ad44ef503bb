// A communicator's collectives that bring every rank's data to all ranks.
#pragma once

#include "mpixx/comm/detail/nested_parts.hpp"
#include "mpixx/comm/detail/reach.hpp"
#include "mpixx/comm/detail/staged.hpp"

namespace mpixx::detail {

template <class Reach, class Form, class Data, class Result>
auto allgather_as(Form form, comm_state& comm, Data&& data, Result result) {
  return collect<vector_output<Data>>(
      std::move(form), comm, std::forward<Data>(data), std::move(result),
      [](comm_state& on, const buffer& send, auto& out) {
        const std::size_t parts = Reach::sources(on);
        const buffer whole = out.open_for(send.size * parts);
        return placed<Result>(typename Reach::allgather{
            .send = send,
            .receive = is_in_place<Result> ? equal_blocks(whole, parts)
                                           : blocks_like(on, send, whole, parts)});
      });
}

template <class Reach, class Form, class Data, class Result>
auto allgatherv_as(Form form, comm_state& comm, Data&& data, counts shares, Result result) {
  return collect<gathered_output<Data>>(
      std::move(form), comm, std::forward<Data>(data), std::move(result),
      [shares = std::move(shares)](comm_state& on, const buffer& send, auto& out) {
        return placed<Result>(typename Reach::allgather{
            .send = send, .receive = out.open_for(shares, Reach::sources(on))});
      });
}

template <class Reach, class Form, class Data>
auto counted_allgather(Form form, comm_state& comm, Data&& data) {
  if constexpr (nested_data<Data>) {
    return then_decode(
        std::move(form), comm, encoded(data),
        [](auto step, comm_state& on, auto& bytes) {
          return counted_allgather<Reach>(step, on, bytes);
        },
        decoded_parts<element_of<Data>, std::byte>);
  } else {
    return after_counts(
        std::move(form), comm, std::forward<Data>(data),
        [](auto step, comm_state& on, auto& mine) {
          return allgather_as<Reach>(step, on, element_count(mine), by_value);
        },
        [](auto step, comm_state& on, auto& mine, const auto& sizes) {
          return allgatherv_as<Reach>(step, on, mine, counts{sizes}, by_value);
        });
  }
}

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
      return allgather_as<every_rank>(blocking_form{}, comm(), std::forward<Data>(data),
                                      std::move(result));
    }
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_allgather(Data&& data, Result result = {}) const {
    return allgather_as<every_rank>(nonblocking_form{}, comm(), std::forward<Data>(data),
                                    std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_allgather(Data&& data, Result result) const {
    return allgather_as<every_rank>(persistent_form{}, comm(), std::forward<Data>(data),
                                    std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_allgather(Data&& data, Token&& token = {}) const {
    return allgather_as<every_rank>(async_with(std::forward<Token>(token)), comm(),
                                    std::forward<Data>(data), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_allgather(Data&& data, Result result, Token&& token = {}) const {
    return allgather_as<every_rank>(async_with(std::forward<Token>(token)), comm(),
                                    std::forward<Data>(data), std::move(result));
  }

  /// Ranks give any amount.
  template <class Data>
  [[nodiscard]] gathered<element_of<Data>> allgatherv(Data&& data) const {
    return counted_allgather<every_rank>(blocking_form{}, comm(), data);
  }
  template <class Data>
  [[nodiscard]] auto start_allgatherv(Data&& data) const {
    return counted_allgather<every_rank>(nonblocking_form{}, comm(), std::forward<Data>(data));
  }
  template <class Data, completion_token Token = default_token>
  auto async_allgatherv(Data&& data, Token&& token = {}) const {
    return counted_allgather<every_rank>(async_with(std::forward<Token>(token)), comm(),
                                         std::forward<Data>(data));
  }

  /// Every rank knows the counts.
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
  template <class Data, class Result>
  [[nodiscard]] request persistent_allgatherv(Data&& data, counts shares, Result result) const {
    return allgatherv_as<every_rank>(persistent_form{}, comm(), std::forward<Data>(data),
                                     std::move(shares), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_allgatherv(Data&& data, counts shares, Token&& token = {}) const {
    return allgatherv_as<every_rank>(async_with(std::forward<Token>(token)), comm(),
                                     std::forward<Data>(data), std::move(shares), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_allgatherv(Data&& data, counts shares, Result result, Token&& token = {}) const {
    return allgatherv_as<every_rank>(async_with(std::forward<Token>(token)), comm(),
                                     std::forward<Data>(data), std::move(shares),
                                     std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }
};

}  // namespace mpixx::detail
