// Carries the ranks' standard output and standard error to ours, or to files.
#include "launch/output/output_relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <cerrno>
#include <cstring>
#include <deque>
#include <filesystem>
#include <map>
#include <string_view>
#include <utility>

#include "launch/hosts/frames.hpp"
#include "launch/output/line_merger.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/thread.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::launch {
namespace {

using clock = line_merger::clock;

/// Rank R's standard output is stream 2 R, and its standard error is stream 2 R + 1.
constexpr int stream_of(int rank, bool is_errors) { return (2 * rank) + (is_errors ? 1 : 0); }
constexpr int rank_of(int stream) { return stream / 2; }
constexpr bool is_errors(int stream) { return stream % 2 != 0; }

stream_origin origin_of(const job_request& job, int stream) {
  const int rank = rank_of(stream);
  return {rank, job.size(), is_errors(stream), job.host_of_rank[rank], job.host_name_of(rank)};
}

/// Gives the name of a stream's file, which is empty if it has none.
std::string file_of(const job_request& job, int stream) {
  if (job.output.merges_errors) stream = stream_of(rank_of(stream), false);
  const std::string& pattern = is_errors(stream) ? job.output.error_files : job.output.output_files;
  return pattern.empty() ? "" : expand(pattern, origin_of(job, stream));
}

detail::descriptor create_file(const std::filesystem::path& path) {
  std::error_code reported_by_open;
  std::filesystem::create_directories(path.parent_path(), reported_by_open);
  detail::descriptor file{
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666)};
  if (!file) detail::fail_system(detail::text("create the file {:?} for output", path.native()));
  return file;
}

using labeller = std::function<std::string(int stream)>;

labeller labels_of(const job_request& job) {
  const std::string pattern = (job.output.has_timestamps ? "[%T] " : "") + job.output.label;
  if (pattern.empty()) return {};
  return [&job, pattern](int stream) { return expand(pattern, origin_of(job, stream)); };
}

/// A file, an agent's connection, or one of mpiexec's own streams. Other processes share those
/// streams, so their mode is left as it is.
struct sink {
  sink(int number, labeller labels, bool framed = false)
      : number{number},
        framed{framed},
        lines{std::move(labels), [this](std::string_view bytes) { write(bytes); }} {}
  sink(const sink&) = delete;
  sink& operator=(const sink&) = delete;

  /// No bytes mean the end of the stream.
  void take(int stream, std::string_view bytes) {
    if (framed) {
      const frame_kind kind = is_errors(stream) ? frame_kind::errors : frame_kind::output;
      return write(encode({kind, rank_of(stream), bytes}));
    }
    if (bytes.empty()) return lines.end(stream, clock::now());
    lines.add(stream, bytes, clock::now());
  }

  void write(std::string_view bytes) {
    while (!bytes.empty() && failure == 0) {
      const ssize_t count = ::write(number, bytes.data(), bytes.size());
      if (count >= 0) {
        bytes.remove_prefix(count);
      } else if (errno == EAGAIN) {
        detail::await_socket(number, POLLOUT);
      } else if (errno != EINTR) {
        failure = errno;
      }
    }
  }

  /// A reader that has gone, such as `head`, wanted no more.
  [[nodiscard]] bool reader_has_gone() const {
    return failure == EPIPE || (framed && failure != 0);
  }
  [[nodiscard]] bool lost_output() const { return failure != 0 && !reader_has_gone(); }

  int number;
  bool framed;
  int failure = 0;
  line_merger lines;
};

struct source {
  int stream;
  asio::posix::stream_descriptor pipe;
};

struct host_source {
  asio::posix::stream_descriptor connection;
  frame_reader frames;
};

}  // namespace

class output_relay::state {
 public:
  explicit state(const job_request& job)
      : tees_{job.output.tees}, merges_errors_{job.output.merges_errors} {
    sinks_.emplace_back(STDOUT_FILENO, labels_of(job));
    sinks_.emplace_back(STDERR_FILENO, labels_of(job));
    std::map<std::string, sink*> opened{{"", nullptr}};
    for (int stream = 0; stream < 2 * job.size(); ++stream) {
      const auto [file, fresh] = opened.try_emplace(file_of(job, stream));
      if (fresh) {
        const int number = files_.emplace_back(create_file(file->first)).get();
        file->second = &sinks_.emplace_back(number, labels_of(job));
      }
      file_of_stream_.push_back(file->second);
    }
  }
  /// An agent sends both streams to one sink.
  explicit state(int connection) : merges_errors_{true} {
    sinks_.emplace_back(connection, labeller{}, true);
  }
  state(const state&) = delete;
  state& operator=(const state&) = delete;
  ~state() {
    events_.stop();
    thread_.join();
  }

  void add(int rank, detail::descriptor output, detail::descriptor errors) {
    watch(sources_.emplace_back(source{stream_of(rank, false), {events_, output.release()}}));
    watch(sources_.emplace_back(source{stream_of(rank, true), {events_, errors.release()}}));
    open_sources_ += 2;
  }

  void add_host(detail::descriptor connection) {
    watch(hosts_.emplace_back(host_source{{events_, connection.release()}, {}}));
    ++open_hosts_;
  }

  void drop_host(std::size_t number) {
    asio::post(events_, [this, number] {
      ::shutdown(hosts_[number].connection.native_handle(), SHUT_RDWR);
    });
  }

  void start() {
    thread_ = detail::library_thread{"mpiexec-output", detail::thread_role::working, [this] {
                                       const auto until_stopped = asio::make_work_guard(events_);
                                       events_.run();
                                     }};
  }

