// An exchange in which each rank knows whom it sends to, but not who sends to it.
//
// This is the nonblocking consensus of Hoefler, Siebert and Lumsdaine: a rank enters a barrier once
// its synchronous sends have been matched, and receives until that barrier completes.
#pragma once

#include <array>
#include <concepts>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "mpixx/algorithms/detail/one_group.hpp"

namespace mpixx {

/// Exchanges data with a few ranks that change from call to call. A call costs its messages and a
/// barrier, and nothing for the ranks that are silent.
class sparse_exchange {
 public:
  /// Collectively duplicates the communicator, so that no message meets one of the program's.
  explicit sparse_exchange(const communicator& comm)
      : comm_{detail::private_duplicate(detail::one_group(comm, "sparse_exchange"))} {}
  /// A copy would share the communicator, but not the count of calls.
  sparse_exchange(sparse_exchange&&) = default;
  sparse_exchange& operator=(sparse_exchange&&) = default;

  /// Collectively sends each value of a map to the rank that its key names. It gives a map of the
  /// same type, whose keys are the ranks that sent.
  template <class Map>
    requires std::integral<typename Map::key_type>
  [[nodiscard]] Map operator()(const Map& outgoing) {
    check_key_type<typename Map::key_type>();
    for (const auto& entry : outgoing) check_destination(entry.first);
    // The barrier keeps every rank from being two calls ahead of another, so two tags suffice.
    const tag label{calls_++ % 2};
    std::vector<request> awaited;
    awaited.reserve(outgoing.size() + 1);
    for (const auto& [rank, data] : outgoing) {
      awaited.push_back(comm_.start_send(data, to{rank}, label, send_mode::synchronous));
    }

    Map arrived;
    const auto receive_until_done = [&](request& pending) {
      for (int polls = 0; !pending.ready(); ++polls) {
        if (auto found = comm_.try_match(from{any_source}, label)) {
          const auto source = static_cast<typename Map::key_type>(found->envelope().source);
          arrived.emplace(source, found->template receive<typename Map::mapped_type>());
        } else if (polls >= polls_before_waiting) {
          const request probe = comm_.start_probe(from{any_source}, label);
          wait_until_any(std::array<const request*, 2>{&pending, &probe});
        }
      }
      pending.wait();
    };
    for (request& send : awaited) receive_until_done(send);
    receive_until_done(awaited.emplace_back(comm_.start_barrier()));
    return arrived;
  }

 private:
  /// A wait costs a request, but unlike a poll it can sleep, and it shows in a report of deadlock.
  static constexpr int polls_before_waiting = 32;

  /// Sources that a key could not tell apart would lose their data.
  template <class Rank>
  void check_key_type() const {
    constexpr auto largest = +std::numeric_limits<Rank>::max();
    if (std::cmp_less_equal(comm_.size() - 1, largest)) return;
    throw error{errc::rank, "sparse_exchange: the map's keys end at " + std::to_string(largest) +
                                ", and the ranks are 0 to " + std::to_string(comm_.size() - 1) +
                                "\n  use a map whose keys are int"};
  }

  template <class Rank>
  void check_destination(Rank rank) const {
    if (std::cmp_less(+rank, comm_.size()) && std::cmp_greater_equal(+rank, 0)) return;
    if (std::cmp_equal(+rank, proc_null)) return;
    throw error{errc::rank, "sparse_exchange: the map has the key " + std::to_string(rank) +
                                ", and the ranks are 0 to " + std::to_string(comm_.size() - 1)};
  }

  communicator comm_;
  unsigned calls_ = 0;
};

}  // namespace mpixx
