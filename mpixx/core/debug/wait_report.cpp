// Tells the launcher that this rank is stuck, and describes what it waits for.
#include "mpixx/core/debug/wait_report.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <set>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/call_site.hpp"
#include "mpixx/core/boot/complaints.hpp"
#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/engine/jobs/other_jobs.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"

namespace mpixx::detail {
namespace {

/// Odd contexts carry the library's own messages.
bool is_collective(const envelope& key) noexcept { return key.context() % 2 != 0; }

std::optional<process_id> sender_of(const envelope& key) {
  if (key.context() == context_id::closing + 1) return {{lane::current->self().job, key.source()}};
  const auto comm = communicator_of(key.context());
  // A collective's source also holds its wrap count, below the bits that mark other uses.
  if (!comm || key.source() < 0 || key.source() >= 1 << 29) return std::nullopt;
  const auto rank = static_cast<int>(key.source() % std::bit_ceil<unsigned>(comm->remote.size()));
  return rank < comm->remote.size() ? std::optional{comm->remote.member(rank)} : std::nullopt;
}

std::string describe_process(process_id other) {
  return text("rank {}{}", other.rank,
              other.job == lane::current->self().job ? "" : " of another job");
}

/// Collects a line for each thing that is awaited, and the ranks that could provide them.
class wait_description final : wait_account {
 public:
  wait_description(lane& engine, const wait_reason* why) : engine_{engine} {
    if (why != nullptr) why->explain(*this);
    const bool explained = !lines_.empty();
    if (!explained) engine.tasks.explain_conditions(*this);
    std::vector<envelope> others;
    const auto note_posted = [&](const receive_operation& each) {
      if (!is_collective(each.key)) {
        if (others.size() < most_lines && std::ranges::count(patterns_, each.key) == 0) {
          others.push_back(each.key);
        }
      } else if (!explained) {
        for_collective(each.key);
      }
    };
    engine.for_each_lane([&](const lane& each) { each.posted.for_each(note_posted); });
    if (lines_.empty()) engine.stalls.explain_awaited_peers(*this);
    for (const envelope& each : others)
      add("has also posted a receive for " + describe_message(each));
    if (left_out_ != 0) lines_.push_back(text("and {} more", left_out_));
    add_near_misses();
  }

  [[nodiscard]] std::string detail() const {
    std::string all;
    for (const std::string& line : lines_) all += line + '\n';
    return all;
  }
  [[nodiscard]] std::string awaited_ranks() const {
    std::string all;
    for (const int rank : ranks_) all += text("{},", rank);
    return all;
  }

 private:
  static constexpr std::size_t most_lines = 4;

  void for_message(const envelope& pattern) override {
    if (patterns_.size() < most_lines) patterns_.push_back(pattern);
    add("for " + describe_message(pattern), sender_of(pattern));
  }
  void for_process(process_id other, std::string_view action) override {
    add(text("for {} {}", describe_process(other), action), other);
  }
  void for_event(std::string_view event) override { add(text("for {}", event)); }
  void for_collective(const envelope& key) {
    const auto sender = sender_of(key);
    const std::string who = sender ? describe_process(*sender) : "another rank";
    add(key.context() == context_id::closing + 1
            ? text("for the part of {}", who)
            : text("for the part of {} on {}", who, describe_communicator(key.context())),
        sender);
  }

  void add(std::string line, std::optional<process_id> awaited = std::nullopt) {
    if (awaited && awaited->job == engine_.self().job && ranks_.size() < 64) {
      ranks_.insert(awaited->rank);
    }
    if (lines_.size() < most_lines) {
      lines_.push_back(std::move(line));
    } else {
      ++left_out_;
    }
  }

  /// Lists the unreceived messages, starting with those most like one that is awaited.
  void add_near_misses() {
    const auto distance = [&](const envelope& key) {
      int least = 3;
      for (const envelope& wanted : patterns_) {
        least =
            std::min(least, (wanted.context() != key.context() ? 1 : 0) +
                                (wanted.source() >= 0 && wanted.source() != key.source() ? 1 : 0) +
                                (wanted.tag() >= 0 && wanted.tag() != key.tag() ? 1 : 0));
      }
      return least;
    };
    std::vector<envelope> unreceived;
    engine_.for_each_lane([&](const lane& one) {
      for (const auto* each = one.unexpected.oldest(); each != nullptr && unreceived.size() < 10000;
           each = each->newer) {
        if (!is_collective(each->key)) unreceived.push_back(each->key);
      }
    });
    std::ranges::stable_sort(unreceived, {}, distance);
    for (std::size_t i = 0; i < std::min<std::size_t>(unreceived.size(), 2); ++i) {
      lines_.push_back(text("{} is there, unreceived", describe_message(unreceived[i])));
    }
    if (unreceived.size() > 2) lines_.back() += ", and so are more";
  }