  void finish(std::chrono::milliseconds linger, std::string report,
              std::function<void(bool)> done) {
    report_ = std::move(report);
    done_ = std::move(done);
    asio::post(events_, [this, linger] {
      finishing_ = true;
      linger_.expires_after(open_sources_ > 0 ? linger : std::chrono::milliseconds{0});
      linger_.async_wait([this](auto) {
        for (source& from : sources_) drain(from);
        drained_ = true;
        end_if_done();
      });
    });
  }

 private:
  sink& own_sink_of(int stream) { return sinks_[is_errors(stream) && !merges_errors_ ? 1 : 0]; }

  void take(int stream, std::string_view bytes) {
    sink* const file = file_of_stream_.empty() ? nullptr : file_of_stream_[stream];
    if (file != nullptr) file->take(stream, bytes);
    if (file == nullptr || tees_) own_sink_of(stream).take(stream, bytes);
  }

  void end_if_done() {
    if (!drained_ || open_hosts_ != 0) return;
    release_due();
    write_report();
    done_(std::ranges::any_of(sinks_, &sink::lost_output));
  }

  void watch(host_source& from) {
    from.connection.async_wait(asio::posix::descriptor_base::wait_read, [this, &from](auto) {
      std::error_code ended;
      const std::size_t count = from.connection.read_some(asio::buffer(block_), ended);
      const bool sound = from.frames.add({block_.data(), count}, [this](const frame& each) {
        if (each.number < 0 || each.number >= std::ssize(file_of_stream_) / 2) return;
        take(stream_of(each.number, each.kind != frame_kind::output), each.bytes);
      });
      keep_ticking();
      if (!ended && sound && !sinks_[0].reader_has_gone()) return watch(from);
      from.connection.close();
      --open_hosts_;
      end_if_done();
    });
  }

  void watch(source& from) {
    from.pipe.async_wait(asio::posix::descriptor_base::wait_read, [this, &from](auto) {
      if (!from.pipe.is_open()) return;
      // Once our reader has gone, the rank gets SIGPIPE, as it would without us in between.
      if (pass_block(from) == 0 || own_sink_of(from.stream).reader_has_gone()) return close(from);
      watch(from);
    });
  }

  /// Reads a pipe that is ready, and gives the number of bytes; 0 at its end.
  std::size_t pass_block(source& from) {
    std::error_code ended;
    const std::size_t count = from.pipe.read_some(asio::buffer(block_), ended);
    if (count != 0) take(from.stream, {block_.data(), count});
    keep_ticking();
    return count;
  }

  /// Passes on only what is there now, since a process that a rank left may write for ever.
  void drain(source& from) {
    if (!from.pipe.is_open()) return;
    int waiting = 0;
    ::ioctl(from.pipe.native_handle(), FIONREAD, &waiting);
    while (waiting > 0) waiting -= static_cast<int>(pass_block(from));
    close(from);
  }

  void close(source& from) {
    from.pipe.close();
    take(from.stream, {});
    if (--open_sources_ == 0 && finishing_) linger_.cancel();
  }

  void keep_ticking() {
    const auto holds_bytes = [](const sink& each) { return each.lines.holds_bytes(); };
    if (ticking_ || std::ranges::none_of(sinks_, holds_bytes)) return;
    ticking_ = true;
    tick_.expires_after(line_merger::prompt_delay);
    tick_.async_wait([this](auto) {
      ticking_ = false;
      release_due();
      keep_ticking();
    });
  }

  void release_due() {
    for (sink& each : sinks_) each.lines.release_due(clock::now());
  }

  void write_report() {
    if (const auto lost = std::ranges::find_if(sinks_, &sink::lost_output); lost != sinks_.end()) {
      report_ += detail::text("mpiexec: cannot write the job's output: {}\n",
                              std::strerror(lost->failure));
    }
    if (report_.empty() || sinks_[0].framed) return;
    if (::isatty(STDOUT_FILENO) != 0) sinks_[0].lines.break_line();
    sinks_[1].lines.break_line();
    sinks_[1].write(report_);
  }

  asio::io_context events_{1};
  bool tees_ = false;
  bool merges_errors_;
  std::vector<detail::descriptor> files_;
  /// Standard output and standard error come first, and then the files.
  std::deque<sink> sinks_;
  std::vector<sink*> file_of_stream_;
  std::deque<source> sources_;
  int open_sources_ = 0;
  std::deque<host_source> hosts_;
  int open_hosts_ = 0;
  std::array<char, 65536> block_;
  asio::steady_timer tick_{events_};
  bool ticking_ = false;
  asio::steady_timer linger_{events_};
  bool finishing_ = false;
  bool drained_ = false;
  /// The report and `done_` are set before the handler that reads them is posted.
  std::string report_;
  std::function<void(bool)> done_;
  detail::library_thread thread_;
};

output_relay::output_relay(const job_request& job) : state_{std::make_unique<state>(job)} {}

output_relay::output_relay(const detail::descriptor& connection)
    : state_{std::make_unique<state>(connection.get())} {}

output_relay::~output_relay() = default;

std::set<std::string> output_relay::files_of(const job_request& job) {
  std::set<std::string> files;
  for (int stream = 0; stream < 2 * job.size(); ++stream) files.insert(file_of(job, stream));
  files.erase("");
  return files;
}

void output_relay::add(int rank, detail::descriptor output, detail::descriptor errors) {
  state_->add(rank, std::move(output), std::move(errors));
}

void output_relay::add_host(detail::descriptor connection) {
  state_->add_host(std::move(connection));
}

void output_relay::drop_host(std::size_t number) { state_->drop_host(number); }

void output_relay::start() { state_->start(); }

void output_relay::finish(std::chrono::milliseconds linger, std::string report,
                          std::function<void(bool)> done) {
  state_->finish(linger, std::move(report), std::move(done));
}

}  // namespace mpixx::launch
