// How a test asks and steers libfabric's test double.
#pragma once

#include <dlfcn.h>

#include <mutex>

#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::test {

/// The double serves one thread at a time, and the helper thread uses it too.
template <class Call>
auto alone(Call call) {
  const std::scoped_lock held{detail::runtime::current()->main_lane()};
  return call();
}

inline long counted(const char* what) {
  const auto count =
      reinterpret_cast<long (*)(const char*)>(::dlsym(RTLD_DEFAULT, "fabric_double_count"));
  return alone([&] { return count(what); });
}

inline void refuse_host_memory(bool refuses) {
  const auto refuse =
      reinterpret_cast<void (*)(bool)>(::dlsym(RTLD_DEFAULT, "fabric_double_refuse_hosts"));
  alone([&] { refuse(refuses); });
}

}  // namespace mpixx::test
