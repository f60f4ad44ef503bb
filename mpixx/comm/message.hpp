// The message that a matched probe gives.
#pragma once

#include "mpixx/comm/detail/arrivals.hpp"

namespace mpixx {

/// A message that only this object can receive, once. One that is never received is dropped.
class message {
 public:
  /// Makes an object that holds no message.
  message() = default;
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

  /// The message's source, tag and size.
  [[nodiscard]] const status& envelope() const noexcept { return matched_.envelope; }

  /// Receives the message into storage that is large enough.
  template <class Data>
  status receive(Data&& data) {
    detail::check_receives_into<Data>();
    if constexpr (detail::decoded_data<Data>) {
      return start_receive(data).wait();
    } else {
      detail::storage_arrival<Data&> out{data};
      return receive_to(out, out.open());
    }
  }

  /// Receives the message as a value, or as a container of whatever size was sent.
  template <class T>
  [[nodiscard]] T receive() {
    if constexpr (detail::is_with_status<T>) {
      const status outcome = envelope();
      return {receive<decltype(T::value)>(), outcome};
    } else if constexpr (detail::decoded_data<T>) {
      detail::check_holds_no_view<detail::element_of<T>>();
      detail::check_keeps_order<T>();
      const bool is_absent = envelope().source == proc_null;
      const auto bytes = receive<detail::byte_vector>();
      if constexpr (std::is_default_constructible_v<T>) {
        if (is_absent) return T{};
      }
      return detail::decoder{bytes}.take_all<T>();
    } else {
      detail::value_arrival<T> out;
      receive_to(out, out.open_for(envelope().bytes));
      return std::move(out.result());
    }
  }

  /// The nonblocking form of `receive`.
  template <class Data>
  [[nodiscard]] auto start_receive(Data&& data) {
    return receive_as(detail::nonblocking_form{}, std::forward<Data>(data));
  }
  /// The asynchronous form of `receive`, which takes the message over.
  template <class Data, detail::completion_token Token = detail::default_token>
  auto async_receive(Data&& data, Token&& token = {}) {
    return receive_as(detail::async_with<Data>(std::forward<Token>(token)),
                      std::forward<Data>(data));
  }

 private:
  template <class Out>
  status receive_to(Out& out, const detail::buffer& room) {
    const detail::observed_call seen{"receive", room.size};
    status outcome;
    detail::receive(take(), room, outcome);
    out.finish(outcome);
    return outcome;
  }

  template <class Form, class Data>
  auto receive_as(Form form, Data&& data) {
    using arrival = decltype(detail::arrival_into(std::forward<Data>(data)));
    return detail::launch<status>(
        std::move(form), *this, detail::no_buffer{}, arrival{std::forward<Data>(data)},
        [](message& self, const detail::buffer& /*sent*/, arrival& out) {
          detail::buffer room;
          if constexpr (detail::decoded_data<Data>) {
            out.bytes =
                std::make_unique<detail::when_used<std::byte[], Data>>(self.envelope().bytes);
            room = detail::buffer::of_bytes(out.bytes.get(), self.envelope().bytes);
          } else {
            room = out.open();
          }
          const detail::observed_call seen{"start_receive", room.size};
          return detail::start_receive(self.take(), room);
        });
  }

  const detail::matched_message& take();
  void drop() noexcept;

  detail::matched_message matched_;
  bool waiting_ = false;
};

namespace detail {

/// Both probes complete when a message has come that no receive was waiting for. They can be
/// cancelled.
request start_probe(comm_state& comm, int from, int tag);
pending<message> start_match(comm_state& comm, int from, int tag);

}  // namespace detail
}  // namespace mpixx
