// A communicator's receives and probes.
#pragma once

#include <optional>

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
    if constexpr (resizable_data<T> || decoded_data<T>) {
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
    return receive_as(nonblocking_form{}, std::forward<Data>(data), source, label);
  }
  template <class T>
  [[nodiscard]] pending<T> start_receive(from source, tag label = tag{any_tag}) const {
    return receive_value_as<T>(nonblocking_form{}, source, label);
  }

  /// The persistent form of `receive`.
  template <class Data>
  [[nodiscard]] request persistent_receive(Data&& data, from source,
                                           tag label = tag{any_tag}) const {
    return receive_as(persistent_form{}, std::forward<Data>(data), source, label);
  }

  /// The asynchronous form of `receive`.
  template <class Data, completion_token Token = default_token>
  auto async_receive(Data&& data, from source, Token&& token = {}) const {
    return receive_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                      source, tag{any_tag});
  }
  template <class Data, completion_token Token = default_token>
  auto async_receive(Data&& data, from source, tag label, Token&& token = {}) const {
    return receive_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                      source, label);
  }
  template <class T, completion_token Token = default_token>
  auto async_receive(from source, Token&& token = {}) const {
    return receive_value_as<T>(async_with(std::forward<Token>(token)), source, tag{any_tag});
  }
  template <class T, completion_token Token = default_token>
  auto async_receive(from source, tag label, Token&& token = {}) const {
    return receive_value_as<T>(async_with(std::forward<Token>(token)), source, label);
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

  template <bool Persistent>
  static request start_in(comm_state& on, const buffer& room, from source, tag label) {
    const observed_call seen{Persistent ? "persistent_receive" : "start_receive", room.size};
    return Persistent ? detail::persistent_receive(on, room, source.rank, label.value)
                      : detail::start_receive(on, room, source.rank, label.value);
  }

  template <class Form, class Data>
  auto receive_as(Form form, Data&& data, from source, tag label) const {
    constexpr bool persistent = std::is_same_v<Form, persistent_form>;
    if constexpr (decoded_data<Data>) {
      static_assert(!persistent, "mpixx: a receive of nested data cannot be persistent");
      return receive_unsized(std::move(form), decoded_arrival<Data>{std::forward<Data>(data)},
                             source, label);
    } else {
      return launch<status>(
          std::move(form), comm(), no_buffer{}, storage_arrival<Data>{std::forward<Data>(data)},
          [=](comm_state& on, const buffer& /*sent*/, storage_arrival<Data>& out) {
            return start_in<persistent>(on, out.open(), source, label);
          });
    }
  }

  template <class T, class Form>
  auto receive_value_as(Form form, from source, tag label) const {
    if constexpr (decoded_data<T>) {
      return receive_as(std::move(form), T{}, source, label);
    } else if constexpr (resizable_data<T>) {
      return receive_unsized(std::move(form), unsized_arrival<T>{}, source, label);
    } else {
      return launch<status>(std::move(form), comm(), no_buffer{}, value_arrival<T>{},
                            [=](comm_state& on, const buffer& /*sent*/, value_arrival<T>& out) {
                              return start_in<false>(on, out.open_for(0), source, label);
                            });
    }
  }

  template <class Form, class Arrival>
  auto receive_unsized(Form form, Arrival arrival, from source, tag label) const {
    return launch<status>(std::move(form), comm(), no_buffer{}, std::move(arrival),
                          [=](comm_state& on, const buffer& /*sent*/, Arrival& out) {
                            const observed_call seen{"start_receive"};
                            return start_unsized_receive(on, out.bytes, source.rank, label.value);
                          });
  }
};

}  // namespace detail
}  // namespace mpixx
