// The handles, constants, strings and error codes of MPI_T.
#pragma once

#include "capi/convert/handles.hpp"
#include "mpixx/core/tool/categories.hpp"
#include "mpixx/core/tool/events.hpp"
#include "mpixx/core/tool/variables.hpp"

namespace mpixx::capi {

/// The code for the exception that is being handled.
[[gnu::cold]] int report_to_tool() noexcept;
/// Gives a code's text, or null if the code is not one of MPI_T's.
const char* tool_error_text(int code) noexcept;

int constant_of(changes scope) noexcept;
int constant_of(tool::variable_class kind) noexcept;

/// An enumeration names the elements of a type of event, and its handle is that type's address.
inline MPI_T_enum enumeration_of(const tool::event_type& type) noexcept {
  return reinterpret_cast<MPI_T_enum>(const_cast<tool::event_type*>(&type));
}

/// Writes as many of an event's element types and displacements as there is room for.
void write_elements(const tool::event_type& type, MPI_Datatype* types, MPI_Aint* displacements,
                    int* length);

/// `object` is the address of a communicator's handle, if the type belongs to one.
tool::handle open_registration(int type, const void* object);
tool::event_callback bound(MPI_T_event_cb_function* function, tool::handle registration,
                           void* user_data);
tool::dropped_callback bound(MPI_T_event_dropped_cb_function* function, tool::handle registration);
std::function<void(tool::safety)> bound(MPI_T_event_free_cb_function* function,
                                        tool::handle registration, void* user_data);

template <class Handle>
class tool_handle_reference {
 public:
  explicit tool_handle_reference(argument<Handle*> given) : handle_{*not_null(given)} {}

  void operator=(tool::handle made) const noexcept { handle_ = reinterpret_cast<Handle>(made); }
  tool::handle operator*() const noexcept { return bits_of(handle_); }
  void set_null(Handle null) const noexcept { handle_ = null; }

 private:
  Handle& handle_;
};

/// An output that the tool may leave out by passing a null pointer.
template <class T>
struct wanted_output {
  void operator=(T value) const noexcept {
    if (to != nullptr) *to = value;
  }
  /// mpixx has no hints for tools.
  void give_no_hints() const {
    if (to != nullptr) *to = infos::add({});
  }

  T* to;
};

/// A string output of MPI_T. With no room, its length is that of the whole text, and otherwise of
/// what was written. The length counts the terminator.
struct tool_text_output {
  void operator=(std::string_view text) const;

  char* to;
  int* length;
};

namespace in {

tool::safety cb_safety(argument<MPI_T_cb_safety> given);
const tool::event_type& enumeration(argument<MPI_T_enum> given);

inline const tool::control_variable& cvar(argument<MPI_T_cvar_handle> given) {
  return tool::control_of(bits_of(given.value));
}
inline const tool::event& event_instance(argument<MPI_T_event_instance> given) {
  return tool::event_of(bits_of(given.value));
}
inline tool::handle event_registration(argument<MPI_T_event_registration> given) {
  tool::check_registration(bits_of(given.value));
  return bits_of(given.value);
}
inline tool::handle pvar_session(argument<MPI_T_pvar_session> given) noexcept {
  return bits_of(given.value);
}
inline tool::handle pvar(argument<MPI_T_pvar_handle> given) noexcept {
  return bits_of(given.value);
}

}  // namespace in

inline std::optional<tool::handle> unless_all(tool::handle given) noexcept {
  return given == bits_of(MPI_T_PVAR_ALL_HANDLES) ? std::nullopt : std::optional{given};
}

namespace out {

using cvar = tool_handle_reference<MPI_T_cvar_handle>;
using event_registration = tool_handle_reference<MPI_T_event_registration>;
using pvar = tool_handle_reference<MPI_T_pvar_handle>;
using pvar_session = tool_handle_reference<MPI_T_pvar_session>;

template <class T>
wanted_output<T> if_wanted(argument<T*> given) noexcept {
  return {given.value};
}
template <class T>
T* if_wanted_array(argument<T*> given, int* /*length*/) noexcept {
  return given.value;
}
inline tool_text_output tool_text(argument<char*> given, argument<int*> length) noexcept {
  return {given.value, length.value};
}

}  // namespace out

namespace inout {

using out::cvar;
using out::if_wanted;
using out::pvar;
using out::pvar_session;

}  // namespace inout
}  // namespace mpixx::capi
