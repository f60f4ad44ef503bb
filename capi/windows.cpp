// What making and freeing a window's handle means, and the ABI's window constants.
#include "capi/windows.hpp"

#include <array>
#include <utility>

#include "capi/keyvals.hpp"
#include "capi/stray_errors.hpp"

namespace mpixx::capi {

MPI_Win windows::add(const value& window) {
  return handle_from<handle>(table().acquire(*window, window));
}

void windows::free(handle /*valid*/, const value& window) {
  check_no_epoch(*window);
  delete_attributes(*window);
  close_window(*window);
  table().release(*window);
}

int report_on_win(const char* call, MPI_Win win) {
  const windows::value* const found = windows::table().find(bits_of(win));
  if (found == nullptr || !is_error_of(**found)) return report(call);
  const failure problem = current_failure();
  const int code = code_of(problem, call);
  call_error_handler<windows>(call, windows::value{*found}, code, problem.what());
  return code;
}

int report_on_win(const char* call, const MPI_Win* win) {
  return win != nullptr ? report_on_win(call, *win) : report(call);
}

bool get_window_attr(window_state& window, int keyval, void*& value) {
  static constexpr std::array flavors{MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                                      MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_SHARED};
  static constexpr int model = MPI_WIN_UNIFIED;
  const auto give = [&](const void* address) {
    value = const_cast<void*>(address);
    return true;
  };
  switch (keyval) {
    case MPI_WIN_BASE:
      return give(window.own().base);
    case MPI_WIN_SIZE:
      return give(&window.attribute_values.size);
    case MPI_WIN_DISP_UNIT:
      return give(&window.attribute_values.unit);
    case MPI_WIN_CREATE_FLAVOR:
      return give(
          &flavors[static_cast<int>(window.flavor) - static_cast<int>(window_flavor::create)]);
    case MPI_WIN_MODEL:
      return give(&model);
    default:
      return get_attr(windows::kind, window, keyval, value);
  }
}

int in::assertions(argument<int> given) {
  constexpr std::array<std::pair<int, int>, 5> modes{{{MPI_MODE_NOCHECK, assertion::no_check},
                                                      {MPI_MODE_NOPRECEDE, assertion::no_precede},
                                                      {MPI_MODE_NOPUT, assertion::no_put},
                                                      {MPI_MODE_NOSTORE, assertion::no_store},
                                                      {MPI_MODE_NOSUCCEED, assertion::no_succeed}}};
  int unknown = given.value;
  int bits = 0;
  for (const auto& [constant, bit] : modes) {
    if ((unknown & constant) != 0) bits |= bit;
    unknown &= ~constant;
  }
  if (unknown != 0) {
    fail(errc::assertion, "the assertion is {}, but must be 0 or MPI_MODE_NO constants joined by |",
         given.value);
  }
  return bits;
}

lock_type in::lock_type(argument<int> given) {
  if (given.value == MPI_LOCK_EXCLUSIVE) return mpixx::lock_type::exclusive;
  if (given.value == MPI_LOCK_SHARED) return mpixx::lock_type::shared;
  fail(errc::locktype, "{} is {}, but must be MPI_LOCK_EXCLUSIVE or MPI_LOCK_SHARED", given.name,
       given.value);
}

}  // namespace mpixx::capi
