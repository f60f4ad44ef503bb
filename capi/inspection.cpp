// Tells an entry point's first pass from its second, and counts the handles that are left.
#include "capi/inspection.hpp"

#include "capi/handles.hpp"
#include "mpixx/boot/complaints.hpp"

namespace mpixx::capi {
namespace {

constinit thread_local bool inner_call_expected = false;

}  // namespace

bool must_inspect() {
  const bool is_inner = std::exchange(inner_call_expected, false);
  require_running();
  return !is_inner;
}

void expect_inner_call() noexcept { inner_call_expected = true; }

void warn_of_leaked_handles() {
  std::string leaks;
  const auto count = [&](const auto& table, std::string_view kind) {
    const std::size_t left = table.size();
    if (left != 0)
      leaks += text("{}{} {}{}", leaks.empty() ? "" : ", ", left, kind, left > 1 ? "s" : "");
  };
  count(handles.requests, "request");
  count(handles.communicators, "communicator");
  count(handles.windows, "window");
  count(handles.files, "file");
  count(handles.datatypes, "datatype");
  count(handles.reductions, "operation");
  count(handles.groups, "group");
  count(handles.messages, "matched message");
  if (leaks.empty()) return;
  complain(&runtime::current()->processes(),
           "warning: leaked at MPI_Finalize, never freed: " + leaks);
}

}  // namespace mpixx::capi
