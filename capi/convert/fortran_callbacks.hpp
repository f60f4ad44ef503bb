// Attributes as Fortran sees them, and the callbacks that are written in it.
//
// A procedure comes under the type of its C counterpart, but takes every argument by address, and
// gives its error code through the last.
#pragma once

#include <memory>
#include <optional>

#include "capi/chapters/keyvals.hpp"
#include "capi/convert/callbacks.hpp"

namespace mpixx::capi {

using fortran_procedure = void (*)();

/// Calls a Fortran procedure, and gives its error code. Each argument is copied, unless it is a
/// pointer already.
template <class... Arguments>
int call_fortran(fortran_procedure procedure, Arguments... arguments) {
  const auto address = []<class T>(T& argument) -> void* {
    if constexpr (std::is_pointer_v<T>) {
      return argument;
    } else {
      return &argument;
    }
  };
  int code = MPI_SUCCESS;
  using called = void(std::conditional_t<true, void*, Arguments>..., int*);
  reinterpret_cast<called*>(procedure)(address(arguments)..., &code);
  return code;
}

template <class Function>
fortran_procedure as_fortran(Function* function) noexcept {
  return reinterpret_cast<fortran_procedure>(function);
}

/// A key whose callbacks are Fortran procedures. `Integer` is the kind of the values, which is
/// `int` for the keys of MPI-1.
template <class Integer>
class fortran_key final : public numbered_key {
 public:
  fortran_key(object_kind for_kind, fortran_procedure on_copy, fortran_procedure on_delete,
              Integer extra_state)
      : numbered_key{for_kind},
        on_copy_{on_copy},
        on_delete_{on_delete},
        extra_state_{extra_state} {}

  [[nodiscard]] std::optional<attribute_value> copy(const object& original,
                                                    attribute_value value) const override {
    const auto given = static_cast<Integer>(value.bits);
    Integer copied = 0;
    int flag = 0;
    check_callback(call_fortran(on_copy_, fortran_value_of(original.handle), keyval, &extra_state_,
                                given, &copied, &flag),
                   "attribute copy");
    if (flag == 0) return std::nullopt;
    return copied == given ? value : attribute_value{copied, language::fortran};
  }

  void discard(const object& owner, attribute_value value) const override {
    check_callback(call_fortran(on_delete_, fortran_value_of(owner.handle), keyval,
                                static_cast<Integer>(value.bits), &extra_state_),
                   "attribute delete");
  }

 private:
  fortran_procedure on_copy_;
  fortran_procedure on_delete_;
  mutable Integer extra_state_;
};

template <class Integer>
int fortran_keyval(object_kind kind, auto* on_copy, auto* on_delete, Integer extra_state) {
  return hand_to_program(std::make_shared<fortran_key<Integer>>(
      kind, as_fortran(on_copy), as_fortran(on_delete), extra_state));
}

/// Gives the number that C has for a key. A Fortran program may also have been handed that number.
int key_in_c(int keyval);

template <class Integer>
bool get_fortran_attr(auto& owner, int keyval, Integer& value) {
  const auto found = read_attr(owner, key_in_c(keyval));
  if (found) value = static_cast<Integer>(found->in_fortran);
  return found.has_value();
}

template <class Count>
reduction fortran_reduction(void (*procedure)(void*, void*, Count*, MPI_Datatype*),
                            bool commutative) {
  const auto combine = [called = as_fortran(procedure)](void* in, void* inout, Count* count,
                                                        const MPI_Datatype* type) {
    int value = to_int(*type);
    reinterpret_cast<void (*)(void*, void*, Count*, int*)>(called)(in, inout, count, &value);
  };
  return {c_reduction<Count, decltype(combine)>{combine}, commutative};
}

template <class Family>
errhandlers::value fortran_error_handler(void (*procedure)(typename Family::handle*, int*, ...)) {
  return proxy_error_handler<Family>(
      [called = as_fortran(procedure)](typename Family::handle handle, int* code) {
        int value = to_int(handle);
        reinterpret_cast<void (*)(int*, int*)>(called)(&value, code);
      });
}

MPI_Request start_fortran_request(MPI_Grequest_query_function* on_query,
                                  MPI_Grequest_free_function* on_free,
                                  MPI_Grequest_cancel_function* on_cancel,
                                  const MPI_Aint* extra_state);

template <class Count>
datarep_functions datarep_in_fortran(conversion_function<Count>* read,
                                     conversion_function<Count>* write,
                                     MPI_Datarep_extent_function* extent, MPI_Aint extra_state) {
  const auto state = std::make_shared<MPI_Aint>(extra_state);
  const auto bound = [&](conversion_function<Count>* procedure) -> datarep_functions::conversion {
    if (procedure == nullptr) return {};
    return [=](void* data, MPI_Datatype type, MPI_Count count, void* in_file) {
      return call_fortran(as_fortran(procedure), data, to_int(type), static_cast<Count>(count),
                          in_file, MPI_Offset{0}, state.get());
    };
  };
  return {bound(read), bound(write), [=](MPI_Datatype type, MPI_Aint* size) {
            return call_fortran(as_fortran(extent), to_int(type), size, state.get());
          }};
}

}  // namespace mpixx::capi
