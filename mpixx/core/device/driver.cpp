// Notices that the program has loaded the CUDA driver, and finds its functions.
#include "mpixx/core/device/driver.hpp"

#include <dlfcn.h>
#include <link.h>

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/device/allocation.hpp"
#include "mpixx/gpu/detail/memory_kind.hpp"

namespace mpixx::detail {
namespace {

constinit link_map unknown_library{};
constinit link_map* const before_first_look = &unknown_library;

constinit shared_library driver{"libcuda.so.1", RTLD_LAZY, "device memory needs the CUDA driver",
                                "mpixx needs an NVIDIA GPU, and the driver of CUDA 12.1 or later"};

// This count needs no lock and no ordering: whichever value a thread stores stays true.
constinit std::atomic<unsigned long long> loads_without_driver = 0;

/// Counts how many times the process has loaded a library.
unsigned long long count_loads() noexcept {
  unsigned long long loads = 0;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* result) {
        *static_cast<unsigned long long*>(result) = library->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

struct library_paths {
  std::string driver;
  std::string newest;
};

library_paths list_libraries() {
  library_paths found;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* result) noexcept {
        auto& paths = *static_cast<library_paths*>(result);
        paths.newest = library->dlpi_name;
        if (file_name(paths.newest).starts_with("libcuda.so")) paths.driver = paths.newest;
        return 0;
      },
      &found);
  return found;
}

void* keep_loaded(const std::string& path) noexcept {
  return path.empty() ? nullptr : ::dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

/// Moves `next_library` to the end of the list, unless the driver is there. The library that it
/// then points into can never be unloaded. So after start-up that must be one with a version in
/// its name, and not a plug-in that the program may close and replace.
void look_for_driver(bool at_start) noexcept {
  const unsigned long long loads = count_loads();
  const std::string newest = list_libraries().newest;
  void* const last = at_start || file_name(newest).find(".so.") != std::string_view::npos
                         ? keep_loaded(newest)
                         : nullptr;
  // The libraries are listed again, because only now is it certain which of them precede `last`.
  if (void* const found = keep_loaded(list_libraries().driver)) return driver.adopt(found);
  loads_without_driver.store(loads, std::memory_order_relaxed);
  if (link_map* entry = nullptr; last != nullptr && ::dlinfo(last, RTLD_DI_LINKMAP, &entry) == 0) {
    next_library.store(&entry->l_next, std::memory_order_relaxed);
  }
}

[[gnu::constructor]] void look_at_start() noexcept { look_for_driver(true); }

}  // namespace

constinit std::atomic<link_map* const*> next_library = &before_first_look;

bool driver_is_loaded() noexcept {
  if (!driver.is_loaded() &&
      count_loads() != loads_without_driver.load(std::memory_order_relaxed)) {
    look_for_driver(false);
  }
  return driver.is_loaded();
}

void start_driver() {
  if (!driver_is_loaded()) driver.load();
  CUDA(cuInit, 0);
}

shared_library& loaded_driver() {
  if (!driver_is_loaded()) fail(errc::other, "cannot call the driver: CUDA has not been started");
  return driver;
}

void check_cuda(const char* call, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  const char* reason = nullptr;
  CUDA_FUNCTION(cuGetErrorName)(result, &name);
  CUDA_FUNCTION(cuGetErrorString)(result, &reason);
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? errc::no_mem : errc::other, "{} failed: {} ({})", call,
       reason != nullptr ? reason : "unknown error",
       name != nullptr ? name : std::to_string(result));
}

CUcontext context_on(int device) {
  CUdevice wanted = 0;
  CUDA(cuDeviceGet, &wanted, device);
  CUcontext current = nullptr;
  CUDA(cuCtxGetCurrent, &current);
  if (CUdevice used = 0; current != nullptr &&
                         CUDA_FUNCTION(cuCtxGetDevice)(&used) == CUDA_SUCCESS && used == wanted) {
    return current;
  }

  // A primary context is never released: the program may have memory in it until it exits.
  static std::mutex mutex;
  static auto& retained = *new std::map<int, CUcontext>;
  const std::scoped_lock held{mutex};
  unsigned flags = 0;
  int active = 0;
  CUDA(cuDevicePrimaryCtxGetState, wanted, &flags, &active);
  CUcontext& primary = retained[device];
  if (primary == nullptr || active == 0) CUDA(cuDevicePrimaryCtxRetain, &primary, wanted);
  return primary;
}

}  // namespace mpixx::detail
