// What libmpi_cxx, the C++ bindings of Open MPI 4.1, imports from the C library.
//
// It also reads and writes a few members of Open MPI's own objects, so it is given memory that has
// those members in their places.
#include <array>
#include <cstddef>

#include "capi/chapters/files.hpp"
#include "capi/chapters/keyvals.hpp"
#include "capi/chapters/topologies.hpp"
#include "capi/chapters/windows.hpp"
#include "capi/convert/callbacks.hpp"
#include "capi/convert/predefined.hpp"
#include "capi/entry/reporting.hpp"

namespace mpixx::capi {
namespace {

using untyped_function = void();

/// This begins with a handle's number, as a predefined object does, so its address is that handle.
struct errhandler_object {
  std::uint32_t number = 0;
  std::array<std::byte, 84> unused{};
  void (*on_communicator)(void* handle, int* code, ...) = nullptr;
  std::array<untyped_function*, 3> on_others{};
  void (*dispatch)(void* handle, int* code, const char* message, untyped_function*) = nullptr;
};

/// MPI::ERRORS_THROW_EXCEPTIONS. MPI::Init stores the function that throws, for any kind of object.
[[gnu::constructor]] void define_throwing_handler() {
  if (!is_first_abi()) return;
  auto* const object = reinterpret_cast<errhandler_object*>(&ompi_mpi_errors_throw_exceptions);
  auto handler = std::make_shared<error_handler>();
  handler->handle = object->number;
  handler->does = error_handler::action::return_code;
  handler->proxy = [object](void* handle, int* code) {
    if (object->on_communicator == nullptr) end_job("MPI", describe_code(*code), *code);
    object->on_communicator(handle, code);
  };
  errhandlers::define(reinterpret_cast<MPI_Errhandler>(object), std::move(handler));
}

template <class Family>
errhandler_object* create_handler(untyped_function* function) {
  const auto object = std::make_shared<errhandler_object>();
  const auto handler = proxy_error_handler<Family>([object, function](auto handle, int* code) {
    object->dispatch(static_cast<void*>(&handle), code, describe_code(*code).c_str(), function);
  });
  object->number = bits_of(errhandlers::add(handler));
  return object.get();
}

/// Stands in for a communicator in an attribute's callback, where the bindings read its flags.
class communicator_object {
 public:
  explicit communicator_object(MPI_Comm comm) : comm_{comm} {
    constexpr std::uint32_t inter = 0x1;
    constexpr std::uint32_t cartesian = 0x100;
    constexpr std::uint32_t graph = 0x200;
    const comm_state& state = in::comm({comm, "comm"});
    const int kind = topology_constant(state);
    // The place of the flags depends on how Open MPI was configured, so every word has them.
    words_.fill(state.is_inter()    ? inter
                : kind == MPI_CART  ? cartesian
                : kind == MPI_GRAPH ? graph
                                    : 0);
    words_[0] = bits_of(comm);
  }

  MPI_Comm handle() noexcept {
    const bool is_object = bits_of(comm_) < abi::object_numbers;
    return is_object ? comm_ : reinterpret_cast<MPI_Comm>(words_.data());
  }

 private:
  MPI_Comm comm_;
  std::array<std::uint32_t, 128> words_{};
};

template <class Family>
std::shared_ptr<c_key<Family>> make_key(untyped_function* on_copy, untyped_function* on_delete,
                                        void* extra_state) {
  return std::make_shared<c_key<Family>>(
      reinterpret_cast<typename c_key<Family>::copy_function*>(on_copy),
      reinterpret_cast<typename c_key<Family>::delete_function*>(on_delete), extra_state);
}

std::shared_ptr<numbered_key> with_objects(const std::shared_ptr<c_key<comms>>& key) {
  key->copy_proxy = [](auto* function, MPI_Comm comm, int keyval, void* extra_state, int /*form*/,
                       void* in, void* out, int* flag) {
    return function(communicator_object{comm}.handle(), keyval, extra_state, in, out, flag);
  };
  key->delete_proxy = [](auto* function, MPI_Comm comm, int keyval, int /*form*/, void* value,
                         void* extra_state) {
    return function(communicator_object{comm}.handle(), keyval, value, extra_state);
  };
  return key;
}

/// An empty list of Open MPI's, to which the bindings append each data representation.
struct linked_list {
  std::array<void*, 2> header;
  std::array<void*, 2> sentinel;
  void* next;
  void* previous;
  std::array<void*, 2> flag_and_length;
};

}  // namespace

extern "C" {

linked_list ompi_registered_datareps{
    {}, {}, &ompi_registered_datareps.sentinel, &ompi_registered_datareps.sentinel, {}};
// These two serve to translate Open MPI's internal codes, which no call here returns.
int ompi_errcode_intern_lastused = 0;
std::array<void*, 2> ompi_errcodes_intern{};

/// The bindings call this on an operation that they have just made, unless that has failed.
void ompi_op_set_cxx_callback(MPI_Op op, MPI_User_function* function) {
  reduction* const made = ops::table().find(bits_of(op));
  if (made == nullptr || made->user_function() == nullptr) return;
  const auto* const plain = made->user_function()->target<c_reduction<int>>();
  if (plain == nullptr) return;
  using proxy = void(void*, void*, int*, MPI_Datatype*, MPI_User_function*);
  const auto combine = [called = reinterpret_cast<untyped_function*>(plain->function), function](
                           void* in, void* inout, int* count, MPI_Datatype* type) {
    reinterpret_cast<proxy*>(called)(in, inout, count, type, function);
  };
  *made = {c_reduction<int, decltype(combine)>{combine}, made->commutative()};
}

void* ompi_errhandler_create(int kind, untyped_function* function, int /*language*/) {
  constexpr int communicator = 1;
  constexpr int window = 2;
  if (kind == communicator) return create_handler<comms>(function);
  return kind == window ? create_handler<windows>(function) : create_handler<files>(function);
}

/// The bindings raise their own errors on MPI_COMM_WORLD and MPI_FILE_NULL.
int ompi_errhandler_invoke(void* /*handler*/, void* owner, int /*kind*/, int code,
                           const char* call) try {
  throw failure{errc::other, describe_code(code), code};
} catch (const std::exception&) {
  return owner == MPI_FILE_NULL ? report_on_file(call, MPI_FILE_NULL)
                                : report_on_comm(call, MPI_COMM_WORLD);
}

int ompi_attr_create_keyval(int kind, untyped_function* on_copy, untyped_function* on_delete,
                            int* keyval, void* extra_state, int /*flags*/, void* /*to_free*/) {
  constexpr int communicator = 1;
  constexpr int type = 2;
  if (kind == communicator) {
    *keyval = hand_to_program(with_objects(make_key<comms>(on_copy, on_delete, extra_state)));
  } else if (kind == type) {
    *keyval = hand_to_program(make_key<datatypes>(on_copy, on_delete, extra_state));
  } else {
    *keyval = hand_to_program(make_key<windows>(on_copy, on_delete, extra_state));
  }
  return MPI_SUCCESS;
}

}  // extern "C"
}  // namespace mpixx::capi
