// Reports what the checks of MPIXX_CHECK find.
#pragma once

#include <cstdint>
#include <string>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/inspection.hpp"

namespace mpixx::detail {

/// The checks, by the names that MPIXX_CHECK_SKIP takes.
enum class check_kind : std::uint8_t {
  types,
  collectives,
  buffers,
  windows,
  buffering,
  leaks,
  standard,
};

/// Shows a finding. `caller` is the return address of the call that is at fault, if that is not
/// this thread's current call.
using finding_printer = void (*)(check_kind kind, const std::string& finding, const void* caller);

/// Reads the settings of the checks, and sets `inspecting.checks`.
void begin_checks(finding_printer printer);
[[nodiscard]] bool checks_for(check_kind kind) noexcept;
[[nodiscard]] bool continues_after_findings() noexcept;

/// Prints a finding, unless its check is off. That ends the job, whatever the error handlers are,
/// unless MPIXX_CHECK_CONTINUE is set.
void report_finding(check_kind kind, const std::string& finding,
                    const void* caller = nullptr) noexcept;

/// Marks a use that the standard forbids, but that MPICH or Open MPI runs with the result that the
/// program plainly means. The caller goes on to give that result, and only the checks report it.
template <class... Values>
[[gnu::cold, gnu::noinline]] void tolerate(fmt::format_string<Values&...> pattern,
                                           Values... values) {
  if (!checks_for(check_kind::standard)) return;
  report_finding(
      check_kind::standard,
      "not valid MPI: " + format_arguments(pattern.get(), fmt::make_format_args(values...)));
}

}  // namespace mpixx::detail
