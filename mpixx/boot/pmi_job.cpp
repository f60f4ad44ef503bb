// The PMI-1 client. It sends one request at a time, which is all that other launchers accept.
#include "mpixx/boot/pmi_job.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <vector>

#include "mpixx/base/fail.hpp"
#include "mpixx/boot/process_mapping.hpp"
#include "mpixx/boot/protocol.hpp"

namespace mpixx::detail {
namespace {

/// Ends a published value. It also keeps an empty one from being empty, which Hydra refuses.
constexpr char end_mark = '.';
/// Some launchers read lines of 1024 bytes, which must also hold the job's name and the key.
constexpr int longest_part = 640;

std::string encode(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += text("{:02x}", static_cast<unsigned char>(byte));
  return digits + end_mark;
}

std::string decode(std::string_view digits) {
  std::string bytes;
  for (; digits.size() > 1; digits.remove_prefix(2)) {
    unsigned char byte = 0;
    const char* end = digits.begin() + 2;
    if (std::from_chars(digits.begin(), end, byte, 16).ptr != end) {
      fail(errc::other, "the launcher returned {:.40?}, which no mpixx rank published", digits);
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

bool succeeded(const pmi_message& reply) { return reply.find("rc").value_or("0") == "0"; }

class pmi_job final : public job {
 public:
  pmi_job(int socket, int rank, int size) : socket_{socket}, rank_{rank}, size_{size} {
    greeting_ = require("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init");
    const pmi_message limits = learn("vallen_max", "cmd=get_maxes", "maxes");
    // Both limits count a terminating zero.
    longest_key_ = std::max(limits.number("keylen_max"), 1) - 1;
    part_length_ = std::clamp(limits.number("vallen_max"), 2, longest_part) - 1;
    name_ = learn("kvsname", "cmd=get_my_kvsname", "my_kvsname").at("kvsname");
    const std::string mapping = process_mapping();
    // A launcher may be unable to express its layout. Sharing nothing is slower, but right.
    local_ranks_ = mapping.empty() ? std::vector{rank} : ranks_beside(rank, size, mapping);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::span<const int> local_ranks() const override { return local_ranks_; }
  int program_number() override {
    return learn("appnum", "cmd=get_appnum", "appnum").number("appnum");
  }

  void publish(std::string_view key, std::string_view bytes) override {
    const std::string digits = encode(bytes);
    for (std::size_t part = 0; part * part_length_ < digits.size(); ++part) {
      require(text("cmd=put kvsname={} key={} value={}", name_, full_key(rank_, key, part),
                   digits.substr(part * part_length_, part_length_)),
              "put_result");
    }
  }

  std::string look_up(int rank, std::string_view key) override {
    std::string digits;
    for (std::size_t part = 0; !digits.ends_with(end_mark); ++part) {
      const pmi_message reply = get(full_key(rank, key, part));
      if (!succeeded(reply)) fail(errc::other, "rank {} has not published {:?}", rank, key);
      digits += reply.at("value");
    }
    return decode(digits);
  }

  void barrier() override { require("cmd=barrier_in", "barrier_out"); }

  void leave() override {
    if (!in_forked_child()) require("cmd=finalize", "finalize_ack");
  }

  [[noreturn]] void abort(int status) override {
    std::fflush(stdout);
    if (!in_forked_child() && send(text("cmd=abort exitcode={}\n", status))) {
      // An exit that overtook the request would be reported as a crash. The launcher answers by
      // killing us or by hanging up.
      pollfd hang_up{.fd = socket_, .events = POLLRDHUP, .revents = 0};
      ::poll(&hang_up, 1, 1000);
    }
    ::_exit(exit_status_of(status));
  }

 private:
  /// A child that was forked without exec shares the socket, but must not speak for the rank.
  [[nodiscard]] bool in_forked_child() const { return ::getpid() != process_; }

  /// A message that holds `field`. Our mpiexec puts such facts in its greeting, so that joining
  /// takes one round trip; other launchers are asked.
  pmi_message learn(std::string_view field, const std::string& request, std::string_view answer) {
    return greeting_.find(field) ? greeting_ : require(request, answer);
  }

  std::string process_mapping() {
    if (const auto mapping = greeting_.find("mapping")) return std::string{*mapping};
    const pmi_message reply = get("PMI_process_mapping");
    return std::string{succeeded(reply) ? reply.find("value").value_or("") : ""};
  }

  [[nodiscard]] std::string full_key(int rank, std::string_view key, std::size_t part) const {
    std::string full = text("{}-{}-{}", rank, key, part);
    if (full.size() > longest_key_ || key.find_first_of(" =\n\\") != std::string_view::npos) {
      fail(errc::intern, "{:?} is no PMI key: those are single words of at most {} characters",
           full, longest_key_);
    }
    return full;
  }

  pmi_message get(std::string_view key) {
    return exchange(text("cmd=get kvsname={} key={}", name_, key), "get_result");
  }

  pmi_message require(const std::string& request, std::string_view answer) {
    pmi_message reply = exchange(request, answer);
    if (!succeeded(reply)) {
      fail(errc::other, "the launcher refused {:.100?} with {:.200?}", request, reply.line());
    }
    return reply;
  }

  pmi_message exchange(const std::string& request, std::string_view answer) {
    if (!send(request + '\n')) fail_system("write to the launcher");
    pmi_message reply = receive();
    if (reply.find("cmd") != answer) {
      fail(errc::other, "the launcher answered {:.100?} with {:.200?}", request, reply.line());
    }
    return reply;
  }

  /// Whether the call that just failed may be made again, once the socket is ready for it.
  [[nodiscard]] bool may_retry(short readiness) const {
    if (errno != EAGAIN) return errno == EINTR;
    pollfd wanted{.fd = socket_, .events = readiness, .revents = 0};
    ::poll(&wanted, 1, -1);
    return true;
  }

  [[nodiscard]] bool send(std::string_view line) const {
    while (!line.empty()) {
      const ssize_t sent = ::send(socket_, line.data(), line.size(), MSG_NOSIGNAL);
      if (sent < 0 && !may_retry(POLLOUT)) return false;
      if (sent > 0) line.remove_prefix(sent);
    }
    return true;
  }

  [[nodiscard]] pmi_message receive() const {
    std::string line;
    std::array<char, 1024> block{};
    while (!line.ends_with('\n')) {
      const ssize_t count = ::recv(socket_, block.data(), block.size(), 0);
      if (count < 0 && !may_retry(POLLIN)) fail_system("read from the launcher");
      if (count == 0) fail(errc::proc_aborted, "the launcher has closed its connection");
      if (count > 0) line.append(block.data(), count);
      if (line.size() > longest_pmi_line) {
        fail(errc::other, "the launcher sent a line of over {} bytes", longest_pmi_line);
      }
    }
    line.pop_back();
    return pmi_message{std::move(line)};
  }

  int socket_;
  int rank_;
  int size_;
  pid_t process_ = ::getpid();
  pmi_message greeting_;
  std::size_t longest_key_ = 0;
  std::size_t part_length_ = 0;
  std::string name_;
  std::vector<int> local_ranks_;
};

}  // namespace

std::unique_ptr<job> join_through_pmi(int socket, int rank, int size) {
  return std::make_unique<pmi_job>(socket, rank, size);
}

}  // namespace mpixx::detail
