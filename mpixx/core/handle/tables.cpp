// The one instance of the handle tables.
#include "mpixx/core/handle/tables.hpp"

#include <type_traits>

namespace mpixx::detail {

static_assert(std::is_trivially_destructible_v<handle_tables>, "exit handlers may use handles");

constinit handle_tables handles;

void handle_tables::set_concurrent(bool concurrent) noexcept {
  const auto set = [&](auto&... tables) { (tables.set_concurrent(concurrent), ...); };
  set(requests, communicators, windows, files, datatypes, reductions, groups, messages,
      attribute_keys);
}

}  // namespace mpixx::detail
