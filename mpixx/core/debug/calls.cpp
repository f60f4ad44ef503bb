// Turns the checks and the profile on, tracks each thread's current call, and reports findings.
#include "mpixx/core/debug/calls.hpp"

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <set>
#include <tuple>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/call_site.hpp"
#include "mpixx/core/boot/complaints.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/debug/collective_check.hpp"
#include "mpixx/core/debug/observer.hpp"
#include "mpixx/core/debug/wait_report.hpp"
#include "mpixx/core/engine/protocol/checked_send.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"

namespace mpixx::detail {

[[gnu::tls_model(
    "initial-exec")]] constinit thread_local inspected_call* inspected_call::innermost = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local const void* fortran_caller::address =
    nullptr;

namespace {

/// The terminate handler. An uncaught exception unwinds nothing, so the stack still shows the call.
[[noreturn]] void report_uncaught_error() {
  try {
    if (std::current_exception() && runtime::current() != nullptr) throw;
  } catch (const error& problem) {
    const call_site site = call_site::of_this_thread();
    complain(&runtime::current()->processes(),
             text("uncaught mpixx::error: {}{}", problem.what(), site.as_last_line()));
    std::signal(SIGABRT, SIG_DFL);
    std::abort();
  } catch (...) {  // NOLINT(bugprone-empty-catch): it is the program's own.
  }
  __gnu_cxx::__verbose_terminate_handler();
  std::abort();
}

/// A place is a return address, or where a call has none on record, the mark of the stack.
bool is_first_finding_at(check_kind kind, const void* address) {
  static constinit std::mutex guard;
  static auto& seen = *new std::set<std::tuple<check_kind, const void*, std::string>>;
  std::string stack{address != nullptr ? "" : call_site::of_this_thread().mark()};
  const std::scoped_lock held{guard};
  return seen.emplace(kind, address, std::move(stack)).second;
}

void print_finding(check_kind kind, const std::string& finding, const void* caller) {
  const inspected_call* const innermost = inspected_call::current();
  if (!is_first_finding_at(
          kind, caller == nullptr && innermost != nullptr ? innermost->caller : caller)) {
    return;
  }
  const call_site site =
      caller != nullptr ? call_site::returning_to(caller) : call_site::of_this_thread();
  const std::string_view call = caller != nullptr      ? ""
                                : innermost != nullptr ? innermost->name
                                                       : site.call;
  complain(&runtime::current()->processes(),
           text("{}{}{}{}", call, call.empty() ? "" : ": ", finding, site.as_last_line()));
  if (!continues_after_findings()) runtime::abort(1);
}

}  // namespace

lane* make_inspected_lane(job& processes, bool together) {
  begin_checks(print_finding);
  const std::string_view profile = setting{"MPIXX_PROFILE"}.one_of({"off", "summary", "timeline"});
  auto* const engine = new lane{processes, collective::on_call_summary, together};
  // Only mpixx's own launcher can collect a profile.
  inspecting.profile = start_wait_reports(processes, *engine) && profile != "off";
  inspecting.timeline = inspecting.profile && profile == "timeline";
  begin_observing();
  inspecting.any = inspecting.checks || call_observer::current != nullptr;
  if (std::get_terminate() == __gnu_cxx::__verbose_terminate_handler)
    std::set_terminate(report_uncaught_error);
  return engine;
}

void inspected_call::note(const buffer& data, buffer_use use) noexcept {
  if (bytes == 0) bytes = data.size;
  if (use == buffer_use::unknown || data.kind != memory_kind::host) return;
  (use == buffer_use::read ? read : written) = data;
}

void inspected_call::note(const blocks& data, buffer_use /*use*/) noexcept {
  if (bytes != 0) return;
  if (data.equal()) bytes = data[0].size;
  for (const buffer& each : data.listed()) bytes += each.size;
}

void check_nothing_is_left(lane& engine) {
  const std::scoped_lock held{engine};
  while (engine.loop.take_arrivals()) {
  }
  if (engine.faults != nullptr) return;  // Failures and revocations leave such things behind.
  collective::check_none_was_skipped();
  if (!checks_for(check_kind::leaks)) return;
  const auto first_left = [&] {
    const unexpected_message* each = engine.unexpected.oldest();
    while (each != nullptr &&
           (each->key.context() % 2 != 0 || checked_send::was_cancelled(each->key))) {
      each = each->newer;
    }
    return each;
  };
  // Over a network, the news that a send was cancelled may arrive after the last barrier.
  const auto grace_ends = std::chrono::steady_clock::now() + std::chrono::milliseconds{500};
  while (const unexpected_message* const left = first_left()) {
    if (!engine.transports.has_network() || std::chrono::steady_clock::now() > grace_ends) {
      return report_finding(check_kind::leaks, text("at the end of MPI, {} was never received",
                                                    describe_message(left->key)));
    }
    engine.loop.take_arrivals();
  }
}

}  // namespace mpixx::detail
