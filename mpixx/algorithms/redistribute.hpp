// Moves the elements of a distributed vector: to chosen ranks, by key, or into even blocks.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "mpixx/algorithms/detail/one_group.hpp"
#include "mpixx/algorithms/detail/scramble.hpp"

namespace mpixx {
namespace detail {

/// Elements that can be received straight into their places in a vector.
template <class T>
concept received_in_place = transmittable<T> && !std::same_as<T, bool>;

/// Gives a vector of `size` elements that has the `kept` ones from index `first` on. Only the
/// others, which are yet to arrive, are cleared.
template <class T>
std::vector<T> with_room_around(std::span<T> kept, std::int64_t first, std::int64_t size) {
  std::vector<T> larger;
  // A size that wavers from call to call would otherwise need new pages at each new height.
  larger.reserve(size + size / 8);
  larger.resize(first);
  larger.insert(larger.end(), std::move_iterator{kept.data()},
                std::move_iterator{kept.data() + kept.size()});
  larger.resize(size);
  return larger;
}

/// Lays the parts of all ranks end to end, and leaves a gap for that of rank `me`.
inline counts all_but_own(std::vector<std::int64_t> sizes, int me) {
  std::vector<std::int64_t> starts(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), std::int64_t{0});
  sizes[me] = 0;
  return {sizes, starts};
}

}  // namespace detail

/// Collectively moves each element to the rank `rank_of(element)`, which is asked once. A rank's
/// new elements are in the order of the ranks that had them, and in their order there.
template <class T, std::invocable<const T&> RankOf>
void redistribute(const communicator& comm, std::vector<T>& data, RankOf rank_of) {
  static_assert(std::integral<std::remove_cvref_t<std::invoke_result_t<RankOf&, const T&>>>,
                "mpixx: redistribute takes a function that gives a rank. For any other key, call "
                "redistribute_by_key");
  const auto ranks = static_cast<std::size_t>(detail::one_group(comm, "redistribute").size());
  const std::size_t size = data.size();
  const auto given = data.begin();
  auto owners = std::make_unique_for_overwrite<int[]>(size);
  std::vector<std::int64_t> sent(ranks);
  for (std::size_t each = 0; each < size; ++each) {
    const auto owner = std::invoke(rank_of, static_cast<const T&>(given[each]));
    if (static_cast<std::size_t>(owner) >= ranks) [[unlikely]] {
      throw error{errc::rank, "redistribute: element " + std::to_string(each) + " is for rank " +
                                  std::to_string(owner) + ", and the ranks are 0 to " +
                                  std::to_string(ranks - 1)};
    }
    owners[each] = static_cast<int>(owner);
    ++sent[static_cast<std::size_t>(owner)];
  }

  // Elements that stay close up in the vector, so the buffer holds only those that leave. It has
  // room for all even so: with two scratch blocks of like size, glibc trims its heap at each call.
  const int me = comm.rank();
  const std::int64_t kept = detail::received_in_place<T> ? std::exchange(sent[me], 0) : 0;
  const auto by_owner = std::make_unique_for_overwrite<T[]>(size);
  std::vector<T*> next(ranks, by_owner.get());
  for (std::size_t rank = 1; rank < ranks; ++rank) next[rank] = next[rank - 1] + sent[rank - 1];
  if constexpr (detail::received_in_place<T>) next[me] = data.data();
  for (std::size_t each = 0; each < size; ++each) *next[owners[each]]++ = std::move(given[each]);
  owners.reset();

  const std::span<const T> outgoing(by_owner.get(), size - kept);
  if constexpr (detail::received_in_place<T>) {
    std::vector<std::int64_t> received = comm.alltoall(sent);
    received[me] = kept;
    const std::int64_t below = std::reduce(received.begin(), received.begin() + me);
    const std::int64_t total = std::reduce(received.begin() + me, received.end(), below);
    if (std::cmp_greater(total, data.capacity())) {
      data = detail::with_room_around(std::span{data}.first(kept), below, total);
    } else {
      data.resize(total);
      std::shift_right(data.begin(), data.begin() + below + kept, below);
    }
    comm.alltoallv(outgoing, counts{sent}, detail::all_but_own(std::move(received), me),
                   into(data));
  } else {
    data = comm.alltoallv(outgoing, counts{sent});
  }
}

