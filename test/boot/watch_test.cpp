// How ranks under another library's launcher learn of deaths, and pass barriers without the dead.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <csignal>
#include <cstring>
#include <numeric>
#include <random>
#include <thread>

#include "mpixx/core/boot/watch/rank_watch.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a barrier ends when all have come or failed, and no sooner, in any order of the news") {
  for (unsigned seed = 1; seed <= 300; ++seed) {
    CAPTURE(seed);
    std::minstd_rand random{seed};
    const int size = 2 + static_cast<int>(random() % 24);
    std::vector<roster> views;
    views.reserve(size);
    for (int rank = 0; rank < size; ++rank) views.emplace_back(rank, size);
    std::vector<bool> dead(size), come(size);
    bool has_ended = false;
    const auto all_are_there = [&] {
      for (int rank = 0; rank < size; ++rank) {
        if (!dead[rank] && !come[rank]) return false;
      }
      return true;
    };
    for (int steps = 0, living = size; !has_ended; ++steps) {
      if (steps == 1'000'000) FAIL("the barrier does not end");
      const auto rank = static_cast<int>(random() % size);
      const auto other = static_cast<int>(random() % size);
      if (dead[rank]) continue;
      if (dead[other]) views[rank].note_failure(other);
      if (living > 1 && random() % (4 + seed % 60) == 0) {
        dead[rank] = true;
        --living;
      } else if (random() % 8 == 0) {
        come[rank] = true;
        views[rank].note_arrival(rank, 1);
      } else if (const auto parent = views[rank].parent()) {
        views[*parent].note_arrival(rank, views[rank].barrier_reached());
      } else {
        has_ended = views[rank].barrier_reached() != 0;
      }
    }
    REQUIRE(all_are_there());
  }
}

TEST_CASE("lifelines stay few, and lead to every survivor, when whole hosts are lost") {
  constexpr int size = 1024;
  const auto is_lost = [](int rank) { return rank < 128 || (rank >= 320 && rank < 704); };
  std::vector<std::size_t> counts(size);
  for (int rank = 0; rank < size; ++rank) {
    if (is_lost(rank)) continue;
    roster view{rank, size};
    for (int other = 0; other < size; ++other) is_lost(other) && view.note_failure(other);
    int next = (rank + 1) % size;
    while (is_lost(next)) next = (next + 1) % size;
    const std::vector<int> lifelines = view.lifelines();
    if (std::ranges::count(lifelines, next) == 0) FAIL(rank << " does not watch " << next);
    counts[rank] += lifelines.size();
    for (const int other : lifelines) ++counts[other];
  }
  CHECK(std::ranges::max(counts) <= 4 * std::bit_width(unsigned{size}));
}

constexpr int ranks = 12;

/// The test and its ranks share this.
struct board {
  struct place {
    watch_record record;
    std::atomic<unsigned> heard;  ///< This has a bit for each rank that has been named.
    std::atomic<int> barriers_asked, barriers_passed;
    std::atomic<bool> must_leave, must_fork, must_abort;
  };

  std::atomic<int> published, tied;
  std::array<place, ranks> places;
};

class boarded_job final : public job {
 public:
  boarded_job(board& shared, int rank, bool survives) : shared_{shared} {
    rank_ = rank;
    size_ = ranks;
    survives_ = survives;
    local_ranks_.resize(ranks);
    std::iota(local_ranks_.begin(), local_ranks_.end(), 0);
  }

  void publish(std::string_view, std::string_view bytes) override {
    bytes.copy(reinterpret_cast<char*>(&shared_.places[rank_].record), sizeof(watch_record));
    ++shared_.published;
  }
  std::optional<std::string> look_up(int rank, std::string_view) override {
    return std::string{reinterpret_cast<char*>(&shared_.places[rank].record), sizeof(watch_record)};
  }
  int program_number() override { return 0; }
  void barrier() override {}
  pmi_message request_name_service(const pmi_message& request) override { return request; }

 private:
  std::vector<int> find_machines() override { return std::vector<int>(ranks); }

  board& shared_;
};

template <class Condition>
bool comes_true(Condition holds) {
  for (const auto end = deadline::clock::now() + 30s; !holds(); std::this_thread::sleep_for(1ms)) {
    if (deadline::clock::now() > end) return false;
  }
  return true;
}

[[noreturn]] void be_a_rank(board& shared, int rank, bool survives) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  board::place& own = shared.places[rank];
  boarded_job processes{shared, rank, survives};
  rank_watch watch{processes};
  watch.start([&] { comes_true([&] { return shared.published == ranks; }); });
  watch.tell([&](process_id who, departure) { own.heard |= 1U << who.rank; });
  watch.await_lifelines();
  for (++shared.tied; !own.must_leave; std::this_thread::sleep_for(1ms)) {
    if (own.barriers_passed < own.barriers_asked) {
      watch.barrier();
      ++own.barriers_passed;
    }
    if (own.must_abort) {
      watch.abort(7);
      ::_exit(7);
    }
    if (own.must_fork && ::fork() == 0) {
      own.must_fork = false;
      comes_true([&] { return own.must_leave.load(); });
      ::_exit(0);
    }
    comes_true([&] { return !own.must_fork; });
  }
  watch.leave();
  ::_exit(0);
}

