// Converts handles to the core's objects and back.
//
// A family describes one kind of handle. It is a type of its own because an ABI may give every
// kind the same C type.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <vector>

#include "capi/convert/arguments.hpp"
#include "capi/convert/handle_values.hpp"
#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/datatype/type_object.hpp"
#include "mpixx/core/engine/operation.hpp"
#include "mpixx/core/handle/tables.hpp"

namespace mpixx::capi {

/// The name of a predefined handle, or null. Generated from the ABI.
const char* predefined_name(std::uint64_t handle) noexcept;

[[noreturn, gnu::cold]] void fail_handle(handle_kind kind, std::uint64_t handle,
                                         const char* parameter);
[[noreturn, gnu::cold]] void fail_predefined(errc error_class, std::uint64_t handle);

template <class Handle, auto Table>
struct family {
  using handle = Handle;
  using table_type = std::remove_reference_t<decltype(handles.*Table)>;
  using value = typename table_type::value_type;

  [[gnu::always_inline]] static table_type& table() noexcept { return handles.*Table; }

  [[gnu::always_inline]] static value& find(argument<Handle> given) {
    value* const found = table().find(bits_of(given.value));
    if (found == nullptr) [[unlikely]] {
      fail_handle(table_type::kind, bits_of(given.value), given.name);
    }
    return *found;
  }

  static Handle add(value added) { return handle_from<Handle>(table().insert(std::move(added))); }

  static void remove(Handle valid, errc if_predefined) {
    if (table_type::is_predefined(bits_of(valid))) fail_predefined(if_predefined, bits_of(valid));
    table().remove(bits_of(valid));
  }

  static void define(Handle predefined, value meaning) {
    table().define(bits_of(predefined), std::move(meaning));
  }
};

// Each family adds its null handle, and `free`, which is given a valid one. Those of objects with
// attributes or error handlers also say where these are.

struct comms : family<MPI_Comm, &handle_tables::communicators> {
  static constexpr object_kind kind = object_kind::communicator;
  static handle null() noexcept { return MPI_COMM_NULL; }
  static const object& object_of(const value& comm) noexcept { return *comm; }
  static handle add(const value& comm);
  static void free(handle valid, const value& comm);
};

struct datatypes : family<MPI_Datatype, &handle_tables::datatypes> {
  static constexpr object_kind kind = object_kind::datatype;
  static handle null() noexcept { return MPI_DATATYPE_NULL; }
  static object& object_of(const value& type) noexcept { return detail::object_of(type.state()); }
  static handle add(const value& type);
  static void free(handle valid, const value& type);
};

struct groups : family<MPI_Group, &handle_tables::groups> {
  static handle null() noexcept { return MPI_GROUP_NULL; }
  static handle add(const value& members);
  static void free(handle valid, const value& members);
};

struct ops : family<MPI_Op, &handle_tables::reductions> {
  static handle null() noexcept { return MPI_OP_NULL; }
  static void free(handle valid, const value& /*operation*/) { remove(valid, errc::op); }
};

struct infos : family<MPI_Info, &handle_tables::infos> {
  static handle null() noexcept { return MPI_INFO_NULL; }
  static void free(handle valid, const value& /*hints*/) { remove(valid, errc::info); }
};

struct errhandlers : family<MPI_Errhandler, &handle_tables::error_handlers> {
  static handle null() noexcept { return MPI_ERRHANDLER_NULL; }
  static handle add(const value& handler);
  static void free(handle /*valid*/, const value& handler) { table().release(*handler); }
};

struct messages : family<MPI_Message, &handle_tables::messages> {
  static handle null() noexcept { return MPI_MESSAGE_NULL; }
  static handle add(const value& matched);
};

/// An output that makes a handle for the value that is assigned to it. No value, a null pointer or
/// a failed call gives the null handle.
template <class Family>
class handle_output {
 public:
  using value = typename Family::value;

