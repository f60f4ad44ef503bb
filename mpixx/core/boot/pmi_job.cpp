// The PMI-1 client. It sends one request at a time, which is all that other launchers accept. Our
// mpiexec also knows the requests that launch/starting/pmi_server.hpp lists.
#include "mpixx/core/boot/pmi_job.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/base/system/mapping.hpp"
#include "mpixx/core/boot/complaints.hpp"
#include "mpixx/core/boot/job_news.hpp"
#include "mpixx/core/boot/wire/channel.hpp"
#include "mpixx/core/boot/wire/name_table.hpp"
#include "mpixx/core/boot/wire/notice_log.hpp"
#include "mpixx/core/boot/wire/process_mapping.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"
#include "mpixx/core/boot/wire/value_table.hpp"

namespace mpixx::detail {
namespace {

/// Some launchers read lines of 1024 bytes, which must also hold the job's name and the key.
constexpr int longest_part = 640;

/// Names the network namespace that a socket was made in. Before Linux 5.14 it is always 0.
std::uint64_t network_of(int socket) noexcept {
  constexpr int netns_cookie = 71;  // SO_NETNS_COOKIE, which the headers of older kernels lack.
  std::uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  ::getsockopt(socket, SOL_SOCKET, netns_cookie, &cookie, &size);
  return cookie;
}

/// Gives an empty mapping if the file cannot be mapped.
mapping map_to_read(const descriptor& file) noexcept {
  struct stat status{};
  ::fstat(file.get(), &status);
  const auto size = static_cast<std::size_t>(status.st_size);
  void* const first = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  return first != MAP_FAILED ? mapping{{static_cast<std::byte*>(first), size}} : mapping{};
}

class pmi_job final : public job {
 public:
  pmi_job(int socket, int rank, int size) : socket_{socket} {
    rank_ = rank;
    size_ = size;
    greeting_ = require("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init");
    const pmi_message limits = from_greeting_or_request("vallen_max", "cmd=get_maxes", "maxes");
    // Both limits count a terminating zero.
    longest_key_ = std::max(limits.number("keylen_max"), 1) - 1;
    part_length_ = std::clamp(limits.number("vallen_max"), 2, longest_part) - 1;
    name_ = from_greeting_or_request("kvsname", "cmd=get_my_kvsname", "my_kvsname").at("kvsname");
    mapping_ = process_mapping();
    // A launcher may be unable to express its layout. Sharing nothing is slower, but right.
    local_ranks_ = mapping_.empty() ? std::vector{rank} : ranks_beside(rank, size, mapping_);
    launcher_listens_ = is_mpixx_launcher_ = greeting_.find("run").has_value();
    if (!is_mpixx_launcher_) return;
    report_crashes(socket);
    // A wrapper may have changed the variable. The jobs that this process spawns read it too.
    const bool is_told_to_survive = greeting_.find("survive").has_value();
    if (std::exchange(survives_, is_told_to_survive) != is_told_to_survive) {
      ::setenv("MPIXX_SURVIVE", survives_ ? "1" : "0", 1);
    }
    if (survives_) ask_for_notices();
  }

  [[nodiscard]] bool is_under_our_launcher() const noexcept { return is_mpixx_launcher_; }
  [[nodiscard]] pid_t launcher_process() const override {
    return other_end_of(socket_.number()).pid;
  }
  [[nodiscard]] bool has_own_network() const override {
    return network_of(socket_.number()) !=
           network_of(make_socket_pair("make a socket").first.get());
  }
  descriptor take_machine_memory() override { return std::move(machine_memory_); }

  int program_number() override {
    return from_greeting_or_request("appnum", "cmd=get_appnum", "appnum").number("appnum");
  }

