// A communicator's collectives that bring every rank's data to one rank.
#pragma once

#include "mpixx/comm/calls/results.hpp"

namespace mpixx::detail {

template <class Communicator>
class gather_calls {
 public:
  /// Each rank gives as much. The result is a vector, which is empty except on the root.
  template <class Data, class Result = by_value_t>
  auto gather(Data&& data, root origin, Result result = {}) const {
    return gather_as(blocking_form{}, std::forward<Data>(data), origin, std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_gather(Data&& data, root origin, Result result = {}) const {
    return gather_as(nonblocking_form{}, std::forward<Data>(data), origin, std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_gather(Data&& data, root origin, Result result) const {
    return gather_as(persistent_form{}, std::forward<Data>(data), origin, std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_gather(Data&& data, root origin, Token&& token = {}) const {
    return gather_as(async_with(std::forward<Token>(token)), std::forward<Data>(data), origin,
                     by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_gather(Data&& data, root origin, Result result, Token&& token = {}) const {
    return gather_as(async_with(std::forward<Token>(token)), std::forward<Data>(data), origin,
                     std::move(result));
  }

  /// Ranks give any amount. The result is a `gathered`, which is empty except on the root.
  template <class Data>
  [[nodiscard]] gathered<element_of<Data>> gatherv(Data&& data, root origin) const {
    return gatherv(data, counts{gather(element_count(data), origin)}, origin);
  }

  /// The root knows the counts.
  template <class Data, class Result = by_value_t>
  auto gatherv(Data&& data, counts shares, root origin, Result result = {}) const {
    return gatherv_as(blocking_form{}, std::forward<Data>(data), std::move(shares), origin,
                      std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_gatherv(Data&& data, counts shares, root origin,
                                   Result result = {}) const {
    return gatherv_as(nonblocking_form{}, std::forward<Data>(data), std::move(shares), origin,
                      std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_gatherv(Data&& data, counts shares, root origin,
                                           Result result) const {
    return gatherv_as(persistent_form{}, std::forward<Data>(data), std::move(shares), origin,
                      std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_gatherv(Data&& data, counts shares, root origin, Token&& token = {}) const {
    return gatherv_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                      std::move(shares), origin, by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_gatherv(Data&& data, counts shares, root origin, Result result,
                     Token&& token = {}) const {
    return gatherv_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                      std::move(shares), origin, std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Data, class Result>
  auto gather_as(Form form, Data&& data, root origin, Result result) const {
    check_not_in_place<Result>();
    return collect<vector_output<Data>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [origin](comm_state& on, const buffer& send, auto& out) {
          const collective::role role = collective::role_of(on, origin.rank);
          const std::size_t parts = ranks_addressed(on);
          collective::gather what{.send = role.is_member ? send : buffer{}, .root = origin.rank};
          if (role.is_root) {
            what.receive = blocks_like(on, send, out.open_for(send.size * parts), parts);
          }
          return what;
        });
  }

  template <class Form, class Data, class Result>
  auto gatherv_as(Form form, Data&& data, counts shares, root origin, Result result) const {
    check_not_in_place<Result>();
    return collect<gathered_output<Data>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [origin, shares = std::move(shares)](comm_state& on, const buffer& send, auto& out) {
          const collective::role role = collective::role_of(on, origin.rank);
          return collective::gather{
              .send = role.is_member ? send : buffer{},
              .receive = role.is_root ? out.open_for(shares, ranks_addressed(on)) : blocks{},
              .root = origin.rank,
              .varying = true};
        });
  }
};

}  // namespace mpixx::detail
