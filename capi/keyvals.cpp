// Finds attribute keys, and answers for the predefined ones.
#include "capi/keyvals.hpp"

#include "capi/stray_errors.hpp"
#include "mpixx/boot/job.hpp"
#include "mpixx/comm/dynamic.hpp"
#include "mpixx/comm/runtime.hpp"

namespace mpixx::capi {
namespace {

/// Null for a key that is not a predefined one of communicators.
const int* predefined_comm_attribute(int keyval) {
  static constexpr int any_rank = MPI_ANY_SOURCE;
  static constexpr int no_rank = MPI_PROC_NULL;
  job& processes = runtime::current()->processes();
  switch (keyval) {
    case MPI_TAG_UB:
      return &largest_tag;
    case MPI_IO:
      return &any_rank;
    case MPI_HOST:
      return &no_rank;
    case MPI_LASTUSEDCODE:
      return &codes().last_class();
    case MPI_WTIME_IS_GLOBAL: {
      static const int one_clock = std::ssize(processes.local_ranks()) == processes.size() ? 1 : 0;
      return &one_clock;
    }
    case MPI_UNIVERSE_SIZE: {
      static const int size = universe_size(*runtime::current()->world());
      return &size;
    }
    case MPI_APPNUM: {
      static const int program = processes.program_number();
      return &program;
    }
    default:
      return nullptr;
  }
}

}  // namespace

numbered_key::numbered_key(object_kind for_kind)
    : attribute_key{for_kind}, keyval{static_cast<int>(handles.attribute_keys.insert(this))} {}

numbered_key::~numbered_key() { handles.attribute_keys.remove(keyval); }

bool is_predefined_key(int keyval) {
  constexpr std::array keys{MPI_TAG_UB,
                            MPI_IO,
                            MPI_HOST,
                            MPI_WTIME_IS_GLOBAL,
                            MPI_APPNUM,
                            MPI_LASTUSEDCODE,
                            MPI_UNIVERSE_SIZE,
                            MPI_WIN_BASE,
                            MPI_WIN_DISP_UNIT,
                            MPI_WIN_SIZE,
                            MPI_WIN_CREATE_FLAVOR,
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
  // Moved out first, because this may be the key's last owner.
  const auto released = std::move(find_key(kind, keyval).held_by_program);
  keyval = MPI_KEYVAL_INVALID;
}

void set_attr(object_kind kind, const object& owner, int keyval, void* value) {
  set_attribute(owner, find_key(kind, keyval), {reinterpret_cast<std::intptr_t>(value)});
}

bool get_attr(object_kind kind, const object& owner, int keyval, void*& value) {
  const attribute_value* const found = find_attribute(owner, find_key(kind, keyval));
  if (found == nullptr) return false;
  value = seen_from_c(*found);
  return true;
}

bool get_comm_attr(const comm_state& comm, int keyval, void*& value) {
  if (const int* const predefined = predefined_comm_attribute(keyval)) {
    value = const_cast<int*>(predefined);
    return true;
  }
  return get_attr(comms::kind, comm, keyval, value);
}

}  // namespace mpixx::capi
