// A communicator's receives and probes, and the message that a matched probe gives.
#pragma once

#include <optional>

#include "mpixx/comm/calls/arrivals.hpp"

namespace mpixx {

/// How many whole elements of type `T` a message holds.
template <class T>
[[nodiscard]] std::size_t count_in(const status& outcome) {
  return detail::read_buffer<T(&)[1]>::elements_in(outcome.bytes);
}

/// A message that only this object can receive, once. One that is never received is dropped.
class message {
 public:
  explicit message(const detail::matched_message& matched) noexcept
      : matched_{matched}, waiting_{true} {}
  message(message&& other) noexcept
      : matched_{other.matched_}, waiting_{std::exchange(other.waiting_, false)} {}
  message& operator=(message&& other) noexcept {
    std::swap(matched_, other.matched_);
    std::swap(waiting_, other.waiting_);
    return *this;
  }
  ~message() {
    if (waiting_) drop();
  }

  /// Its source, tag and size.
  [[nodiscard]] const status& envelope() const noexcept { return matched_.envelope; }

  template <class Data>
  status receive(Data&& data) {
    detail::check_receives_into<Data>();
    detail::storage_arrival<Data&> out{data};
    return receive_to(out, out.open());
  }

  template <class T>
  [[nodiscard]] T receive() {
    detail::value_arrival<T> out;
    receive_to(out, out.open_for(envelope().bytes));
    return std::move(out.result());
  }

  template <class Data>
  [[nodiscard]] auto start_receive(Data&& data) {
    return detail::launch_on(*this, detail::no_buffer{},
                             detail::storage_arrival<Data>{std::forward<Data>(data)},
                             [](message& self, const detail::buffer& /*sent*/, auto& out) {
                               const detail::buffer room = out.open();
                               return detail::start_receive(self.take(), room);
                             });
  }

 private:
  template <class Out>
  status receive_to(Out& out, const detail::buffer& room) {
    status outcome;
    detail::receive(take(), room, outcome);
    out.finish(outcome);
    return outcome;
  }

  const detail::matched_message& take();
  void drop() noexcept;

  detail::matched_message matched_;
  bool waiting_;
};

namespace detail {

template <class Communicator>
class receive_calls {
 public:
  /// Into storage that is large enough. It is never resized.
  template <class Data>
  status receive(Data&& data, from source, tag label = tag{any_tag}) const {
    check_receives_into<Data>();
    storage_arrival<Data&> out{data};
    status outcome;
    detail::receive(comm(), out.open(), source.rank, label.value, outcome);
    out.finish(outcome);
    return outcome;
  }

  /// A value, or a container of whatever size was sent.
  template <class T>
  [[nodiscard]] T receive(from source, tag label = tag{any_tag}) const {
    if constexpr (resizable_data<T>) {
      return match(source, label).template receive<T>();
    } else {
      value_arrival<T> out;
      status outcome;
      detail::receive(comm(), out.open_for(0), source.rank, label.value, outcome);
      out.finish(outcome);
      return std::move(out.result());
    }
  }

  /// A `request`, or for a container that is moved in, a `pending` of it.
  template <class Data>
  [[nodiscard]] auto start_receive(Data&& data, from source, tag label = tag{any_tag}) const {
    return receive_as(nonblocking_form{}, std::forward<Data>(data), source, label);
  }
  template <class T>
  [[nodiscard]] pending<T> start_receive(from source, tag label = tag{any_tag}) const {
    return receive_value_as<T>(nonblocking_form{}, source, label);
  }

  template <class Data>
  [[nodiscard]] request persistent_receive(Data&& data, from source,
                                           tag label = tag{any_tag}) const {
    return receive_as(persistent_form{}, std::forward<Data>(data), source, label);
  }

  template <class Data, completion_token Token = default_token>
  auto async_receive(Data&& data, from source, Token&& token = {}) const {
    return receive_as(async_with(std::forward<Token>(token)), std::forward<Data>(data), source,
                      tag{any_tag});
  }
  template <class Data, completion_token Token = default_token>
  auto async_receive(Data&& data, from source, tag label, Token&& token = {}) const {
    return receive_as(async_with(std::forward<Token>(token)), std::forward<Data>(data), source,
                      label);
  }
  template <class T, completion_token Token = default_token>
  auto async_receive(from source, Token&& token = {}) const {
    return receive_value_as<T>(async_with(std::forward<Token>(token)), source, tag{any_tag});
  }
  template <class T, completion_token Token = default_token>
  auto async_receive(from source, tag label, Token&& token = {}) const {
    return receive_value_as<T>(async_with(std::forward<Token>(token)), source, label);
  }

  /// Describes the next message, and leaves it for any receive.
  [[nodiscard]] status probe(from source, tag label = tag{any_tag}) const {
    return detail::probe(comm(), source.rank, label.value);
  }
  [[nodiscard]] std::optional<status> try_probe(from source, tag label = tag{any_tag}) const {
    return detail::try_probe(comm(), source.rank, label.value);
  }

  /// The matched probe: takes the next message, so that no other receive can.
  [[nodiscard]] message match(from source, tag label = tag{any_tag}) const {
    return message{detail::match(comm(), source.rank, label.value)};
  }
  [[nodiscard]] std::optional<message> try_match(from source, tag label = tag{any_tag}) const {
    const auto found = detail::try_match(comm(), source.rank, label.value);
    return found ? std::optional<message>{std::in_place, *found} : std::nullopt;
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Data>
  auto receive_as(Form form, Data&& data, from source, tag label) const {
    return launch<status>(
        std::move(form), comm(), no_buffer{}, storage_arrival<Data>{std::forward<Data>(data)},
        [=](comm_state& on, const buffer& /*sent*/, storage_arrival<Data>& out) {
          return std::is_same_v<Form, persistent_form>
                     ? detail::persistent_receive(on, out.open(), source.rank, label.value)
                     : detail::start_receive(on, out.open(), source.rank, label.value);
        });
  }

  template <class T, class Form>
  auto receive_value_as(Form form, from source, tag label) const {
    using arrival = std::conditional_t<resizable_data<T>, unsized_arrival<T>, value_arrival<T>>;
    return launch<status>(std::move(form), comm(), no_buffer{}, arrival{},
                          [=](comm_state& on, const buffer& /*sent*/, arrival& out) {
                            if constexpr (resizable_data<T>) {
                              return start_unsized_receive(on, out.bytes, source.rank, label.value);
                            } else {
                              return detail::start_receive(on, out.open_for(0), source.rank,
                                                           label.value);
                            }
                          });
  }
};

}  // namespace detail
}  // namespace mpixx
