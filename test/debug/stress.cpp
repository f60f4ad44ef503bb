// stress SEED SECONDS: threads mix messages, collectives and windows under random delays.
//
// Every rank draws the same steps from the seed, so each can work out what it must receive. The
// program fails if a value differs from that model, or if memory grows in the run's second half.
#include <mpi.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <random>
#include <source_location>
#include <thread>
#include <vector>

namespace {

using numbers = std::vector<unsigned>;

constexpr int window_cells = 1 << 15;
unsigned seed = 0;

class worker {
 public:
  explicit worker(int index) : shared_{seed * 16 + index} {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm_);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
    own_.seed(shared_() + rank_);
    if (index % 2 == 0) {
      MPI_Win_allocate(4 * window_cells, 4, MPI_INFO_NULL, comm_, &cells_, &window_);
      std::fill_n(cells_, window_cells, 0);
    } else {
      MPI_Win_create(cells_ = storage_.data(), 4 * window_cells, 4, MPI_INFO_NULL, comm_, &window_);
    }
    MPI_Barrier(comm_);
  }
  worker(const worker&) = delete;
  ~worker() {
    MPI_Win_free(&window_);
    MPI_Comm_free(&comm_);
  }

  void run_until(double end) {
    for (int more = 1; more != 0; ++steps) {
      constexpr std::array kinds{&worker::messages, &worker::collective, &worker::accesses,
                                 &worker::split};
      (this->*kinds[draw(kinds.size())])();
      more = MPI_Wtime() < end ? 1 : 0;
      MPI_Bcast(&more, 1, MPI_INT, draw(size_), comm_);
    }
  }

  long steps = 0;

 private:
  int draw(std::size_t bound) { return static_cast<int>(shared_() % bound); }
  int draw_count(int bits) { return draw(std::size_t{1} << draw(bits + 1)); }

  /// Some delays outlast a waiter's polling, so that it sleeps.
  void delay() {
    if (own_() % 8 == 0)
      std::this_thread::sleep_for(std::chrono::microseconds{own_() % (2 << own_() % 11)});
  }

  void require(bool holds, std::source_location where = std::source_location::current()) const {
    if (holds) return;
    std::fprintf(stderr, "seed %u, step %ld: line %u fails\n", seed, steps, where.line());
    MPI_Abort(comm_, 1);
  }

  static numbers pattern(unsigned salt, int rank, int count) {
    numbers made(count);
    std::iota(made.begin(), made.end(), salt * (rank + 1));
    return made;
  }

  /// A pair's messages share few tags, so only the order of matching gives each the right data.
  void messages() {
    struct arrival {
      numbers expected, room;
      int stride;
    };
    std::vector<arrival> arrivals;
    std::vector<numbers> sent;
    std::vector<MPI_Request> requests;
    for (int left = 1 + draw(4 * size_); left > 0; --left) {
      const int from = draw(size_), to = draw(size_), tag = draw(2), count = draw_count(17);
      const int stride = 1 + draw(2), mode = draw(4);
      const unsigned salt = shared_();
      delay();
      if (rank_ == from) {
        (mode == 0 ? MPI_Issend : MPI_Isend)(sent.emplace_back(pattern(salt, from, count)).data(),
                                             count, MPI_UNSIGNED, to, tag, comm_,
                                             &requests.emplace_back());
      }
      if (rank_ != to) continue;
      arrivals.push_back({pattern(salt, from, count), numbers(count * stride), stride});
      MPI_Datatype spread = MPI_DATATYPE_NULL;
      MPI_Type_vector(count, 1, stride, MPI_UNSIGNED, &spread);
      MPI_Type_commit(&spread);
      MPI_Irecv(arrivals.back().room.data(), 1, spread, from, mode == 1 ? MPI_ANY_TAG : tag, comm_,
                &requests.emplace_back());
      MPI_Type_free(&spread);
    }
    const int pending = static_cast<int>(requests.size());
    for (int done = own_() % 2, tries = 0; done == 0 && tries < 20; delay(), ++tries) {
      MPI_Testall(pending, requests.data(), &done, MPI_STATUSES_IGNORE);
    }
    MPI_Waitall(pending, requests.data(), MPI_STATUSES_IGNORE);
    for (const auto& [expected, room, stride] : arrivals) {
      for (std::size_t i = 0; i < expected.size(); ++i) require(room[i * stride] == expected[i]);
    }
  }

