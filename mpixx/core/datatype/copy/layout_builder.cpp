// Turns a type's constructors into its layout.
//
// Constructors may nest to any depth, but a layout may not, because seeking takes a step for each
// level. So the layout of a deep type is flattened and balanced. It also extends the layout of a
// committed part, so a type that is committed each time it grows costs no more than its growth.
#include <algorithm>
#include <array>
#include <memory_resource>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/copy/long_list.hpp"
#include "mpixx/core/datatype/derived_type.hpp"
#include "mpixx/type/detail/layout_nodes.hpp"

namespace mpixx::detail {
namespace {

bool is_deep(const type_state& type) noexcept {
  return !type.named && as_derived(type).depth > shallow_type_depth;
}

bool has_one_type(const block_list& blocks) noexcept {
  return std::ranges::all_of(
      blocks.types, [&](const datatype& each) { return &each.state() == &blocks.type(0); });
}

/// Whether long_list.hpp serves a type that has data. Shorter lists are worth more effort.
bool is_long_list(const derived_type& type) noexcept {
  constexpr std::int64_t fewest_blocks = 32;
  const block_list& blocks = type.blocks;
  if (blocks.is_strided() || blocks.count < fewest_blocks || is_deep(type)) return false;
  if (has_one_type(blocks)) return type.size > blocks.type(0).size;
  return std::ranges::all_of(
      blocks.types, [](const datatype& each) { return each.state().named && each.state().dense; });
}

/// Joins a nonempty list into one node. No body in it has more than half the bytes of the list
/// around it, and the lists are short, so that opening one again costs little. Each recursive call
/// gets at most a quarter of the bytes.
layout_node balanced(node_store& store, node_list parts) {
  constexpr std::size_t longest_list = 16;
  if (parts.size() == 1) return parts.front();
  std::int64_t total = 0;
  for (const layout_node& part : parts) total += part.total();

  const auto is_heavy = [&](const layout_node& part) {
    return !part.is_leaf() && part.size > total / 2;
  };
  for (auto heavy = std::ranges::find_if(parts, is_heavy); heavy != parts.end();
       heavy = std::ranges::find_if(parts, is_heavy)) {
    const layout_node opened = *heavy;
    heavy = parts.insert(heavy, opened.children - 1, layout_node{});
    for (std::uint32_t i = 0; i < opened.children; ++i) heavy[i] = store.child(opened, i);
  }
  if (parts.size() <= longest_list) return store.group(std::move(parts));

  node_list bundles;
  for (auto first = parts.begin(); first != parts.end();) {
    auto last = first + 1;
    std::int64_t bytes = first->total();
    for (; last != parts.end() && bytes + last->total() <= total / 4; ++last)
      bytes += last->total();
    bundles.push_back(balanced(store, node_list(first, last)));
    first = last;
  }
  return store.group(std::move(bundles));
}

/// Goes through the constructors with a stack on the heap. It reads each type's blocks at most
/// twice, however often the type is used.
class layout_builder {
 public:
  /// The new nodes continue the layout of `part`, if that is not null.
  explicit layout_builder(const derived_type* part)
      : store_{part != nullptr ? part->layout : layout_view{}} {
    if (part != nullptr) known_.emplace(part, part->layout.back());
  }

  node_list build(const derived_type& type) && {
    open(type);
    while (!open_.empty()) {
      open_.back().is_long_list ? read_long_list() : read_blocks();
    }
    return std::move(store_).finish(known_.at(&type));
  }

 private:
  struct open_type {
    const derived_type* type;
    std::int64_t next_block = 0;
    /// Set if the type gets no node of its own, and its blocks join the list of an enclosing type,
    /// at this displacement. It is unsigned since only the displacements of data are known to fit.
    std::optional<std::uint64_t> spliced_at = {};
    bool is_long_list = false;
  };

  static std::int64_t blocks_to_read(const block_list& blocks) noexcept {
    return blocks.is_strided() ? 1 : blocks.count;
  }

  void open(const derived_type& type) {
    open_.push_back({.type = &type, .is_long_list = is_long_list(type)});
    if (open_.back().is_long_list) return;
    lists_.emplace_back(store_).reserve(static_cast<std::size_t>(blocks_to_read(type.blocks)));
  }

  /// Reads the innermost open type at once, unless that needs a part that is not known yet.
  void read_long_list() {
    const derived_type& type = *open_.back().type;
    const block_list& blocks = type.blocks;
    node_list parts;
    if (!has_one_type(blocks)) {
      parts = nodes_of_dense_list(store_, blocks);
    } else if (const layout_node* const element = find(blocks.type(0))) {
      parts = nodes_of_uniform_list(store_, blocks, *element);
    } else {
      return open(as_derived(blocks.type(0)));
    }
    // A list that the first pass has not halved would gain little from another.
    const bool is_irregular = std::ssize(parts) > blocks.count / 2;
    known_.emplace(&type,
                   is_irregular ? store_.group(std::move(parts)) : join(store_, std::move(parts)));
    open_.pop_back();
  }

