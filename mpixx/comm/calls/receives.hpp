// A communicator's receives and probes.
#pragma once

#include <optional>

#include "mpixx/comm/detail/composite.hpp"
#include "mpixx/comm/message.hpp"

namespace mpixx {

/// How many whole elements of type `T` a message holds.
template <class T>
[[nodiscard]] std::size_t count_in(const status& outcome) {
  return detail::read_buffer<T(&)[1]>::elements_in(outcome.bytes);
}

namespace detail {

template <class Communicator>
class receive_calls {
 public:
  /// Receives a message into storage that is large enough. Only nested data is resized.
  template <class Data>
  status receive(Data&& data, from source, tag label = tag{any_tag}) const {
    check_receives_into<Data>();
    if constexpr (decoded_data<Data>) {
      return match(source, label).receive(data);
    } else {
      storage_arrival<Data&> out{data};
      const status outcome = receive_in(out.open(), source, label);
      out.finish(outcome);
      return outcome;
    }
  }

  /// Receives a message as a value, or as a container of whatever size was sent.
  template <class T>
  [[nodiscard]] T receive(from source, tag label = tag{any_tag}) const {
    if constexpr (is_with_status<T> || resizable_data<T> || decoded_data<T>) {
      return match(source, label).template receive<T>();
    } else {
      value_arrival<T> out;
      out.finish(receive_in(out.open_for(0), source, label));
      return std::move(out.result());
    }
  }

  /// The nonblocking form of `receive`. It gives a `request`, or for a container that is moved in,
  /// a `pending` of that container.
  template <class Data>
  [[nodiscard]] auto start_receive(Data&& data, from source, tag label = tag{any_tag}) const {
    return receive_as(nonblocking_form{}, comm(), arrival_into(std::forward<Data>(data)), source,
                      label);
  }
  template <class T>
  [[nodiscard]] pending<T> start_receive(from source, tag label = tag{any_tag}) const {
    return receive_as(nonblocking_form{}, comm(), arrival_of<T>(), source, label);
  }

  /// The persistent form of `receive`.
  template <class Data>
  [[nodiscard]] request persistent_receive(Data&& data, from source,
                                           tag label = tag{any_tag}) const {
    if constexpr (decoded_data<Data>) {
      return repeat(comm(), [=, kept = keep_storage(std::forward<Data>(data))](comm_state& on) {
        return receive_as(nonblocking_form{}, on, arrival_into(kept->data), source, label);
      });
    } else {
      return receive_as(persistent_form{}, comm(), arrival_into(std::forward<Data>(data)), source,
                        label);
    }
  }

  /// The asynchronous form of `receive`.
  template <class Data, completion_token Token = default_token>
  auto async_receive(Data&& data, from source, Token&& token = {}) const {
    return receive_as(async_with<Data>(std::forward<Token>(token)), comm(),
                      arrival_into(std::forward<Data>(data)), source, tag{any_tag});
  }
  template <class Data, completion_token Token = default_token>
  auto async_receive(Data&& data, from source, tag label, Token&& token = {}) const {
    return receive_as(async_with<Data>(std::forward<Token>(token)), comm(),
                      arrival_into(std::forward<Data>(data)), source, label);
  }
  template <class T, completion_token Token = default_token>
  auto async_receive(from source, Token&& token = {}) const {
    return receive_as(async_with(std::forward<Token>(token)), comm(), arrival_of<T>(), source,
                      tag{any_tag});
  }
  template <class T, completion_token Token = default_token>
  auto async_receive(from source, tag label, Token&& token = {}) const {
    return receive_as(async_with(std::forward<Token>(token)), comm(), arrival_of<T>(), source,
                      label);
  }

  /// Waits for a message and describes it, but leaves it for any receive.
  [[nodiscard]] status probe(from source, tag label = tag{any_tag}) const {
    const observed_call seen{"probe"};
    return detail::probe(comm(), source.rank, label.value);
  }
  /// Describes a message if one has come, and never blocks.
  [[nodiscard]] std::optional<status> try_probe(from source, tag label = tag{any_tag}) const {
    const observed_call seen{"try_probe"};
    return detail::try_probe(comm(), source.rank, label.value);
  }
  /// The nonblocking form of `probe`.
  [[nodiscard]] request start_probe(from source, tag label = tag{any_tag}) const {
    return detail::start_probe(comm(), source.rank, label.value);
  }
  /// The asynchronous form of `probe`.
  template <completion_token Token = default_token>
  auto async_probe(from source, Token&& token = {}) const {
    return async_probe(source, tag{any_tag}, std::forward<Token>(token));
  }
  template <completion_token Token = default_token>
  auto async_probe(from source, tag label, Token&& token = {}) const {
    return launch_async<status>(std::forward<Token>(token), comm(), [=](comm_state& on) {
      return detail::start_probe(on, source.rank, label.value);
    });
  }

  /// Waits for a message and takes it, so that no other receive can. This is the matched probe.
  [[nodiscard]] message match(from source, tag label = tag{any_tag}) const {
    const observed_call seen{"match"};
    return message{detail::match(comm(), source.rank, label.value)};
  }
  /// Takes a message if one has come, and never blocks.
  [[nodiscard]] std::optional<message> try_match(from source, tag label = tag{any_tag}) const {
    const observed_call seen{"try_match"};
    const auto found = detail::try_match(comm(), source.rank, label.value);
    return found ? std::optional<message>{std::in_place, *found} : std::nullopt;
  }
  /// The nonblocking form of `match`.
  [[nodiscard]] pending<message> start_match(from source, tag label = tag{any_tag}) const {
    return detail::start_match(comm(), source.rank, label.value);
  }
  /// The asynchronous form of `match`.
  template <completion_token Token = default_token>
  auto async_match(from source, Token&& token = {}) const {
    return async_match(source, tag{any_tag}, std::forward<Token>(token));
  }
  template <completion_token Token = default_token>
  auto async_match(from source, tag label, Token&& token = {}) const {
    return launch_async<void>(std::forward<Token>(token), comm(), [=](comm_state& on) {
      return detail::start_match(on, source.rank, label.value);
    });
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  [[nodiscard]] status receive_in(const buffer& room, from source, tag label) const {
    const observed_call seen{"receive", room.size};
    status outcome;
    detail::receive(comm(), room, source.rank, label.value, outcome);
    return outcome;
  }

  template <class Form, class Arrival>
  static auto receive_as(Form form, comm_state& comm, Arrival arrival, from source, tag label) {
    const auto start = [=](comm_state& on, const buffer& /*sent*/, Arrival& out) {
      if constexpr (unsized<Arrival>) {
        const observed_call seen{"start_receive"};
        return start_unsized_receive(on, out.bytes, source.rank, label.value);
      } else {
        constexpr bool persistent = std::is_same_v<Form, persistent_form>;
        const buffer room = room_of(out);
        const observed_call seen{persistent ? "persistent_receive" : "start_receive", room.size};
        return persistent ? detail::persistent_receive(on, room, source.rank, label.value)
                          : detail::start_receive(on, room, source.rank, label.value);
      }
    };
    return launch<status>(std::move(form), comm, no_buffer{}, std::move(arrival), start);
  }
};

}  // namespace detail
}  // namespace mpixx
