// Heat spreads over a plate while ranks die. The survivors go back to a checkpoint, share out the
// rows anew, and end with the very field that one undisturbed rank computes.
//
//     mpiexec --survive -n 6 resilient_heat [RANK:STEP[:MICROSECONDS]]...
//
// Each argument kills a rank when it reaches a step, or that much later. By default two ranks die.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <mpixx/algorithms/checkpoint.hpp>
#include <mpixx/algorithms/redistribute.hpp>
#include <mpixx/algorithms/with_recovery.hpp>
#include <span>
#include <vector>

namespace {

constexpr int side = 96;
constexpr int steps = 400;
constexpr int steps_between_saves = 20;
constexpr double rate = 0.2;

struct row {
  int index = 0;
  std::array<double, side> cells{};

  bool operator==(const row&) const = default;
};

/// A rank's adjacent rows, after so many steps.
struct strip {
  int step = 0;
  std::vector<row> rows;
};

struct death {
  int rank = 0;
  int step = 0;
  unsigned microseconds = 0;
};

int owner_of(int index, const mpixx::communicator& ranks) {
  return index * std::min(ranks.size(), side) / side;
}

strip first_strip(const mpixx::communicator& ranks) {
  strip mine;
  for (int y = 0; y < side; ++y) {
    if (owner_of(y, ranks) != ranks.rank()) continue;
    row& made = mine.rows.emplace_back(row{y});
    for (int x = 0; x < side; ++x) made.cells[x] = (x * y) % 17;
  }
  return mine;
}

/// Takes up the work at the last checkpoint, of which this rank may get several parts.
strip resume(const mpixx::communicator& ranks, mpixx::checkpoint<strip>& saved) {
  const auto parts = saved.restore(ranks);
  if (!parts) return first_strip(ranks);
  strip mine;
  for (const auto& [former_rank, part] : *parts) {
    mine.step = part.step;
    mine.rows.insert(mine.rows.end(), part.rows.begin(), part.rows.end());
  }
  mpixx::redistribute(ranks, mine.rows,
                      [&](const row& each) { return owner_of(each.index, ranks); });
  std::ranges::sort(mine.rows, {}, &row::index);
  return mine;
}

void advance(const mpixx::communicator& ranks, strip& mine) {
  ++mine.step;
  if (mine.rows.empty()) return;
  const auto neighbor = [&](int index) {
    return index < 0 || index >= side ? mpixx::proc_null : owner_of(index, ranks);
  };
  const int up = neighbor(mine.rows.front().index - 1);
  const int down = neighbor(mine.rows.back().index + 1);
  row above;
  row below;
  ranks.send_receive(mine.rows.front(), mpixx::to{up}, below, mpixx::from{down});
  ranks.send_receive(mine.rows.back(), mpixx::to{down}, above, mpixx::from{up});
  for (std::size_t y = 0; y < mine.rows.size(); ++y) {
    const row now = mine.rows[y];
    const row& next = y + 1 < mine.rows.size() ? mine.rows[y + 1] : below;
    for (int x = 1; x < side - 1; ++x) {
      const double around = above.cells[x] + next.cells[x] + now.cells[x - 1] + now.cells[x + 1];
      mine.rows[y].cells[x] += rate * (around - 4 * now.cells[x]);
    }
    above = now;
  }
}

void die_if_due(std::span<const death> deaths, int rank, int step) {
  for (const death& each : deaths) {
    if (each.rank != rank || each.step != step) continue;
    if (each.microseconds == 0) static_cast<void>(std::raise(SIGKILL));
    ::ualarm(each.microseconds, 0);
  }
}

}  // namespace

int main(int count, char** words) {
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  std::vector<death> deaths;
  for (const char* word : std::span{words + 1, words + count}) {
    death& next = deaths.emplace_back();
    // A number that is out of range only spares a rank.
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
    if (std::sscanf(word, "%d:%d:%u", &next.rank, &next.step, &next.microseconds) >= 2) continue;
    std::fprintf(stderr, "resilient_heat: '%s' is not RANK:STEP[:MICROSECONDS]\n", word);
    return 2;
  }
  if (deaths.empty() && session.survives_failures() && world.size() > 2) {
    deaths = {{0, steps / 3}, {world.size() - 1, 2 * steps / 3}};
  }

  mpixx::communicator survivors = world;
  mpixx::checkpoint<strip> saved{2};
  const std::vector<row> field =
      mpixx::with_recovery(survivors, [&](const mpixx::communicator& ranks) {
        strip mine = resume(ranks, saved);
        while (mine.step < steps) {
          // The first save after a recovery replaces the copies that were lost.
          if (mine.step % steps_between_saves == 0) saved.save(ranks, mine);
          advance(ranks, mine);
          die_if_due(deaths, world.rank(), mine.step);
        }
        return ranks.allgatherv(mine.rows);
      });

  strip alone = first_strip(session.self());
  while (alone.step < steps) advance(session.self(), alone);
  const bool is_right = field == alone.rows;
  if (survivors.rank() == 0) {
    std::printf("resilient_heat: %d of %d ranks finished, with %s field as an undisturbed run\n",
                survivors.size(), world.size(), is_right ? "the same" : "NOT the same");
  }
  return is_right ? 0 : 1;
}
