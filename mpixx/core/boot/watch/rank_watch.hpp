// How the ranks of a job notice each other's deaths when their launcher does not tell them.
//
// Each rank listens on a port, and has a thread that sleeps on its lifelines (roster.hpp says
// which). When a lifeline breaks, the rank calls the other again. A refusal shows that the process
// is gone, and silence that its host is. A rank that computes or is stopped still has its kernel to
// answer.
//
// Two sides of a broken network would each take the other for dead. So a rank that meets silence
// first calls the launcher's host. If that is silent too, it ends its own host's ranks, and it does
// so before the other side gives them up.
//
// A job that does not survive failures needs only one witness of a death. Its ranks form a ring,
// and pass no news on.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "mpixx/core/base/system/thread.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/boot/watch/lifeline.hpp"
#include "mpixx/core/boot/watch/roster.hpp"

namespace mpixx::detail {

/// A process has one of these. Any thread may call it.
class rank_watch {
 public:
  /// Starts to listen, and publishes the address.
  explicit rank_watch(job& processes);
  rank_watch(const rank_watch&) = delete;
  rank_watch& operator=(const rank_watch&) = delete;
  ~rank_watch();

  static constexpr std::string_view record_key = "watch";

  /// Starts the thread, which first calls `await_records`.
  void start(std::function<void()> await_records);
  /// Waits until this rank's lifelines are made, unless they are slow to come.
  void await_lifelines();
  void tell(const departure_handler& handler);

  /// Only a job that survives has this.
  void barrier();
  /// Ends the thread. In a job that survives, this is a last barrier: a rank that left earlier
  /// could not be told from a dead one.
  void leave();
  /// Makes the other ranks of a job that survives exit. Its launcher may not see to that.
  void abort(int status) noexcept;

 private:
  struct acquaintance {
    watch_record record;
    bool is_beside;  ///< The rank shares this one's machine and network.
    /// Any other rank that has never answered may be behind a firewall. A job that does not survive
    /// failures may run well all the same, so it draws no conclusion from that.
    bool has_answered = false;
    int rejections = 0;
  };

  void listen();
  void run(const std::function<void()>& await_records) noexcept;
  void sleep(std::unique_lock<std::recursive_timed_mutex>& held);
  void wake() noexcept;
  void close_all() noexcept;

  acquaintance& meet(int rank);
  void call(int rank, bool has_been_silent);
  void accept_callers();
  void hear(const lifeline& from, const lifeline_note& note);
  void serve_lifelines();
  void drop(const lifeline& broken);
  void make_lifelines();
  void check_own_side();
  void pass_news_on();

  void note_failures(int first, int count);
  void note_lost_host(int rank);
  void note_refusal(int rank);
  [[noreturn]] void exit_process(int status, std::string_view reason);

  job& job_;
  const std::chrono::milliseconds time_for_try_;
  watch_record own_;
  std::optional<ip_address> launcher_host_;
  descriptor listener_;
  descriptor doorbell_;
  library_thread thread_;

  /// The thread holds this while it does not sleep, and may end the job meanwhile.
  std::recursive_timed_mutex mutex_;
  std::condition_variable_any changed_;
  roster roster_;
  std::map<int, acquaintance> acquaintances_;
  std::list<lifeline> lifelines_;
  std::map<int, dialer> calls_;
  std::optional<dialer> launcher_call_;
  bool has_reached_launcher_ = false;
  std::vector<lifeline_note> failures_;
  departure_handler handler_;
  std::uint32_t own_barrier_ = 0;
  std::uint32_t passed_barrier_ = 0;
  bool has_begun_ = false;
  deadline next_accept_;
  /// The next rank has refused a first call, and counts as dead at this time.
  std::optional<deadline> refusal_due_;
};

}  // namespace mpixx::detail
