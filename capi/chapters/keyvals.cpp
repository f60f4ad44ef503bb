// Finds attribute keys, and answers for the predefined ones.
#include "capi/chapters/keyvals.hpp"

#include <array>

#include "capi/entry/reporting.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/dynamic/dynamic.hpp"

namespace mpixx::capi {
namespace {

/// Reads a predefined attribute. `value` must last as long as the object, since C gets its address.
template <class Integer>
attribute_reading lasting(const Integer& value) noexcept {
  return {const_cast<Integer*>(&value), value};
}

std::optional<attribute_reading> set_by_program(object_kind kind, const object& owner, int keyval) {
  const attribute_value* const found = find_attribute(owner, find_key(kind, keyval));
  if (found == nullptr) return std::nullopt;
  return attribute_reading{seen_from_c(*found), found->bits};
}

}  // namespace

numbered_key::numbered_key(object_kind for_kind)
    : attribute_key{for_kind}, keyval{static_cast<int>(handles.attribute_keys.insert(this))} {}

numbered_key::~numbered_key() { handles.attribute_keys.remove(keyval); }

bool is_predefined_key(int keyval) {
  constexpr std::array keys{MPI_TAG_UB,          MPI_IO,       MPI_HOST,
                            MPI_WTIME_IS_GLOBAL, MPI_APPNUM,   MPI_LASTUSEDCODE,
                            MPI_UNIVERSE_SIZE,   MPIX_FT,      MPI_WIN_BASE,
                            MPI_WIN_DISP_UNIT,   MPI_WIN_SIZE, MPI_WIN_CREATE_FLAVOR,
                            MPI_WIN_MODEL};
  return std::ranges::find(keys, keyval) != keys.end();
}

attribute_key& find_key(object_kind kind, int keyval) {
  if (is_predefined_key(keyval)) {
    fail(errc::keyval, "the key {} is predefined: it can only be read, from its own kind of object",
         keyval);
  }
  attribute_key* const* const found = handles.attribute_keys.find(bits_of(keyval));
  if (found == nullptr) {
    fail_unknown_handle(handle_kind::attribute_key, bits_of(keyval), "keyval",
                        keyval == MPI_KEYVAL_INVALID ? "MPI_KEYVAL_INVALID" : nullptr);
  }
  if ((*found)->kind != kind)
    throw stray_error{errc::keyval, "keyval was created for another kind of object"};
  return **found;
}

void free_keyval(object_kind kind, int& keyval) {
  // The pointer is moved out first, because it may be the key's last owner.
  const auto released = std::move(find_key(kind, keyval).held_by_program);
  keyval = MPI_KEYVAL_INVALID;
}

void set_attr(object_kind kind, const object& owner, int keyval, void* value) {
  set_attribute(owner, find_key(kind, keyval), {reinterpret_cast<std::intptr_t>(value)});
}

std::optional<attribute_reading> read_attr(const comm_state& comm, int keyval) {
  static constexpr int any_rank = MPI_ANY_SOURCE;
  static constexpr int no_rank = MPI_PROC_NULL;
  job& processes = runtime::current()->processes();
  switch (keyval) {
    case MPI_TAG_UB:
      return lasting(largest_tag);
    case MPI_IO:
      return lasting(any_rank);
    case MPI_HOST:
      return lasting(no_rank);
    case MPI_LASTUSEDCODE:
      return lasting(codes().last_class());
    case MPI_WTIME_IS_GLOBAL: {
      static const int one_clock = std::ssize(processes.local_ranks()) == processes.size() ? 1 : 0;
      return lasting(one_clock);
    }
    case MPI_UNIVERSE_SIZE: {
      static const int size = universe_size(*runtime::current()->world());
      return lasting(size);
    }
    case MPI_APPNUM: {
      static const int program = processes.program_number();
      return lasting(program);
    }
    case MPIX_FT: {
      static const int survives = processes.survives() ? 1 : 0;
      return lasting(survives);
    }
    default:
      return set_by_program(object_kind::communicator, comm, keyval);
  }
}

std::optional<attribute_reading> read_attr(const type_object& type, int keyval) {
  return set_by_program(object_kind::datatype, type, keyval);
}

std::optional<attribute_reading> read_attr(window_state& window, int keyval) {
  static constexpr std::array flavors{MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                                      MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_SHARED};
  static constexpr int model = MPI_WIN_UNIFIED;
  switch (keyval) {
    case MPI_WIN_BASE:
      return attribute_reading{window.own().base, reinterpret_cast<MPI_Aint>(window.own().base)};
    case MPI_WIN_SIZE:
      return lasting(window.attribute_values.size);
    case MPI_WIN_DISP_UNIT:
      return lasting(window.attribute_values.unit);
    case MPI_WIN_CREATE_FLAVOR:
      return lasting(
          flavors[static_cast<int>(window.flavor) - static_cast<int>(window_flavor::create)]);
    case MPI_WIN_MODEL:
      return lasting(model);
    default:
      return set_by_program(object_kind::window, window, keyval);
  }
}

}  // namespace mpixx::capi
