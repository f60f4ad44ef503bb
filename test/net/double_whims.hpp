// What a provider may do and tcp never does. FABRIC_DOUBLE_WHIMS=1 turns these on.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <random>
#include <span>

#include "test/net/double_rules.hpp"

namespace fabric_double {

inline const bool has_whims = std::getenv("FABRIC_DOUBLE_WHIMS") != nullptr;
inline std::minstd_rand chance{1};

/// Whether to answer -FI_EAGAIN to a post of this size.
inline bool is_busy(std::size_t size) {
  require(size <= modelled.largest_message, "a transfer is over max_msg_size");
  const bool busy = has_whims && chance() % 8 == 0;
  if (busy) ++state.counts["refused posts"];
  return busy;
}

inline void disorder(std::span<fi_cq_msg_entry> completions) {
  if (!has_whims || completions.size() < 2) return;
  std::ranges::shuffle(completions, chance);
  ++state.counts["shuffles"];
}

}  // namespace fabric_double
