// Reads, sends and receives PMI-1 lines, and names jobs.
#include "mpixx/boot/protocol.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>

#include "mpixx/base/fail.hpp"

namespace mpixx::detail {

std::optional<std::string_view> pmi_message::find(std::string_view field) const {
  for (std::string_view rest = line_; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    if (word.starts_with(field) && word.substr(field.size()).starts_with('=')) {
      return word.substr(field.size() + 1);
    }
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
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
  const std::string_view digits = at(field);
  std::uint64_t value = 0;
  if (std::from_chars(digits.begin(), digits.end(), value).ec == std::errc{}) return value;
  fail(errc::other, "in the PMI message {:.200?}, {} is not a number", line_, field);
}

std::optional<int> parse_integer(std::string_view digits) {
  int value = 0;
  const auto [rest, problem] = std::from_chars(digits.begin(), digits.end(), value);
  if (problem != std::errc{} || rest != digits.end()) return std::nullopt;
  return value;
}

/// Whether the call that just failed may be made again, once the socket is ready for it.
bool pmi_socket::may_retry(short readiness) const {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd wanted{.fd = number_, .events = readiness, .revents = 0};
  ::poll(&wanted, 1, -1);
  return true;
}

bool pmi_socket::send(std::string line) const {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(number_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && !may_retry(POLLOUT)) return false;
    if (sent > 0) rest.remove_prefix(sent);
  }
  return true;
}

pmi_message pmi_socket::receive() const {
  std::string line;
  std::array<char, 1024> block{};
  while (!line.ends_with('\n')) {
    const ssize_t count = ::recv(number_, block.data(), block.size(), 0);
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

std::string to_digits(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += text("{:02x}", static_cast<unsigned char>(byte));
  return digits + end_of_digits;
}

std::string from_digits(std::string_view digits) {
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

std::string random_digits(std::size_t bytes) {
  std::string random(bytes, '\0');
  if (::getentropy(random.data(), bytes) != 0) fail_system("draw random bytes");
  return to_digits(random).substr(0, 2 * bytes);
}

// Process ids repeat between containers and between machines.
std::string fresh_job_name() { return text("mpixx-{}-{}", ::getpid(), random_digits(8)); }

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace mpixx::detail
