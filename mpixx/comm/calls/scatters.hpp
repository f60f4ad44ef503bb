// A communicator's collectives that deal one rank's data out to all ranks.
#pragma once

#include "mpixx/comm/calls/results.hpp"

namespace mpixx::detail {

template <class Communicator>
class scatter_calls {
 public:
  /// Only the root's data matters. Each rank gets one element, or as many as its storage holds.
  template <class Data, class Result = by_value_t>
  auto scatter(Data&& data, root origin, Result result = {}) const {
    return scatter_as(blocking_form{}, std::forward<Data>(data), origin, std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_scatter(Data&& data, root origin, Result result = {}) const {
    return scatter_as(nonblocking_form{}, std::forward<Data>(data), origin, std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_scatter(Data&& data, root origin, Result result) const {
    return scatter_as(persistent_form{}, std::forward<Data>(data), origin, std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_scatter(Data&& data, root origin, Token&& token = {}) const {
    return scatter_as(async_with(std::forward<Token>(token)), std::forward<Data>(data), origin,
                      by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_scatter(Data&& data, root origin, Result result, Token&& token = {}) const {
    return scatter_as(async_with(std::forward<Token>(token)), std::forward<Data>(data), origin,
                      std::move(result));
  }

  /// Only the root's data and counts matter. Only the blocking form can return a vector, since it
  /// first tells each rank its count.
  template <class Data, class Result = by_value_t>
  auto scatterv(Data&& data, counts shares, root origin, Result result = {}) const {
    return scatterv_as(blocking_form{}, std::forward<Data>(data), std::move(shares), origin,
                       std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] auto start_scatterv(Data&& data, counts shares, root origin, Result result) const {
    return scatterv_as(nonblocking_form{}, std::forward<Data>(data), std::move(shares), origin,
                       std::move(result));
  }
  template <class Data, class Result>
  [[nodiscard]] request persistent_scatterv(Data&& data, counts shares, root origin,
                                            Result result) const {
    return scatterv_as(persistent_form{}, std::forward<Data>(data), std::move(shares), origin,
                       std::move(result));
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_scatterv(Data&& data, counts shares, root origin, Result result,
                      Token&& token = {}) const {
    return scatterv_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                       std::move(shares), origin, std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Data, class Result>
  auto scatter_as(Form form, Data&& data, root origin, Result result) const {
    check_not_in_place<Result>();
    return collect<made_output<element_of<Data>>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [origin](comm_state& on, const buffer& send, auto& out) {
          const collective::role role = collective::role_of(on, origin.rank);
          const buffer own = role.is_member ? out.open() : buffer{};
          return collective::scatter{
              .send = role.is_root ? blocks_like(on, own, send, ranks_addressed(on)) : blocks{},
              .receive = own,
              .root = origin.rank};
        });
  }

  template <class Form, class Data, class Result>
  auto scatterv_as(Form form, Data&& data, counts shares, root origin, Result result) const {
    check_not_in_place<Result>();
    std::size_t bytes = 0;
    if constexpr (std::is_same_v<Result, by_value_t>) {
      static_assert(std::is_same_v<Form, blocking_form>,
                    "mpixx: a pending scatterv needs mpixx::into(storage) of the right size");
      if (collective::role_of(comm(), origin.rank).is_root)
        elements_needed(shares, ranks_addressed(comm()));
      bytes = static_cast<std::size_t>(scatter(shares.sizes(), origin) *
                                       state_of<element_of<Data>>().size);
    }
    return collect<vector_output<Data>>(
        std::move(form), comm(), std::forward<Data>(data), std::move(result),
        [origin, bytes, shares = std::move(shares)](comm_state& on, const buffer& send, auto& out) {
          const collective::role role = collective::role_of(on, origin.rank);
          return collective::scatter{
              .send = role.is_root ? counted_blocks(send, shares, ranks_addressed(on)) : blocks{},
              .receive = role.is_member ? out.open_for(bytes) : buffer{},
              .root = origin.rank,
              .varying = true};
        });
  }
};

}  // namespace mpixx::detail
