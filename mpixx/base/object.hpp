// What communicators, datatypes and windows have in common.
#pragma once

#include <string>

namespace mpixx::detail {

struct object {
  std::string name;
};

}  // namespace mpixx::detail
