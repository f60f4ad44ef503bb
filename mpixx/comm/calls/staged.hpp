// The pending forms of the `v` collectives that first find out their counts.
//
// The second stage starts at no fixed place among the communicator's other collectives, so it runs
// on a duplicate, which is made beside the first.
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

/// `count(comm, data)` and then `move(duplicate, data, counted)` each give a `pending`. The result
/// is that of the second.
template <class Form, class Communicator, class Data, class Count, class Move>
auto after_counts(Form form, const Communicator* comm, Data&& data, const Count& count,
                  const Move& move) {
  using counting = decltype(count(*comm, data));
  using moving = decltype(move(*comm, data, counting{}.get()));
  struct stages {
    Data data;
    decltype(comm->start_duplicate()) duplicate{};
    counting counted{};
    moving moved{};
    int reached = 0;
  };
  const auto start = [all = std::make_shared<stages>(stages{std::forward<Data>(data)}), count,
                      move](const Communicator& on) {
    const auto result = std::make_shared<decltype(moving{}.get())>();
    all->counted = count(on, all->data);
    all->duplicate = on.start_duplicate();
    const auto next = [all, move, result]() -> request* {
      switch (all->reached++) {
        case 0:
          return &all->counted;
        case 1:
          return &all->duplicate;
        case 2:
          all->moved = move(Communicator{all->duplicate.get()}, all->data, all->counted.get());
          return &all->moved;
        default:
          *result = all->moved.get();
          return nullptr;
      }
    };
    return moving{start_stages(on.state(), next), result};
  };
  return launch_stages(std::move(form), *comm, start);
}

/// For nested data: `start(comm, bytes)` gives a `pending`, whose result `decode` is given.
template <class Form, class Communicator, class Bytes, class Start, class Decode>
auto then_decode(Form form, const Communicator* comm, Bytes bytes, Start start, Decode decode) {
  const auto begin = [kept = std::make_shared<Bytes>(std::move(bytes)), start,
                      decode](const Communicator& on) {
    const auto moved = std::make_shared<decltype(start(on, *kept))>(start(on, *kept));
    const auto result = std::make_shared<decltype(decode(moved->get()))>();
    const auto next = [kept, moved, result, decode]() -> request* {
      if (!moved->ready()) return moved.get();
      *result = decode(moved->get());
      return nullptr;
    };
    return pending{start_stages(on.state(), next), result};
  };
  return launch_stages(std::move(form), *comm, begin);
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