  explicit handle_output(argument<typename Family::handle*> given) : to_{not_null(given)} {}
  handle_output(const handle_output&) = delete;
  handle_output& operator=(const handle_output&) = delete;
  /// The handle is written last, because the program may pass the variable as an input too.
  ~handle_output() { *to_ = made_; }

  void operator=(const value& made) { made_ = Family::add(made); }
  template <std::same_as<std::optional<value>> Optional>
  void operator=(const Optional& made) {
    if (made) *this = *made;
  }

  /// Assigns a duplicate, and copies the attributes to it. If a callback fails, no duplicate
  /// remains.
  void assign_duplicate(const object& original, const value& duplicate) {
    made_ = Family::add(duplicate);
    try {
      copy_attributes(original, Family::object_of(duplicate));
    } catch (...) {
      Family::free(std::exchange(made_, Family::null()), duplicate);
      throw;
    }
  }

 private:
  typename Family::handle* to_;
  typename Family::handle made_ = Family::null();
};

/// A handle that is passed by address, so that it can be freed.
template <class Family>
class handle_reference {
 public:
  explicit handle_reference(argument<typename Family::handle*> given)
      : handle_{*not_null(given)}, value_{Family::find({handle_, given.name})} {}

  auto* operator->() const noexcept { return &value_; }

  void free() const {
    Family::free(handle_, value_);
    handle_ = Family::null();
  }

 private:
  typename Family::handle& handle_;
  typename Family::value& value_;
};

/// A handle to show a callback. The object gets a new one if the program has freed its own.
template <class Family>
class lent_handle {
 public:
  explicit lent_handle(const typename Family::value& value)
      : object_{Family::object_of(value)}, handle_{Family::add(value)} {}
  lent_handle(const lent_handle&) = delete;
  lent_handle& operator=(const lent_handle&) = delete;
  ~lent_handle() { Family::table().release(object_); }

  typename Family::handle* address() noexcept { return &handle_; }

 private:
  const object& object_;
  typename Family::handle handle_;
};

/// An info object, which no other thread changes while this exists.
struct locked_info {
  info& operator*() const noexcept { return value; }
  info* operator->() const noexcept { return &value; }

  std::unique_lock<std::mutex> lock;
  info& value;
};

namespace in {

[[gnu::always_inline]] inline comm_state& comm(argument<MPI_Comm> given) {
  return *comms::find(given);
}
inline const mpixx::datatype& datatype(argument<MPI_Datatype> given) {
  return datatypes::find(given);
}
inline const mpixx::group& group(argument<MPI_Group> given) { return groups::find(given); }
inline const reduction& op(argument<MPI_Op> given) { return ops::find(given); }
inline const errhandlers::value& errhandler(argument<MPI_Errhandler> given) {
  return errhandlers::find(given);
}

std::vector<mpixx::datatype> datatype_array(argument<const MPI_Datatype*> given,
                                            std::int64_t length);

template <class Family>
std::string_view name_of(argument<typename Family::handle> given) {
  if (given.value == Family::null()) return predefined_name(bits_of(given.value));
  return Family::object_of(Family::find(given)).name;
}

locked_info info(argument<MPI_Info> given);
/// Gives a copy of an info object, which is empty for MPI_INFO_NULL.
mpixx::info hints(argument<MPI_Info> given);

}  // namespace in

namespace out {

using comm = handle_output<comms>;
using datatype = handle_output<datatypes>;
using errhandler = handle_output<errhandlers>;
using group = handle_output<groups>;
using info = handle_output<infos>;
using message = handle_output<messages>;
using op = handle_output<ops>;

inline std::span<MPI_Datatype> datatype_array(argument<MPI_Datatype*> given, std::int64_t length) {
  return elements(given, length);
}

}  // namespace out

namespace inout {

using comm = handle_reference<comms>;
using datatype = handle_reference<datatypes>;
using errhandler = handle_reference<errhandlers>;
using group = handle_reference<groups>;
using info = handle_reference<infos>;
using op = handle_reference<ops>;

}  // namespace inout

}  // namespace mpixx::capi
