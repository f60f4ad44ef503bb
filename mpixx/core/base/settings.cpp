// Reads settings from the environment, and keeps the changes that tools make.
#include "mpixx/core/base/settings.hpp"

#include <charconv>
#include <limits>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::detail {
namespace {

constexpr std::size_t largest_number = std::numeric_limits<std::size_t>::max() >> 16;

struct changed_settings {
  std::recursive_mutex guard;
  std::map<std::string_view, std::size_t> numbers;
  std::vector<std::function<void()>> followers;
};

changed_settings& changed() {
  static auto* const never_destroyed = new changed_settings;
  return *never_destroyed;
}

}  // namespace

std::string_view setting::text() const {
  const std::string_view value = environment_value(declared_.variable);
  return value.empty() ? declared_.default_value : value;
}

std::size_t setting::number() const {
  const std::scoped_lock held{changed().guard};
  if (changed().numbers.contains(declared_.variable)) return changed().numbers[declared_.variable];
  const std::string_view value = text();
  std::size_t result = 0;
  const auto [rest, problem] = std::from_chars(value.begin(), value.end(), result);
  const std::string_view suffix{rest, value.end()};
  const int shift = suffix == "K" ? 10 : suffix == "M" ? 20 : suffix == "G" ? 30 : 0;
  if (problem != std::errc{} || (shift == 0 && !suffix.empty()) ||
      result > largest_number >> shift) {
    fail(errc::arg, "{} is \"{}\", but must be a whole number such as 500, 64K or 2M",
         declared_.variable, value);
  }
  return result << shift;
}

std::string_view setting::one_of(std::initializer_list<std::string_view> choices) const {
  const std::string_view value = text();
  if (std::ranges::find(choices, value) != choices.end()) return value;
  fail(errc::arg, "{} is \"{}\", but must be one of: {}", declared_.variable, value,
       join_with({choices.begin(), choices.end()}, ", "));
}

void setting::change(std::size_t number) const {
  if (number > largest_number) fail(errc::arg, "{} is too large for a setting", number);
  const std::scoped_lock held{changed().guard};
  changed().numbers[declared_.variable] = number;
  for (const auto& read : changed().followers) read();
}

void follow_settings(std::function<void()> read) {
  const std::scoped_lock held{changed().guard};
  read();
  changed().followers.push_back(std::move(read));
}

}  // namespace mpixx::detail
