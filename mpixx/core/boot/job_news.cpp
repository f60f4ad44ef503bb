// Asks our mpiexec to serve and follow bulletins, or else does that on a thread of this process.
#include "mpixx/core/boot/job_news.hpp"

#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <future>
#include <mutex>

#include "mpixx/core/boot/wire/bulletin.hpp"

namespace mpixx::detail {
namespace {

/// What a process needs that has no mpiexec of ours.
class own_news {
 public:
  own_news(const job& own, departure_handler handler)
      : rank_{own.rank()},
        bulletin_{events_, rank_, 1},
        address_{bulletin_.address()},
        follower_{events_, as_departures(std::move(handler), own.id())},
        thread_{"mpixx-news", thread_role::passive, [this] {
                  const auto until_stopped = asio::make_work_guard(events_);
                  events_.run();
                }} {}
  own_news(const own_news&) = delete;
  own_news& operator=(const own_news&) = delete;
  ~own_news() {
    events_.stop();
    thread_.join();
    bulletin_.post(rank_, bulletin::fate::left);
  }

  [[nodiscard]] const std::string& address() const { return address_; }

  /// Gives what went wrong, if anything.
  std::string follow(std::uint32_t job, const std::string& address) {
    const auto outcome = std::make_shared<std::promise<std::string>>();
    std::future<std::string> problem = outcome->get_future();
    asio::post(events_, [=, this] {
      try {
        follower_.follow(job, address, [outcome](const auto& said) { outcome->set_value(said); });
      } catch (const error& refusal) {
        outcome->set_value(refusal.what());
      }
    });
    return problem.get();
  }

 private:
  int rank_;
  asio::io_context events_{1};
  bulletin bulletin_;
  std::string address_;
  bulletin_follower follower_;
  library_thread thread_;
};

struct registry {
  std::mutex mutex;
  departure_handler handler;
  std::unique_ptr<own_news> news;

  own_news& news_of(const job& own) {
    if (!news) news = std::make_unique<own_news>(own, handler);
    return *news;
  }
};

/// The registry is never destroyed: a process that exits without leaving has failed.
registry& state() {
  static auto* const instance = new registry;
  return *instance;
}

}  // namespace

notice_handler as_departures(departure_handler handler, std::uint32_t own_job) {
  return [handler = std::move(handler), own_job](std::span<const notice> news) {
    for (const auto& [who, what] : news) {
      handler({what == notice::kind::own_rank_failed ? own_job : who.job, who.rank},
              what == notice::kind::left ? departure::left : departure::failed);
    }
  };
}

std::optional<std::string> launchers_bulletin(job& own, errc error_class) {
  const auto reply = own.ask("cmd=get_bulletin", "bulletin");
  if (!reply) return std::nullopt;
  if (const auto problem = reply->find("problem")) fail(error_class, "{}", from_hex(*problem));
  return std::string{reply->at("address")};
}

std::string bulletin_of(job& own) {
  if (const auto address = launchers_bulletin(own, errc::other)) return *address;
  const std::scoped_lock held{state().mutex};
  return state().news_of(own).address();
}

void follow_bulletin(job& own, std::uint32_t other_job, const std::string& address) {
  std::string problem;
  if (const auto reply =
          own.ask(text("cmd=follow job={} address={}", other_job, address), "following")) {
    problem = from_hex(reply->at("problem"));
  } else {
    const std::scoped_lock held{state().mutex};
    problem = state().news_of(own).follow(other_job, address);
  }
  if (problem.empty()) return;
  fail(errc::proc_failed, "the other job has failed, or its launcher cannot be reached: {}",
       problem);
}

void watch_other_jobs(const departure_handler& handler) {
  const std::scoped_lock held{state().mutex};
  state().handler = handler;
}

void close_own_bulletin() noexcept {
  const std::scoped_lock held{state().mutex};
  state().news.reset();
}

}  // namespace mpixx::detail
