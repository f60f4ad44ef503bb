// Keeps the user's choice of checks.
#include "mpixx/core/base/findings.hpp"

#include <algorithm>
#include <array>
#include <bitset>

#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::detail {
namespace {

constexpr auto names = std::to_array<std::string_view>(
    {"types", "collectives", "buffers", "windows", "buffering", "leaks", "standard"});
static_assert(names.size() == static_cast<std::size_t>(check_kind::standard) + 1);

constinit std::bitset<names.size()> skipped;
constinit bool continues = false;
constinit finding_printer print = nullptr;

}  // namespace

void begin_checks(finding_printer printer) {
  print = printer;
  continues = setting{"MPIXX_CHECK_CONTINUE"}.one_of({"0", "1"}) == "1";
  for (const std::string& name : words_of(setting{"MPIXX_CHECK_SKIP"}.text(), ", ")) {
    if (name == "none") continue;
    const auto* const found = std::ranges::find(names, name);
    if (found == names.end()) {
      fail(errc::arg, "MPIXX_CHECK_SKIP names \"{}\", but the checks are: {}", name,
           join_with({names.begin(), names.end()}, ", "));
    }
    skipped.set(found - names.begin());
  }
  inspecting.checks = setting{"MPIXX_CHECK"}.one_of({"0", "1"}) == "1";
}

bool checks_for(check_kind kind) noexcept {
  return inspecting.checks && !skipped[static_cast<std::size_t>(kind)];
}

bool continues_after_findings() noexcept { return continues; }

void report_finding(check_kind kind, const std::string& finding, const void* caller) noexcept {
  if (checks_for(kind)) print(kind, finding, caller);
}

}  // namespace mpixx::detail
