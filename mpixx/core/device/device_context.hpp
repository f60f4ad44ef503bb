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

#include "mpixx/core/device/allocation.hpp"

struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;

namespace mpixx::detail {

/// Memory that is given back when the last copy of this goes. No work on it may be under way then.
using lent_memory = std::shared_ptr<std::byte>;

/// One of the program's streams, of which null is one; or else the library's own.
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

  /// The context in which to work on the device memory at an address. It is never destroyed: the
  /// driver frees what it holds with the program's context. Work that starts after this call comes
  /// after every cudaMemset and cudaMemcpy on that allocation that has returned by then.
  static device_context& of(const void* address);
  /// The context of one of the program's streams. Refuses a stream that is being captured, or that
  /// cannot work on the device memory at `address`, which may be null.
  static device_context& of_stream(CUstream_st* stream, const void* address);

  void start_copy(void* to, const void* from, std::size_t bytes, chosen_stream stream = {});
  /// The first call compiles `ptx`, which takes seconds. Other members may be called meanwhile.
  CUfunc_st* load_kernel(const char* ptx, const char* name);
  /// The kernel has one parameter, and shares `items` out among whatever threads it gets. `ptx` is
  /// always the same, and `name` lasts.
  void start_kernel(const char* ptx, const char* name, const void* parameter, std::int64_t items,
                    chosen_stream stream = {});
  /// Makes later work in a stream wait until a word of pinned memory is 1. `prepare_to_wait_in`
  /// comes first, with no lock held.
  void wait_in(CUstream_st* stream, const std::uint32_t& word);
  void prepare_to_wait_in(CUstream_st* stream);
  /// Tells the listener once, when the work so far in a stream has finished or failed.
  void call_back(CUstream_st* stream, stream_listener& listener);
  void wait();
  /// For a destructor, when the failure has been reported or no longer matters.
  void wait_quietly() noexcept;

  /// Kernels reach pinned memory at its host address.
  lent_memory borrow(place where, std::size_t bytes);
  /// A copy on the device of bytes that do not change while `owner` lives.
  lent_memory copy_of(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner);
  /// The address here of memory that another process frees only with its context. It stays mapped
  /// until that process names other memory of the same device.
  lent_memory map(std::uint64_t process, const exported_address& theirs);

 private:
  struct block {
    place where;
    std::size_t size;
    std::byte* memory;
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
  block obtain(place where, std::size_t bytes);
  void keep(const block& spare) noexcept;

  CUctx_st* context_;
  CUstream_st* stream_ = nullptr;
  std::size_t most_spare_bytes_;

  std::atomic<CUmod_st*> module_ = nullptr;

  std::recursive_mutex mutex_;  ///< Guards the rest. Each list has its most recently used first.
  std::map<std::string_view, CUfunc_st*> kernels_;
  std::list<block> spares_;
  std::list<constant> constants_;
  std::list<mapping> mappings_;
};

}  // namespace mpixx::detail
