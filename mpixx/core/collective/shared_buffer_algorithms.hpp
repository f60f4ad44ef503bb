// The collectives that can run through a shared buffer. All are blocking, so no two overlap.
#pragma once

#include "mpixx/comm/detail/descriptions.hpp"

namespace mpixx::detail::collective {

class shared_buffer;

/// When a call should use the shared buffer. All ranks of a correct program answer alike.
enum class shared_buffer_use : std::uint8_t {
  none,
  if_frequent,
  /// A floating-point reduction always uses it, so that its bits do not change between calls.
  always,
};
shared_buffer_use use_of_shared_buffer(const description& what, int ranks) noexcept;

/// Runs a collective, or returns false on every rank if the call must use messages after all.
bool run_through(shared_buffer& shared, const description& what, bool oversubscribed);

}  // namespace mpixx::detail::collective