  void collective() {
    const int count = draw_count(14), root = draw(size_), kind = draw(4);
    const unsigned salt = shared_();
    numbers mine = pattern(salt, rank_, count * size_), got(mine.size()), expected(mine.size());
    MPI_Request request = MPI_REQUEST_NULL;
    delay();
    if (kind == 0)
      MPI_Iallreduce(mine.data(), got.data(), count, MPI_UNSIGNED, MPI_SUM, comm_, &request);
    if (kind == 1) MPI_Scan(mine.data(), got.data(), count, MPI_UNSIGNED, MPI_SUM, comm_);
    if (kind == 2)
      MPI_Ialltoall(mine.data(), count, MPI_UNSIGNED, got.data(), count, MPI_UNSIGNED, comm_,
                    &request);
    if (kind == 3) MPI_Bcast((got = mine).data(), count * size_, MPI_UNSIGNED, root, comm_);
    if (draw(2) == 0) messages();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int other = 0; other < size_; ++other) {
      const numbers theirs = pattern(salt, other, count * size_);
      for (int i = 0; i < count; ++i) {
        if (kind == 0 || (kind == 1 && other <= rank_)) expected[i] += theirs[i];
        if (kind == 2) expected[other * count + i] = theirs[rank_ * count + i];
      }
      if (kind == 3 && other == root) expected = theirs;
    }
    require(got == expected);
  }

  /// All add to random places of random targets, and then each reads one target back.
  void accesses() {
    const bool fenced = draw(2) == 0;
    std::vector<numbers> kept;
    if (fenced) MPI_Win_fence(0, window_);
    for (int origin = 0; origin < size_; ++origin) {
      const int target = draw(size_), count = draw_count(15),
                start = draw(window_cells - count + 1);
      const int lock = draw(2) == 0 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
      const numbers& added = kept.emplace_back(pattern(shared_(), origin, count));
      model_.resize(size_, numbers(window_cells));
      for (int i = 0; i < count; ++i) model_[target][start + i] += added[i];
      if (origin != rank_) continue;
      if (!fenced) MPI_Win_lock(lock, target, 0, window_);
      delay();
      MPI_Accumulate(added.data(), count, MPI_UNSIGNED, target, start, count, MPI_UNSIGNED, MPI_SUM,
                     window_);
      if (!fenced) MPI_Win_unlock(target, window_);
    }
    fenced ? MPI_Win_fence(MPI_MODE_NOSUCCEED, window_) : MPI_Barrier(comm_);
    const int target = (rank_ + draw(size_)) % size_;
    numbers got(window_cells);
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window_);
    MPI_Get(got.data(), window_cells, MPI_UNSIGNED, target, 0, window_cells, MPI_UNSIGNED, window_);
    MPI_Win_unlock(target, window_);
    require(got == model_[target]);
    MPI_Barrier(comm_);
  }

  void split() {
    std::vector<int> colors(size_);
    for (int& color : colors) color = draw(3);
    MPI_Comm part = MPI_COMM_NULL;
    delay();
    MPI_Comm_split(comm_, colors[rank_], -rank_, &part);
    int members = 1;
    MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_SUM, part);
    require(members == std::ranges::count(colors, colors[rank_]));
    MPI_Comm_free(&part);
  }

  std::mt19937 shared_;
  std::mt19937 own_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  MPI_Win window_ = MPI_WIN_NULL;
  int rank_ = 0;
  int size_ = 0;
  numbers storage_ = numbers(window_cells);
  unsigned* cells_ = nullptr;
  std::vector<numbers> model_;
};

long peak_mebibytes() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

/// Returns whether memory stayed flat after the first half, in which rings and pools fill up.
bool run(int threads, double seconds) {
  constexpr long allowed_growth = 8;
  std::vector<std::unique_ptr<worker>> workers;
  workers.reserve(threads);
  for (int index = 0; index < threads; ++index) workers.push_back(std::make_unique<worker>(index));
  std::array<long, 2> peaks{};
  for (long& peak : peaks) {
    std::vector<std::jthread> running;
    running.reserve(threads);
    for (const auto& each : workers)
      running.emplace_back(&worker::run_until, each.get(), MPI_Wtime() + seconds / 2);
    running.clear();
    peak = peak_mebibytes();
  }
  std::printf("%ld steps a thread; %ld MiB at half time, %ld at the end\n", workers[0]->steps,
              peaks[0], peaks[1]);
  return seconds < 60 || peaks[1] - peaks[0] <= allowed_growth;
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) return 2;
  seed = std::strtoul(words[1], nullptr, 10);
  // An odd seed has one thread, which takes the lane's other lock.
  const int threads = seed % 2 == 0 ? 3 : 1;
  int provided = 0;
  MPI_Init_thread(&count, &words, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED,
                  &provided);
  const bool flat = run(threads, std::strtod(words[2], nullptr));
  MPI_Finalize();
  return flat ? 0 : 1;
}
