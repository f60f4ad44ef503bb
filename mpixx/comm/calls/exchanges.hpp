// A communicator's calls that send and receive at once, and so cannot deadlock each other.
#pragma once

#include "mpixx/comm/calls/sends.hpp"
#include "mpixx/comm/detail/arrivals.hpp"

namespace mpixx::detail {

template <class Communicator>
class exchange_calls {
 public:
  /// Sends one message and receives another, into storage that is large enough.
  template <class Sent, class Received>
  status send_receive(Sent&& sent, to destination, Received&& received, from source,
                      tag sent_tag = tag{0}, tag received_tag = tag{any_tag}) const {
    check_receives_into<Received>();
    auto in = message_of<blocking_form, Sent>(sent);
    storage_arrival<Received&> out{received};
    status outcome;
    const buffer input = in.open();
    const buffer room = out.open();
    const observed_call seen{"send_receive", input.size};
    detail::send_receive(comm(), input, destination.rank, sent_tag.value, room, source.rank,
                         received_tag.value, outcome);
    out.finish(outcome);
    return outcome;
  }

  /// Sends one message, and returns another as a value or as a container of whatever size was sent.
  template <class T, class Sent>
  [[nodiscard]] T send_receive(Sent&& sent, to destination, from source, tag sent_tag = tag{0},
                               tag received_tag = tag{any_tag}) const {
    const auto& self = *static_cast<const Communicator*>(this);
    request sending = self.start_send(sent, destination, sent_tag);
    T received = self.template receive<T>(source, received_tag);
    sending.wait();
    return received;
  }

  /// The nonblocking form of `send_receive`.
  template <class Sent, class Received>
  [[nodiscard]] auto start_send_receive(Sent&& sent, to destination, Received&& received,
                                        from source, tag sent_tag = tag{0},
                                        tag received_tag = tag{any_tag}) const {
    return exchange_as(nonblocking_form{}, std::forward<Sent>(sent),
                       std::forward<Received>(received),
                       {destination, source, sent_tag, received_tag});
  }
  /// The asynchronous form of `send_receive`.
  template <class Sent, class Received, completion_token Token = default_token>
  auto async_send_receive(Sent&& sent, to destination, Received&& received, from source,
                          Token&& token = {}) const {
    return exchange_as(async_with<Sent, Received>(std::forward<Token>(token)),
                       std::forward<Sent>(sent), std::forward<Received>(received),
                       {destination, source});
  }
  template <class Sent, class Received, completion_token Token = default_token>
  auto async_send_receive(Sent&& sent, to destination, Received&& received, from source,
                          tag sent_tag, tag received_tag, Token&& token = {}) const {
    return exchange_as(async_with<Sent, Received>(std::forward<Token>(token)),
                       std::forward<Sent>(sent), std::forward<Received>(received),
                       {destination, source, sent_tag, received_tag});
  }

  /// Sends the data, and overwrites it with the message that is received.
  template <class Data>
  status send_receive_replace(Data&& data, to destination, from source, tag sent_tag = tag{0},
                              tag received_tag = tag{any_tag}) const {
    check_receives_into<Data>();
    storage_arrival<Data&> out{data};
    status outcome;
    const buffer room = out.open();
    const observed_call seen{"send_receive_replace", room.size};
    detail::send_receive_replace(comm(), room, destination.rank, sent_tag.value, source.rank,
                                 received_tag.value, outcome);
    out.finish(outcome);
    return outcome;
  }

  /// The nonblocking form of `send_receive_replace`.
  template <class Data>
  [[nodiscard]] auto start_send_receive_replace(Data&& data, to destination, from source,
                                                tag sent_tag = tag{0},
                                                tag received_tag = tag{any_tag}) const {
    return replace_as(nonblocking_form{}, std::forward<Data>(data),
                      {destination, source, sent_tag, received_tag});
  }
  /// The asynchronous form of `send_receive_replace`.
  template <class Data, completion_token Token = default_token>
  auto async_send_receive_replace(Data&& data, to destination, from source,
                                  Token&& token = {}) const {
    return replace_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                      {destination, source});
  }
  template <class Data, completion_token Token = default_token>
  auto async_send_receive_replace(Data&& data, to destination, from source, tag sent_tag,
                                  tag received_tag, Token&& token = {}) const {
    return replace_as(async_with<Data>(std::forward<Token>(token)), std::forward<Data>(data),
                      {destination, source, sent_tag, received_tag});
  }

 private:
  struct ends {
    to destination;
    from source;
    tag sent{0};
    tag received{any_tag};
  };

  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Sent, class Received>
  auto exchange_as(Form form, Sent&& sent, Received&& received, ends both) const {
    return launch<status>(
        std::move(form), comm(), message_of<Form, Sent>(sent),
        storage_arrival<Received>{std::forward<Received>(received)},
        [both](comm_state& on, const buffer& input, storage_arrival<Received>& out) {
          const buffer room = out.open();
          const observed_call seen{"start_send_receive", input.size};
          return detail::start_send_receive(on, input, both.destination.rank, both.sent.value, room,
                                            both.source.rank, both.received.value);
        });
  }

  template <class Form, class Data>
  auto replace_as(Form form, Data&& data, ends both) const {
    return launch<status>(
        std::move(form), comm(), no_buffer{}, storage_arrival<Data>{std::forward<Data>(data)},
        [both](comm_state& on, const buffer& /*sent*/, storage_arrival<Data>& out) {
          const buffer room = out.open();
          const observed_call seen{"start_send_receive_replace", room.size};
          return detail::start_send_receive_replace(on, room, both.destination.rank,
                                                    both.sent.value, both.source.rank,
                                                    both.received.value);
        });
  }
};

}  // namespace mpixx::detail
