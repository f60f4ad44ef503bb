// Named timers and counters, which are summarised over the ranks and printed as a table.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mpixx/algorithms/detail/one_group.hpp"
#include "mpixx/algorithms/redistribute.hpp"

namespace mpixx {

/// Adds up the time that a rank spends in one part of a program.
class timer {
 public:
  using clock = std::chrono::steady_clock;

  /// Adds the time for which it lives to its timer. One inside another of the same timer, as in a
  /// recursion, adds nothing more.
  class scope {
   public:
    explicit scope(timer& owner) noexcept : owner_{owner} {
      ++owner.calls_;
      if (owner.depth_++ == 0) owner.started_ = clock::now();
    }
    scope(const scope&) = delete;
    scope& operator=(const scope&) = delete;
    ~scope() {
      if (--owner_.depth_ == 0) owner_.elapsed_ += clock::now() - owner_.started_;
    }

   private:
    timer& owner_;
  };

  /// Runs the timer until the result is destroyed.
  [[nodiscard]] scope start() noexcept { return scope{*this}; }
  /// The time so far, even while the timer runs.
  [[nodiscard]] std::chrono::duration<double> elapsed() const noexcept {
    return depth_ == 0 ? elapsed_ : elapsed_ + (clock::now() - started_);
  }
  /// How often the timer was started.
  [[nodiscard]] std::int64_t calls() const noexcept { return calls_; }

 private:
  clock::duration elapsed_{};
  clock::time_point started_;
  std::int64_t calls_ = 0;
  int depth_ = 0;
};

/// One timer, in seconds, or one counter, over the ranks that have it.
struct statistics {
  long double least = 0;
  long double most = 0;
  long double total = 0;
  std::int64_t calls = 0;  ///< How often those ranks started the timer.
  int ranks = 0;
  int rank_of_most = 0;

  [[nodiscard]] long double mean() const noexcept { return total / ranks; }
};

/// The timers and the counters of all ranks, by name.
struct summary {
  std::map<std::string, statistics> timers;
  std::map<std::string, statistics> counters;

  /// Gives a line of text for each, under headings.
  [[nodiscard]] std::string table() const {
    std::size_t width = std::string_view{"counter"}.size();
    for (const auto* rows : {&timers, &counters}) {
      for (const auto& row : *rows) width = std::max(width, row.first.size());
    }
    std::string text;
    const auto line = [&](std::string_view name, const auto&... cells) {
      constexpr std::array<std::size_t, 6> widths{6, 14, 14, 14, 7, 14};
      text.append(name).append(width - name.size(), ' ');
      auto column = widths.begin();
      for (const std::string_view cell : {std::string_view{cells}...}) {
        text.append(std::max(*column++, cell.size()) - cell.size() + 1, ' ').append(cell);
      }
      text += '\n';
    };
    using std::to_string;
    if (!timers.empty()) line("seconds", "ranks", "least", "mean", "most", "on", "calls");
    for (const auto& [name, row] : timers) {
      line(name, to_string(row.ranks), fixed<double>(row.least, 6), fixed<double>(row.mean(), 6),
           fixed<double>(row.most, 6), to_string(row.rank_of_most), to_string(row.calls));
    }
    if (!counters.empty()) line("counter", "ranks", "least", "mean", "most", "on", "total");
    for (const auto& [name, row] : counters) {
      line(name, to_string(row.ranks), fixed(row.least, 0), fixed(row.mean(), 1),
           fixed(row.most, 0), to_string(row.rank_of_most), fixed(row.total, 0));
    }
    return text;
  }

 private:
  template <class Real = long double>
  static std::string fixed(long double number, int decimals) {
    std::array<char, 48> digits{};
    char* const first = digits.data();
    return {first, std::to_chars(first, first + digits.size(), static_cast<Real>(number),
                                 std::chars_format::fixed, decimals)
                       .ptr};
  }
};

/// A rank's timers and counters. One thread at a time may use them.
class measurements {
 public:
  /// Both give the one of that name, which is made at first use and stays where it is.
  mpixx::timer& timer(std::string_view name) { return named(timers_, name); }
  std::int64_t& counter(std::string_view name) { return named(counters_, name); }

  /// Collectively gives every rank the summary. Ranks may have different names.
  [[nodiscard]] summary summarize(const communicator& comm) const {
    const int me = detail::one_group(comm, "summarize").rank();
    summary all;
    for (const auto& [name, each] : timers_) {
      const long double seconds = each.elapsed().count();
      all.timers[name] = {seconds, seconds, seconds, each.calls(), 1, me};
    }
    for (const auto& [name, count] : counters_) {
      const long double value = count;
      all.counters[name] = {value, value, value, 0, 1, me};
    }
    add_names_of_others(comm, all);

    std::vector<statistics> rows;
    for (const auto* kind : {&all.timers, &all.counters}) {
      for (const auto& row : *kind) rows.push_back(row.second);
    }
    comm.allreduce(rows, combined, in_place);
    auto next = rows.begin();
    for (auto* kind : {&all.timers, &all.counters}) {
      for (auto& row : *kind) row.second = *next++;
    }
    return all;
  }

 private:
  template <class Value>
  using by_name = std::map<std::string, Value, std::less<>>;

  template <class Value>
  static Value& named(by_name<Value>& all, std::string_view name) {
    const auto found = all.find(name);
    return found != all.end() ? found->second : all[std::string{name}];
  }

  /// Rank 0 tells its names, and the others only those that it lacks, which as a rule are none.
  static void add_names_of_others(const communicator& comm, summary& mine) {
    using label = std::pair<bool, std::string>;  // Whether it is a timer's, and the name.
    std::vector<label> own;
    for (const auto& row : mine.counters) own.emplace_back(false, row.first);
    for (const auto& row : mine.timers) own.emplace_back(true, row.first);
    std::vector<label> first = own;
    comm.broadcastv(first, root{0});
    if (comm.allreduce(first == own, std::logical_and{})) return;
    std::erase_if(own, [&](const label& each) { return std::ranges::binary_search(first, each); });
    // A name that many ranks have is gathered once, or each rank would get every rank's copy.
    redistribute_by_key(comm, own, &label::second);
    std::sort(own.begin(), own.end());
    own.erase(std::unique(own.begin(), own.end()), own.end());
    const std::vector<label> others = comm.allgatherv(own);
    first.insert(first.end(), others.begin(), others.end());
    for (const auto& [timed, name] : first) (timed ? mine.timers : mine.counters).try_emplace(name);
  }

  static statistics combined(const statistics& lower, const statistics& higher) {
    if (lower.ranks == 0 || higher.ranks == 0) return lower.ranks == 0 ? higher : lower;
    const statistics& greater = higher.most > lower.most ? higher : lower;
    return {.least = std::min(lower.least, higher.least),
            .most = greater.most,
            .total = lower.total + higher.total,
            .calls = lower.calls + higher.calls,
            .ranks = lower.ranks + higher.ranks,
            .rank_of_most = greater.rank_of_most};
  }

  by_name<mpixx::timer> timers_;
  by_name<std::int64_t> counters_;
};

}  // namespace mpixx
