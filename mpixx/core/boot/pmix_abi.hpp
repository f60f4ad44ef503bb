// The little of PMIx's binary interface that a client needs. It is the same from PMIx 4 on, and is
// declared here because conda-forge's package has no headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mpixx::detail::pmix {

using status = int;  ///< 0 for success.
using key = std::array<char, 512>;

/// A nonblocking call is done already, and will not call back.
inline constexpr status done_at_once = -157;
inline constexpr std::uint32_t every_rank = UINT32_MAX - 1;
inline constexpr std::uint8_t global_scope = 3;

struct process {
  std::array<char, 256> job;
  std::uint32_t rank;
};

enum class type : std::uint16_t { none = 0, string = 3, uint32 = 14 };

struct value {
  type holds;
  union {
    char* string;
    std::uint32_t number;
    std::array<std::uint64_t, 3> largest;
  };
};

struct info {
  key name;
  std::uint32_t flags;
  value content;
};

struct published {
  process by;
  key name;
  value content;
};

static_assert(sizeof(value) == 32 && sizeof(info) == 552 && sizeof(published) == 808);

using PMIx_Init = status(process*, info*, std::size_t);
using PMIx_Finalize = status(const info*, std::size_t);
using PMIx_Abort = status(int, const char*, process*, std::size_t);
using PMIx_Put = status(std::uint8_t scope, const char*, value*);
using PMIx_Commit = status();
using PMIx_Fence = status(const process*, std::size_t, const info*, std::size_t);
using PMIx_Fence_nb = status(const process*, std::size_t, const info*, std::size_t,
                             void (*done)(status, void*), void*);
using PMIx_Get = status(const process*, const char*, const info*, std::size_t, value**);
using PMIx_Publish = status(const info*, std::size_t);
using PMIx_Lookup = status(published*, std::size_t, const info*, std::size_t);
using PMIx_Unpublish = status(char**, const info*, std::size_t);
using PMIx_Error_string = const char*(status);

}  // namespace mpixx::detail::pmix
