// A communicator's calls that send and receive at once, and so cannot deadlock each other.
#pragma once

#include "mpixx/comm/calls/arrivals.hpp"
#include "mpixx/comm/calls/sends.hpp"

namespace mpixx::detail {

template <class Communicator>
class exchange_calls {
 public:
  template <class Sent, class Received>
  status send_receive(Sent&& sent, to destination, Received&& received, from source,
                      tag sent_tag = tag{0}, tag received_tag = tag{any_tag}) const {
    check_receives_into<Received>();
    read_buffer<Sent&> in{sent};
    storage_arrival<Received&> out{received};
    status outcome;
    detail::send_receive(comm(), in.open(), destination.rank, sent_tag.value, out.open(),
                         source.rank, received_tag.value, outcome);
    out.finish(outcome);
    return outcome;
  }

  template <class Sent, class Received>
  [[nodiscard]] auto start_send_receive(Sent&& sent, to destination, Received&& received,
                                        from source, tag sent_tag = tag{0},
                                        tag received_tag = tag{any_tag}) const {
    check_lent_to_send<Sent>();
    return launch_on(comm(), input_of<nonblocking_form, Sent>(sent),
                     storage_arrival<Received>{std::forward<Received>(received)},
                     [=](comm_state& on, const buffer& input, storage_arrival<Received>& out) {
                       return detail::start_send_receive(on, input, destination.rank,
                                                         sent_tag.value, out.open(), source.rank,
                                                         received_tag.value);
                     });
  }

  template <class Data>
  status send_receive_replace(Data&& data, to destination, from source, tag sent_tag = tag{0},
                              tag received_tag = tag{any_tag}) const {
    check_receives_into<Data>();
    storage_arrival<Data&> out{data};
    status outcome;
    detail::send_receive_replace(comm(), out.open(), destination.rank, sent_tag.value, source.rank,
                                 received_tag.value, outcome);
    out.finish(outcome);
    return outcome;
  }

  template <class Data>
  [[nodiscard]] auto start_send_receive_replace(Data&& data, to destination, from source,
                                                tag sent_tag = tag{0},
                                                tag received_tag = tag{any_tag}) const {
    return launch_on(comm(), no_buffer{}, storage_arrival<Data>{std::forward<Data>(data)},
                     [=](comm_state& on, const buffer& /*sent*/, storage_arrival<Data>& out) {
                       return detail::start_send_receive_replace(on, out.open(), destination.rank,
                                                                 sent_tag.value, source.rank,
                                                                 received_tag.value);
                     });
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }
};

}  // namespace mpixx::detail
