// A communicator's collectives in which each rank has something for each other.
#pragma once

#include "mpixx/comm/calls/nested_parts.hpp"
#include "mpixx/comm/calls/staged.hpp"

namespace mpixx::detail {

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
      return alltoall_as(blocking_form{}, std::forward<Data>(data), std::move(result));
    }
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_alltoall(Data&& data, Result result = {}) const {
    return alltoall_as(nonblocking_form{}, std::forward<Data>(data), std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_alltoall(Data&& data, Result result) const {
    return alltoall_as(persistent_form{}, std::forward<Data>(data), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_alltoall(Data&& data, Token&& token = {}) const {
    return alltoall_as(async_with(std::forward<Token>(token)), std::forward<Data>(data), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_alltoall(Data&& data, Result result, Token&& token = {}) const {
    return alltoall_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                       std::move(result));
  }

  /// `sent` says how many elements go to each rank.
  template <class Data>
  // NOLINTNEXTLINE(performance-unnecessary-value-param): moved unless the data is nested.
  [[nodiscard]] gathered<element_of<Data>> alltoallv(Data&& data, counts sent) const {
    if constexpr (nested_data<Data>) {
      return decoded_parts<element_of<Data>>(
          alltoallv(encoded_parts(data, sent, ranks_addressed(comm()))));
    } else {
      elements_needed(sent, ranks_addressed(comm()));
      counts received{alltoall(sent.sizes())};
      return alltoallv(data, std::move(sent), std::move(received));
    }
  }
  template <class Data>
  [[nodiscard]] auto start_alltoallv(Data&& data, const counts& sent) const {
    return counted_alltoall(nonblocking_form{}, std::forward<Data>(data), sent);
  }
  template <class Data, completion_token Token = default_token>
  auto async_alltoallv(Data&& data, const counts& sent, Token&& token = {}) const {
    return counted_alltoall(async_with(std::forward<Token>(token)), std::forward<Data>(data), sent);
  }

  /// Takes a contiguous range for each rank, such as a vector of vectors.
  template <class Parts>
  [[nodiscard]] auto alltoallv(Parts&& parts) const {
    using part = std::ranges::range_reference_t<Parts&>;
    if constexpr (nested_data<part>) {
      return decoded_parts<element_of<part>>(alltoallv(encoded_parts(parts)));
    } else {
      return alltoall_parts(blocking_form{}, parts, counts{alltoall(sizes_of_parts(parts))});
    }
  }
  template <class Parts>
  [[nodiscard]] auto start_alltoallv(Parts&& parts) const {
    return alltoall_counted_parts(nonblocking_form{}, std::forward<Parts>(parts));
  }
  template <class Parts, completion_token Token = default_token>
  auto async_alltoallv(Parts&& parts, Token&& token = {}) const {
    return alltoall_counted_parts(async_with(std::forward<Token>(token)),
                                  std::forward<Parts>(parts));
  }

  /// Each rank also knows how much it receives. In place, `received` describes both directions.
  template <class Data, class Result = by_value_t>
  auto alltoallv(Data&& data, counts sent, counts received, Result result = {}) const {
    return alltoallv_as(blocking_form{}, std::forward<Data>(data), std::move(sent),
                        std::move(received), std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_alltoallv(Data&& data, counts sent, counts received,
                                     Result result = {}) const {
    return alltoallv_as(nonblocking_form{}, std::forward<Data>(data), std::move(sent),
                        std::move(received), std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_alltoallv(Data&& data, counts sent, counts received,
                                             Result result) const {
    return alltoallv_as(persistent_form{}, std::forward<Data>(data), std::move(sent),
                        std::move(received), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_alltoallv(Data&& data, counts sent, counts received, Token&& token = {}) const {
    return alltoallv_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                        std::move(sent), std::move(received), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_alltoallv(Data&& data, counts sent, counts received, Result result,
                       Token&& token = {}) const {
    return alltoallv_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                        std::move(sent), std::move(received), std::move(result));
  }

  /// Both are ranges with a value, a contiguous range or a `typed_span` for each rank.
  template <class Sent, class Received>
  void alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as(blocking_form{}, sent, received);
  }
  template <class Sent, class Received>
  [[nodiscard]] request start_alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as(nonblocking_form{}, sent, received);
  }
  template <class Sent, class Received>
  [[nodiscard]] request persistent_alltoallw(Sent& sent, Received& received) const {
    return alltoallw_as(persistent_form{}, sent, received);
  }
  template <class Sent, class Received, completion_token Token = default_token>
  auto async_alltoallw(Sent& sent, Received& received, Token&& token = {}) const {
    return alltoallw_as(async_with(std::forward<Token>(token)), sent, received);
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Data, class Result>
  auto alltoall_as(Form form, Data&& data, Result result) const {
    return collect<vector_output<Data>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [](comm_state& on, const buffer& send, auto& out) {
          const std::size_t parts = ranks_addressed(on);
          const blocks sent = equal_blocks(send, parts);
          const buffer whole = out.open_for(send.size);
          return collective::alltoall{.send = sent,
                                      .receive = is_in_place<Result>
                                                     ? equal_blocks(whole, parts)
                                                     : blocks_like(on, sent[0], whole, parts),
                                      .in_place = is_in_place<Result>};
        });
  }

  template <class Form, class Data, class Result>
  auto alltoallv_as(Form form, Data&& data, counts sent, counts received, Result result) const {
    return collect<gathered_output<Data>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [sent = std::move(sent), received = std::move(received)](comm_state& on, const buffer& send,
                                                                 auto& out) {
          const std::size_t parts = ranks_addressed(on);
          return collective::alltoall{
              .send = is_in_place<Result> ? blocks{} : counted_blocks(send, sent, parts),
              .receive = out.open_for(received, parts),
              .in_place = is_in_place<Result>};
        });
  }

  template <class Form, class Sent, class Received>
  auto alltoallw_as(Form form, Sent& sent, Received& received) const {
    return run_collective(std::move(form), comm(), no_buffer{}, no_buffer{},
                          [&sent, &received](comm_state&, const buffer&, no_buffer&) {
                            return collective::alltoall{
                                .send = listed_blocks<buffer_use::read>(sent),
                                .receive = listed_blocks<buffer_use::write>(received)};
                          });
  }

  template <class Form, class Parts>
  auto alltoall_parts(Form form, Parts& parts, const counts& received) const {
    return run_collective(
        std::move(form), comm(), no_buffer{}, gathered_output<std::ranges::range_value_t<Parts&>>{},
        [&](comm_state& on, const buffer& /*send*/, auto& out) {
          return collective::alltoall{.send = listed_blocks<buffer_use::read>(parts),
                                      .receive = out.open_for(received, ranks_addressed(on))};
        });
  }

  template <class Form, class Data>
  auto counted_alltoall(Form form, Data&& data, const counts& sent) const {
    if constexpr (nested_data<Data>) {
      return then_decode(
          std::move(form), static_cast<const Communicator*>(this),
          encoded_parts(data, sent, ranks_addressed(comm())),
          [](const auto& on, auto& bytes) { return on.start_alltoallv(bytes); },
          decoded_parts<element_of<Data>, std::byte>);
    } else {
      starts_of(sent, ranks_addressed(comm()), element_count(data));
      return after_counts(
          std::move(form), static_cast<const Communicator*>(this), std::forward<Data>(data),
          [sent](const auto& on, auto& /*mine*/) {
            return on.start_alltoall(std::vector(sent.sizes().begin(), sent.sizes().end()));
          },
          [sent](const auto& on, auto& mine, const auto& sizes) {
            return on.start_alltoallv(mine, sent, counts{sizes});
          });
    }
  }

  template <class Form, class Parts>
  auto alltoall_counted_parts(Form form, Parts&& parts) const {
    if constexpr (nested_data<std::ranges::range_reference_t<Parts&>>) {
      return then_decode(
          std::move(form), static_cast<const Communicator*>(this), encoded_parts(parts),
          [](const auto& on, auto& bytes) { return on.start_alltoallv(bytes); },
          decoded_parts<element_of<std::ranges::range_reference_t<Parts&>>, std::byte>);
    } else {
      return after_counts(
          std::move(form), static_cast<const Communicator*>(this), std::forward<Parts>(parts),
          [](const auto& on, auto& mine) { return on.start_alltoall(sizes_of_parts(mine)); },
          [](const auto& on, auto& mine, const auto& sizes) {
            return on.alltoall_parts(nonblocking_form{}, mine, counts{sizes});
          });
    }
  }
};

}  // namespace mpixx::detail