class launch {
 public:
  explicit launch(bool survives = true) {
    for (int rank = 0; rank < ranks; ++rank) {
      if ((processes_[rank] = ::fork()) == 0) be_a_rank(shared, rank, survives);
    }
    REQUIRE(comes_true([&] { return shared.tied == ranks; }));
  }
  launch(const launch&) = delete;
  launch& operator=(const launch&) = delete;
  ~launch() {
    for (int rank = 0; rank < ranks; ++rank) {
      shared.places[rank].must_leave = true;
      if (is_running(rank)) kill(rank);
    }
    ::munmap(&shared, sizeof shared);
  }

  [[nodiscard]] bool is_running(int rank) const { return processes_[rank] != 0; }
  void signal(int rank, int number) { ::kill(processes_[rank], number); }
  void kill(int rank) {
    signal(rank, SIGKILL);
    status_of(rank);
    killed |= 1U << rank;
  }
  int status_of(int rank) {
    int status = -1;
    const pid_t process = processes_[rank];
    if (comes_true([&] { return ::waitpid(process, &status, WNOHANG) == process; })) {
      processes_[rank] = 0;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  template <class Function>
  void at_survivors(Function function) {
    for (int rank = 0; rank < ranks; ++rank) {
      CAPTURE(rank);
      if (is_running(rank)) function(rank, shared.places[rank]);
    }
  }

  void check_all_hear_of_the_dead() {
    at_survivors(
        [&](int, auto& place) { CHECK(comes_true([&] { return place.heard == killed; })); });
  }
  void check_all_leave() {
    at_survivors([](int, auto& place) { place.must_leave = true; });
    at_survivors([&](int rank, auto& place) {
      CHECK(status_of(rank) == 0);
      CHECK((place.heard & ~killed) == 0);
    });
  }

  board& shared = *new (::mmap(nullptr, sizeof(board), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0)) board{};
  unsigned killed = 0;

 private:
  std::array<pid_t, ranks> processes_{};
};

TEST_CASE("survivors hear of every death, and pass barriers, whoever dies when") {
  const unsigned seed = GENERATE(range(1U, 23U));
  CAPTURE(seed);
  std::minstd_rand random{seed};
  std::array<int, ranks> order;
  std::iota(order.begin(), order.end(), 0);
  if (seed % 4 != 0) std::ranges::shuffle(order, random);
  launch job;
  const int late = order.back();
  job.at_survivors([&](int rank, auto& place) { place.barriers_asked = rank == late ? 0 : 3; });
  const unsigned deaths = 1 + seed % (ranks - 1);
  for (unsigned each = 0; each < deaths; ++each) {
    std::this_thread::sleep_for(std::chrono::microseconds{random() % 2000});
    if (each == deaths / 2) {
      job.at_survivors([](int, auto& place) { CHECK(place.barriers_passed == 0); });
      job.shared.places[late].barriers_asked = 3;
    }
    job.kill(order[each]);
  }
  job.check_all_hear_of_the_dead();
  job.at_survivors(
      [](int, auto& place) { CHECK(comes_true([&] { return place.barriers_passed == 3; })); });
  job.check_all_leave();
}

TEST_CASE("a stopped rank is not taken for dead, and holds up no news") {
  ::setenv("MPIXX_HOST_TIMEOUT", "2", 1);
  launch job;
  job.signal(5, SIGSTOP);
  job.kill(4);
  CHECK(comes_true([&] { return job.shared.places[6].heard == job.killed; }));
  std::this_thread::sleep_for(5s);
  job.signal(5, SIGCONT);
  job.check_all_hear_of_the_dead();
  job.check_all_leave();
  ::unsetenv("MPIXX_HOST_TIMEOUT");
}

TEST_CASE("a child does not hide its parent's death") {
  launch job;
  job.shared.places[3].must_fork = true;
  REQUIRE(comes_true([&] { return !job.shared.places[3].must_fork; }));
  job.kill(3);
  job.check_all_hear_of_the_dead();
}

TEST_CASE("an abort ends every rank with its status") {
  launch job;
  job.shared.places[3].must_abort = true;
  job.at_survivors([&](int rank, auto&) { CHECK(job.status_of(rank) == 7); });
}

TEST_CASE("a caller without the password is not believed") {
  launch job;
  watch_record guess = job.shared.places[0].record;
  guess.password[1] ^= 1;
  std::vector<connection_attempt> idlers;
  idlers.reserve(100);
  for (int each = 0; each < 100; ++each) idlers.emplace_back(guess.address);
  connection_attempt attempt{guess.address};
  REQUIRE(comes_true([&] { return attempt.outcome() == 0; }));
  lifeline stranger{std::move(attempt.socket), 1, 0, guess};
  stranger.send({lifeline_note::kind::failed, 2, 1});
  stranger.send({lifeline_note::kind::aborted, 0, 1});
  stranger.flush();
  CHECK(comes_true([&] {
    return stranger.receive().empty() && stranger.condition() == lifeline::state::closed;
  }));
  CHECK(!stranger.is_trusted());
  job.check_all_leave();
}

TEST_CASE("where a job does not survive, a neighbour reports a death, and nobody a departure") {
  launch job{false};
  job.shared.places[1].must_leave = true;
  REQUIRE(job.status_of(1) == 0);
  job.kill(7);
  CHECK(comes_true([&] { return job.shared.places[8].heard == job.killed; }));
  job.check_all_leave();
}

}  // namespace
}  // namespace mpixx::detail
