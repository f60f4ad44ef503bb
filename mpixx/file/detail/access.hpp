// Describes one access to a file.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include "mpixx/comm/detail/arrivals.hpp"
#include "mpixx/file/modes.hpp"

namespace mpixx::detail {

struct file_state;

/// Where an access starts.
struct file_position {
  // NOLINTBEGIN(google-explicit-constructor): these are what callers write.
  constexpr file_position(file_pointer which = file_pointer::own) noexcept : pointer{which} {}
  constexpr file_position(at offset) noexcept : index{offset.index} {}
  template <std::integral Wrong>
  constexpr file_position(Wrong /*wrong*/) noexcept {
    misuse::no_offset<Wrong>();
  }
  // NOLINTEND(google-explicit-constructor)

  std::optional<file_pointer> pointer;
  std::int64_t index = 0;
};

struct file_access {
  file_position position;
  bool writes;
  bool collective;
};

[[noreturn]] void refuse_short_read(std::size_t bytes, std::size_t wanted);

/// The output of a read. Unlike in a receive, a temporary that cannot shrink must be filled.
template <class Data>
struct file_arrival : storage_arrival<Data> {
  using storage_arrival<Data>::storage_arrival;

  buffer open() {
    const buffer room = storage_arrival<Data>::open();
    wanted_ = room.size;
    return room;
  }
  void finish(const status& outcome) {
    if (file_arrival::returned && !resizable_data<Data> && outcome.bytes != wanted_) {
      refuse_short_read(outcome.bytes, wanted_);
    }
    storage_arrival<Data>::finish(outcome);
  }

 private:
  std::size_t wanted_ = 0;
};

}  // namespace mpixx::detail
