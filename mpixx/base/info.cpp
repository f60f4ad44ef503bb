// Hints, and the limits on their keys and values.
#include "mpixx/base/info.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "mpixx/base/fail.hpp"

namespace mpixx {
namespace {

using detail::fail;

void check_key(std::string_view key) {
  if (key.empty() || key.size() > info::longest_key) {
    fail(errc::info_key, "the key has {} characters, but must have 1 to {}", key.size(),
         info::longest_key);
  }
}

}  // namespace

info::info(std::initializer_list<entry> entries) {
  for (const auto& [key, value] : entries) set(key, value);
}

info info::of_process(const std::vector<std::string>& command_line) {
  info result;
  const auto set_if_it_fits = [&](std::string_view key, std::string_view value) {
    if (!value.empty() && value.size() <= longest_value) result.set(key, value);
  };
  if (!command_line.empty()) set_if_it_fits("command", command_line.front());
  std::string arguments;
  for (std::size_t i = 1; i < command_line.size(); ++i) {
    (arguments += i > 1 ? " " : "") += command_line[i];
  }
  set_if_it_fits("argv", arguments);
  if (utsname machine{}; ::uname(&machine) == 0) {
    set_if_it_fits("host", machine.nodename);
    set_if_it_fits("arch", machine.machine);
  }
  std::error_code unknown;
  set_if_it_fits("wdir", std::filesystem::current_path(unknown).native());
  return result;
}

info info::of_process() {
  std::ifstream file{"/proc/self/cmdline"};
  std::vector<std::string> command_line;
  for (std::string word; std::getline(file, word, '\0');) command_line.push_back(word);
  return of_process(command_line);
}

void info::set(std::string_view key, std::string_view value) {
  check_key(key);
  if (value.size() > longest_value) {
    fail(errc::info_value, "the value of \"{}\" has {} characters, but may have at most {}", key,
         value.size(), longest_value);
  }
  const auto found = std::ranges::find(entries_, key, &entry::first);
  if (found != entries_.end()) {
    found->second = value;
  } else {
    entries_.emplace_back(key, value);
  }
}

void info::merge(const info& other) {
  for (const auto& [key, value] : other) set(key, value);
}

std::optional<std::string_view> info::get(std::string_view key) const {
  check_key(key);
  const auto found = std::ranges::find(entries_, key, &entry::first);
  if (found == entries_.end()) return std::nullopt;
  return found->second;
}

void info::erase(std::string_view key) {
  check_key(key);
  const auto found = std::ranges::find(entries_, key, &entry::first);
  if (found == entries_.end()) fail(errc::info_nokey, "the key \"{}\" is not set", key);
  entries_.erase(found);
}

const std::string& info::key_at(int position) const {
  if (position < 0 || std::cmp_greater_equal(position, size())) {
    fail(errc::arg, "there is no key number {}: the info object has {} keys", position, size());
  }
  return entries_[static_cast<std::size_t>(position)].first;
}

}  // namespace mpixx