/// Collectively moves elements whose keys are equal to one rank, and spreads different keys over
/// the ranks. `std::hash` of a key must be the same in every process.
template <class T, std::invocable<const T&> KeyOf = std::identity>
void redistribute_by_key(const communicator& comm, std::vector<T>& data, KeyOf key_of = {}) {
  using key = std::remove_cvref_t<std::invoke_result_t<KeyOf&, const T&>>;
  static_assert(std::is_default_constructible_v<std::hash<key>> && !std::is_pointer_v<key>,
                "mpixx: redistribute_by_key needs a key that has a std::hash, and is no pointer");
  redistribute(comm, data, [&, ranks = static_cast<std::uint64_t>(comm.size())](const T& each) {
    return (detail::scramble(std::hash<key>{}(std::invoke(key_of, each))) >> 32) * ranks >> 32;
  });
}

/// Collectively gives each rank as many elements as any other, and keeps their order over all
/// ranks. The first ranks get one more, if the number does not divide.
template <class T>
void redistribute_evenly(const communicator& comm, std::vector<T>& data) {
  const auto sizes =
      detail::one_group(comm, "redistribute_evenly").allgather(std::int64_t{std::ssize(data)});
  const std::int64_t total = std::reduce(sizes.begin(), sizes.end());
  const int ranks = comm.size();
  const int me = comm.rank();
  const auto block = [&](int rank) {
    return total / ranks * rank + std::min<std::int64_t>(rank, total % ranks);
  };
  // An element's place is its index over all ranks. `mine_before` counts this rank's old elements
  // before a place, and `due_before` its new ones.
  const std::int64_t first = std::reduce(sizes.begin(), sizes.begin() + me);
  const auto mine_before = [&](std::int64_t place) {
    return std::clamp<std::int64_t>(place - first, 0, sizes[me]);
  };
  const auto due_before = [&](std::int64_t place) {
    return std::clamp(place, block(me), block(me + 1)) - block(me);
  };
  std::vector<std::int64_t> starts(ranks);
  std::vector<std::int64_t> sent(ranks);
  std::vector<std::int64_t> received(ranks);
  std::int64_t place = 0;
  for (int rank = 0; rank < ranks; place += sizes[rank++]) {
    starts[rank] = mine_before(block(rank));
    sent[rank] = mine_before(block(rank + 1)) - starts[rank];
    received[rank] = due_before(place + sizes[rank]) - due_before(place);
  }

  // The elements that stay do not travel.
  const std::int64_t kept = std::exchange(sent[me], 0);
  if constexpr (detail::received_in_place<T>) {
    if (const std::int64_t size = block(me + 1) - block(me);
        std::cmp_greater(size, data.capacity())) {
      std::vector<T> larger = detail::with_room_around(std::span{data}.subspan(starts[me], kept),
                                                       due_before(first), size);
      comm.alltoallv(data, counts{sent, starts}, detail::all_but_own(std::move(received), me),
                     into(larger));
      return data.swap(larger);
    }
  }
  received[me] = 0;
  std::vector<T> arrived;
  if constexpr (transmittable<T>) {
    arrived = comm.alltoallv(data, counts{sent, starts}, counts{received});
  } else {
    arrived = comm.alltoallv(data, counts{sent, starts});
  }
  if (kept == 0) return data.swap(arrived);
  const auto below = std::move_iterator{arrived.begin()};
  const auto above = below + due_before(first);
  data.erase(data.begin() + starts[me] + kept, data.end());
  data.erase(data.begin(), data.begin() + starts[me]);
  data.reserve(kept + arrived.size());
  data.insert(data.begin(), below, above);
  data.insert(data.end(), above, std::move_iterator{arrived.end()});
}

}  // namespace mpixx
