// The PMI-1 client. It sends one request at a time, which is all that other launchers accept.
#include "mpixx/boot/pmi_job.hpp"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "mpixx/base/fail.hpp"
#include "mpixx/boot/channel.hpp"
#include "mpixx/boot/complaints.hpp"
#include "mpixx/boot/name_table.hpp"
#include "mpixx/boot/process_mapping.hpp"
#include "mpixx/boot/protocol.hpp"

namespace mpixx::detail {
namespace {

/// Some launchers read lines of 1024 bytes, which must also hold the job's name and the key.
constexpr int longest_part = 640;

class pmi_job final : public job {
 public:
  pmi_job(int socket, int rank, int size) : socket_{socket} {
    rank_ = rank;
    size_ = size;
    greeting_ = require("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init");
    const pmi_message limits = learn("vallen_max", "cmd=get_maxes", "maxes");
    // Both limits count a terminating zero.
    longest_key_ = std::max(limits.number("keylen_max"), 1) - 1;
    part_length_ = std::clamp(limits.number("vallen_max"), 2, longest_part) - 1;
    name_ = learn("kvsname", "cmd=get_my_kvsname", "my_kvsname").at("kvsname");
    mapping_ = process_mapping();
    // A launcher may be unable to express its layout. Sharing nothing is slower, but right.
    local_ranks_ = mapping_.empty() ? std::vector{rank} : ranks_beside(rank, size, mapping_);
    is_heard_ = greeting_.find("monitor").has_value();
    if (is_heard_) report_crashes(socket);
  }

  int program_number() override {
    return learn("appnum", "cmd=get_appnum", "appnum").number("appnum");
  }

  void publish(std::string_view key, std::string_view bytes) override {
    const std::string digits = to_digits(bytes);
    for (std::size_t part = 0; part * part_length_ < digits.size(); ++part) {
      require(text("cmd=put kvsname={} key={} value={}", name_, full_key(rank_, key, part),
                   digits.substr(part * part_length_, part_length_)),
              "put_result");
    }
  }

  std::string look_up(int rank, std::string_view key) override {
    std::string digits;
    for (std::size_t part = 0; !digits.ends_with(end_of_digits); ++part) {
      const pmi_message reply = get(full_key(rank, key, part));
      if (!reply.succeeded()) fail(errc::other, "rank {} has not published {:?}", rank, key);
      digits += reply.at("value");
    }
    return from_digits(digits);
  }

  void barrier() override { require("cmd=barrier_in", "barrier_out"); }

  pmi_message ask_of_names(const pmi_message& request) override {
    return exchange(request.line(), name_table::answer_to(request));
  }

  bool tell(const std::string& line) override {
    return is_heard_ && !in_forked_child() && send(line);
  }

  bool is_inquired() override {
    const std::unique_lock held{one_at_a_time_, std::try_to_lock};
    if (!held || !is_heard_) return false;
    if (await_socket(socket_.number(), POLLIN, {}) && !in_forked_child())
      static_cast<void>(receive());
    return std::exchange(inquired_, false);
  }

 private:
  std::vector<int> find_machines() override {
    if (!mapping_.empty()) return machines_in(mapping_, size_);
    std::vector<int> apart(size_);
    std::iota(apart.begin(), apart.end(), 0);
    return apart;
  }

  void report_leaving() override {
    is_heard_ = false;
    require("cmd=finalize", "finalize_ack");
  }

  void request_abort(int status) override {
    if (!send(text("cmd=abort exitcode={}", status))) return;
    // An exit that overtook the request would be reported as a crash. The launcher answers by
    // killing us or by hanging up.
    await_socket(socket_.number(), POLLRDHUP, deadline::clock::now() + std::chrono::seconds{1});
  }

  /// A message that holds `field`. Our mpiexec puts such facts in its greeting, so that joining
  /// takes one round trip; other launchers are asked.
  pmi_message learn(std::string_view field, const std::string& request, std::string_view answer) {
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

  pmi_message get(std::string_view key) {
    return exchange(text("cmd=get kvsname={} key={}", name_, key), "get_result");
  }

  pmi_message require(const std::string& request, std::string_view answer) {
    pmi_message reply = exchange(request, answer);
    if (!reply.succeeded()) {
      fail(errc::other, "the launcher refused {:.100?} with {:.200?}", request, reply.line());
    }
    return reply;
  }

  bool send(const std::string& line) {
    const std::scoped_lock held{sending_};
    return socket_.send(line);
  }

  /// Takes out an inquiry, which may come before, after or without a reply.
  pmi_message receive() {
    std::string lines = socket_.receive().line();
    const std::size_t start = lines.starts_with(inquiry_line) ? 0 : lines.find('\n');
    if (start != std::string::npos) {
      lines.erase(start, inquiry_line.size() + 1);
      inquired_ = true;
    }
    return pmi_message{std::move(lines)};
  }

  pmi_message exchange(const std::string& request, std::string_view answer) {
    const std::scoped_lock held{one_at_a_time_};
    if (!send(request)) fail_system("write to the launcher");
    pmi_message reply = receive();
    if (reply.line().empty()) reply = receive();
    if (reply.find("cmd") != answer) {
      fail(errc::other, "the launcher answered {:.100?} with {:.200?}", request, reply.line());
    }
    return reply;
  }

  pmi_socket socket_;
  std::mutex one_at_a_time_;
  std::mutex sending_;
  std::atomic<bool> is_heard_ = false;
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

}  // namespace mpixx::detail
