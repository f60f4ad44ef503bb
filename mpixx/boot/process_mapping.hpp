// Reads PMI_process_mapping, in which a launcher says which ranks share a machine.
#pragma once

#include <string_view>
#include <vector>

namespace mpixx::detail {

/// The ranks below `size` that are on the machine of `rank`, ascending.
///
/// A mapping is `(vector,ITEM,...)`, and repeats until every rank has a place. An item is a block
/// `(first machine,machines,ranks on each)`, one rank's machine, or `[ITEM,...]xTIMES`.
std::vector<int> ranks_beside(int rank, int size, std::string_view mapping);

}  // namespace mpixx::detail
