// The hooks through which MPICH's libmpicxx has a program's C++ callbacks called.
//
// Up to MPICH 4.0, and in Intel MPI, it makes an object with the C function and then names a proxy.
// Later releases make operations and error handlers with calls that take extra state.
#include "capi/chapters/files.hpp"
#include "capi/chapters/keyvals.hpp"
#include "capi/chapters/windows.hpp"
#include "capi/convert/callbacks.hpp"
#include "capi/entry/reporting.hpp"

namespace mpixx::capi {
namespace {

using untyped_function = void();
using destructor = void(void* extra_state);

std::shared_ptr<void> owning(void* extra_state, destructor* destroy) {
  return {extra_state, [destroy](void* state) {
            if (destroy != nullptr) destroy(state);
          }};
}

template <class Action>
int reporting(const char* call, Action action) try {
  action();
  return MPI_SUCCESS;
} catch (const std::exception&) {
  return report(call);
}

template <class Family>
int create_handler(const char* call, void (*function)(typename Family::handle, int, void*),
                   destructor* destroy, void* extra_state, MPI_Errhandler* errhandler) {
  return reporting(call, [&] {
    out::errhandler{{errhandler, "errhandler"}} = proxy_error_handler<Family>(
        [function, state = owning(extra_state, destroy)](auto handle, const int* code) {
          function(handle, *code, state.get());
        });
  });
}

template <class Family>
void set_proxies(attribute_key* key, untyped_function* on_copy, untyped_function* on_delete) {
  auto* const found = dynamic_cast<c_key<Family>*>(key);
  if (found == nullptr) return;
  found->copy_proxy = reinterpret_cast<decltype(found->copy_proxy)>(on_copy);
  found->delete_proxy = reinterpret_cast<decltype(found->delete_proxy)>(on_delete);
}

}  // namespace

extern "C" {

int MPIX_Op_create_x(void (*function)(void*, void*, MPI_Count, MPI_Datatype, void*),
                     destructor* destroy, int commute, void* extra_state, MPI_Op* op) {
  return reporting("MPIX_Op_create_x", [&] {
    const auto combine = [function, state = owning(extra_state, destroy)](
                             void* in, void* inout, const MPI_Count* count,
                             const MPI_Datatype* type) {
      function(in, inout, *count, *type, state.get());
    };
    out::op{{op, "op"}} =
        reduction{c_reduction<MPI_Count, decltype(combine)>{combine}, commute != 0};
  });
}

int MPIX_Comm_create_errhandler_x(void (*function)(MPI_Comm, int, void*), destructor* destroy,
                                  void* extra_state, MPI_Errhandler* errhandler) {
  return create_handler<comms>(__func__, function, destroy, extra_state, errhandler);
}

int MPIX_File_create_errhandler_x(void (*function)(MPI_File, int, void*), destructor* destroy,
                                  void* extra_state, MPI_Errhandler* errhandler) {
  return create_handler<files>(__func__, function, destroy, extra_state, errhandler);
}

int MPIX_Win_create_errhandler_x(void (*function)(MPI_Win, int, void*), destructor* destroy,
                                 void* extra_state, MPI_Errhandler* errhandler) {
  return create_handler<windows>(__func__, function, destroy, extra_state, errhandler);
}

// The bindings call these three on an object that they have just made, unless that has failed.

void MPII_Op_set_cxx(MPI_Op op,
                     void (*proxy)(void*, void*, int, MPI_Datatype, MPI_User_function*)) {
  reduction* const made = ops::table().find(bits_of(op));
  if (made == nullptr || made->user_function() == nullptr) return;
  const auto* const plain = made->user_function()->target<c_reduction<int>>();
  if (plain == nullptr) return;
  const auto combine = [proxy, function = plain->function](void* in, void* inout, const int* count,
                                                           const MPI_Datatype* type) {
    proxy(in, inout, *count, *type, function);
  };
  *made = {c_reduction<int, decltype(combine)>{combine}, made->commutative()};
}

void MPII_Errhandler_set_cxx(MPI_Errhandler errhandler,
                             void (*proxy)(int kind, void* handle, int* code, untyped_function*)) {
  const errhandlers::value* const found = errhandlers::table().find(bits_of(errhandler));
  if (found == nullptr) return;
  auto& made = const_cast<error_handler&>(**found);
  const int kind = made.kind == comms::kind ? 0 : made.kind == files::kind ? 1 : 2;
  made.proxy = [proxy, kind, function = made.function](void* handle, int* code) {
    proxy(kind, handle, code, function);
  };
}

void MPII_Keyval_set_proxy(int keyval, untyped_function* on_copy, untyped_function* on_delete) {
  attribute_key* const* const found = handles.attribute_keys.find(bits_of(keyval));
  if (found == nullptr) return;
  set_proxies<comms>(*found, on_copy, on_delete);
  set_proxies<datatypes>(*found, on_copy, on_delete);
  set_proxies<windows>(*found, on_copy, on_delete);
}

}  // extern "C"
}  // namespace mpixx::capi
