// Turns a tree of constructors into its layout.
#include <unordered_map>
#include <utility>

#include "mpixx/base/fail.hpp"
#include "mpixx/type/derived_type.hpp"
#include "mpixx/type/layout_nodes.hpp"

namespace mpixx::detail {
namespace {

class layout_builder {
 public:
  node_list build(const type_state& type) && {
    const layout_node root = describe(type);
    return std::move(store_).finish(root);
  }

 private:
  /// One element of a type that has data. Each type is described once, however often it is used.
  layout_node describe(const type_state& type) {
    if (type.named && type.single_run) return type.layout.back();
    if (const auto found = known_.find(&type); found != known_.end()) return found->second;
    const layout_node node = type.named ? describe_pair(type) : describe(as_derived(type).blocks);
    known_.emplace(&type, node);
    return node;
  }

  layout_node describe_pair(const type_state& type) {
    return store_.group({type.layout[0], type.layout[1]});
  }

  layout_node describe(const block_list& blocks) {
    if (blocks.is_strided()) return store_.repeat(block(blocks, 0), blocks.count, blocks.unit);
    // On the heap, to keep this recursion's frames small.
    const auto parts = std::make_unique<node_sequence>(store_);
    parts->reserve(static_cast<std::size_t>(blocks.count));
    for (std::int64_t i = 0; i < blocks.count; ++i) {
      if (blocks.length(i) != 0 && blocks.type(i).size != 0) parts->push(block(blocks, i));
    }
    return join(store_, std::move(*parts).finish());
  }

  layout_node block(const block_list& blocks, std::int64_t index) {
    const type_state& type = blocks.type(index);
    return shifted(store_.repeat(describe(type), blocks.length(index), type.extent),
                   blocks.displacement(index));
  }

  node_store store_;
  std::unordered_map<const type_state*, layout_node> known_;
};

}  // namespace

void refuse_long_layout() { fail(errc::type, "a datatype may have at most 2^32 irregular blocks"); }

std::vector<layout_node> build_layout(const type_state& type) {
  return type.size == 0 ? node_list{} : layout_builder{}.build(type);
}

}  // namespace mpixx::detail
