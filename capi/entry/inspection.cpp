// Tells an entry point's first pass from its second, and counts the handles that are left.
#include "capi/entry/inspection.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "capi/convert/handles.hpp"
#include "mpixx/core/boot/complaints.hpp"

namespace mpixx::capi {
namespace {

constinit std::mutex guard;

std::set<const type_state*>& lasting_types() {
  static auto* const never_destroyed = new std::set<const type_state*>;
  return *never_destroyed;
}

}  // namespace

bool must_inspect() {
  inspected_call* const call = inspected_call::current();
  if (call != nullptr && !std::exchange(call->entered, true)) return false;
  require_running();
  return true;
}

datatype never_freed(datatype type) {
  const std::scoped_lock held{guard};
  lasting_types().insert(&type.state());
  return type;
}

void warn_of_leaked_handles() {
  std::string leaks;
  const auto count = [&](const auto& table, std::string_view kind, std::size_t lasting = 0) {
    const std::size_t left = table.size() - std::min(lasting, table.size());
    if (left != 0)
      leaks += text("{}{} {}{}", leaks.empty() ? "" : ", ", left, kind, left > 1 ? "s" : "");
  };
  count(handles.requests, "request");
  count(handles.communicators, "communicator");
  count(handles.windows, "window");
  count(handles.files, "file");
  count(handles.datatypes, "datatype", lasting_types().size());
  count(handles.reductions, "operation");
  count(handles.groups, "group");
  count(handles.messages, "matched message");
  if (leaks.empty()) return;
  complain(&runtime::current()->processes(),
           "warning: leaked at MPI_Finalize, never freed: " + leaks);
}

}  // namespace mpixx::capi
