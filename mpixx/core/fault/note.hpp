// What the ranks of a communicator tell each other to agree and to revoke.
//
// Both algorithms are coroutines over a `Comm`, as the collectives are, so they too run on the
// engine and on a simulator. A rank cannot know whom it will hear from once ranks fail, so this
// `Comm` receives from anyone, and a round ends with any note or with the news of a failure:
//
//   int rank, size                      an intercommunicator counts both groups
//   void send(int to, note)             never waits
//   std::optional<note> take()          gives the oldest note that has come
//   const rank_set& failed()            only grows, and only between rounds
//
// and what `collective::end_of_round` needs. Every survivor hears of every failure, and a rank that
// is said to have failed has. Its last notes may be lost, or may come after that news.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace mpixx::detail::fault {

/// The ranks are in ascending order.
using rank_set = std::vector<int>;

inline bool contains(const rank_set& ranks, int rank) noexcept {
  return std::ranges::binary_search(ranks, rank);
}

/// The ids that a rank has chosen for a shrunken communicator.
struct member_ids {
  friend auto operator<=>(const member_ids&, const member_ids&) = default;

  std::int32_t rank;
  std::uint32_t context;
  std::uint32_t half_context;
  std::uint32_t buffer_number;
};

/// What some ranks have contributed to an agreement. Merging one twice changes nothing.
struct ballot {
  friend bool operator==(const ballot&, const ballot&) = default;

  void merge(const ballot& other);
  void add_failed(const rank_set& more);

  void append_to(std::vector<std::byte>& bytes) const;
  static ballot from(std::span<const std::byte> bytes);

  std::array<int, 2> flags{~0, ~0};   ///< Each group's bitwise and.
  rank_set failed{};                  ///< Any of the contributors knows of these.
  rank_set acknowledged{};            ///< All of them have acknowledged these.
  std::vector<member_ids> members{};  ///< Only shrinking fills this, in ascending order.
};

struct note {
  enum class kind : std::uint8_t {
    vote,      ///< Brings the ballot of the sender's subtree.
    decision,  ///< Brings the result.
    decided,   ///< The sender's subtree has the result, which this brings unless it came from here.
    inquiry,   ///< Asks only for `forget`, from a rank that does not have the communicator.
    forget,    ///< Every survivor has the result, or some rank will never vote.
    revoke,
    revoked,  ///< The sender has passed a revocation on.
    absent,   ///< The sender cannot do that: it has freed the communicator, or not yet made it.
  };

  kind what;
  std::optional<ballot> value{};
  int from = 0;  ///< The `Comm` sets this.
};

}  // namespace mpixx::detail::fault
