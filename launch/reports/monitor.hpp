// What mpiexec does for someone who debugs a job: deadlock, status, time limit, complaints,
// profile.
#pragma once

#include <asio/io_context.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "launch/options/job_request.hpp"
#include "launch/reports/inquiry.hpp"
#include "launch/reports/profile.hpp"
#include "launch/starting/pmi_server.hpp"

namespace mpixx::launch {

class monitor {
 public:
  using job_ender = std::function<void(int status, const std::string& cause)>;

  monitor(asio::io_context& events, const job_request& request, const pmi_server& server,
          pmi_server::reply_sender send, job_ender end_job);

  /// Takes a rank's line, if it is one of those that are for the monitor.
  bool serve(int rank, const detail::pmi_message& line);
  void note_exit(int rank) {
    has_failed(rank) ? inquiry_.note_failure(rank) : inquiry_.note_exit(rank);
  }
  /// Prints the choices that the ranks have told of.
  void note_all_ready();
  /// Gives the reports to print when the ranks have ended.
  [[nodiscard]] std::string findings();

 private:
  [[nodiscard]] bool has_failed(int rank) const {
    return request_.survives && server_.has_exited(rank) && !server_.has_finalized(rank);
  }
  [[nodiscard]] bool any_is_released() const;
  void accept_status_query();
  /// Calls `use` with what the ranks are doing, once they have had time to say.
  void survey(std::function<void(const std::string&)> use);
  [[nodiscard]] std::vector<activity> activities() const;

  asio::io_context& events_;
  const job_request& request_;
  const pmi_server& server_;
  job_ender end_job_;
  inquiry inquiry_;
  profile profile_;
  std::vector<std::pair<int, std::string>> complaints_;
  std::vector<std::pair<int, std::string>> choices_;
  asio::local::stream_protocol::acceptor status_socket_{events_};
  asio::steady_timer time_limit_{events_};
};

}  // namespace mpixx::launch
