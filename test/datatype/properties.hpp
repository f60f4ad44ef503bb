// Properties that hold random datatypes to their models. They use no test framework, so that they
// also run where there is only a cross compiler.
#pragma once

#include <cstdint>
#include <span>

namespace mpixx::test {

struct property {
  const char* name;
  void (*check)(std::uint32_t seed);  ///< Throws if the property does not hold.
};

std::span<const property> type_properties();

}  // namespace mpixx::test