  lane& engine_;
  std::vector<std::string> lines_;
  std::size_t left_out_ = 0;
  std::vector<envelope> patterns_;
  std::set<int> ranks_;
};

class wait_reporter final : public wait_observer {
 public:
  wait_reporter(job& processes, lane& engine, bool has_launcher)
      : job_{processes}, engine_{engine}, has_launcher_{has_launcher} {}

  bool look(time_point since, time_point now, const wait_reason* why) override {
    // An answer must come from a poll that began after the inquiry, even if this rank was stopped.
    const bool answer_is_due = std::exchange(inquired_, false);
    if (!answer_is_due && job_.is_inquired()) return inquired_ = true;

    const bool long_wait =
        why != nullptr && deadlock_timeout_.count() != 0 && now - since >= deadlock_timeout_;
    const auto traffic =
        long_wait && !expects_outsiders() ? engine_.stalls.standstill() : std::nullopt;
    // The stamp changes with each new wait and with each packet.
    const std::uint64_t stamp = traffic ? since.time_since_epoch().count() + traffic->packets : 0;
    const bool known = std::exchange(reported_stamp_, stamp) == stamp;
    const std::uint64_t balance = traffic ? traffic->balance : 0;
    if (!answer_is_due && (stamp == 0 || (known && has_launcher_))) return false;
    std::string line = text("cmd=state stamp={} balance={} network={:d}", stamp, balance,
                            engine_.transports.has_network());
    if (answer_is_due) {
      const wait_description said{engine_, why};
      line += text(" doing={} detail={} awaits={}", to_hex(activity(why != nullptr)),
                   to_hex(said.detail()), said.awaited_ranks());
    }
    if (!job_.tell(line) && !has_launcher_ && known && balance == 0) end_alone(why);
    return false;
  }

 private:
  /// Whether another job may yet send. A receive on a freed communicator may be for any job.
  [[nodiscard]] bool expects_outsiders() const {
    bool expected = other_jobs::may_connect;
    if (!other_jobs::have_been_met(engine_)) return expected;
    engine_.posted.for_each([&](const receive_operation& each) {
      expected |=
          each.key.context() >= context_id::first_free && !communicator_of(each.key.context());
    });
    return expected;
  }

  static std::string activity(bool blocked) {
    const call_site site = call_site::of_this_thread();
    return text("{} in {}{}", blocked ? "waiting" : "polling",
                site.call.empty() ? "a call" : site.call, site.as_suffix());
  }

  [[noreturn]] void end_alone(const wait_reason* why) {
    std::string report = text("deadlock: the only rank is {}\n{}", activity(true),
                              wait_description{engine_, why}.detail());
    report.pop_back();
    for (std::size_t end = 0; (end = report.find('\n', end + 1)) != std::string::npos;) {
      report.insert(end + 1, "  ");
    }
    complain(&job_, report);
    job_.abort(1);
    std::abort();
  }

  job& job_;
  lane& engine_;
  std::chrono::seconds deadlock_timeout_{
      std::min<std::size_t>(setting{"MPIXX_DEADLOCK_SECONDS"}.number(), INT32_MAX)};
  bool has_launcher_;
  bool inquired_ = false;
  std::uint64_t reported_stamp_ = 0;
};

}  // namespace

bool start_wait_reports(job& processes, lane& engine) {
  const bool has_launcher = processes.tell("cmd=state stamp=0 balance=0");
  const std::scoped_lock held{engine};
  // Like the lane, the reporter is never destroyed.
  if (has_launcher || processes.size() == 1)
    engine.stalls.observer = new wait_reporter{processes, engine, has_launcher};
  return has_launcher;
}

std::string describe_communicator(std::uint32_t context) {
  const auto comm = communicator_of(context);
  if (!comm) return "a communicator that has been freed";
  return comm->name.empty() ? text("a communicator of {} ranks", comm->remote.size()) : comm->name;
}

std::string describe_message(const envelope& key) {
  const auto sender = sender_of(key);
  std::string said = text("a message from {} with {}",
                          sender             ? describe_process(*sender)
                          : key.source() < 0 ? "any rank"
                                             : text("its rank {}", key.source()),
                          key.tag() < 0 ? "any tag" : text("tag {}", key.tag()));
  if (key.context() == context_id::world) return said;
  said += " on " + describe_communicator(key.context());
  return sender && sender->rank != key.source()
             ? text("{}, where that is rank {}", said, key.source())
             : said;
}

}  // namespace mpixx::detail
