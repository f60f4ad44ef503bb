// Hears ranks and `mpiexec --status`, and writes the reports.
#include "launch/reports/monitor.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <asio/write.hpp>
#include <cstdio>
#include <memory>

#include "launch/reports/status_query.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/call_site.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::launch {
namespace {

using namespace std::chrono_literals;
using detail::text;
using unix_socket = asio::local::stream_protocol::socket;

/// A rank that waits looks for an inquiry at least four times a second.
constexpr auto time_to_answer = 700ms;
/// This is the exit status that timeout(1) gives.
constexpr int timed_out = 124;

std::string without_last_newline(std::string lines) {
  lines.pop_back();
  return lines;
}

}  // namespace

monitor::monitor(asio::io_context& events, const job_request& request, const pmi_server& server,
                 pmi_server::reply_sender send, job_ender end_job)
    : events_{events},
      request_{request},
      server_{server},
      end_job_{std::move(end_job)},
      inquiry_{request.size(), [send = std::move(send)](
                                   int rank) { send(rank, text("{}\n", detail::inquiry_line)); }},
      profile_{request.size(), request.timeline} {
  // The job can run without this socket. A process of another container may have our process id,
  // and so the socket's name.
  std::error_code refused;
  refused = status_socket_.assign({}, ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), refused);
  if (!refused) refused = status_socket_.bind(status_address(::getpid()), refused);
  if (!refused) refused = status_socket_.listen(SOMAXCONN, refused);
  if (!refused) accept_status_query();

  if (request.timeout == 0s || request.spawned) return;
  time_limit_.expires_after(request.timeout);
  time_limit_.async_wait([this](std::error_code) {
    survey([this](const std::string& state) {
      end_job_(timed_out, without_last_newline(text("the job has used up its timeout of {} s\n{}",
                                                    request_.timeout.count(), state)));
    });
  });
}

bool monitor::serve(int rank, const detail::pmi_message& line) {
  const std::string_view command = line.at("cmd");
  if (command == "complaint") {
    complaints_.emplace_back(rank, detail::from_hex(line.at("text")));
  } else if (command == "choice") {
    choices_.emplace_back(rank, detail::from_hex(line.at("text")));
  } else if (command != "state") {
    return profile_.serve(rank, line);
  } else if (inquiry_.hear(rank, line) && !any_is_released()) {
    const std::vector<activity> ranks = activities();
    end_job_(1, without_last_newline("deadlock: every rank waits, and no message is on its way\n" +
                                     describe_activities(ranks) + describe_cycle(ranks)));
  }
  return true;
}

/// A rank that waited to exit, or in the barrier that is MPI_Finalize in a job that survives
/// failures, may answer an inquiry before it notices that it has been released.
bool monitor::any_is_released() const {
  for (int rank = 0, size = request_.size(); rank < size; ++rank) {
    if (server_.has_exited(rank)) continue;
    if (server_.stage_of(rank) == pmi_server::stage::left) return true;
    if (request_.survives && server_.has_passed_barrier(rank)) return true;
  }
  return false;
}

void monitor::note_all_ready() {
  const bool shares_memory = choices_.empty() && request_.is_verbose;
  std::fputs(shares_memory ? "mpiexec: network: none, because all ranks share memory\n"
                           : describe_choices(std::exchange(choices_, {})).c_str(),
             stderr);
}

std::string monitor::findings() {
  for (auto& [rank, said] : complaints_) said = detail::with_source_lines(said);
  const std::string lookups =
      request_.is_verbose ? text("mpiexec: lookups of single addresses: {}\n", server_.lookups())
                          : "";
  return describe_choices(choices_) + lookups + profile_.finish() +
         describe_complaints(complaints_);
}

void monitor::accept_status_query() {
  status_socket_.async_accept([this](std::error_code failure, unix_socket accepted) {
    if (failure) return;
    accept_status_query();
    const uid_t user = detail::other_end_of(accepted.native_handle()).uid;
    if (user != ::geteuid() && user != 0) return;
    survey([client = std::make_shared<unix_socket>(std::move(accepted))](const std::string& state) {
      const auto kept = std::make_shared<std::string>(state);
      asio::async_write(*client, asio::buffer(*kept), [client, kept](auto...) {});
    });
  });
}

void monitor::survey(std::function<void(const std::string&)> use) {
  inquiry_.ask_all();
  const auto timer = std::make_shared<asio::steady_timer>(events_, time_to_answer);
  timer->async_wait([this, timer, use = std::move(use)](std::error_code) {
    use(describe_activities(activities()));
  });
}

std::vector<activity> monitor::activities() const {
  using enum pmi_server::stage;
  std::vector<activity> all;
  for (int rank = 0, size = request_.size(); rank < size; ++rank) {
    const pmi_server::stage reached = server_.stage_of(rank);
    const char* const known = has_failed(rank)           ? "dead"
                              : server_.has_exited(rank) ? "no longer running"
                              : reached == started       ? "not yet in MPI_Init"
                              : reached == left          ? "past MPI_Finalize"
                              : reached == exiting     ? "waiting in exit, with its sessions closed"
                              : reached == in_barrier  ? "waiting in MPI_Init or MPI_Finalize"
                              : inquiry_.listens(rank) ? "busy or stopped, and not waiting in MPI"
                                                       : "past the start of MPI_Init";
    all.push_back(inquiry_.answer_of(rank).value_or(activity{known}));
    all.back().doing = detail::with_source_lines(all.back().doing);
  }
  return all;
}

}  // namespace mpixx::launch
