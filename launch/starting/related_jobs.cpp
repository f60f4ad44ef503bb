// Serves ranks' requests about other jobs, and talks to the guardian, the wards and the parent.
#include "launch/starting/related_jobs.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <vector>

namespace mpixx::launch {

using detail::pmi_message;
using detail::text;

related_jobs::related_jobs(asio::io_context& events, related_listener& listener,
                           const job_request& job)
    : events_{events},
      listener_{listener},
      job_{job},
      bulletin_{events, 0, job.size(),
                [this](const link& caller, const pmi_message& line) { adopt(caller, line); }},
      follower_{events, [this](auto news) { listener_.on_news(news); }} {
  if (job.spawned) parent_.emplace();
}

void related_jobs::start() {
  if (!parent_) return;
  if (job_.guardian.empty()) {
    // The parent writes only answers, which `parent_link` reads at once, so the event loop sees
    // nothing here but the connection's end.
    parent_socket_.assign({}, detail::parent_socket_number);
    return parent_socket_.async_receive(asio::buffer(parent_byte_), asio::socket_base::message_peek,
                                        [this](auto...) { listener_.on_parent_end(); });
  }
  const pmi_message named{job_.guardian};
  guardian_ = std::make_shared<detail::line_link>(events_,
                                                  detail::connect_to_bulletin(named.at("address")));
  const auto on_line = [this](const pmi_message& line) {
    if (line.at("cmd") == "signal") return listener_.on_guardian_signal(line.number("number"));
    if (awaiting_guardian_.empty()) return;
    awaiting_guardian_.front()(line.line());
    awaiting_guardian_.pop_front();
  };
  // The kernel and the agents kill the ranks of an mpiexec that has exited.
  guardian_->listen(on_line, [](auto) { ::_exit(1); });
  guardian_->send(text("cmd=adopt spawner={} ranks={}", named.at("spawner"), job_.size()));
}

bool related_jobs::serve(const pmi_message& request, const answerer& answer) {
  const std::string_view command = request.at("cmd");
  if (command == "get_bulletin") {
    try {
      answer("cmd=bulletin address=" + bulletin_.address());
    } catch (const error& problem) {
      answer("cmd=bulletin problem=" + detail::to_hex(problem.what()));
    }
  } else if (command == "follow") {
    follower_.follow(static_cast<std::uint32_t>(request.large_number("job")),
                     std::string{request.at("address")}, [answer](const std::string& problem) {
                       answer("cmd=following problem=" + detail::to_hex(problem));
                     });
  } else if (detail::name_table::serves(request)) {
    serve_name(request, answer);
  } else {
    return false;
  }
  return true;
}

/// The job that no other has spawned keeps the names for all its descendants.
void related_jobs::serve_name(const pmi_message& request, const answerer& answer) {
  if (!guardian_) return answer(parent_ ? parent_->ask(request) : names_.serve(request));
  awaiting_guardian_.push_back(answer);
  guardian_->send(request.line());
}

void related_jobs::adopt(const link& caller, const pmi_message& first_line) {
  const ward added{first_line.number("spawner"), first_line.number("ranks")};
  wards_.emplace(caller, added);
  detail::watch_for_loss(caller->native_handle());
  detail::line_link& from = *caller;
  const auto on_line = [this, &from](const pmi_message& line) {
    const link asker = from.shared_from_this();
    if (line.at("cmd") == "ended") return release(asker, &line);
    serve_name(line, [asker](const std::string& said) { asker->send(said); });
  };
  caller->listen(on_line, [this, &from](auto) { release(from.shared_from_this(), nullptr); });
}

void related_jobs::release(const link& gone, const pmi_message* last_line) {
  gone->close();
  if (const auto found = wards_.extract(gone))
    listener_.on_ward_end(found.mapped().ranks, last_line);
}

void related_jobs::signal_wards(int number) {
  if (number == SIGKILL) return drop_wards([](int) { return true; });
  for (const auto& [to, each] : wards_) to->send(text("cmd=signal number={}", number));
}

void related_jobs::drop_wards(const std::function<bool(int)>& is_lost) {
  std::vector<link> lost;
  for (const auto& [to, each] : wards_) {
    if (is_lost(each.spawner)) lost.push_back(to);
  }
  for (const link& each : lost) release(each, nullptr);
}

void related_jobs::report(int status, const std::optional<std::string>& failure, bool has_died,
                          const std::string& toll) {
  if (!parent_) return;
  // The guardian takes the status into its own, so the parent need not.
  parent_->report(guardian_ ? 0 : status, failure, has_died);
  if (!guardian_) return;
  guardian_->send(text("cmd=ended status={} {}", status, toll));
  guardian_->flush(detail::deadline::clock::now() + detail::host_timeout());
}

}  // namespace mpixx::launch
