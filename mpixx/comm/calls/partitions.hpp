// A communicator's partitioned sends and receives, whose parts travel as each becomes ready.
#pragma once

#include "mpixx/comm/detail/forms.hpp"
#include "mpixx/comm/detail/partitioned.hpp"
#include "mpixx/comm/detail/shares.hpp"

namespace mpixx {

/// The persistent request of a partitioned send. After each `start`, every partition must be marked
/// ready before it can finish.
class partitioned_send_request : public request {
 public:
  partitioned_send_request() = default;
  explicit partitioned_send_request(request made) noexcept : request{std::move(made)} {}

  /// Lets one partition leave.
  void mark_ready(int partition) const { mark_ready(partition, partition); }
  /// Lets the partitions from `first` to `last` leave, both included.
  void mark_ready(int first, int last) const {
    const detail::observed_call seen{"mark_ready"};
    detail::mark_ready(*this, first, last);
  }
};

/// The persistent request of a partitioned receive.
class partitioned_receive_request : public request {
 public:
  partitioned_receive_request() = default;
  explicit partitioned_receive_request(request made) noexcept : request{std::move(made)} {}

  /// Whether a partition is in place. It makes progress, and never blocks.
  [[nodiscard]] bool has_arrived(int partition) const {
    const detail::observed_call seen{"has_arrived"};
    return detail::has_arrived(*this, partition);
  }
};

namespace detail {

template <class Communicator>
class partitioned_calls {
 public:
  /// Makes an inactive send of data in equal partitions. Sends and receives pair up in the order in
  /// which they are made, and may divide the data differently.
  template <class Data>
  [[nodiscard]] partitioned_send_request partitioned_send(Data&& data, int partitions,
                                                          to destination,
                                                          tag label = tag{0}) const {
    const observed_call seen{"partitioned_send"};
    return partitioned_send_request{
        detail::partitioned_send(comm(), first_of<Data, data_use::read>(data, partitions),
                                 partitions, destination.rank, label.value)};
  }

  /// Makes an inactive receive of data in equal partitions. It takes no wildcard.
  template <class Data>
  [[nodiscard]] partitioned_receive_request partitioned_receive(Data&& data, int partitions,
                                                                from source,
                                                                tag label = tag{0}) const {
    const observed_call seen{"partitioned_receive"};
    return partitioned_receive_request{
        detail::partitioned_receive(comm(), first_of<Data, data_use::write>(data, partitions),
                                    partitions, source.rank, label.value)};
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Data, data_use Use>
  static auto first_of(std::remove_reference_t<Data>& data, int partitions) {
    static_assert(bound_buffer<Data, Use>::dispensable,
                  "mpixx: partitioned data is a contiguous range or a typed_span that you keep");
    return first_partition(buffer_of(data), partitions);
  }
};

}  // namespace detail
}  // namespace mpixx
