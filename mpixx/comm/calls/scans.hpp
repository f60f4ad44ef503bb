// A communicator's collectives that combine the data of the ranks up to each rank.
#pragma once

#include "mpixx/comm/detail/results.hpp"
#include "mpixx/type/detail/reduction_for.hpp"

namespace mpixx::detail {

template <class Communicator>
class scan_calls {
 public:
  /// Combines the data of the ranks up to and including the caller. The result has the type that
  /// `allreduce` gives.
  template <class Data, class Operation, class Result = by_value_t>
  auto scan(Data&& data, Operation operation, Result result = {}) const {
    return scan_as<false>(blocking_form{}, std::forward<Data>(data), std::move(operation),
                          std::move(result));
  }
  /// The nonblocking form of `scan`.
  template <class Data, class Operation, class Result = by_value_t>
  [[nodiscard]] auto start_scan(Data&& data, Operation operation, Result result = {}) const {
    return scan_as<false>(nonblocking_form{}, std::forward<Data>(data), std::move(operation),
                          std::move(result));
  }
  /// The persistent form of `scan`.
  template <class Data, class Operation, class Result>
  [[nodiscard]] request persistent_scan(Data&& data, Operation operation, Result result) const {
    return scan_as<false>(persistent_form{}, std::forward<Data>(data), std::move(operation),
                          std::move(result));
  }
  /// The asynchronous form of `scan`.
  template <class Data, class Operation, completion_token Token = default_token>
  auto async_scan(Data&& data, Operation operation, Token&& token = {}) const {
    return scan_as<false>(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                          std::move(operation), by_value);
  }
  template <class Data, class Operation, result_choice Result,
            completion_token Token = default_token>
  auto async_scan(Data&& data, Operation operation, Result result, Token&& token = {}) const {
    return scan_as<false>(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                          std::move(operation), std::move(result));
  }

  /// Combines the data of the ranks before the caller. Rank 0 gets value-initialised elements, or
  /// its storage is left as it is.
  template <class Data, class Operation, class Result = by_value_t>
  auto exclusive_scan(Data&& data, Operation operation, Result result = {}) const {
    return scan_as<true>(blocking_form{}, std::forward<Data>(data), std::move(operation),
                         std::move(result));
  }
  /// The nonblocking form of `exclusive_scan`.
  template <class Data, class Operation, class Result = by_value_t>
  [[nodiscard]] auto start_exclusive_scan(Data&& data, Operation operation,
                                          Result result = {}) const {
    return scan_as<true>(nonblocking_form{}, std::forward<Data>(data), std::move(operation),
                         std::move(result));
  }
  /// The persistent form of `exclusive_scan`.
  template <class Data, class Operation, class Result>
  [[nodiscard]] request persistent_exclusive_scan(Data&& data, Operation operation,
                                                  Result result) const {
    return scan_as<true>(persistent_form{}, std::forward<Data>(data), std::move(operation),
                         std::move(result));
  }
  /// The asynchronous form of `exclusive_scan`.
  template <class Data, class Operation, completion_token Token = default_token>
  auto async_exclusive_scan(Data&& data, Operation operation, Token&& token = {}) const {
    return scan_as<true>(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                         std::move(operation), by_value);
  }
  template <class Data, class Operation, result_choice Result,
            completion_token Token = default_token>
  auto async_exclusive_scan(Data&& data, Operation operation, Result result,
                            Token&& token = {}) const {
    return scan_as<true>(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                         std::move(operation), std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <bool Exclusive, class Form, class Data, class Operation, class Result>
  auto scan_as(Form form, Data&& data, Operation operation, Result result) const {
    return collect<made_output<reduced<Data>>, buffer_shape::packed>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [combine = reduction_for<element_of<Data>>(std::move(operation))](
            comm_state& /*on*/, const buffer& send, auto& out) {
          return collective::scan{.send = send,
                                  .receive = out.open_for(send.size),
                                  .operation = combine,
                                  .in_place = is_in_place<Result>,
                                  .exclusive = Exclusive};
        });
  }
};

}  // namespace mpixx::detail
