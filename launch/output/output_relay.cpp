// Carries the ranks' standard output and standard error to ours.
#include "launch/output/output_relay.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <cerrno>
#include <cstring>
#include <deque>
#include <optional>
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

/// mpiexec's own standard output or standard error. Other processes share the stream, so its mode
/// is left as it is.
struct sink {
  sink(int stream, int ranks, bool labelled, std::optional<frame_kind> framed = {})
      : number{stream},
        framed{framed},
        lines{ranks, labelled, [this](std::string_view bytes) { write(bytes); }} {}
  sink(const sink&) = delete;
  sink& operator=(const sink&) = delete;

  /// No bytes mean the end of the rank's stream.
  void take(int rank, std::string_view bytes) {
    if (framed) return write(encode({*framed, rank, bytes}));
    if (bytes.empty()) return lines.end(rank, clock::now());
    lines.add(rank, bytes, clock::now());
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
  std::optional<frame_kind> framed;
  int failure = 0;
  line_merger lines;
};

struct source {
  int rank;
  sink* to;
  asio::posix::stream_descriptor pipe;
};

struct host_source {
  asio::posix::stream_descriptor connection;
  frame_reader frames;
};

}  // namespace

class output_relay::state {
 public:
  state(int ranks, bool labelled)
      : output_{STDOUT_FILENO, ranks, labelled},
        errors_{STDERR_FILENO, ranks, labelled},
        ranks_{ranks} {}
  explicit state(int connection)
      : output_{connection, 0, false, frame_kind::output},
        errors_{connection, 0, false, frame_kind::errors} {}
  state(const state&) = delete;
  state& operator=(const state&) = delete;
  ~state() {
    events_.stop();
    thread_.join();
  }

  void add(int rank, detail::descriptor output, detail::descriptor errors) {
    watch(sources_.emplace_back(source{rank, &output_, {events_, output.release()}}));
    watch(sources_.emplace_back(source{rank, &errors_, {events_, errors.release()}}));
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
  void end_if_done() {
    if (!drained_ || open_hosts_ != 0) return;
    release_due();
    write_report();
    done_(output_.lost_output() || errors_.lost_output());
  }

  void watch(host_source& from) {
    from.connection.async_wait(asio::posix::descriptor_base::wait_read, [this, &from](auto) {
      std::error_code ended;
      const std::size_t count = from.connection.read_some(asio::buffer(block_), ended);
      const bool sound = from.frames.add({block_.data(), count}, [this](const frame& each) {
        if (each.number < 0 || each.number >= ranks_) return;
        (each.kind == frame_kind::output ? output_ : errors_).take(each.number, each.bytes);
      });
      keep_ticking();
      if (!ended && sound && !output_.reader_has_gone()) return watch(from);
      from.connection.close();
      --open_hosts_;
      end_if_done();
    });
  }

  void watch(source& from) {
    from.pipe.async_wait(asio::posix::descriptor_base::wait_read, [this, &from](auto) {
      if (!from.pipe.is_open()) return;
      // Once our reader has gone, the rank gets SIGPIPE, as it would without us in between.
      if (pass_block(from) == 0 || from.to->reader_has_gone()) return close(from);
      watch(from);
    });
  }

  /// Reads a pipe that is ready, and gives the number of bytes; 0 at its end.
  std::size_t pass_block(source& from) {
    std::error_code ended;
    const std::size_t count = from.pipe.read_some(asio::buffer(block_), ended);
    if (count != 0) from.to->take(from.rank, {block_.data(), count});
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
    from.to->take(from.rank, {});
    if (--open_sources_ == 0 && finishing_) linger_.cancel();
  }

  void keep_ticking() {
    if (ticking_ || !(output_.lines.holds_bytes() || errors_.lines.holds_bytes())) return;
    ticking_ = true;
    tick_.expires_after(line_merger::prompt_delay);
    tick_.async_wait([this](auto) {
      ticking_ = false;
      release_due();
      keep_ticking();
    });
  }

  void release_due() {
    output_.lines.release_due(clock::now());
    errors_.lines.release_due(clock::now());
  }

  void write_report() {
    if (output_.lost_output()) {
      report_ += detail::text("mpiexec: cannot write the job's output: {}\n",
                              std::strerror(output_.failure));
    }
    if (report_.empty()) return;
    if (::isatty(STDOUT_FILENO) != 0) output_.lines.break_line();
    errors_.lines.break_line();
    errors_.write(report_);
  }

  asio::io_context events_{1};
  sink output_;
  sink errors_;
  std::deque<source> sources_;
  int open_sources_ = 0;
  int ranks_ = 0;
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

output_relay::output_relay(int ranks, bool labelled)
    : state_{std::make_unique<state>(ranks, labelled)} {}

output_relay::output_relay(const detail::descriptor& connection)
    : state_{std::make_unique<state>(connection.get())} {}

output_relay::~output_relay() = default;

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
