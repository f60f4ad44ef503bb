// A communicator's collectives that bring every rank's data to one rank.
#pragma once

#include "mpixx/comm/detail/nested_parts.hpp"
#include "mpixx/comm/detail/staged.hpp"

namespace mpixx::detail {

template <class Communicator>
class gather_calls {
 public:
  /// Gives the root a vector of all ranks' data, which is equally large on each. Other ranks get an
  /// empty one. In place, the root's data has a part for each rank, of which its own is already
  /// there.
  template <class Data, class Result = by_value_t>
  auto gather(Data&& data, root origin, Result result = {}) const {
    if constexpr (returned_nested<Data, Result>) {
      return std::vector<element_of<Data>>(gatherv(data, origin));
    } else {
      return gather_as(blocking_form{}, comm(), std::forward<Data>(data), origin,
                       std::move(result));
    }
  }
  /// The nonblocking form of `gather`.
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_gather(Data&& data, root origin, Result result = {}) const {
    return gather_as(nonblocking_form{}, comm(), std::forward<Data>(data), origin,
                     std::move(result));
  }
  /// The persistent form of `gather`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_gather(Data&& data, root origin, Result result) const {
    return gather_as(persistent_form{}, comm(), std::forward<Data>(data), origin,
                     std::move(result));
  }
  /// The asynchronous form of `gather`.
  template <class Data, completion_token Token = default_token>
  auto async_gather(Data&& data, root origin, Token&& token = {}) const {
    return gather_as(async_with<Data>(std::forward<Token>(token)), comm(), std::forward<Data>(data),
                     origin, by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_gather(Data&& data, root origin, Result result, Token&& token = {}) const {
    return gather_as(async_with<Data>(std::forward<Token>(token)), comm(), std::forward<Data>(data),
                     origin, std::move(result));
  }

  /// Gathers data of any size from each rank. The result is empty except on the root.
  template <class Data>
  [[nodiscard]] gathered<element_of<Data>> gatherv(Data&& data, root origin) const {
    return counted_gather(blocking_form{}, comm(), data, origin);
  }
  /// The nonblocking form of `gatherv`.
  template <class Data>
  [[nodiscard]] auto start_gatherv(Data&& data, root origin) const {
    return counted_gather(nonblocking_form{}, comm(), std::forward<Data>(data), origin);
  }
  /// The asynchronous form of `gatherv`.
  template <class Data, completion_token Token = default_token>
  auto async_gatherv(Data&& data, root origin, Token&& token = {}) const {
    return counted_gather(async_with<Data>(std::forward<Token>(token)), comm(),
                          std::forward<Data>(data), origin);
  }

  /// Gathers data of any size from each rank, when the root knows the counts.
  template <class Data, class Result = by_value_t>
  auto gatherv(Data&& data, counts shares, root origin, Result result = {}) const {
    return gatherv_as(blocking_form{}, comm(), std::forward<Data>(data), std::move(shares), origin,
                      std::move(result));
  }
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_gatherv(Data&& data, counts shares, root origin,
                                   Result result = {}) const {
    return gatherv_as(nonblocking_form{}, comm(), std::forward<Data>(data), std::move(shares),
                      origin, std::move(result));
  }
  /// The persistent form of `gatherv`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_gatherv(Data&& data, counts shares, root origin,
                                           Result result) const {
    return gatherv_as(persistent_form{}, comm(), std::forward<Data>(data), std::move(shares),
                      origin, std::move(result));
  }
  template <class Data, completion_token Token = default_token>
  auto async_gatherv(Data&& data, counts shares, root origin, Token&& token = {}) const {
    return gatherv_as(async_with<Data>(std::forward<Token>(token)), comm(),
                      std::forward<Data>(data), std::move(shares), origin, by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_gatherv(Data&& data, counts shares, root origin, Result result,
                     Token&& token = {}) const {
    return gatherv_as(async_with<Data>(std::forward<Token>(token)), comm(),
                      std::forward<Data>(data), std::move(shares), origin, std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  /// Describes a gather, apart from the root's blocks.
  template <class Result, class Out>
  static collective::gather describe(collective::role role, const buffer& send, Out& out,
                                     root origin) {
    collective::gather what{.root = origin.rank,
                            .in_place = is_in_place<Result> && role.is_root && role.is_member};
    if (role.is_member && !what.in_place) what.send = is_in_place<Result> ? out.open() : send;
    return what;
  }

  template <class Form, class Data, class Result>
  static auto gather_as(Form form, comm_state& comm, Data&& data, root origin, Result result) {
    return collect<vector_output<Data>>(
        std::move(form), comm, std::forward<Data>(data), std::move(result),
        [origin](comm_state& on, const buffer& send, auto& out) {
          const collective::role role = collective::role_of(on, origin.rank);
          const std::size_t parts = ranks_addressed(on);
          collective::gather what = describe<Result>(role, send, out, origin);
          if (role.is_root) {
            const buffer whole = out.open_for(send.size * parts);
            what.receive =
                what.in_place ? equal_blocks(whole, parts) : blocks_like(on, send, whole, parts);
          }
          return what;
        });
  }

  template <class Form, class Data, class Result>
  static auto gatherv_as(Form form, comm_state& comm, Data&& data, counts shares, root origin,
                         Result result) {
    return collect<gathered_output<Data>>(
        std::move(form), comm, std::forward<Data>(data), std::move(result),
        [origin, shares = std::move(shares)](comm_state& on, const buffer& send, auto& out) {
          const collective::role role = collective::role_of(on, origin.rank);
          collective::gather what = describe<Result>(role, send, out, origin);
          if (role.is_root) what.receive = out.open_for(shares, ranks_addressed(on));
          what.varying = true;
          return what;
        });
  }

  template <class Form, class Data>
  static auto counted_gather(Form form, comm_state& comm, Data&& data, root origin) {
    if constexpr (nested_data<Data>) {
      return then_decode(
          std::move(form), comm, encoded(data),
          [origin](auto step, comm_state& on, auto& bytes) {
            return counted_gather(step, on, bytes, origin);
          },
          decoded_parts<element_of<Data>, std::byte>);
    } else {
      return after_counts(
          std::move(form), comm, std::forward<Data>(data),
          [origin](auto step, comm_state& on, auto& mine) {
            return gather_as(step, on, element_count(mine), origin, by_value);
          },
          [origin](auto step, comm_state& on, auto& mine, const auto& sizes) {
            return gatherv_as(step, on, mine, counts{sizes}, origin, by_value);
          });
    }
  }
};

}  // namespace mpixx::detail
