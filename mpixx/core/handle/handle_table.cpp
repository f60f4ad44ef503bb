// Throws the errors for a handle that no table holds, and for a table that is full.
#include "mpixx/core/handle/handle_table.hpp"

#include <algorithm>
#include <string_view>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {
namespace {

struct kind_description {
  handle_kind kind;
  std::string_view noun;
  errc error_class;
};

constexpr auto kinds = std::to_array<kind_description>({
    {handle_kind::communicator, "a communicator", errc::comm},
    {handle_kind::group, "a group", errc::group},
    {handle_kind::datatype, "a datatype", errc::type},
    {handle_kind::reduction, "an operation", errc::op},
    {handle_kind::info, "an info object", errc::info},
    {handle_kind::error_handler, "an error handler", errc::errhandler},
    {handle_kind::attribute_key, "an attribute key", errc::keyval},
    {handle_kind::message, "a message", errc::request},
    {handle_kind::window, "a window", errc::win},
    {handle_kind::file, "a file", errc::file},
    {handle_kind::session, "a session", errc::session},
    {handle_kind::request, "a request", errc::request},
});

const kind_description* describe(handle_kind kind) {
  const auto* found = std::ranges::find(kinds, kind, &kind_description::kind);
  return found == kinds.end() ? nullptr : found;
}

const kind_description* apparent_kind(std::uint64_t handle) {
  if (handle >> handle_kind_shift > static_cast<unsigned>(handle_kind::request)) return nullptr;
  return describe(static_cast<handle_kind>(handle >> handle_kind_shift));
}

}  // namespace

void fail_out_of_handles(handle_kind kind, std::uint32_t limit) {
  fail(
      errc::no_mem,
      "no handle is left for {}: {} are in use\n  free or complete those that are no longer needed",
      describe(kind)->noun, limit);
}

void fail_unknown_handle(handle_kind kind, std::uint64_t handle, const char* parameter,
                         const char* predefined_name) {
  const kind_description* const wanted = describe(kind);
  if (predefined_name != nullptr) {
    fail(wanted->error_class, "{} is {}, but must be {}", parameter, predefined_name, wanted->noun);
  }
  const kind_description* const given = apparent_kind(handle);
  if (given == wanted) {
    fail(wanted->error_class,
         "{} ({:#x}) is {} that no longer exists\n"
         "  a copy of a handle is stale once the original is freed or completed",
         parameter, handle, wanted->noun);
  }
  if (given != nullptr) {
    fail(wanted->error_class, "{} ({:#x}) is {}, but must be {}", parameter, handle, given->noun,
         wanted->noun);
  }
  fail(wanted->error_class, "{} ({:#x}) is not {}\n  check that the variable was set", parameter,
       handle, wanted->noun);
}

}  // namespace mpixx::detail
