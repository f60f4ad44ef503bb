// Runs the allgathers, over all ranks or over neighbours.
#pragma once

#include "mpixx/comm/detail/nested_parts.hpp"
#include "mpixx/comm/detail/reach.hpp"
#include "mpixx/comm/detail/staged.hpp"

namespace mpixx::detail {

template <class Reach, class Form, class Data, class Result>
auto allgather_as(Form form, comm_state& comm, Data&& data, Result result) {
  if constexpr (nested_data<Data>) {
    return move_nested<Reach::nested_allgather, std::vector<element_of<Data>>>(
        std::move(form), comm, std::forward<Data>(data), std::move(result), {});
  } else {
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
}

template <class Reach, class Form, class Data, class Result>
auto allgatherv_as(Form form, comm_state& comm, Data&& data, counts shares, Result result) {
  if constexpr (nested_data<Data>) {
    return move_nested<Reach::nested_allgather, gathered<element_of<Data>>>(
        std::move(form), comm, std::forward<Data>(data), std::move(result),
        {.received = std::move(shares)});
  } else {
    return collect<gathered_output<Data>>(
        std::move(form), comm, std::forward<Data>(data), std::move(result),
        [shares = std::move(shares)](comm_state& on, const buffer& send, auto& out) {
          return placed<Result>(typename Reach::allgather{
              .send = send, .receive = out.open_for(shares, Reach::sources(on))});
        });
  }
}

template <class Reach, class Form, class Data>
auto counted_allgather(Form form, comm_state& comm, Data&& data) {
  if constexpr (nested_data<Data>) {
    return move_nested<Reach::nested_allgather, gathered<element_of<Data>>>(
        std::move(form), comm, std::forward<Data>(data), by_value, {});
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

}  // namespace mpixx::detail
