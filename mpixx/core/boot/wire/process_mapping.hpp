// Reads and writes PMI_process_mapping, in which a launcher says which ranks share a machine.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mpixx::detail {

/// Gives the machine of each rank below `size`.
///
/// A mapping is `(vector,ITEM,...)`, and repeats until every rank has a place. An item is a block
/// `(first machine,machines,ranks on each)`, one rank's machine, or `[ITEM,...]xTIMES`.
std::vector<int> machines_in(std::string_view mapping, int size);
/// Lists the ranks that are on the machine of `rank`, in ascending order.
std::vector<int> ranks_beside(int rank, int size, std::string_view mapping);

/// Writes the mapping that puts each rank on its machine. It is empty if it would not fit a line of
/// PMI.
std::string process_mapping_of(std::span<const int> machines);

}  // namespace mpixx::detail
