// Warns of each MPIXX_ variable that nothing reads, and suggests the one that was meant.
//
// This runs as mpiexec or the library is loaded, so that it serves under every launcher.
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::detail {
namespace {

constexpr std::string_view prefix = "MPIXX_";
/// Lists the names that were warned of, so that the processes started from here keep quiet.
constexpr const char* warned_variable = "MPIXX_WARNED_OF";

/// These variables are no settings: our processes pass them to each other, or sites and CMake name
/// the installed tree with them.
constexpr auto not_settings = std::to_array<std::string_view>(
    {warned_variable, "MPIXX_HOST_ADDRESS", "MPIXX_PARENT_PORT", "MPIXX_SPAWNED_AS",
     "MPIXX_GUARDIAN", "MPIXX_DIR", "MPIXX_HOME", "MPIXX_PREFIX", "MPIXX_ROOT"});

/// Counts the characters that must be added, removed or replaced to turn one word into the other.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

/// Suggests the nearest known name, if it is a few typing errors away or begins or ends with the
/// words of `name`.
std::string advice_for(std::string_view name, const std::vector<std::string_view>& known) {
  const std::string_view words = name.substr(prefix.size());
  const auto distance = [&](std::string_view each) {
    const bool has_words = words.size() > 3 && (each.starts_with(name) || each.ends_with(words));
    return std::min(edit_distance(name, each), has_words ? 2 : name.size());
  };
  const std::string_view nearest = std::ranges::min(known, {}, distance);
  return distance(nearest) <= (words.size() + 3) / 3 ? text("did you mean {}?", nearest)
                                                     : "mpiexec --settings lists them";
}

bool is_a_later_rank() {
  return std::ranges::any_of(std::array{"PMI_RANK", "PMIX_RANK"}, [](const char* variable) {
    const char* const rank = std::getenv(variable);
    return rank != nullptr && std::string_view{rank} != "0";
  });
}

[[gnu::constructor]] void warn_of_unknown_settings() {
  std::vector<std::string_view> known{"MPIXX_CC", "MPIXX_CXX", "MPIXX_FC"};
  for (const setting_declaration& each : all_settings) known.emplace_back(each.variable);
  std::string warned{environment_value(warned_variable)};
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (::strncasecmp(*entry, prefix.data(), prefix.size()) != 0) continue;
    const std::string name{*entry, std::strcspn(*entry, "=")};
    std::string capitals = name;
    for (char& each : capitals)
      each = static_cast<char>(std::toupper(static_cast<unsigned char>(each)));
    if (std::ranges::count(known, name) != 0 || std::ranges::count(not_settings, capitals) != 0 ||
        warned.find(name + ',') != std::string::npos || is_a_later_rank()) {
      continue;
    }
    std::fputs(text("mpixx: warning: {} is not a setting; {}\n", name, advice_for(capitals, known))
                   .c_str(),
               stderr);
    warned += name + ',';
  }
  if (!warned.empty()) ::setenv(warned_variable, warned.c_str(), 1);
}

}  // namespace
}  // namespace mpixx::detail