  void publish(std::string_view key, std::string_view bytes) override {
    has_published_ = true;
    const std::string digits = to_hex(bytes);
    for (std::size_t part = 0; part * part_length_ < digits.size(); ++part) {
      require(text("cmd=put kvsname={} key={} value={}", name_, full_key(rank_, key, part),
                   digits.substr(part * part_length_, part_length_)),
              "put_result");
    }
    const std::scoped_lock held{request_mutex_};
    add_to_entry(own_entry_, key, bytes);
  }

  std::optional<std::string> look_up(int rank, std::string_view key) override {
    if (auto known = find_in_own_table(rank, key)) return known;
    if (!is_mpixx_launcher_ && !has_slow_answer()) return std::nullopt;
    std::string digits;
    for (std::size_t part = 0; !digits.ends_with(end_of_hex); ++part) {
      const pmi_message reply = get(full_key(rank, key, part), rank);
      if (!reply.succeeded() && is_mpixx_launcher_ && (survives_ || !reply.find("exited"))) {
        return std::nullopt;
      }
      if (!reply.succeeded()) {
        fail(errc::other, "rank {} cannot be reached: it has exited without using MPI", rank);
      }
      digits += reply.at("value");
    }
    return from_hex(digits);
  }

  // Other launchers spread what was published only in a barrier, which is therefore entered now.
  // Either all ranks of a job have published by now, or none has.
  void announce_ready() override {
    const bool has_entry = !own_entry_.empty() && own_entry_.size() < longest_pmi_line / 2 - 32;
    if (is_mpixx_launcher_) {
      return send_or_fail(has_entry ? "cmd=ready entry=" + to_hex(own_entry_) : "cmd=ready");
    }
    if (has_published_) enter_first_barrier();
  }

  void await_all_ready() override {
    if (is_mpixx_launcher_) {
      begin_slow_request("cmd=await_ready", "all_ready");
    } else {
      enter_first_barrier();
    }
    await_slow_answer();
  }

  void barrier() override {
    begin_slow_request("cmd=barrier_in", "barrier_out");
    await_slow_answer();
  }

  void watch_departures(const departure_handler& handler) override {
    if (!notice_file_) return;
    notices_.emplace(std::move(notice_file_), rank_, as_departures(handler, id())).catch_up();
    notices_->start();
  }

  void pause() override {
    if (!is_mpixx_launcher_ || in_forked_child()) return;
    require("cmd=finalize may_rejoin=1", "finalize_ack");
  }

  std::optional<exit_verdict> await_exit_of_all() override {
    if (!is_mpixx_launcher_) return std::nullopt;
    begin_slow_request("cmd=await_exit", "may_exit");
    return await_slow_answer().number("world") != 0 ? exit_verdict::world_must_close
                                                    : exit_verdict::all_are_exiting;
  }

  pmi_message request_name_service(const pmi_message& request) override {
    return exchange(request.line(), name_table::answer_to(request));
  }

  bool tell(const std::string& line) override {
    return launcher_listens_ && !in_forked_child() && send(line);
  }

  std::optional<pmi_message> ask(const std::string& line, std::string_view answer) override {
    return is_mpixx_launcher_ ? std::optional{exchange(line, answer)} : std::nullopt;
  }

  bool is_inquired() override {
    const std::unique_lock held{request_mutex_, std::try_to_lock};
    if (!held || !launcher_listens_) return false;
    if (!in_forked_child()) receive_pending();
    // The answer must take account of every failure that the launcher knew of when it asked.
    if (inquired_ && notices_) notices_->catch_up();
    return std::exchange(inquired_, false);
  }

 private:
  /// A launcher sees its own children end. A process behind a wrapper sends it a pidfd, which Linux
  /// has since 5.3.
  void ask_for_notices() {
    constexpr long pidfd_open = 434;  // The headers of older kernels lack SYS_pidfd_open.
    const pid_t launcher = launcher_process();
    const bool is_wrapped = launcher == 0 || ::getppid() != launcher;
    const descriptor own{is_wrapped ? static_cast<int>(::syscall(pidfd_open, ::getpid(), 0)) : -1};
    const int number = own.get();
    const std::string request = "cmd=get_notices";
    if (!own || send_with(socket_.number(), request + '\n', {&number, 1}) < 0)
      send_or_fail(request);
    static_cast<void>(socket_.receive(&notice_file_));
    if (!notice_file_) fail(errc::other, "mpiexec could not pass on its log of failures");
  }

