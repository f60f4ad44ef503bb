// Reads lists of hosts.
#include "launch/options/host_list.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using detail::text;
using std::string_view;

constexpr std::size_t longest_file = 16 << 20;
constexpr std::size_t longest_name = 300;
constexpr auto nowhere = string_view::npos;

/// Splits a text into parts that are not empty. What stands in square brackets stays together.
std::vector<string_view> split(string_view whole, string_view separators) {
  std::vector<string_view> parts;
  bool inside = false;
  for (std::size_t first = 0, at = 0; at <= whole.size(); ++at) {
    if (at == whole.size() || (!inside && separators.find(whole[at]) != nowhere)) {
      if (at != first) parts.push_back(whole.substr(first, at - first));
      first = at + 1;
    } else if (whole[at] == '[' || whole[at] == ']') {
      inside = whole[at] == '[';
    }
  }
  return parts;
}

int slot_count(string_view digits) {
  const int count = detail::parse_integer(digits).value_or(0);
  if (count < 1 || count > most_ranks) {
    fail(errc::arg, "{:.40?} is no number of slots from 1 to {}", digits, most_ranks);
  }
  return count;
}

/// Refuses a name that ssh could take for something else, such as an option.
void check_name(string_view name) {
  const auto plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || string_view{"-._@"}.find(each) != nowhere;
  };
  const string_view host = name.substr(name.rfind('@') + 1);
  if (host.empty() || name.starts_with('-') || host.starts_with('-') ||
      !std::ranges::all_of(name, plain)) {
    fail(errc::arg, "{:.80?} is no host name or IPv4 address", name);
  }
}

void add_each(host_list& hosts, const host_entry& pattern) {
  const std::string& name = pattern.name;
  if (name.size() > longest_name) fail(errc::arg, "the host name {:.40?}... is too long", name);
  const std::size_t open = name.find('[');
  const std::size_t close = name.find(']', open);
  if (close == nowhere || close == open + 1) {
    check_name(name);
    if (hosts.size() == most_ranks) fail(errc::arg, "there are over {} hosts", most_ranks);
    return hosts.push_back(pattern);
  }
  const std::size_t before = hosts.size();
  for (const string_view range : split(string_view{name}.substr(open + 1, close - open - 1), ",")) {
    const string_view digits = range.substr(0, range.find('-'));
    const int first = detail::parse_integer(digits).value_or(-1);
    const int last = detail::parse_integer(range.substr(range.find('-') + 1)).value_or(-1);
    if (first < 0 || last < first) fail(errc::arg, "{:.40?} is no range such as 01-16", range);
    for (long number = first; number <= last; ++number) {
      add_each(hosts, {text("{}{:0{}}{}", name.substr(0, open), number, digits.size(),
                            name.substr(close + 1)),
                       pattern.slots, pattern.most});
    }
  }
  if (hosts.size() == before) check_name(name);
}

/// Reads `HOST[:SLOTS]`, and then any `KEY=VALUE` as Open MPI and MPICH have them.
void add_entry(host_list& hosts, string_view entry) {
  const std::vector<string_view> words = split(entry, " \t=");
  if (words.empty()) return;
  const std::size_t colon = words[0].find(':');
  if (colon != words[0].rfind(':')) {
    fail(errc::arg, "{:.80?} is neither HOST nor HOST:COUNT; IPv6 is not supported", words[0]);
  }
  host_entry host{.name = std::string{words[0].substr(0, colon)},
                  .slots = colon == nowhere ? 0 : slot_count(words[0].substr(colon + 1))};
  for (std::size_t each = 1; each < words.size(); each += 2) {
    const string_view key = words[each];
    const string_view value = each + 1 < words.size() ? words[each + 1] : "";
    if (key == "slots" || key == "cpu" || key == "count") {
      host.slots = slot_count(value);
    } else if (key == "max_slots" || key == "max-slots") {
      host.most = slot_count(value);
    } else if (key == "user" || key == "username") {
      host.name = text("{}@{}", value, host.name);
    } else if (key != "ifhn" && key != "binding") {
      fail(errc::arg, "{:.40?} is not understood; write HOST:COUNT or HOST slots=COUNT", key);
    }
  }
  if (host.slots == 0) host.slots = host.most == most_ranks ? 1 : host.most;
  add_each(hosts, host);
}

}  // namespace

void add_hosts(host_list& hosts, string_view list) {
  const std::size_t before = hosts.size();
  for (const string_view entry : split(list, ", \t\r\n")) add_entry(hosts, entry);
  if (hosts.size() == before) fail(errc::arg, "the list of hosts is empty");
}

void add_host_lines(host_list& hosts, string_view lines, string_view origin) {
  const std::size_t before = hosts.size();
  if (lines.starts_with("\xEF\xBB\xBF")) lines.remove_prefix(3);
  if (lines.find('\0') != nowhere) fail(errc::arg, "{} is not text in ASCII or UTF-8", origin);
  for (int number = 1; !lines.empty(); ++number) {
    const string_view line = lines.substr(0, lines.find_first_of("\r\n"));
    lines.remove_prefix(line.size());
    lines.remove_prefix(lines.starts_with("\r\n") ? 2 : lines.empty() ? 0 : 1);
    try {
      add_entry(hosts, line.substr(0, line.find('#')));
    } catch (const error& problem) {
      fail(errc::arg, "{}, line {}: {}", origin, number, problem.what());
    }
  }
  if (hosts.size() == before) fail(errc::arg, "{} names no host", origin);
}

void add_host_file(host_list& hosts, const std::string& path) {
  const std::string origin = text("the host file {:?}", path);
  const detail::descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::string lines;
  std::array<char, 4096> block;
  for (ssize_t count = 1; count != 0; lines.append(block.data(), count)) {
    if (!file || (count = ::read(file.get(), block.data(), block.size())) < 0) {
      detail::fail_system("read " + origin);
    }
    if (lines.size() > longest_file) fail(errc::arg, "{} has over 16 MiB", origin);
  }
  add_host_lines(hosts, lines, origin);
}

// SLURM_TASKS_PER_NODE is as in 2(x3),1.
host_list allocated_hosts() try {
  const char* const nodes = std::getenv("SLURM_JOB_NODELIST");
  host_list hosts;
  if (nodes == nullptr || std::getenv("SLURM_JOB_ID") == nullptr) return hosts;
  add_hosts(hosts, nodes);
  auto host = hosts.begin();
  for (const string_view group : split(detail::environment_value("SLURM_TASKS_PER_NODE"), ",")) {
    const std::vector<string_view> numbers = split(group, "(x)");
    for (int left = numbers.size() > 1 ? slot_count(numbers[1]) : 1;
         left > 0 && host != hosts.end(); --left) {
      (host++)->slots = slot_count(numbers.empty() ? group : numbers[0]);
    }
  }
  return hosts;
} catch (const error& problem) {
  fail(errc::arg, "in SLURM_JOB_NODELIST or SLURM_TASKS_PER_NODE, {}", problem.what());
}

}  // namespace mpixx::launch
