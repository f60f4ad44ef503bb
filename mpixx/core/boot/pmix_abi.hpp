// The part of <pmix.h> that a client needs, under PMIx's own names. It has not changed since
// PMIx 4. It is declared here because conda-forge's libpmix package has no headers.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

using pmix_status_t = int;
using pmix_rank_t = std::uint32_t;
using pmix_key_t = char[512];

inline constexpr pmix_status_t PMIX_SUCCESS = 0;
inline constexpr pmix_status_t PMIX_OPERATION_SUCCEEDED = -157;
inline constexpr pmix_rank_t PMIX_RANK_WILDCARD = UINT32_MAX - 1;
inline constexpr std::uint8_t PMIX_GLOBAL = 3;
inline constexpr std::uint16_t PMIX_BOOL = 1;
inline constexpr std::uint16_t PMIX_STRING = 3;
inline constexpr std::uint16_t PMIX_UINT32 = 14;

struct pmix_proc_t {
  char nspace[256];
  pmix_rank_t rank;
};

struct pmix_value_t {
  std::uint16_t type;
  union {
    bool flag;
    char* string;
    std::uint32_t uint32;
    std::uint64_t largest_member[3];
  } data;
};

struct pmix_info_t {
  pmix_key_t key;
  std::uint32_t flags;
  pmix_value_t value;
};

struct pmix_pdata_t {
  pmix_proc_t proc;
  pmix_key_t key;
  pmix_value_t value;
};

pmix_status_t PMIx_Init(pmix_proc_t*, pmix_info_t*, std::size_t);
pmix_status_t PMIx_Finalize(const pmix_info_t*, std::size_t);
pmix_status_t PMIx_Abort(int, const char*, pmix_proc_t*, std::size_t);
pmix_status_t PMIx_Put(std::uint8_t scope, const char*, pmix_value_t*);
pmix_status_t PMIx_Commit();
pmix_status_t PMIx_Fence(const pmix_proc_t*, std::size_t, const pmix_info_t*, std::size_t);
pmix_status_t PMIx_Fence_nb(const pmix_proc_t*, std::size_t, const pmix_info_t*, std::size_t,
                            void (*done)(pmix_status_t, void*), void*);
pmix_status_t PMIx_Get(const pmix_proc_t*, const char*, const pmix_info_t*, std::size_t,
                       pmix_value_t**);
pmix_status_t PMIx_Publish(const pmix_info_t*, std::size_t);
pmix_status_t PMIx_Lookup(pmix_pdata_t*, std::size_t, const pmix_info_t*, std::size_t);
pmix_status_t PMIx_Unpublish(char**, const pmix_info_t*, std::size_t);
const char* PMIx_Error_string(pmix_status_t);

}  // extern "C"
