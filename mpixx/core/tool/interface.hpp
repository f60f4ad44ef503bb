// The tool interface's lifetime, errors and handles. Any thread may use it at any time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <map>
#include <string_view>
#include <utility>

namespace mpixx::detail::tool {

/// The exception of an MPI_T call. The tool gets a code for it, and no error handler runs.
struct refusal : std::exception {
  enum cause : std::uint8_t {
    not_initialized,
    invalid_index,
    invalid_name,
    invalid_handle,
    invalid_session,
    never_set,
    not_written,
    not_started,
  };

  explicit refusal(cause why) noexcept : why{why} {}

  cause why;
};

/// Calls of `initialize` and `finalize` nest. The last `finalize` frees every handle.
void initialize();
void finalize();
void require_initialized();

enum class category : std::uint8_t { all, settings, messages, waiting, collectives, files };

/// What variables, events and categories have in common.
struct item {
  std::string_view name;
  category parent;
  std::string_view meaning;
};

const auto& item_at(const auto& items, int index) {
  if (index < 0 || index >= std::ssize(items)) throw refusal{refusal::invalid_index};
  return items[index];
}

int index_of(const auto& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &item::name);
  if (found == items.end()) throw refusal{refusal::invalid_name};
  return static_cast<int>(found - items.begin());
}

/// No number is used twice, so a stale handle, or one of another kind, is always recognised.
using handle = std::uint64_t;
handle new_handle() noexcept;

template <class Value>
Value& find(std::map<handle, Value>& values, handle given,
            refusal::cause otherwise = refusal::invalid_handle) {
  const auto found = values.find(given);
  if (found == values.end()) throw refusal{otherwise};
  return found->second;
}

}  // namespace mpixx::detail::tool
