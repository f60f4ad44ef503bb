// Reads lists of hosts.
#include "launch/options/host_list.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "launch/options/placement_options.hpp"
#include "launch/options/text_file.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using detail::text;
using std::string_view;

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
  const bool is_address = detail::parse_address(std::string{host}).has_value();
  if (host.empty() || name.starts_with('-') || host.starts_with('-') ||
      !std::ranges::all_of(name.substr(0, name.size() - (is_address ? host.size() : 0)), plain)) {
    fail(errc::arg, "{:.80?} is no host name or IP address", name);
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
      host_entry host = pattern;
      host.name =
          text("{}{:0{}}{}", name.substr(0, open), number, digits.size(), name.substr(close + 1));
      add_each(hosts, host);
    }
  }
  if (hosts.size() == before) check_name(name);
}

/// Reads `[USER@]HOST[:SLOTS]`. An address gets one spelling, and no brackets.
host_entry read_host(string_view word) {
  const string_view user = word.substr(0, word.rfind('@') + 1);
  word.remove_prefix(user.size());
  const std::size_t colon =
      detail::parse_address(std::string{word}) || word.ends_with(']') ? nowhere : word.rfind(':');
  std::string name{word.substr(0, colon)};
  const bool has_brackets = name.starts_with('[') && name.ends_with(']');
  const auto address = detail::parse_address(has_brackets ? name.substr(1, name.size() - 2) : name);
  if (address) name = detail::to_text(*address);
  if (!address && name.find(':') != nowhere) {
    fail(errc::arg, "{:.80?} is no host name; write HOST:COUNT, or [ADDRESS]:COUNT for IPv6", word);
  }
  return {.name = text("{}{}", user, name),
          .slots = colon == nowhere ? 0 : slot_count(word.substr(colon + 1))};
}

/// Reads `HOST[:SLOTS]`, and then any `KEY=VALUE` as Open MPI and MPICH have them.
void add_entry(host_list& hosts, string_view entry, bool is_in_file) {
  const std::vector<string_view> words = split(entry, " \t=");
  if (words.empty()) return;
  host_entry host = read_host(words[0]);
  for (std::size_t each = 1; each < words.size(); each += 2) {
    const std::string key = lower_case(words[each]);
    const string_view value = each + 1 < words.size() ? words[each + 1] : "";
    if (key == "slots" || key == "slot" || key == "cpu" || key == "count") {
      host.slots = slot_count(value);
    } else if (key == "max_slots" || key == "max-slots") {
      host.most = slot_count(value);
    } else if (key == "user" || key == "username") {
      host.name = text("{}@{}", value, host.name);
    } else if (key == "binding") {
      host.binding = read_binding(value);
    } else if (key != "ifhn") {
      fail(errc::arg, "{:.40?} is not understood; write HOST:COUNT or HOST slots=COUNT",
           words[each]);
    }
  }
  host.states_slots = !is_in_file || host.slots != 0 || host.most != most_ranks;
  if (host.slots == 0) host.slots = host.most == most_ranks ? 1 : host.most;
  add_each(hosts, host);
}

/// SLURM_TASKS_PER_NODE is as in 2(x3),1.
host_list slurm_hosts(string_view nodes) try {
  host_list hosts;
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

/// PBS and LSF write a line for each slot. Grid Engine writes a host, its slots, and more.
host_list hosts_in_file_of(const char* variable) {
  const std::string path{detail::environment_value(variable)};
  const std::string origin = text("the file {:?} of {}", path, variable);
  host_list hosts;
  if (path.empty()) return hosts;
  const std::string own_name = detail::host_name();
  for_each_line(read_text_file(path, origin), origin, [&](string_view line) {
    const std::vector<string_view> words = split(line, " \t");
    if (words.empty()) return;
    // The allocation holds this machine, and may name it with a domain that its own name lacks.
    const string_view name = words[0].starts_with(own_name + '.') ? own_name : words[0];
    add_entry(hosts, text("{} slots={}", name, words.size() > 1 ? words[1] : "1"), false);
  });
  return hosts;
}

}  // namespace

void add_hosts(host_list& hosts, string_view list) {
  const std::size_t before = hosts.size();
  for (const string_view entry : split(list, ", \t\r\n")) add_entry(hosts, entry, false);
  if (hosts.size() == before) fail(errc::arg, "the list of hosts is empty");
}

void add_host_lines(host_list& hosts, string_view lines, string_view origin) {
  const std::size_t before = hosts.size();
  for_each_line(lines, origin,
                [&](string_view line) { add_entry(hosts, line.substr(0, line.find('#')), true); });
  if (hosts.size() == before) fail(errc::arg, "{} names no host", origin);
}

void add_host_file(host_list& hosts, const std::string& path) {
  const std::string origin = text("the host file {:?}", path);
  add_host_lines(hosts, read_text_file(path, origin), origin);
}

allocation current_allocation() {
  const char* const nodes = std::getenv("SLURM_JOB_NODELIST");
  if (nodes != nullptr && std::getenv("SLURM_JOB_ID") != nullptr) {
    return {"Slurm", slurm_hosts(nodes)};
  }
  for (const auto& [system, variable] : {std::pair{"PBS", "PBS_NODEFILE"},
                                         {"LSF", "LSB_DJOB_HOSTFILE"},
                                         {"Grid Engine", "PE_HOSTFILE"}}) {
    if (host_list hosts = hosts_in_file_of(variable); !hosts.empty()) return {system, hosts};
  }
  return {};
}

}  // namespace mpixx::launch