  /// Reads the innermost open type's blocks, until they end or need a part that is not known yet.
  void read_blocks() {
    open_type& innermost = open_.back();
    const block_list& blocks = innermost.type->blocks;
    const std::int64_t copies = blocks.is_strided() ? blocks.count : 1;
    for (std::int64_t& i = innermost.next_block; i < blocks_to_read(blocks); ++i) {
      const type_state& part = blocks.type(i);
      if (blocks.length(i) == 0 || part.size == 0) continue;
      const std::uint64_t origin = innermost.spliced_at.value_or(0) + blocks.displacement(i);
      if (const layout_node* const element = find(part)) {
        layout_node node = store_.repeat(store_.repeat(*element, blocks.length(i), part.extent),
                                         copies, blocks.unit);
        node.displacement = static_cast<std::int64_t>(origin + node.displacement);
        lists_.back().push(node);
      } else if (is_deep(part) && blocks.length(i) == 1 && copies == 1 &&
                 spliced_.insert(&part).second) {
        ++i;
        return open_.push_back({.type = &as_derived(part), .spliced_at = origin});
      } else {
        return open(as_derived(part));
      }
    }
    if (!innermost.spliced_at) close_list(*innermost.type);
    open_.pop_back();
  }

  void close_list(const derived_type& type) {
    node_list parts = std::move(lists_.back()).finish();
    lists_.pop_back();
    known_.emplace(&type, is_deep(type)
                              ? balanced(store_, shorten_repeatedly(store_, std::move(parts)))
                              : join(store_, std::move(parts)));
  }

  /// The node for one element of a type that has data, or null if its blocks are yet to be read.
  const layout_node* find(const type_state& type) {
    if (type.named && type.single_run) return &type.layout.back();
    if (const auto found = known_.find(&type); found != known_.end()) return &found->second;
    if (!type.named) return nullptr;
    return &(known_[&type] = store_.group({type.layout[0], type.layout[1]}));
  }

  node_store store_;
  std::array<std::byte, 2048> first_memory_;  ///< This suffices for most types.
  std::pmr::monotonic_buffer_resource memory_{first_memory_.data(), first_memory_.size()};
  std::pmr::vector<open_type> open_{&memory_};
  /// There is a list for each open type that is neither spliced nor a long list.
  std::pmr::vector<node_sequence> lists_{&memory_};
  std::pmr::unordered_map<const type_state*, layout_node> known_{&memory_};
  /// A type that was spliced once gets a shared node when it is used again.
  std::pmr::unordered_set<const type_state*> spliced_{&memory_};
};

/// The outermost deep part that is committed, on the way to the innermost constructor; or null.
const derived_type* committed_part(const derived_type& type) {
  for (const derived_type* part = type.deepest_part; part != nullptr && is_deep(*part);
       part = part->deepest_part) {
    const std::scoped_lock lock{part->mutex};
    if (part->nodes) return part;
  }
  return nullptr;
}

/// Returns the layout of `part` with `added` after it, and sets `holder` to the owner of its nodes.
layout_view continued(const derived_type& part, const node_list& added,
                      std::shared_ptr<shared_nodes>& holder) {
  const std::size_t length = part.layout.size() + added.size();
  holder = part.nodes;
  if (added.size() == 1 && added.back() == part.layout.back()) return part.layout;
  const std::scoped_lock lock{part.nodes->mutex};
  if (holder->all.size() != part.layout.size() || holder->all.capacity() < length) {
    holder = std::make_shared<shared_nodes>();
    holder->all.reserve(2 * length);
    holder->all.assign(part.layout.begin(), part.layout.end());
  }
  holder->all.insert(holder->all.end(), added.begin(), added.end());
  return holder->all;
}

}  // namespace

void refuse_long_layout() { fail(errc::type, "a datatype may have at most 2^32 irregular blocks"); }

void build_layout(derived_type& type) {
  if (type.size == 0) return adopt_layout(type, {});
  const derived_type* const part = committed_part(type);
  node_list nodes = layout_builder{part}.build(type);
  std::shared_ptr<shared_nodes> holder;
  if (part != nullptr && !nodes.back().is_leaf()) {
    adopt_layout(type, continued(*part, nodes, holder));
  } else {
    holder = std::make_shared<shared_nodes>();
    holder->all = std::move(nodes);
    adopt_layout(type, holder->all);
  }
  type.nodes = std::move(holder);
}

}  // namespace mpixx::detail
