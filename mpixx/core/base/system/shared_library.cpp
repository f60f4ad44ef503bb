// Loads shared libraries, and finds their symbols.
#include "mpixx/core/base/system/shared_library.hpp"

#include <cerrno>
#include <string>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/limits.hpp"

namespace mpixx::detail {

void shared_library::load() {
  if (is_loaded()) return;
  if (void* const opened = ::dlopen(file_, mode_)) return adopt(opened);
  const std::string reason = ::dlerror();
  // dlerror does not say whether a resource limit was the cause.
  fail(errc::other, "{}, which cannot be loaded: {}\n  {}{}", purpose_, reason, advice_,
       limit_behind(has_spare_descriptors(1) ? ENOMEM : EMFILE));
}

void* shared_library::find(const char* symbol) {
  load();
  if (void* const address = ::dlsym(handle(), symbol)) return address;
  fail(errc::other, "{}, but this {} has no {}\n  {}", purpose_, file_, symbol, advice_);
}

}  // namespace mpixx::detail
