// Spreads a revocation to all survivors, in a logarithmic number of rounds.
//
// Each rank that hears of it tells the ranks 1, 2, 4 and so on places further around the ring. In
// place of one that has failed or is absent it tells the next, so the ring at least stays closed.
//
// The owner of this starts it when it first hears of the revocation, and again after every later
// failure. It answers each `revoke` with `revoked` or `absent`.
#pragma once

#include <cstdint>
#include <map>

#include "mpixx/core/collective/algorithm_comm.hpp"
#include "mpixx/core/collective/coroutine.hpp"
#include "mpixx/core/fault/note.hpp"

namespace mpixx::detail::fault {

template <class Comm>
collective::coroutine spread_revocation(Comm& comm) {
  std::map<int, note::kind> last_word;  // It is `revoke` for a rank that has yet to answer.
  const auto is_passed_over = [&](int other) {
    const auto found = last_word.find(other);
    return contains(comm.failed(), other) ||
           (found != last_word.end() && found->second == note::kind::absent);
  };
  for (;;) {
    while (const std::optional<note> answer = comm.take()) last_word[answer->from] = answer->what;
    bool all_have_answered = true;
    for (std::int64_t distance = 1, reach = 1; reach < comm.size;
         reach = std::max(reach + 1, distance *= 2)) {
      const auto target = [&] { return static_cast<int>((comm.rank + reach) % comm.size); };
      while (reach < comm.size && is_passed_over(target())) ++reach;
      if (reach == comm.size) break;
      const auto [word, is_new] = last_word.try_emplace(target(), note::kind::revoke);
      if (is_new) comm.send(target(), {note::kind::revoke});
      all_have_answered &= word->second == note::kind::revoked;
    }
    if (all_have_answered) co_return;
    co_await collective::end_of_round{comm};
  }
}

}  // namespace mpixx::detail::fault
