// Hints, and the limits on their keys and values.
#include "mpixx/info.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <cstdint>
#include <ext/pb_ds/assoc_container.hpp>
#include <filesystem>
#include <fstream>
#include <map>

#include "mpixx/core/base/fail.hpp"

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

/// Finds an entry by its key or by its position, and erases one, each in logarithmic time.
struct info::table {
  __gnu_pbds::tree<std::uint64_t, entry, std::less<>, __gnu_pbds::rb_tree_tag,
                   __gnu_pbds::tree_order_statistics_node_update>
      by_age;
  std::map<std::string, std::uint64_t, std::less<>> ages;
  std::uint64_t next_age = 0;
};

info::info() noexcept = default;
info::info(info&& other) noexcept = default;
info::~info() = default;

info::info(const info& other)
    : table_{other.table_ ? std::make_unique<table>(*other.table_) : nullptr} {}

info& info::operator=(info other) noexcept {
  table_.swap(other.table_);
  return *this;
}

info::info(std::initializer_list<entry> entries) {
  for (const auto& [key, value] : entries) set(key, value);
}

info info::of_process(std::span<const std::string> command_line) {
  info result;
  const auto set_if_it_fits = [&](std::string_view key, std::string_view value) {
    if (!value.empty() && value.size() <= longest_value) result.set(key, value);
  };
  if (!command_line.empty()) {
    set_if_it_fits("command", command_line.front());
    set_if_it_fits("argv", detail::join_with({command_line.begin() + 1, command_line.end()}, " "));
  }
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
  if (!table_) table_ = std::make_unique<table>();
  const auto [age, added] = table_->ages.emplace(key, table_->next_age++);
  entry& changed = table_->by_age[age->second];
  if (added) changed.first = key;
  changed.second = value;
}

void info::merge(const info& other) {
  for (const auto& [key, value] : other) set(key, value);
}

std::optional<std::string_view> info::get(std::string_view key) const {
  check_key(key);
  if (!table_) return std::nullopt;
  const auto found = table_->ages.find(key);
  if (found == table_->ages.end()) return std::nullopt;
  return table_->by_age.find(found->second)->second.second;
}

void info::erase(std::string_view key) {
  if (!get(key)) fail(errc::info_nokey, "the key \"{}\" is not set", key);
  table_->by_age.erase(table_->ages.extract(table_->ages.find(key)).mapped());
}

const std::string& info::key_at(int position) const {
  if (position < 0 || std::cmp_greater_equal(position, size())) {
    fail(errc::arg, "there is no key number {}: the info object has {} keys", position, size());
  }
  return entry_at(position).first;
}

std::size_t info::size() const noexcept { return table_ ? table_->by_age.size() : 0; }

const info::entry& info::entry_at(std::size_t position) const noexcept {
  return table_->by_age.find_by_order(position)->second;
}

bool operator==(const info& left, const info& right) { return std::ranges::equal(left, right); }

}  // namespace mpixx
