// Runs each property for as many seeds as the argument says.
#include <cstdio>
#include <exception>
#include <string>

#include "test/datatype/properties.hpp"

int main(int argc, char** argv) {
  const std::uint32_t seeds = argc > 1 ? std::stoul(argv[1]) : 300;
  for (const auto& property : mpixx::test::type_properties()) {
    for (std::uint32_t seed = 0; seed < seeds; ++seed) {
      try {
        property.check(seed);
      } catch (const std::exception& failure) {
        std::printf("failed: %s, seed %u: %s\n", property.name, seed, failure.what());
        return 1;
      }
    }
    std::printf("passed: %s\n", property.name);
  }
}
