// Hears ranks and `mpiexec --status`, and writes the reports.
#include "launch/reports/monitor.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <asio/write.hpp>
#include <memory>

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
/// As timeout(1) has it.
constexpr int timed_out = 124;

/// A name in the abstract namespace leaves no file behind.
asio::local::stream_protocol::endpoint address_of(int process) {
  return text("{}mpixx-status-{}", '\0', process);
}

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
  // The job can run without this. A process of another container may have our number, and the name.
  std::error_code refused;
  refused = visitors_.assign({}, ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), refused);
  if (!refused) refused = visitors_.bind(address_of(::getpid()), refused);
  if (!refused) refused = visitors_.listen(SOMAXCONN, refused);
  if (!refused) await_visitor();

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
    complaints_.emplace_back(rank, detail::from_digits(line.at("text")));
  } else if (command != "state") {
    return profile_.serve(rank, line);
  } else if (inquiry_.hear(rank, line) && !any_is_free_to_go()) {
    const std::vector<activity> ranks = activities();
    end_job_(1, without_last_newline("deadlock: every rank waits, and no message is on its way\n" +
                                     describe_activities(ranks) + describe_cycle(ranks)));
  }
  return true;
}

/// A rank that waited to exit may answer an inquiry before it reads that it has been released.
bool monitor::any_is_free_to_go() const {
  for (int rank = 0, size = request_.size(); rank < size; ++rank) {
    if (server_.stage_of(rank) == pmi_server::stage::left && !server_.has_exited(rank)) return true;
  }
  return false;
}

std::string monitor::findings() {
  for (auto& [rank, said] : complaints_) said = detail::with_source_lines(said);
  return profile_.finish() + describe_complaints(complaints_);
}

void monitor::await_visitor() {
  visitors_.async_accept([this](std::error_code failure, unix_socket accepted) {
    if (failure) return;
    await_visitor();
    const uid_t user = detail::other_end_of(accepted.native_handle()).uid;
    if (user != ::geteuid() && user != 0) return;
    survey(
        [visitor = std::make_shared<unix_socket>(std::move(accepted))](const std::string& state) {
          const auto kept = std::make_shared<std::string>(state);
          asio::async_write(*visitor, asio::buffer(*kept), [visitor, kept](auto...) {});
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
    const char* const known = server_.has_exited(rank) ? "no longer running"
                              : reached == started     ? "not yet in MPI_Init"
                              : reached == left        ? "past MPI_Finalize"
                              : reached == exiting     ? "waiting in exit, with its sessions closed"
                              : reached == in_barrier  ? "waiting in MPI_Init or MPI_Finalize"
                              : inquiry_.listens(rank) ? "busy or stopped, and not waiting in MPI"
                                                       : "past the start of MPI_Init";
    all.push_back(inquiry_.answer_of(rank).value_or(activity{known}));
    all.back().doing = detail::with_source_lines(all.back().doing);
  }
  return all;
}

std::string status_of(int process) {
  asio::io_context events;
  unix_socket connection{events};
  std::error_code failure;
  if (connection.connect(address_of(process), failure) ||
      detail::other_end_of(connection.native_handle()).pid != process) {
    detail::fail(errc::arg, "process {} is no mpiexec that runs a job on this machine", process);
  }
  std::string state;
  std::array<char, 4096> block;
  const auto end = std::chrono::steady_clock::now() + 15s;
  while (!failure && detail::await_socket(connection.native_handle(), POLLIN, end)) {
    state.append(block.data(), connection.read_some(asio::buffer(block), failure));
  }
  if (state.empty()) {
    detail::fail(errc::other,
                 "mpiexec {} did not answer: it has ended, is stopped, or is another user's",
                 process);
  }
  return text("the job of mpiexec {}:\n{}", process, state);
}

}  // namespace mpixx::launch
