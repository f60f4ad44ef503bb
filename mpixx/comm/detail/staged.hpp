// The `v` collectives that take two steps, since they first find out their counts.
//
// When one is pending, its second stage starts at no fixed place among the communicator's other
// collectives, so it runs on a duplicate, which is made beside the first.
#pragma once

#include <functional>
#include <memory>

#include "mpixx/comm/detail/results.hpp"

namespace mpixx::detail {

/// Runs the stages of a collective. `next` runs on a thread of the program, and gives a request to
/// await before its next call, or null at the end. The collective is `self_contained` if it uses no
/// memory of the program's.
request start_stages(comm_state& comm, std::function<request*()> next, bool self_contained);
pending<std::shared_ptr<comm_state>> duplicate_for_stage(comm_state& comm);

template <class Form, class Start>
auto launch_stages([[maybe_unused]] Form form, comm_state& comm, const Start& start) {
  if constexpr (std::is_same_v<Form, nonblocking_form>) {
    return start(comm);
  } else {
    return launch_async<void>(std::forward<decltype(form.token)>(form.token), comm, start);
  }
}

/// Runs the collectives `count(form, state, data)` and then `move(form, state, data, counted)`,
/// each in the blocking or the nonblocking form. The result is that of the second.
template <class Data, class Count, class Move>
auto after_counts(blocking_form form, comm_state& comm, Data&& data, const Count& count,
                  const Move& move) {
  return move(form, comm, data, count(form, comm, data));
}

template <class Form, class Data, class Count, class Move>
auto after_counts(Form form, comm_state& comm, Data&& data, const Count& count, const Move& move) {
  using counting = decltype(count(nonblocking_form{}, comm, data));
  using moving = decltype(move(nonblocking_form{}, comm, data, counting{}.get()));
  constexpr bool copies = copied_input<Data, Form>;
  using kept_data = std::conditional_t<copies, copy_type<Data>, Data>;
  const auto take = [&]() -> kept_data {
    if constexpr (copies) {
      return copy_of(data);
    } else {
      return std::forward<Data>(data);
    }
  };
  struct stages {
    kept_data data;
    pending<std::shared_ptr<comm_state>> duplicate{};
    counting counted{};
    moving moved{};
    int reached = 0;
  };
  const auto start = [all = std::make_shared<stages>(stages{take()}), count, move](comm_state& on) {
    const auto result = std::make_shared<decltype(moving{}.get())>();
    all->counted = count(nonblocking_form{}, on, all->data);
    all->duplicate = duplicate_for_stage(on);
    const auto next = [all, move, result]() -> request* {
      switch (all->reached++) {
        case 0:
          return &all->counted;
        case 1:
          return &all->duplicate;
        case 2:
          all->moved =
              move(nonblocking_form{}, *all->duplicate.get(), all->data, all->counted.get());
          return &all->moved;
        default:
          *result = all->moved.get();
          return nullptr;
      }
    };
    return moving{start_stages(on, next, self_contained_data<kept_data>), result};
  };
  return launch_stages(std::move(form), comm, start);
}

}  // namespace mpixx::detail
