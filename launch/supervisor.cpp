// Starts a job's ranks, serves their requests, and ends them all when one fails.
#include "launch/supervisor.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <cerrno>
#include <csignal>
#include <deque>
#include <map>

#include "launch/output_relay.hpp"
#include "launch/parent_link.hpp"
#include "launch/pmi_server.hpp"
#include "launch/process.hpp"
#include "launch/signals.hpp"
#include "launch/terminal_relay.hpp"
#include "mpixx/base/fail.hpp"
#include "mpixx/boot/name_table.hpp"

namespace mpixx::launch {
namespace {

using namespace std::chrono_literals;
using detail::text;
using stage = pmi_server::stage;

/// After a failure the others run on briefly, because it is often another rank that prints why.
constexpr auto time_to_explain = 150ms;
constexpr auto time_to_clean_up = 400ms;
/// How long output is awaited from processes that the ranks left running.
constexpr auto time_for_stragglers = 1s;
constexpr auto readable = asio::posix::descriptor_base::wait_read;

std::vector<int> program_numbers(const job_request& request) {
  std::vector<int> numbers;
  int number = 0;
  for (const auto& program : request.programs)
    numbers.insert(numbers.end(), program.ranks, number++);
  return numbers;
}

class supervisor {
 public:
  explicit supervisor(const job_request& request)
      : request_{request},
        server_{program_numbers(request),
                [this](int rank, const std::string& line) { reply(rank, line); }},
        output_{request.size(), request.label_output} {}

  int run() {
    start_ranks();
    // Threads start last: the kernel is slow to grow a table of descriptors that they share.
    output_.start();
    input_.start();
    watch_signals();
    if (parent_) watch_parent();
    events_.run();
    if (parent_)
      parent_->report(status_.value_or(0),
                      ending_ || ending_signal_ != 0 ? std::optional{cause_} : std::nullopt);
    return status_.value_or(0);
  }

 private:
  struct connection {
    asio::posix::stream_descriptor socket;
    std::string unread;
  };

  void start_ranks() {
    const std::vector<program> programs(request_.programs.begin(), request_.programs.end());
    const int size = request_.size();
    std::vector<processors> places = place_ranks(size, request_.policy);
    places.resize(size);
    for (int rank = 0; const int number : program_numbers(request_)) {
      const int input = rank == 0 ? input_.source() : -1;
      rank_process started = starter_.start(programs[number], rank, size, input, places[rank]);
      running_[started.id] = rank;
      output_.add(rank, std::move(started.output), std::move(started.errors));
      connections_.push_back({{events_, started.pmi.release()}, {}});
      watch_requests(rank++);
    }
  }

  void watch_requests(int rank) {
    if (!connections_[rank].socket.is_open()) return;
    connections_[rank].socket.async_wait(readable, [this, rank](auto) {
      read_requests(rank);
      watch_requests(rank);
    });
  }

  void read_requests(int rank) try {
    auto& [socket, unread] = connections_[rank];
    if (!socket.is_open()) return;
    std::array<char, 4096> block;
    const ssize_t count = ::recv(socket.native_handle(), block.data(), block.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) return socket.close();
    unread.append(block.data(), count);
    for (std::size_t end = 0; (end = unread.find('\n')) != std::string::npos;) {
      const detail::pmi_message request{unread.substr(0, end)};
      unread.erase(0, end + 1);
      if (request.at("cmd") == "abort") return on_abort(rank, request.number("exitcode"));
      if (detail::name_table::serves(request)) {
        reply(rank, (parent_ ? parent_->ask(request) : names_.serve(request)) + '\n');
      } else {
        server_.serve(rank, request);
      }
    }
    if (unread.size() > detail::longest_pmi_line) detail::fail(errc::other, "a line has no end");
    check_for_deserter();
  } catch (const error& problem) {
    connections_[rank].socket.close();
    fail_job(
        1, text("rank {} wrote what mpiexec cannot serve to its PMI_FD: {}", rank, problem.what()));
  }

  /// A client awaits each reply, so there is room for it. One that has died is reaped elsewhere.
  void reply(int rank, const std::string& line) {
    ::send(connections_[rank].socket.native_handle(), line.data(), line.size(), MSG_DONTWAIT);
  }

  void on_abort(int rank, int code) {
    connections_[rank].socket.close();
    if (!status_) aborted_ = true;
    fail_job(detail::exit_status_of(code),
             text("rank {} aborted the job with code {}", rank, code));
  }

  /// The parent only ever answers, and it outlives us unless it fails.
  void watch_parent() {
    if (!parent_socket_.is_open()) parent_socket_.assign(detail::parent_socket_number);
    parent_socket_.async_wait(readable, [this](auto) {
      char next = 0;
      if (::recv(detail::parent_socket_number, &next, 1, MSG_DONTWAIT | MSG_PEEK) < 0 &&
          errno == EAGAIN) {
        return watch_parent();
      }
      fail_job(1, "the process that spawned it has ended");
    });
  }

  void watch_signals() {
    signals_.async_wait(readable, [this](auto) {
      while (const auto number = take_signal(signals_.native_handle())) on_signal(*number);
      watch_signals();
    });
  }

  void on_signal(int number) {
    if (number == SIGCHLD) return reap();
    signal_ranks(number);
    if (number == SIGTSTP) std::raise(SIGSTOP);
    if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) {
      on_request_to_end(number);
    }
  }

