// A communicator's sends.
#pragma once

#include "mpixx/comm/detail/forms.hpp"
#include "mpixx/type/detail/nested.hpp"

namespace mpixx::detail {

/// The input of a send. Nested data is encoded at once, so the send borrows nothing of it.
template <class Form, class Data>
auto message_of(std::remove_reference_t<Data>& data) {
  if constexpr (nested_data<Data>) {
    static_assert(!std::is_same_v<Form, persistent_form>,
                  "mpixx: nested data may change its size, so its send cannot be persistent");
    return read_buffer<byte_vector>{encoded(data)};
  } else {
    static_assert(std::is_same_v<Form, blocking_form> || !(owning_data<Data> && value_data<Data>),
                  "mpixx: a pending send cannot borrow a temporary. Give the value a name that "
                  "outlives the send, or hand it over with mpixx::owned(value)");
    return input_of<Form, Data>(data);
  }
}

template <class Communicator>
class send_calls {
 public:
  /// Sends a message, and returns when the data may be overwritten.
  template <class Data>
  void send(Data&& data, to destination, tag label = tag{0},
            send_mode mode = send_mode::standard) const {
    auto in = message_of<blocking_form, Data>(data);
    const buffer sent = in.open();
    const observed_call seen{"send", sent.size};
    detail::send(comm(), sent, destination.rank, label.value, mode);
  }

  /// The nonblocking form of `send`. It copies a value of up to 1 KiB, takes over a container that
  /// is moved in, and borrows any other data until the request finishes.
  template <class Data>
  [[nodiscard]] request start_send(Data&& data, to destination, tag label = tag{0},
                                   send_mode mode = send_mode::standard) const {
    if constexpr (copied_input<Data, nonblocking_form>) {
      // A send that is complete at once needs no copy. A profile must not see both attempts.
      if (mode == send_mode::standard && call_observer::current == nullptr &&
          send_at_once(comm(), buffer_of(data), destination.rank, label.value)) [[likely]] {
        return request::finished();
      }
    }
    return send_as(nonblocking_form{}, std::forward<Data>(data), destination, label, mode);
  }

  /// The persistent form of `send`.
  template <class Data>
  [[nodiscard]] request persistent_send(Data&& data, to destination, tag label = tag{0},
                                        send_mode mode = send_mode::standard) const {
    return send_as(persistent_form{}, std::forward<Data>(data), destination, label, mode);
  }

  /// The asynchronous form of `send`.
  template <class Data, completion_token Token = default_token>
  auto async_send(Data&& data, to destination, Token&& token = {}) const {
    return send_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                   destination, tag{0}, send_mode::standard);
  }
  template <class Data, completion_token Token = default_token>
  auto async_send(Data&& data, to destination, tag label, Token&& token = {}) const {
    return send_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                   destination, label, send_mode::standard);
  }
  template <class Data, completion_token Token = default_token>
  auto async_send(Data&& data, to destination, tag label, send_mode mode,
                  Token&& token = {}) const {
    return send_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                   destination, label, mode);
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Data>
  auto send_as(Form form, Data&& data, to destination, tag label, send_mode mode) const {
    return launch<void>(
        std::move(form), comm(), message_of<Form, Data>(data), no_buffer{},
        [=](comm_state& on, const buffer& sent, no_buffer& /*out*/) {
          constexpr bool persistent = std::is_same_v<Form, persistent_form>;
          const observed_call seen{persistent ? "persistent_send" : "start_send", sent.size};
          return persistent ? detail::persistent_send(on, sent, destination.rank, label.value, mode)
                            : detail::start_send(on, sent, destination.rank, label.value, mode);
        });
  }
};

}  // namespace mpixx::detail
