// What a job's mpiexec has to do with other jobs: news of departures, published names, and the
// jobs that it has spawned or been spawned by.
//
// In a job that survives failures, a spawned job must outlive the rank that spawned it. Its mpiexec
// is then a *ward* of that rank's mpiexec, its *guardian*, and calls at the guardian's bulletin.
//
//   rank      cmd=get_bulletin                 `bulletin` follows, with its `address`
//   rank      cmd=follow job=ID address=A      `following` follows, with any `problem`
//   ward      cmd=adopt spawner=R ranks=N      this is its first line
//   ward      a request of `name_table`        the answers come in order
//   guardian  cmd=signal number=N
//   ward      cmd=ended status=S, and its toll this is its last line
//
// A ward that loses its guardian ends at once.
#pragma once

#include <array>
#include <asio/local/stream_protocol.hpp>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "launch/options/job_request.hpp"
#include "launch/starting/parent_link.hpp"
#include "mpixx/core/boot/wire/bulletin.hpp"
#include "mpixx/core/boot/wire/name_table.hpp"

namespace mpixx::launch {

class related_listener {
 public:
  virtual void on_news(std::span<const detail::notice> news) = 0;
  /// `last_line` is null if the ward has been lost.
  virtual void on_ward_end(int ranks, const detail::pmi_message* last_line) = 0;
  virtual void on_guardian_signal(int number) = 0;
  /// Reports the end of the process that has spawned this job, if the job has no guardian.
  virtual void on_parent_end() = 0;

 protected:
  ~related_listener() = default;
};

class related_jobs {
 public:
  using answerer = std::function<void(const std::string& line)>;

  related_jobs(asio::io_context& events, related_listener& listener, const job_request& job);

  /// Begins to watch the guardian or the parent, if there is one.
  void start();
  /// Takes a rank's request, if it is one of those above. The answer has no newline.
  bool serve(const detail::pmi_message& request, const answerer& answer);
  void post(int rank, detail::bulletin::fate now) { bulletin_.post(rank, now); }

  [[nodiscard]] bool has_wards() const { return !wards_.empty(); }
  void signal_wards(int number);
  /// Ends the wards for whose spawning rank `is_lost` holds.
  void drop_wards(const std::function<bool(int spawner)>& is_lost);

  [[nodiscard]] bool has_guardian() const { return guardian_ != nullptr; }
  /// Reports a spawned job's end, after the event loop has stopped. See `parent_link::report`.
  void report(int status, const std::optional<std::string>& failure, bool has_died,
              const std::string& toll);

 private:
  struct ward {
    int spawner;
    int ranks;
  };
  using link = std::shared_ptr<detail::line_link>;

  void adopt(const link& caller, const detail::pmi_message& first_line);
  void release(const link& gone, const detail::pmi_message* last_line);
  void serve_name(const detail::pmi_message& request, const answerer& answer);

  asio::io_context& events_;
  related_listener& listener_;
  const job_request& job_;
  detail::name_table names_;
  std::optional<parent_link> parent_;
  asio::local::stream_protocol::socket parent_socket_{events_};
  std::array<char, 1> parent_byte_{};
  link guardian_;
  std::deque<answerer> awaiting_guardian_;
  std::map<link, ward> wards_;
  detail::bulletin bulletin_;
  detail::bulletin_follower follower_;
};

}  // namespace mpixx::launch
