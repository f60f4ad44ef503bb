// Adds up the ranks' measurements, and writes their calls in the Trace Event format.
#include "launch/reports/profile.hpp"

#include <algorithm>
#include <chrono>
#include <sstream>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::launch {
namespace {

using detail::text;

/// How one quantity varies over the ranks that reported. Those that have none of it count as 0.
struct spread {
  spread(const std::map<int, double>& seconds, const std::map<int, double>& reporting) {
    for (const auto& [rank, whole] : reporting) {
      const double own = seconds.contains(rank) ? seconds.at(rank) : 0;
      mean += own / static_cast<double>(reporting.size());
      least = std::min(least, std::pair{own, rank});
      if (own > most.first) most = {own, rank};
    }
  }

  [[nodiscard]] std::string columns(double run) const {
    return text("{:10.6f} {:5.1f}% {:10.6f} {:10.6f} {:5}", mean, 100 * mean / run, least.first,
                most.first, most.second);
  }

  double mean = 0;
  std::pair<double, int> least{1e99, 0};
  std::pair<double, int> most{-1, 0};
};

std::string in_units(std::uint64_t bytes) {
  if (bytes < 10000) return bytes == 0 ? "-" : text("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGTPE";
  for (; amount >= 1000; ++unit) amount /= 1024;
  return text("{:.1f} {}iB", amount, *unit);
}

}  // namespace

profile::profile(int ranks, const std::string& timeline)
    : ranks_{ranks},
      timeline_name_{timeline},
      origin_{
          std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count()} {
  if (timeline.empty()) return;
  timeline_.open(timeline);
  if (!timeline_) detail::fail_system(text("write the timeline {:?}", timeline));
  timeline_ << R"({"displayTimeUnit":"ns","traceEvents":[)";
  for (int rank = 0; rank < ranks; ++rank) {
    timeline_ << text(
        R"({0}{{"ph":"M","name":"process_name","pid":{1},"args":{{"name":"rank {2}"}}}})",
        rank == 0 ? "\n" : ",\n", rank + 1, rank);
  }
}

bool profile::serve(int rank, const detail::pmi_message& line) {
  const std::string_view command = line.at("cmd");
  if (command == "calls") {
    function_total& total = functions_[std::string{line.at("name")}];
    total.calls += line.large_number("count");
    total.bytes += line.large_number("bytes");
    total.seconds[rank] += 1e-9 * static_cast<double>(line.large_number("nanoseconds"));
  } else if (command == "run") {
    run_seconds_[rank] = 1e-9 * static_cast<double>(line.large_number("nanoseconds"));
    events_left_out_ += line.large_number("left_out");
  } else if (command == "events") {
    add_events(rank, line);
  } else {
    return false;
  }
  return true;
}

/// `list` is "NAME,START,LENGTH,BYTES," over and over, with starts in nanoseconds after `origin`.
void profile::add_events(int rank, const detail::pmi_message& line) {
  if (!timeline_.is_open()) return;
  const std::int64_t shift = static_cast<std::int64_t>(line.large_number("origin")) - origin_;
  const int thread = line.number("thread");
  std::string list{line.at("list")};
  std::ranges::replace(list, ',', ' ');
  std::istringstream words{list};
  std::string name;
  for (std::int64_t start = 0, length = 0, bytes = 0; words >> name >> start >> length >> bytes;) {
    timeline_ << ",\n"
              << text(R"({{"ph":"X","name":{:?},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},)"
                      R"("args":{{"bytes":{}}}}})",
                      name, rank + 1, thread + 1, 1e-3 * static_cast<double>(shift + start),
                      1e-3 * static_cast<double>(length), bytes);
  }
}

std::string profile::finish() {
  std::string notes;
  if (timeline_.is_open()) {
    timeline_ << "\n]}\n";
    timeline_.close();
    if (!timeline_)
      notes += text("mpiexec: cannot write all of the timeline {:?}\n", timeline_name_);
    if (events_left_out_ != 0) {
      notes += text("mpiexec: the timeline lacks the last {} calls\n", events_left_out_);
    }
  }
  if (run_seconds_.empty()) return notes;
  const double run = spread{run_seconds_, run_seconds_}.mean;
  std::multimap<double, std::string, std::greater<>> rows;
  std::map<int, double> inside;
  std::map<int, double> outside = run_seconds_;
  for (const auto& [name, total] : functions_) {
    const spread time{total.seconds, run_seconds_};
    rows.emplace(time.mean, text("  {:<26} {} {:11} {:>10}\n", name, time.columns(run), total.calls,
                                 in_units(total.bytes)));
    for (const auto& [rank, seconds] : total.seconds) {
      inside[rank] += seconds;
      outside[rank] = std::max(outside[rank] - seconds, 0.0);
    }
  }
  std::string summary = text(
      "mpiexec: profile of {} of {} ranks, in seconds a rank, of {:.6f} from MPI_Init to "
      "MPI_Finalize\n"
      "  {:<26} {:>10} {:>6} {:>10} {:>10} {:>5} {:>11} {:>10}\n",
      run_seconds_.size(), ranks_, run, "function", "mean", "share", "least", "most", "rank",
      "calls", "bytes");
  for (const auto& [time, row] : rows) summary += row;
  const spread computing{outside, run_seconds_};
  return summary +
         text(
             "  {:<26} {}\n  {:<26} {}\n"
             "  imbalance: rank {} spends {:.0f}% more time outside MPI than the mean\n{}",
             "all of MPI", spread{inside, run_seconds_}.columns(run), "outside MPI",
             computing.columns(run), computing.most.second,
             computing.mean > 0 ? 100 * (computing.most.first / computing.mean - 1) : 0.0, notes);
}

}  // namespace mpixx::launch
