// A communicator's collectives that combine all ranks' data, and leave each rank a part.
#pragma once

#include "mpixx/comm/detail/results.hpp"
#include "mpixx/type/detail/reduction_for.hpp"

namespace mpixx::detail {

template <class Communicator>
class reduce_scatter_calls {
 public:
  /// Combines all ranks' data, and gives each rank an equal part of the result as a vector.
  template <class Data, class Operation, class Result = by_value_t>
  auto reduce_scatter_block(Data&& data, Operation operation, Result result = {}) const {
    return reduce_scatter_block_as(blocking_form{}, std::forward<Data>(data), std::move(operation),
                                   std::move(result));
  }
  /// The nonblocking form of `reduce_scatter_block`.
  template <class Data, class Operation, class Result = by_value_t>
  [[nodiscard]] auto start_reduce_scatter_block(Data&& data, Operation operation,
                                                Result result = {}) const {
    return reduce_scatter_block_as(nonblocking_form{}, std::forward<Data>(data),
                                   std::move(operation), std::move(result));
  }
  /// The persistent form of `reduce_scatter_block`.
  template <class Data, class Operation, class Result>
  [[nodiscard]] request persistent_reduce_scatter_block(Data&& data, Operation operation,
                                                        Result result) const {
    return reduce_scatter_block_as(persistent_form{}, std::forward<Data>(data),
                                   std::move(operation), std::move(result));
  }
  /// The asynchronous form of `reduce_scatter_block`.
  template <class Data, class Operation, completion_token Token = default_token>
  auto async_reduce_scatter_block(Data&& data, Operation operation, Token&& token = {}) const {
    return reduce_scatter_block_as(async_with<Data>(std::forward<Token>(token)),
                                   std::forward<Data>(data), std::move(operation), by_value);
  }
  template <class Data, class Operation, result_choice Result,
            completion_token Token = default_token>
  auto async_reduce_scatter_block(Data&& data, Operation operation, Result result,
                                  Token&& token = {}) const {
    return reduce_scatter_block_as(async_with<Data>(std::forward<Token>(token)),
                                   std::forward<Data>(data), std::move(operation),
                                   std::move(result));
  }

  /// Combines all ranks' data, and gives each rank as many elements as `shares` says. Every rank
  /// passes the same counts.
  template <class Data, class Operation, class Result = by_value_t>
  auto reduce_scatter(Data&& data, counts shares, Operation operation, Result result = {}) const {
    return reduce_scatter_as(blocking_form{}, std::forward<Data>(data), std::move(shares),
                             std::move(operation), std::move(result));
  }
  /// The nonblocking form of `reduce_scatter`.
  template <class Data, class Operation, class Result = by_value_t>
  [[nodiscard]] auto start_reduce_scatter(Data&& data, counts shares, Operation operation,
                                          Result result = {}) const {
    return reduce_scatter_as(nonblocking_form{}, std::forward<Data>(data), std::move(shares),
                             std::move(operation), std::move(result));
  }
  /// The persistent form of `reduce_scatter`.
  template <class Data, class Operation, class Result>
  [[nodiscard]] request persistent_reduce_scatter(Data&& data, counts shares, Operation operation,
                                                  Result result) const {
    return reduce_scatter_as(persistent_form{}, std::forward<Data>(data), std::move(shares),
                             std::move(operation), std::move(result));
  }
  /// The asynchronous form of `reduce_scatter`.
  template <class Data, class Operation, completion_token Token = default_token>
  auto async_reduce_scatter(Data&& data, counts shares, Operation operation,
                            Token&& token = {}) const {
    return reduce_scatter_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                             std::move(shares), std::move(operation), by_value);
  }
  template <class Data, class Operation, result_choice Result,
            completion_token Token = default_token>
  auto async_reduce_scatter(Data&& data, counts shares, Operation operation, Result result,
                            Token&& token = {}) const {
    return reduce_scatter_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                             std::move(shares), std::move(operation), std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Data, class Operation, class Result>
  auto reduce_scatter_block_as(Form form, Data&& data, Operation operation, Result result) const {
    check_not_in_place<Result>();
    return collect<vector_output<Data>, buffer_shape::packed>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [combine = reduction_for<element_of<Data>>(std::move(operation))](
            comm_state& on, const buffer& send, auto& out) {
          const buffer part = equal_blocks(send, static_cast<std::size_t>(local_size(on)))[0];
          return collective::reduce_scatter{
              .send = send, .receive = out.open_for(part.size), .operation = combine};
        });
  }

  template <class Form, class Data, class Operation, class Result>
  auto reduce_scatter_as(Form form, Data&& data, counts shares, Operation operation,
                         Result result) const {
    check_not_in_place<Result>();
    return collect<vector_output<Data>, buffer_shape::packed>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [shares = std::move(shares),
         combine = reduction_for<element_of<Data>>(std::move(operation))](
            comm_state& on, const buffer& send, auto& out) {
          const std::size_t bytes = share_of(send, shares, local_size(on), own_rank(on));
          const buffer own = out.open_for(bytes);
          if (own.size != bytes) refuse_block_size(own, buffer::of_bytes(send.base, bytes));
          return collective::reduce_scatter{
              .send = send, .receive = own, .counts = sizes_in(shares), .operation = combine};
        });
  }
};

}  // namespace mpixx::detail
