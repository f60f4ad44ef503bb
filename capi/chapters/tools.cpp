// Translates MPI_T's constants, and wraps a tool's callbacks for the core.
#include "capi/chapters/tools.hpp"

#include <array>
#include <new>

namespace mpixx::capi {
namespace {

constexpr std::array safeties{MPI_T_CB_REQUIRE_NONE, MPI_T_CB_REQUIRE_MPI_RESTRICTED,
                              MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE};

MPI_T_cb_safety safety_constant(tool::safety level) noexcept {
  return safeties[static_cast<int>(level)];
}

MPI_T_event_registration shown(tool::handle registration) noexcept {
  return reinterpret_cast<MPI_T_event_registration>(registration);
}

/// This table of codes and texts begins with the causes of `tool::refusal`, in their order.
constexpr auto tool_errors = std::to_array<std::pair<int, const char*>>({
    {MPI_T_ERR_NOT_INITIALIZED, "MPI_T_init_thread has not been called"},
    {MPI_T_ERR_INVALID_INDEX, "nothing has this index"},
    {MPI_T_ERR_INVALID_NAME, "nothing has this name"},
    {MPI_T_ERR_INVALID_HANDLE, "invalid tool handle"},
    {MPI_T_ERR_INVALID_SESSION, "invalid session of performance variables"},
    {MPI_T_ERR_CVAR_SET_NEVER, "this variable is set only by the environment"},
    {MPI_T_ERR_PVAR_NO_WRITE, "this variable cannot be written or reset"},
    {MPI_T_ERR_PVAR_NO_STARTSTOP, "this variable cannot be started or stopped"},
    {MPI_T_ERR_PVAR_NO_ATOMIC, "this variable cannot be read and reset at once"},
    {MPI_T_ERR_CVAR_SET_NOT_NOW, "this variable cannot be set now"},
    {MPI_T_ERR_CANNOT_INIT, "the tool interface cannot be initialized"},
    {MPI_T_ERR_NOT_ACCESSIBLE, "not accessible to tools"},
    {MPI_T_ERR_NOT_SUPPORTED, "not supported for tools"},
    {MPI_T_ERR_MEMORY, "out of memory in the tool interface"},
    {MPI_T_ERR_INVALID, "invalid argument of a tool"},
    {MPI_T_ERR_INVALID_ITEM, "the enumeration has no such item"},
    {MPI_T_ERR_OUT_OF_HANDLES, "no tool handle is left"},
    {MPI_T_ERR_OUT_OF_SESSIONS, "no session of performance variables is left"},
});

}  // namespace

int report_to_tool() noexcept {
  try {
    throw;
  } catch (const tool::refusal& refused) {
    return tool_errors[refused.why].first;
  } catch (const std::bad_alloc&) {
    return MPI_T_ERR_MEMORY;
  } catch (const std::exception&) {
    return MPI_T_ERR_INVALID;
  }
}

const char* tool_error_text(int code) noexcept {
  const auto* found = std::ranges::find(tool_errors, code, &std::pair<int, const char*>::first);
  return found != tool_errors.end() ? found->second : nullptr;
}

int constant_of(changes scope) noexcept {
  constexpr std::array constants{MPI_T_SCOPE_READONLY, MPI_T_SCOPE_LOCAL, MPI_T_SCOPE_ALL_EQ};
  return constants[static_cast<int>(scope)];
}

int constant_of(tool::variable_class kind) noexcept {
  constexpr std::array constants{MPI_T_PVAR_CLASS_LEVEL, MPI_T_PVAR_CLASS_HIGHWATERMARK,
                                 MPI_T_PVAR_CLASS_COUNTER, MPI_T_PVAR_CLASS_AGGREGATE,
                                 MPI_T_PVAR_CLASS_TIMER};
  return constants[static_cast<int>(kind)];
}

void write_elements(const tool::event_type& type, MPI_Datatype* types, MPI_Aint* displacements,
                    int* length) {
  if (length == nullptr) return;
  const int room = std::exchange(*length, static_cast<int>(type.elements.size()));
  for (int each = 0; each < std::min(room, *length); ++each) {
    if (types != nullptr) types[each] = MPI_COUNT;
    if (displacements != nullptr) displacements[each] = each * MPI_Aint{sizeof(MPI_Count)};
  }
}

tool::handle open_registration(int type, const void* object) {
  if (!tool::item_at(tool::event_types(), type).of_communicator) {
    return tool::open_registration(type, 0);
  }
  MPI_Comm comm = *not_null(argument{static_cast<const MPI_Comm*>(object), "obj_handle"});
  return tool::open_registration(type, in::comm({comm, "obj_handle"}).context.value());
}

tool::event_callback bound(MPI_T_event_cb_function* function, tool::handle registration,
                           void* user_data) {
  if (function == nullptr) return nullptr;
  return [=](tool::handle event, tool::safety required) {
    function(reinterpret_cast<MPI_T_event_instance>(event), shown(registration),
             safety_constant(required), user_data);
  };
}

tool::dropped_callback bound(MPI_T_event_dropped_cb_function* function, tool::handle registration) {
  if (function == nullptr) return nullptr;
  return [=](std::int64_t count, tool::safety required, void* user_data) {
    function(count, shown(registration), 0, safety_constant(required), user_data);
  };
}

std::function<void(tool::safety)> bound(MPI_T_event_free_cb_function* function,
                                        tool::handle registration, void* user_data) {
  return [=](tool::safety required) {
    if (function != nullptr) function(shown(registration), safety_constant(required), user_data);
  };
}

void tool_text_output::operator=(std::string_view text) const {
  if (length == nullptr) return;
  const bool has_room = to != nullptr && inout::length({length, "length"}) > 0;
  *length = 1 + (has_room ? write_string(text, to, *length) : static_cast<int>(text.size()));
}

tool::safety in::cb_safety(argument<MPI_T_cb_safety> given) {
  const auto* found = std::ranges::find(safeties, given.value);
  if (found == safeties.end()) fail(errc::arg, "{} is not a level of safety", given.name);
  return static_cast<tool::safety>(found - safeties.begin());
}

const tool::event_type& in::enumeration(argument<MPI_T_enum> given) {
  const auto types = tool::event_types();
  const auto found = std::ranges::find(types, given.value, enumeration_of);
  if (found == types.end()) throw tool::refusal{tool::refusal::invalid_handle};
  return *found;
}

}  // namespace mpixx::capi