  std::vector<int> find_machines() override {
    if (!mapping_.empty()) return machines_in(mapping_, size_);
    std::vector<int> apart(size_);
    std::iota(apart.begin(), apart.end(), 0);
    return apart;
  }

  std::optional<std::string> find_in_own_table(int rank, std::string_view key) {
    const std::scoped_lock held{request_mutex_};
    const auto found =
        find_in_table({reinterpret_cast<const char*>(table_.data()), table_.size()}, rank, key);
    return found ? std::optional{std::string{*found}} : std::nullopt;
  }

  void report_leaving() override {
    launcher_listens_ = false;
    if (notices_) notices_->stop();
    // Hydra ends the job if a barrier completes after one of its ranks has left.
    if (!is_mpixx_launcher_) await_slow_answer();
    const std::scoped_lock held{request_mutex_};
    exchange_now("cmd=finalize", "finalize_ack");
    has_hung_up_ = !is_mpixx_launcher_;
  }

  void enter_first_barrier() {
    if (std::exchange(entered_first_barrier_, true)) return;
    begin_slow_request("cmd=barrier_in", "barrier_out");
  }

  void report_rejoining() override {
    if (is_mpixx_launcher_) send_or_fail("cmd=rejoin");
    launcher_listens_ = is_mpixx_launcher_;
    if (notices_) notices_->start();
  }

  void request_abort(int status) override {
    if (!send(text("cmd=abort exitcode={}", status))) return;
    // An exit that overtook the request would be reported as a crash. The launcher answers by
    // killing us or by hanging up.
    await_socket(socket_.number(), POLLRDHUP, deadline::clock::now() + std::chrono::seconds{1});
  }

  /// Gives a message that holds `field`. Our mpiexec puts such facts in its greeting, so that
  /// joining takes one round trip; other launchers are asked.
  pmi_message from_greeting_or_request(std::string_view field, const std::string& request,
                                       std::string_view answer) {
    return greeting_.find(field) ? greeting_ : require(request, answer);
  }

  std::string process_mapping() {
    if (const auto mapping = greeting_.find("mapping")) return std::string{*mapping};
    const pmi_message reply = get("PMI_process_mapping");
    return std::string{reply.succeeded() ? reply.find("value").value_or("") : ""};
  }

  [[nodiscard]] std::string full_key(int rank, std::string_view key, std::size_t part) const {
    std::string full = text("{}-{}-{}", rank, key, part);
    if (full.size() > longest_key_ || key.find_first_of(" =\n\\") != std::string_view::npos) {
      fail(errc::intern, "{:?} is no PMI key: those are single words of at most {} characters",
           full, longest_key_);
    }
    return full;
  }

  pmi_message get(std::string_view key, int owner = -1) {
    return exchange(text("cmd=get kvsname={} key={}{}", name_, key,
                         is_mpixx_launcher_ && owner >= 0 ? text(" of={}", owner) : ""),
                    "get_result");
  }

  pmi_message require(const std::string& request, std::string_view answer) {
    pmi_message reply = exchange(request, answer);
    if (!reply.succeeded()) {
      fail(errc::other, "the launcher refused {:.100?} with {:.200?}", request, reply.line());
    }
    return reply;
  }

  bool send(const std::string& line) {
    const std::scoped_lock held{send_mutex_};
    return socket_.send(line);
  }

  void send_or_fail(const std::string& line) {
    if (has_hung_up_) {
      fail(errc::other,
           "this needs the launcher, which has hung up since MPI_Finalize\n"
           "  open a session before that call, or use the mpiexec of mpixx");
    }
    if (!send(line)) fail_system("write to the launcher");
  }

