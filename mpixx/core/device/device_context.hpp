// What the library keeps in one of the program's CUDA contexts: a stream, kernels, temporary
// memory, and mappings of other processes' memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>

#include "mpixx/core/base/memory/block_cache.hpp"
#include "mpixx/core/device/allocation.hpp"

struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;

namespace mpixx::detail {

/// Memory that is given back when the last copy of this pointer goes. No work on it may be under
/// way then.
using lent_memory = std::shared_ptr<std::byte>;

/// One of the program's streams, where null is the default stream. An empty value means the
/// library's own stream.
using chosen_stream = std::optional<CUstream_st*>;

class stream_listener {
 public:
  /// Runs on a thread of the driver's, and must not call CUDA. `result` is for `check_stream`.
  virtual void stream_reached(int result) noexcept = 0;

 protected:
  ~stream_listener() = default;
};

/// Throws if a stream had failed.
void check_stream(int result);

/// Any thread may call any member, whichever context it has current. What is started runs in order,
/// and apart from all of the program's streams unless one of those is chosen.
class device_context {
 public:
  enum class place : bool { device, pinned };

  /// Gives the context in which to work on the device memory at an address. It is never destroyed:
  /// the driver frees what it holds with the program's context. Work that starts after this call
  /// comes after every cudaMemset and cudaMemcpy on that allocation that has returned by then.
  static device_context& of(const void* address);
  /// Gives the context of one of the program's streams. It refuses a stream that is being captured,
  /// or that cannot work on the device memory at `address`, which may be null.
  static device_context& of_stream(CUstream_st* stream, const void* address);

  void start_copy(void* to, const void* from, std::size_t bytes, chosen_stream stream = {});
  /// The first call compiles `ptx`, which takes seconds. Other members may be called meanwhile.
  CUfunc_st* load_kernel(const char* ptx, const char* name);
  /// Launches a kernel that has one parameter, and divides `items` among whatever threads it gets.
  /// Every call passes the same `ptx`, and `name` must last as long as the process.
  void start_kernel(const char* ptx, const char* name, const void* parameter, std::int64_t items,
                    chosen_stream stream = {});
  /// Makes later work in a stream wait until a word of pinned memory is 1. The caller first calls
  /// `prepare_to_wait_in`, with no lock held.
  void wait_in(CUstream_st* stream, const std::uint32_t& word);
  void prepare_to_wait_in(CUstream_st* stream);
  /// Tells the listener once, when the work so far in a stream has finished or failed.
  void call_back(CUstream_st* stream, stream_listener& listener);
  void wait();
  /// Waits and ignores any failure. It is for destructors, when a failure has been reported or no
  /// longer matters.
  void wait_quietly() noexcept;

  /// Lends temporary memory. Kernels reach pinned memory at its host address.
  lent_memory borrow(place where, std::size_t bytes);
  /// Gives a cached copy on the device of bytes that do not change while `owner` lives.
  lent_memory copy_of(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner);
  /// Maps memory that another process frees only with its context. It stays mapped until that
  /// process exports other memory of the same device.
  lent_memory map(std::uint64_t process, const exported_address& theirs);

 private:
  struct block {
    place where;
    std::size_t size;
    std::byte* memory;
    block* next = nullptr;
  };
  struct constant {
    const std::byte* original;
    std::weak_ptr<const void> owner;
    lent_memory copy;
  };
  struct mapping {
    std::uint64_t process;
    exported_address theirs;
    lent_memory start;
  };

  explicit device_context(CUctx_st* context);
  static device_context& in(CUctx_st* context);

  CUmod_st* load_module(const char* ptx);
  lent_memory open(const exported_address& theirs);
  std::byte* allocate(place where, std::size_t bytes);
  void keep(block* spare) noexcept;

  CUctx_st* context_;
  CUstream_st* stream_ = nullptr;
  block_cache<block> spares_;

  std::atomic<CUmod_st*> module_ = nullptr;

  /// The mutex guards the members below. Each list has its most recently used entry first.
  std::recursive_mutex mutex_;
  std::map<std::string_view, CUfunc_st*> kernels_;
  std::list<constant> constants_;
  std::list<mapping> mappings_;
};

}  // namespace mpixx::detail
