// Collectives in which each rank has something for each of its neighbours.
#pragma once

#include "mpixx/comm/calls/nested_parts.hpp"
#include "mpixx/comm/calls/staged.hpp"
#include "mpixx/comm/neighbors.hpp"

namespace mpixx::detail {

template <class Communicator>
class neighbor_alltoall_calls {
 public:
  /// The data has an equal part for each neighbour.
  template <class Data, class Result = by_value_t>
  auto neighbor_alltoall(Data&& data, Result result = {}) const {
    if constexpr (returned_nested<Data, Result>) {
      return std::vector<element_of<Data>>(neighbor_alltoallv(
          data, equal_counts(element_count(data), destinations_of(comm()).size())));
    } else {
      return neighbor_alltoall_as(blocking_form{}, std::forward<Data>(data), std::move(result));
    }
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_neighbor_alltoall(Data&& data, Result result = {}) const {
    return neighbor_alltoall_as(nonblocking_form{}, std::forward<Data>(data), std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_neighbor_alltoall(Data&& data, Result result) const {
    return neighbor_alltoall_as(persistent_form{}, std::forward<Data>(data), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_alltoall(Data&& data, Token&& token = {}) const {
    return neighbor_alltoall_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                                by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_neighbor_alltoall(Data&& data, Result result, Token&& token = {}) const {
    return neighbor_alltoall_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                                std::move(result));
  }

  /// `sent` says how many elements go to each neighbour.
  template <class Data>
  // NOLINTNEXTLINE(performance-unnecessary-value-param): moved unless the data is nested.
  [[nodiscard]] gathered<element_of<Data>> neighbor_alltoallv(Data&& data, counts sent) const {
    if constexpr (nested_data<Data>) {
      return decoded_parts<element_of<Data>>(
          neighbor_alltoallv(encoded_parts(data, sent, destinations_of(comm()).size())));
    } else {
      elements_needed(sent, destinations_of(comm()).size());
      counts received{neighbor_alltoall(sent.sizes())};
      return neighbor_alltoallv(data, std::move(sent), std::move(received));
    }
  }
  template <class Data>
  [[nodiscard]] auto start_neighbor_alltoallv(Data&& data, counts sent) const {
    return counted_neighbor_alltoall(nonblocking_form{}, std::forward<Data>(data), std::move(sent));
  }
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_alltoallv(Data&& data, counts sent, Token&& token = {}) const {
    return counted_neighbor_alltoall(async_with(std::forward<Token>(token)),
                                     std::forward<Data>(data), std::move(sent));
  }

  /// Takes a contiguous range for each neighbour, such as a vector of vectors.
  template <class Parts>
  [[nodiscard]] auto neighbor_alltoallv(Parts&& parts) const {
    using part = std::ranges::range_reference_t<Parts&>;
    if constexpr (nested_data<part>) {
      return decoded_parts<element_of<part>>(neighbor_alltoallv(encoded_parts(parts)));
    } else {
      return neighbor_alltoall_parts(blocking_form{}, parts,
                                     counts{neighbor_alltoall(sizes_of_parts(parts))});
    }
  }
  template <class Parts>
  [[nodiscard]] auto start_neighbor_alltoallv(Parts&& parts) const {
    return neighbor_alltoall_counted_parts(nonblocking_form{}, std::forward<Parts>(parts));
  }
  template <class Parts, completion_token Token = default_token>
  auto async_neighbor_alltoallv(Parts&& parts, Token&& token = {}) const {
    return neighbor_alltoall_counted_parts(async_with(std::forward<Token>(token)),
                                           std::forward<Parts>(parts));
  }

  /// Each rank also knows how much it receives.
  template <class Data, class Result = by_value_t>
  auto neighbor_alltoallv(Data&& data, counts sent, counts received, Result result = {}) const {
    return neighbor_alltoallv_as(blocking_form{}, std::forward<Data>(data), std::move(sent),
                                 std::move(received), std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_neighbor_alltoallv(Data&& data, counts sent, counts received,
                                              Result result = {}) const {
    return neighbor_alltoallv_as(nonblocking_form{}, std::forward<Data>(data), std::move(sent),
                                 std::move(received), std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_neighbor_alltoallv(Data&& data, counts sent, counts received,
                                                      Result result) const {
    return neighbor_alltoallv_as(persistent_form{}, std::forward<Data>(data), std::move(sent),
                                 std::move(received), std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_neighbor_alltoallv(Data&& data, counts sent, counts received,
                                Token&& token = {}) const {
    return neighbor_alltoallv_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                                 std::move(sent), std::move(received), by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_neighbor_alltoallv(Data&& data, counts sent, counts received, Result result,
                                Token&& token = {}) const {
    return neighbor_alltoallv_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                                 std::move(sent), std::move(received), std::move(result));
  }

  /// Both are ranges with a value, a contiguous range or a `typed_span` for each neighbour.
  template <class Sent, class Received>
  void neighbor_alltoallw(Sent& sent, Received& received) const {
    return neighbor_alltoallw_as(blocking_form{}, sent, received);
  }
  template <class Sent, class Received>
  [[nodiscard]] request start_neighbor_alltoallw(Sent& sent, Received& received) const {
    return neighbor_alltoallw_as(nonblocking_form{}, sent, received);
  }
  template <class Sent, class Received>
  [[nodiscard]] request persistent_neighbor_alltoallw(Sent& sent, Received& received) const {
    return neighbor_alltoallw_as(persistent_form{}, sent, received);
  }
  template <class Sent, class Received, completion_token Token = default_token>
  auto async_neighbor_alltoallw(Sent& sent, Received& received, Token&& token = {}) const {
    return neighbor_alltoallw_as(async_with(std::forward<Token>(token)), sent, received);
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Data, class Result>
  auto neighbor_alltoall_as(Form form, Data&& data, Result result) const {
    check_not_in_place<Result>();
    return collect<vector_output<Data>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [](comm_state& on, const buffer& send, auto& out) {
          const blocks sent = equal_blocks(send, destinations_of(on).size());
          const std::size_t parts = sources_of(on).size();
          return collective::neighbor_alltoall{
              .send = sent, .receive = equal_blocks(out.open_for(sent[0].size * parts), parts)};
        });
  }

  template <class Form, class Data, class Result>
  auto neighbor_alltoallv_as(Form form, Data&& data, counts sent, counts received,
                             Result result) const {
    check_not_in_place<Result>();
    return collect<gathered_output<Data>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [sent = std::move(sent), received = std::move(received)](comm_state& on, const buffer& send,
                                                                 auto& out) {
          return collective::neighbor_alltoall{
              .send = counted_blocks(send, sent, destinations_of(on).size()),
              .receive = out.open_for(received, sources_of(on).size())};
        });
  }

  template <class Form, class Sent, class Received>
  auto neighbor_alltoallw_as(Form form, Sent& sent, Received& received) const {
    return run_collective(std::move(form), comm(), no_buffer{}, no_buffer{},
                          [&sent, &received](comm_state&, const buffer&, no_buffer&) {
                            return collective::neighbor_alltoall{
                                .send = listed_blocks<buffer_use::read>(sent),
                                .receive = listed_blocks<buffer_use::write>(received)};
                          });
  }

  template <class Form, class Parts>
  auto neighbor_alltoall_parts(Form form, Parts& parts, const counts& received) const {
    return run_collective(std::move(form), comm(), no_buffer{},
                          gathered_output<std::ranges::range_value_t<Parts&>>{},
                          [&](comm_state& on, const buffer& /*send*/, auto& out) {
                            return collective::neighbor_alltoall{
                                .send = listed_blocks<buffer_use::read>(parts),
                                .receive = out.open_for(received, sources_of(on).size())};
                          });
  }

  template <class Form, class Data>
  auto counted_neighbor_alltoall(Form form, Data&& data, counts sent) const {
    if constexpr (nested_data<Data>) {
      return then_decode(
          std::move(form), static_cast<const Communicator*>(this),
          encoded_parts(data, sent, destinations_of(comm()).size()),
          [](const auto& on, auto& bytes) { return on.start_neighbor_alltoallv(bytes); },
          decoded_parts<element_of<Data>, std::byte>);
    } else {
      starts_of(sent, destinations_of(comm()).size(), element_count(data));
      return after_counts(
          std::move(form), static_cast<const Communicator*>(this), std::forward<Data>(data),
          [sent](const auto& on, auto& /*mine*/) {
            return on.start_neighbor_alltoall(
                std::vector(sent.sizes().begin(), sent.sizes().end()));
          },
          [sent](const auto& on, auto& mine, const auto& sizes) {
            return on.start_neighbor_alltoallv(mine, sent, counts{sizes});
          });
    }
  }

  template <class Form, class Parts>
  auto neighbor_alltoall_counted_parts(Form form, Parts&& parts) const {
    if constexpr (nested_data<std::ranges::range_reference_t<Parts&>>) {
      return then_decode(
          std::move(form), static_cast<const Communicator*>(this), encoded_parts(parts),
          [](const auto& on, auto& bytes) { return on.start_neighbor_alltoallv(bytes); },
          decoded_parts<element_of<std::ranges::range_reference_t<Parts&>>, std::byte>);
    } else {
      return after_counts(
          std::move(form), static_cast<const Communicator*>(this), std::forward<Parts>(parts),
          [](const auto& on, auto& mine) {
            return on.start_neighbor_alltoall(sizes_of_parts(mine));
          },
          [](const auto& on, auto& mine, const auto& sizes) {
            return on.neighbor_alltoall_parts(nonblocking_form{}, mine, counts{sizes});
          });
    }
  }
};

}  // namespace mpixx::detail
