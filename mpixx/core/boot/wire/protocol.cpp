// Reads, sends and receives PMI-1 lines, and names jobs.
#include "mpixx/core/boot/wire/protocol.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::detail {

std::optional<std::string_view> pmi_message::find(std::string_view field) const {
  for (const std::string_view word : parts_of(line_, ' ')) {
    if (word.starts_with(field) && word.substr(field.size()).starts_with('=')) {
      return word.substr(field.size() + 1);
    }
  }
  return std::nullopt;
}

std::string_view pmi_message::at(std::string_view field) const {
  if (const auto value = find(field)) return *value;
  fail(errc::other, "the PMI message {:.200?} lacks the field {}", line_, field);
}

int pmi_message::number(std::string_view field) const {
  if (const auto value = parse_integer(at(field))) return *value;
  fail(errc::other, "in the PMI message {:.200?}, {} is not a number", line_, field);
}

std::uint64_t pmi_message::large_number(std::string_view field) const {
  if (const auto value = parse_integer<std::uint64_t>(at(field))) return *value;
  fail(errc::other, "in the PMI message {:.200?}, {} is not a number", line_, field);
}

bool pmi_socket::send(const std::string& line) const {
  return exchange_bytes(number_, line + '\n', 0).has_value();
}

pmi_message pmi_socket::receive(descriptor* attached) const {
  std::string line;
  std::array<char, 1024> block{};
  while (!line.ends_with('\n')) {
    const ssize_t count = receive_with(number_, block, {attached, attached != nullptr ? 1U : 0U});
    if (count < 0 && errno != EAGAIN) fail_system("read from the launcher");
    if (count < 0) await_socket(number_, POLLIN);
    if (count == 0) fail(errc::proc_aborted, "the launcher has closed its connection");
    if (count > 0) line.append(block.data(), count);
    if (line.size() > longest_pmi_line) {
      fail(errc::other, "the launcher sent a line of over {} bytes", longest_pmi_line);
    }
  }
  line.pop_back();
  return pmi_message{std::move(line)};
}

// Process ids repeat between containers and between machines.
std::string fresh_job_name() { return text("mpixx-{}-{}", ::getpid(), random_hex(8)); }

}  // namespace mpixx::detail