  /// Reads the next lines, and gives the reply among them, if any. An inquiry, and the answer to a
  /// slow request, may come at any time. The caller holds `request_mutex_`, as it does for
  /// `receive_pending` and `exchange_now`.
  std::optional<pmi_message> receive() {
    std::optional<pmi_message> reply;
    descriptor attached;
    // The greeting brings the machine's memory, and a later line the table of published values. A
    // program that holds every descriptor by then does without the table.
    const bool has_room = !is_mpixx_launcher_ || has_spare_descriptors(1);
    const pmi_message lines = socket_.receive(has_room ? &attached : nullptr);
    if (attached && is_mpixx_launcher_) {
      table_ = map_to_read(attached);
    } else if (attached) {
      machine_memory_ = std::move(attached);
    }
    for (const std::string_view each : parts_of(lines.line(), '\n')) {
      pmi_message line{std::string{each}};
      if (each == inquiry_line) {
        inquired_ = true;
      } else if (!slow_answer_due_.empty() && line.find("cmd") == slow_answer_due_) {
        slow_answer_due_ = {};
        slow_answer_ = std::move(line);
      } else {
        reply = std::move(line);
      }
    }
    return reply;
  }

  void receive_pending() {
    if (!await_socket(socket_.number(), POLLIN, {})) return;
    if (const auto stray = receive()) {
      fail(errc::other, "the launcher sent {:.200?} out of turn", stray->line());
    }
  }

  pmi_message exchange_now(const std::string& request, std::string_view answer) {
    send_or_fail(request);
    std::optional<pmi_message> reply;
    while (!reply) reply = receive();
    if (reply->find("cmd") != answer) {
      fail(errc::other, "the launcher answered {:.100?} with {:.200?}", request, reply->line());
    }
    return std::move(*reply);
  }

  pmi_message exchange(const std::string& request, std::string_view answer) {
    if (!is_mpixx_launcher_) await_slow_answer();
    const std::scoped_lock held{request_mutex_};
    return exchange_now(request, answer);
  }

  /// A slow request is one whose answer depends on other ranks. One is open at a time.
  void begin_slow_request(const std::string& request, std::string_view answer) {
    await_slow_answer();
    const std::scoped_lock held{request_mutex_};
    send_or_fail(request);
    slow_answer_due_ = answer;
  }

  bool has_slow_answer() {
    const std::scoped_lock held{request_mutex_};
    if (!slow_answer_due_.empty()) receive_pending();
    return slow_answer_due_.empty();
  }

  /// Other threads go on using the connection, and one of them may be the one to read the answer.
  const pmi_message& await_slow_answer() {
    while (!has_slow_answer()) {
      await_socket(socket_.number(), POLLIN,
                   deadline::clock::now() + std::chrono::milliseconds{50});
    }
    return slow_answer_;
  }

  pmi_socket socket_;
  std::mutex request_mutex_;
  std::mutex send_mutex_;
  bool is_mpixx_launcher_ = false;
  bool has_published_ = false;
  bool entered_first_barrier_ = false;
  std::atomic<bool> launcher_listens_ = false;
  std::atomic<bool> has_hung_up_ = false;
  std::string_view slow_answer_due_;
  pmi_message slow_answer_;
  descriptor machine_memory_;
  descriptor notice_file_;
  std::optional<notice_reader> notices_;
  std::string own_entry_;
  mapping table_;
  bool inquired_ = false;
  pmi_message greeting_;
  std::size_t longest_key_ = 0;
  std::size_t part_length_ = 0;
  std::string mapping_;
};

}  // namespace

std::unique_ptr<job> join_through_pmi(int socket, int rank, int size) {
  return std::make_unique<pmi_job>(socket, rank, size);
}

bool is_under_our_launcher(const job& client) noexcept {
  return static_cast<const pmi_job&>(client).is_under_our_launcher();
}

}  // namespace mpixx::detail
