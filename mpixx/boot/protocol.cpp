// Reads PMI-1 lines and names jobs.
#include "mpixx/boot/protocol.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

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

std::optional<int> parse_integer(std::string_view digits) {
  int value = 0;
  const auto [rest, problem] = std::from_chars(digits.begin(), digits.end(), value);
  if (problem != std::errc{} || rest != digits.end()) return std::nullopt;
  return value;
}

std::string fresh_job_name() {
  // Process ids repeat between containers and between machines.
  std::uint64_t random = 0;
  if (::getentropy(&random, sizeof random) != 0) fail_system("draw a random name for the job");
  return text("mpixx-{}-{:016x}", ::getpid(), random);
}

}  // namespace mpixx::detail
