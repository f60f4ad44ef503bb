// A communicator's collectives that deal one rank's data out to all ranks.
#pragma once

#include "mpixx/comm/detail/nested_parts.hpp"
#include "mpixx/comm/detail/staged.hpp"

namespace mpixx::detail {

template <class Communicator>
class scatter_calls {
 public:
  /// Deals the root's data out in equal parts. Each rank gets one element, or as many as its
  /// storage holds. In place, the root's own part stays where it is, and the others receive into
  /// their data.
  template <class Data, class Result = by_value_t>
  auto scatter(Data&& data, root origin, Result result = {}) const {
    if constexpr (returned_nested<Data, Result>) {
      element_of<Data> mine{};
      const counts shares = collective::role_of(comm(), origin.rank).is_root
                                ? equal_counts(element_count(data), ranks_addressed(comm()))
                                : counts{};
      const auto [all, sizes] = encoded_shares(comm(), data, shares, origin);
      const byte_vector bytes = scatterv(all, sizes, origin);
      if (origin.rank >= 0) decoder{bytes}.read_one(mine);
      return mine;
    } else {
      return scatter_as(blocking_form{}, comm(), std::forward<Data>(data), origin,
                        std::move(result));
    }
  }
  /// The nonblocking form of `scatter`.
  template <class Data, class Result = by_value_t>
  [[nodiscard]] auto start_scatter(Data&& data, root origin, Result result = {}) const {
    return scatter_as(nonblocking_form{}, comm(), std::forward<Data>(data), origin,
                      std::move(result));
  }
  /// The persistent form of `scatter`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_scatter(Data&& data, root origin, Result result) const {
    return scatter_as(persistent_form{}, comm(), std::forward<Data>(data), origin,
                      std::move(result));
  }
  /// The asynchronous form of `scatter`.
  template <class Data, completion_token Token = default_token>
  auto async_scatter(Data&& data, root origin, Token&& token = {}) const {
    return scatter_as(async_with<Data>(std::forward<Token>(token)), comm(),
                      std::forward<Data>(data), origin, by_value);
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_scatter(Data&& data, root origin, Result result, Token&& token = {}) const {
    return scatter_as(async_with<Data>(std::forward<Token>(token)), comm(),
                      std::forward<Data>(data), origin, std::move(result));
  }

  /// Deals the root's data out by the root's counts. To return a vector, it first tells each rank
  /// its count.
  template <class Data, class Result = by_value_t>
  // NOLINTNEXTLINE(performance-unnecessary-value-param): moved unless a vector is returned.
  auto scatterv(Data&& data, counts shares, root origin, Result result = {}) const {
    if constexpr (std::is_same_v<Result, by_value_t>) {
      return counted_scatter(blocking_form{}, comm(), data, shares, origin);
    } else {
      return scatterv_as(blocking_form{}, comm(), std::forward<Data>(data), std::move(shares),
                         origin, std::move(result));
    }
  }
  /// The nonblocking form of `scatterv`.
  template <class Data>
  [[nodiscard]] auto start_scatterv(Data&& data, const counts& shares, root origin) const {
    return counted_scatter(nonblocking_form{}, comm(), std::forward<Data>(data), shares, origin);
  }
  /// The asynchronous form of `scatterv`.
  template <class Data, completion_token Token = default_token>
  auto async_scatterv(Data&& data, const counts& shares, root origin, Token&& token = {}) const {
    return counted_scatter(async_with<Data>(std::forward<Token>(token)), comm(),
                           std::forward<Data>(data), shares, origin);
  }
  template <class Data, class Result>
  [[nodiscard]] auto start_scatterv(Data&& data, counts shares, root origin, Result result) const {
    return scatterv_as(nonblocking_form{}, comm(), std::forward<Data>(data), std::move(shares),
                       origin, std::move(result));
  }
  /// The persistent form of `scatterv`.
  template <class Data, class Result>
  [[nodiscard]] request persistent_scatterv(Data&& data, counts shares, root origin,
                                            Result result) const {
    return scatterv_as(persistent_form{}, comm(), std::forward<Data>(data), std::move(shares),
                       origin, std::move(result));
  }
  template <class Data, result_choice Result, completion_token Token = default_token>
  auto async_scatterv(Data&& data, counts shares, root origin, Result result,
                      Token&& token = {}) const {
    return scatterv_as(async_with<Data>(std::forward<Token>(token)), comm(),
                       std::forward<Data>(data), std::move(shares), origin, std::move(result));
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  /// Encodes the root's data, and counts the bytes for each rank.
  template <class Data>
  static std::pair<byte_vector, counts> encoded_shares(const comm_state& comm, Data& data,
                                                       const counts& shares, root origin) {
    byte_vector all;
    std::vector<std::size_t> sizes;
    if (collective::role_of(comm, origin.rank).is_root) {
      for (const byte_vector& part : encoded_parts(data, shares, ranks_addressed(comm))) {
        all.insert(all.end(), part.begin(), part.end());
        sizes.push_back(part.size());
      }
    }
    return {std::move(all), counts{sizes}};
  }

  template <class Form, class Data, class Result>
  static auto scatter_as(Form form, comm_state& comm, Data&& data, root origin, Result result) {
    return collect<made_output<element_of<Data>>>(
        std::move(form), comm, std::forward<Data>(data), std::move(result),
        [origin](comm_state& on, const buffer& send, auto& out) {
          const collective::role role = collective::role_of(on, origin.rank);
          const std::size_t parts = ranks_addressed(on);
          if (is_in_place<Result> && role.is_root) {
            return collective::scatter{.send = equal_blocks(out.open(), parts),
                                       .root = origin.rank,
                                       .in_place = role.is_member};
          }
          const buffer own = role.is_member ? out.open() : buffer{};
          return collective::scatter{
              .send = role.is_root ? blocks_like(on, own, send, parts) : blocks{},
              .receive = own,
              .root = origin.rank};
        });
  }

  template <class Form, class Data, class Result>
  static auto scatterv_as(Form form, comm_state& comm, Data&& data, counts shares, root origin,
                          Result result) {
    static_assert(!std::is_same_v<Result, by_value_t>,
                  "mpixx: to have a pending scatterv return a vector, leave mpixx::by_value out");
    return collect<vector_output<Data>>(
        std::move(form), comm, std::forward<Data>(data), std::move(result),
        [origin, shares = std::move(shares)](comm_state& on, const buffer& send, auto& out) {
          const collective::role role = collective::role_of(on, origin.rank);
          collective::scatter what{
              .root = origin.rank,
              .in_place = is_in_place<Result> && role.is_root && role.is_member,
              .varying = true};
          if (role.is_root)
            what.send = counted_blocks(is_in_place<Result> ? out.open() : send, shares,
                                       ranks_addressed(on));
          if (role.is_member && !what.in_place) what.receive = out.open();
          return what;
        });
  }

  template <class Form, class Data>
  static auto counted_scatter(Form form, comm_state& comm, Data&& data, const counts& shares,
                              root origin) {
    if constexpr (nested_data<Data>) {
      return then_decode(
          std::move(form), comm, encoded_shares(comm, data, shares, origin),
          [origin](auto step, comm_state& on, auto& bytes) {
            return counted_scatter(step, on, bytes.first, bytes.second, origin);
          },
          decoded<std::vector<element_of<Data>>>);
    } else {
      static_assert(!described_data<Data>,
                    "mpixx: a typed_span's result needs mpixx::into(storage)");
      if (collective::role_of(comm, origin.rank).is_root)
        elements_needed(shares, ranks_addressed(comm));
      return after_counts(
          std::move(form), comm, std::forward<Data>(data),
          [shares, origin](auto step, comm_state& on, auto& /*mine*/) {
            return scatter_as(step, on, sizes_in(shares), origin, by_value);
          },
          [shares, origin](auto step, comm_state& on, auto& mine, std::int64_t size) {
            return scatterv_as(step, on, mine, shares, origin,
                               into(std::vector<element_of<Data>>(static_cast<std::size_t>(size))));
          });
    }
  }
};

}  // namespace mpixx::detail
