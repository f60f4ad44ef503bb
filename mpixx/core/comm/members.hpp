// Makes groups from the names of their processes.
#pragma once

#include <vector>
#include "mpixx/comm/group.hpp"
#include "mpixx/core/base/process_id.hpp"

namespace mpixx::detail {

group listed_group(std::vector<process_id> members);
/// The group of `size` consecutive ranks of one job, which is stored in constant space.
group consecutive_group(process_id first, int size);

}  // namespace mpixx::detail
