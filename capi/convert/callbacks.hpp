// Wraps a program's reduction functions, generalised requests and data representations for the
// core.
#pragma once

#include <functional>
#include <string_view>

#include "capi/convert/handles.hpp"

namespace mpixx::capi {

/// Calls a program's reduction function with C arguments.
template <class Count, class Function = void (*)(void*, void*, Count*, MPI_Datatype*)>
struct c_reduction {
  void operator()(const void* in, void* inout, std::int64_t count, const type_state& type) const {
    lent_handle<datatypes> lent{datatype{type}};
    auto length = static_cast<Count>(count);
    function(const_cast<void*>(in), inout, &length, lent.address());
  }

  Function function;
};

reduction user_reduction(MPI_User_function* function, bool commutative);
reduction user_reduction(MPI_User_function_c* function, bool commutative);

/// Binds the extra state that a C function takes first. A null function does nothing.
template <class... Parameters>
auto with_state(int (*function)(void*, Parameters...), void* extra_state) {
  return [=](Parameters... arguments) {
    return function != nullptr ? function(extra_state, arguments...) : MPI_SUCCESS;
  };
}

MPI_Request start_user_request(const std::function<int(MPI_Status*)>& on_query,
                               const std::function<int()>& on_free,
                               const std::function<int(int complete)>& on_cancel);
/// Implements MPI_Grequest_complete, which may come after MPI_Request_free, through a copy of the
/// handle.
void complete_user_request(MPI_Request handle);

/// A representation's functions, with their extra state bound. A conversion may be empty.
struct datarep_functions {
  using conversion = std::function<int(void* data, MPI_Datatype, MPI_Count, void* in_file)>;

  conversion read;
  conversion write;
  std::function<int(MPI_Datatype, MPI_Aint* size)> extent;
};

/// Registers a data representation. `form` says how many elements its conversions can count.
void register_datarep(std::string_view name, count_form form, const datarep_functions& functions);

template <class Count>
using conversion_function = int(void*, MPI_Datatype, Count, void*, MPI_Offset, void*);

template <class Count>
datarep_functions datarep_in_c(conversion_function<Count>* read, conversion_function<Count>* write,
                               MPI_Datarep_extent_function* extent, void* extra_state) {
  const auto bound = [=](conversion_function<Count>* function) -> datarep_functions::conversion {
    if (function == nullptr) return {};
    return [=](void* data, MPI_Datatype type, MPI_Count count, void* in_file) {
      return function(data, type, static_cast<Count>(count), in_file, 0, extra_state);
    };
  };
  return {bound(read), bound(write),
          [=](MPI_Datatype type, MPI_Aint* size) { return extent(type, size, extra_state); }};
}

}  // namespace mpixx::capi
