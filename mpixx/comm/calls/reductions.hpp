// A communicator's collectives that combine all ranks' data, element by element.
#pragma once

#include "mpixx/comm/detail/results.hpp"
#include "mpixx/type/detail/reduction_for.hpp"

namespace mpixx::detail {

template <class Communicator>
class reduce_calls {
 public:
  /// Combines all ranks' data with a function object, such as `std::plus{}`. Every rank gets the
  /// result: a value for a value, a `std::array` for an array, and a vector for any other range.
  template <class Data, class Operation, class Result = by_value_t>
  auto allreduce(Data&& data, Operation operation, Result result = {}) const {
    return allreduce_as(blocking_form{}, std::forward<Data>(data), std::move(operation),
                        std::move(result));
  }
  /// The nonblocking form of `allreduce`.
  template <class Data, class Operation, class Result = by_value_t>
  [[nodiscard]] auto start_allreduce(Data&& data, Operation operation, Result result = {}) const {
    return allreduce_as(nonblocking_form{}, std::forward<Data>(data), std::move(operation),
                        std::move(result));
  }
  /// The persistent form of `allreduce`.
  template <class Data, class Operation, class Result>
  [[nodiscard]] request persistent_allreduce(Data&& data, Operation operation,
                                             Result result) const {
    return allreduce_as(persistent_form{}, std::forward<Data>(data), std::move(operation),
                        std::move(result));
  }
  /// The asynchronous form of `allreduce`.
  template <class Data, class Operation, completion_token Token = default_token>
  auto async_allreduce(Data&& data, Operation operation, Token&& token = {}) const {
    return allreduce_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                        std::move(operation), by_value);
  }
  template <class Data, class Operation, result_choice Result,
            completion_token Token = default_token>
  auto async_allreduce(Data&& data, Operation operation, Result result, Token&& token = {}) const {
    return allreduce_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                        std::move(operation), std::move(result));
  }

  /// Combines all ranks' data as `allreduce` does, but for the root alone. The result is in a
  /// `std::optional`, which is empty on other ranks.
  template <class Data, class Operation, class Result = by_value_t>
  auto reduce(Data&& data, Operation operation, root origin, Result result = {}) const {
    return reduce_as(blocking_form{}, std::forward<Data>(data), std::move(operation), origin,
                     std::move(result));
  }
  /// The nonblocking form of `reduce`.
  template <class Data, class Operation, class Result = by_value_t>
  [[nodiscard]] auto start_reduce(Data&& data, Operation operation, root origin,
                                  Result result = {}) const {
    return reduce_as(nonblocking_form{}, std::forward<Data>(data), std::move(operation), origin,
                     std::move(result));
  }
  /// The persistent form of `reduce`.
  template <class Data, class Operation, class Result>
  [[nodiscard]] request persistent_reduce(Data&& data, Operation operation, root origin,
                                          Result result) const {
    return reduce_as(persistent_form{}, std::forward<Data>(data), std::move(operation), origin,
                     std::move(result));
  }
  /// The asynchronous form of `reduce`.
  template <class Data, class Operation, completion_token Token = default_token>
  auto async_reduce(Data&& data, Operation operation, root origin, Token&& token = {}) const {
    return reduce_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                     std::move(operation), origin, by_value);
  }
  template <class Data, class Operation, result_choice Result,
            completion_token Token = default_token>
  auto async_reduce(Data&& data, Operation operation, root origin, Result result,
                    Token&& token = {}) const {
    return reduce_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                     std::move(operation), origin, std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Data, class Operation, class Result>
  auto allreduce_as(Form form, Data&& data, Operation operation, Result result) const {
    return collect<made_output<reduced<Data>>, buffer_shape::packed>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [combine = reduction_for<element_of<Data>>(std::move(operation))](
            comm_state& /*on*/, const buffer& send, auto& out) {
          return collective::allreduce{.send = send,
                                       .receive = out.open_for(send.size),
                                       .operation = combine,
                                       .in_place = is_in_place<Result>};
        });
  }

  template <class Form, class Data, class Operation, class Result>
  auto reduce_as(Form form, Data&& data, Operation operation, root origin, Result result) const {
    return collect<optional_output<reduced<Data>>, buffer_shape::packed>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [origin, combine = reduction_for<element_of<Data>>(std::move(operation))](
            comm_state& on, const buffer& send, auto& out) {
          const collective::role role = collective::role_of(on, origin.rank);
          collective::reduce what{
              .operation = combine,
              .root = origin.rank,
              .in_place = is_in_place<Result> && role.is_root && role.is_member};
          if (role.is_root) what.receive = out.open_for(send.size);
          if (role.is_member && !what.in_place) what.send = is_in_place<Result> ? out.open() : send;
          return what;
        });
  }
};

}  // namespace mpixx::detail