  void on_request_to_end(int number) {
    const bool repeated = std::exchange(ending_signal_, number) != 0;
    // Only output is left, and whoever should read it does not.
    if (running_.empty()) return after(time_for_stragglers, [this] { give_up_on_output(); });
    if (repeated && number == SIGINT) return signal_ranks(SIGKILL);
    if (!repeated && !ending_) after(request_.grace, [this] { signal_ranks(SIGKILL); });
  }

  void signal_ranks(int number) {
    for (const auto& [process, rank] : running_) {
      if (::kill(-process, number) != 0) ::kill(process, number);
    }
  }

  void reap() {
    int how = 0;
    for (pid_t process = 0; (process = ::waitpid(-1, &how, WNOHANG)) > 0;) {
      const auto reaped = running_.extract(process);
      if (!reaped) continue;
      read_requests(reaped.mapped());
      if (WIFSIGNALED(how)) {
        on_killed(reaped.mapped(), WTERMSIG(how));
      } else {
        on_exit(reaped.mapped(), WEXITSTATUS(how));
      }
      if (running_.empty()) finish();
    }
  }

  void on_killed(int rank, int number) {
    // Its peers may notice a death, and abort, before the kernel tells us of it.
    if (aborted_ && !terminating_) {
      aborted_ = false;
      status_.reset();
    }
    fail_job(128 + number, text("rank {} was killed by {}", rank, describe_signal(number)));
  }

  void on_exit(int rank, int status) {
    const stage reached = server_.stage_of(rank);
    if (reached == stage::joined || reached == stage::in_barrier) {
      fail_job(std::max(status, 1),
               text("rank {} exited with status {} without calling MPI_Finalize", rank, status));
    } else if (status != 0) {
      record_failure(status, text("rank {} exited with status {}", rank, status));
      // After MPI_Finalize nobody waits for this rank, and others may still be writing results.
      if (reached != stage::left) end_job();
    }
    gone_ = rank;
    check_for_deserter();
  }

  void check_for_deserter() {
    if (!gone_ || !server_.barrier_is_pending()) return;
    fail_job(1, text("rank {} has exited, but other ranks wait for it to call MPI_Init", *gone_));
  }

  void fail_job(int status, const std::string& cause) {
    record_failure(status, cause);
    end_job();
  }

  /// The first failure counts. Later ones are mostly its effects.
  void record_failure(int status, const std::string& cause) {
    if (status_) return;
    status_ = ending_signal_ != 0 && status > 128 ? 128 + ending_signal_ : status;
    cause_ = ending_signal_ != 0 ? "the job ended on " + describe_signal(ending_signal_) : cause;
    // The signal came from the parent's launcher, which reports it.
    if (parent_ && ending_signal_ != 0) return;
    report_ += text("mpiexec: {}{}\n", parent_ ? "in a spawned job, " : "", cause_);
  }

  void end_job() {
    // After a signal the ranks are ending already, and have their time of grace.
    if (ending_signal_ != 0 || std::exchange(ending_, true)) return;
    after(time_to_explain, [this] {
      terminating_ = true;
      signal_ranks(SIGTERM);
      after(time_to_clean_up, [this] { signal_ranks(SIGKILL); });
    });
  }

  void finish() {
    if (ending_ || ending_signal_ != 0) starter_.cut_lifeline();
    timer_.cancel();
    if (ending_signal_ != 0) after(time_for_stragglers, [this] { give_up_on_output(); });
    const std::chrono::milliseconds linger = status_ ? time_to_explain : time_for_stragglers;
    output_.finish(linger, report_, [this](bool lost_output) {
      asio::post(events_, [this, lost_output] {
        if (lost_output && !status_) status_ = 1;
        events_.stop();
      });
    });
  }

  /// The relay's thread is stuck in a write, and cannot be joined.
  [[noreturn]] void give_up_on_output() const { ::_exit(status_.value_or(128 + ending_signal_)); }

  /// Replaces whatever was to happen next.
  void after(std::chrono::milliseconds delay, std::function<void()> action) {
    timer_.expires_after(delay);
    timer_.async_wait([action = std::move(action)](std::error_code cancelled) {
      if (!cancelled) action();
    });
  }

  const job_request& request_;
  asio::io_context events_{1};
  asio::posix::stream_descriptor signals_{events_, capture_signals().release()};
  asio::steady_timer timer_{events_};
  pmi_server server_;
  detail::name_table names_;
  std::optional<parent_link> parent_ =
      request_.spawned ? std::optional{parent_link{}} : std::nullopt;
  asio::posix::stream_descriptor parent_socket_{events_};
  output_relay output_;
  terminal_relay input_;
  process_starter starter_;
  std::deque<connection> connections_;
  std::map<pid_t, int> running_;
  std::optional<int> gone_;  ///< a rank that has exited

  std::optional<int> status_;
  std::string cause_;
  std::string report_;
  bool aborted_ = false;      ///< the status is that of an abort
  bool ending_ = false;       ///< a failure is ending the job
  bool terminating_ = false;  ///< and we have begun to kill the ranks
  int ending_signal_ = 0;     ///< the signal with which the user asked for the end
};

}  // namespace

int run_job(const job_request& request) {
  reserve_descriptors(request.size());
  return supervisor{request}.run();
}

}  // namespace mpixx::launch
