// Turns the blocks of a long indexed type or struct into layout nodes, at a few cycles for each.
//
// It merges the blocks and finds the loops that `node_sequence` would. But it compares only
// displacements and lengths, and writes each node once.
#pragma once

#include "mpixx/core/datatype/derived_type.hpp"
#include "mpixx/type/detail/layout_nodes.hpp"

namespace mpixx::detail {

/// The nodes of listed blocks that all have one type, and together two or more elements of it.
/// `element` is the node of one.
node_list nodes_of_uniform_list(node_store& store, const block_list& blocks,
                                const layout_node& element);

/// The nodes of listed blocks whose types are all dense and named. Some block is not empty.
node_list nodes_of_dense_list(node_store& store, const block_list& blocks);

}  // namespace mpixx::detail
