// What making and freeing a handle means for each kind of object.
#include "capi/convert/handles.hpp"

#include <array>

#include "capi/chapters/facts.hpp"
#include "capi/chapters/initialization.hpp"
#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/comm/send_buffer.hpp"

namespace mpixx::capi {
namespace {

constinit std::mutex info_guard;

/// The attributes go with the last handle, even if operations in flight keep the object alive.
template <class Family>
void release_object(const object& freed) {
  if (Family::table().is_last_reference(freed)) delete_attributes(freed);
  Family::table().release(freed);
}

/// A request finds its error handler through its communicator, but does not own that, which would
/// cost every message two atomic instructions. So the newest freed ones with a handler live on.
void keep_for_pending_requests(comms::value freed) {
  static constinit std::mutex guard;
  static auto& kept = *new std::array<comms::value, 64>;
  static constinit std::size_t count = 0;
  const std::scoped_lock held{guard};
  std::swap(kept[count++ % kept.size()], freed);
}

/// Some programs copy a type's handle into the array for a struct, free the original, and use the
/// array again. That is wrong, but works with other libraries, so in such an array the last freed
/// handle keeps its meaning.
struct last_freed_type {
  static inline constinit std::mutex guard;
  static inline constinit std::uint64_t handle = 0;
  static inline auto& type = *new std::optional<datatype>;
  std::scoped_lock<std::mutex> held{guard};
};

}  // namespace

void fail_handle(handle_kind kind, std::uint64_t handle, const char* parameter) {
  fail_unknown_handle(kind, handle, parameter, predefined_name(handle));
}

void fail_predefined(errc error_class, std::uint64_t handle) {
  fail(error_class, "{} is predefined, and cannot be freed", predefined_name(handle));
}

MPI_Comm comms::add(const value& comm) {
  return comm ? handle_from<handle>(table().acquire(*comm, comm)) : null();
}

void comms::free(handle valid, const value& comm) {
  if (table_type::is_predefined(bits_of(valid))) fail_predefined(errc::comm, bits_of(valid));
  if (comm->attached_buffer) detach_buffer(comm->attached_buffer);
  if (comm == runtime::current()->parents) runtime::current()->parents.reset();
  if (handler_of(*comm)) keep_for_pending_requests(comm);
  release_object<comms>(*comm);
}

MPI_Datatype datatypes::add(const value& type) {
  return handle_from<handle>(table().acquire(object_of(type), type));
}

void datatypes::free(handle valid, const value& type) {
  if (type.as_predefined()) fail_predefined(errc::type, bits_of(valid));
  if (type.is_predefined()) {
    return tolerate("a type from an MPI_Type_create_f90_ call is predefined, and cannot be freed");
  }
  std::optional<datatype> freed{type};
  release_object<datatypes>(object_of(type));
  const last_freed_type last;
  last.handle = bits_of(valid);
  last.type.swap(freed);
}

MPI_Group groups::add(const value& members) {
  return members.empty() ? MPI_GROUP_EMPTY : family::add(members);
}

// Constructors return MPI_GROUP_EMPTY, so a program that frees what it made will free that too.
void groups::free(handle valid, const value& /*members*/) {
  if (valid != MPI_GROUP_EMPTY) remove(valid, errc::group);
}

MPI_Errhandler errhandlers::add(const value& handler) {
  return handle_from<handle>(table().acquire(*handler, handler));
}

MPI_Message messages::add(const value& matched) {
  return matched.message == nullptr ? MPI_MESSAGE_NO_PROC : family::add(matched);
}

std::vector<datatype> in::datatype_array(argument<const MPI_Datatype*> given, std::int64_t length) {
  std::vector<mpixx::datatype> result;
  result.reserve(length);
  for (const auto& each : elements(given, length)) {
    const mpixx::datatype* const found = datatypes::table().find(bits_of(each));
    if (found == nullptr) {
      if (const last_freed_type last; last.type && last.handle == bits_of(each)) {
        tolerate("{}[{}] has been freed", given.name, result.size());
        result.push_back(*last.type);
        continue;
      }
      const std::string name = text("{}[{}]", given.name, result.size());
      fail_handle(handle_kind::datatype, bits_of(each), name.c_str());
    }
    result.push_back(*found);
  }
  return result;
}

locked_info in::info(argument<MPI_Info> given) {
  std::unique_lock lock{info_guard};
  mpixx::info& found = infos::find(given);
  // Few programs read MPI_INFO_ENV, so only they pay for filling it.
  if (given.value == MPI_INFO_ENV) found.merge(job_info());
  return {std::move(lock), found};
}

info in::hints(argument<MPI_Info> given) {
  return given.value == MPI_INFO_NULL ? mpixx::info{} : *info(given);
}

}  // namespace mpixx::capi
