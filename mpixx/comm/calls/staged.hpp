// The `v` collectives that take two steps: they first find out their counts, or decode afterwards.
//
// When one is pending, its second stage starts at no fixed place among the communicator's other
// collectives, so it runs on a duplicate, which is made beside the first.
#pragma once

#include <functional>
#include <memory>

#include "mpixx/comm/calls/results.hpp"

namespace mpixx::detail {

/// `next` runs on a thread of the program. It gives a request to await before its next call, or
/// null at the end.
request start_stages(comm_state& comm, std::function<request*()> next);

template <class Form, class Communicator, class Start>
auto launch_stages([[maybe_unused]] Form form, const Communicator& comm, const Start& start) {
  if constexpr (std::is_same_v<Form, nonblocking_form>) {
    return start(comm);
  } else {
    return launch_async<void>(std::forward<decltype(form.token)>(form.token), comm, start);
  }
}

/// Runs the collectives `count(form, state, data)` and then `move(form, state, data, counted)`,
/// each in the blocking or the nonblocking form. The result is that of the second.
template <class Communicator, class Data, class Count, class Move>
auto after_counts(blocking_form form, const Communicator& comm, Data&& data, const Count& count,
                  const Move& move) {
  return move(form, comm.state(), data, count(form, comm.state(), data));
}

template <class Form, class Communicator, class Data, class Count, class Move>
auto after_counts(Form form, const Communicator& comm, Data&& data, const Count& count,
                  const Move& move) {
  using counting = decltype(count(nonblocking_form{}, comm.state(), data));
  using moving = decltype(move(nonblocking_form{}, comm.state(), data, counting{}.get()));
  struct stages {
    Data data;
    decltype(comm.start_duplicate()) duplicate{};
    counting counted{};
    moving moved{};
    int reached = 0;
  };
  const auto start = [all = std::make_shared<stages>(stages{std::forward<Data>(data)}), count,
                      move](const Communicator& on) {
    const auto result = std::make_shared<decltype(moving{}.get())>();
    all->counted = count(nonblocking_form{}, on.state(), all->data);
    all->duplicate = on.start_duplicate();
    const auto next = [all, move, result]() -> request* {
      switch (all->reached++) {
        case 0:
          return &all->counted;
        case 1:
          return &all->duplicate;
        case 2:
          all->moved =
              move(nonblocking_form{}, all->duplicate.get().state(), all->data, all->counted.get());
          return &all->moved;
        default:
          *result = all->moved.get();
          return nullptr;
      }
    };
    return moving{start_stages(on.state(), next), result};
  };
  return launch_stages(std::move(form), comm, start);
}

/// For nested data: runs the collective `move(form, comm, bytes)`, whose result `decode` is given.
template <class Communicator, class Bytes, class Move, class Decode>
auto then_decode(blocking_form form, const Communicator& comm, Bytes bytes, Move move,
                 Decode decode) {
  return decode(move(form, comm, bytes));
}

template <class Form, class Communicator, class Bytes, class Move, class Decode>
auto then_decode(Form form, const Communicator& comm, Bytes bytes, Move move, Decode decode) {
  const auto start = [kept = std::make_shared<Bytes>(std::move(bytes)), move,
                      decode](const Communicator& on) {
    using moving = decltype(move(nonblocking_form{}, on, *kept));
    const auto moved = std::make_shared<moving>(move(nonblocking_form{}, on, *kept));
    const auto result = std::make_shared<decltype(decode(moved->get()))>();
    const auto next = [kept, moved, result, decode]() -> request* {
      if (!moved->ready()) return moved.get();
      *result = decode(moved->get());
      return nullptr;
    };
    return pending{start_stages(on.state(), next), result};
  };
  return launch_stages(std::move(form), comm, start);
}

/// A copy, which a pending collective can keep.
inline std::vector<std::int64_t> sizes_in(const counts& shares) {
  return {shares.sizes().begin(), shares.sizes().end()};
}

/// The number of elements in each of a range of parts.
template <class Parts>
std::vector<std::int64_t> sizes_of_parts(Parts& parts) {
  std::vector<std::int64_t> sizes;
  // NOLINTNEXTLINE(performance-inefficient-vector-operation): the range may have no size.
  for (auto&& part : parts) sizes.push_back(buffer_of(part).count());
  return sizes;
}

}  // namespace mpixx::detail
