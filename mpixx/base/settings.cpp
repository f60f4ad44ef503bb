// Reads settings from the environment.
#include "mpixx/base/settings.hpp"

#include <charconv>
#include <cstdlib>
#include <limits>
#include <string>

#include "mpixx/base/fail.hpp"

namespace mpixx::detail {

std::string_view setting::text() const {
  const char* value = std::getenv(declared_.variable);
  return value != nullptr && *value != '\0' ? value : declared_.default_value;
}

std::size_t setting::number() const {
  const std::string_view value = text();
  std::size_t result = 0;
  const auto [rest, problem] = std::from_chars(value.begin(), value.end(), result);
  const std::string_view suffix{rest, value.end()};
  const int shift = suffix == "K" ? 10 : suffix == "M" ? 20 : suffix == "G" ? 30 : 0;
  if (problem != std::errc{} || (shift == 0 && !suffix.empty()) ||
      result > std::numeric_limits<std::size_t>::max() >> (shift + 16)) {
    fail(errc::arg, "{} is \"{}\", but must be a whole number such as 500, 64K or 2M",
         declared_.variable, value);
  }
  return result << shift;
}

std::string_view setting::one_of(std::initializer_list<std::string_view> choices) const {
  const std::string_view value = text();
  if (std::ranges::find(choices, value) != choices.end()) return value;
  std::string listed;
  for (const std::string_view choice : choices) (listed += listed.empty() ? "" : ", ") += choice;
  fail(errc::arg, "{} is \"{}\", but must be one of: {}", declared_.variable, value, listed);
}

}  // namespace mpixx::detail
