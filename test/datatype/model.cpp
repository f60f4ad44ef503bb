#include "test/datatype/model.hpp"

#include <algorithm>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/predefined_facts.hpp"

namespace mpixx::test {
namespace {

using detail::state_of;
using detail::text;
using std::int64_t;
using numbers = std::vector<int64_t>;

constexpr std::size_t most_entries = 3000;
constexpr int64_t most_reach = 100'000;

void place(modelled_type& into, const modelled_type& old, int64_t length, int64_t displacement) {
  const int64_t extent = old.extent();
  for (int64_t i = 0; i < length; ++i) {
    const int64_t at = displacement + i * extent;
    for (const auto& entry : old.entries) {
      into.entries.push_back({entry.basic, entry.displacement + at});
    }
    for (const int64_t marker : old.lower_markers) into.lower_markers.push_back(marker + at);
    for (const int64_t marker : old.upper_markers) into.upper_markers.push_back(marker + at);
  }
}

modelled_type leaf(predefined type) {
  const auto& facts = detail::facts_of(type);
  modelled_type made{type, std::string{name_of(type)}, {{type, 0}}};
  if (facts.is_pair()) {
    const int64_t gap_end = std::max(state_of(facts.value).size, state_of(facts.index).alignment);
    made.entries = {{facts.value, 0}, {facts.index, gap_end}};
  }
  return made;
}

/// Goes through a whole array in memory order and keeps the items chosen in every dimension.
template <class Chosen>
void place_array(modelled_type& into, const modelled_type& old, const numbers& sizes,
                 array_order order, Chosen chosen) {
  int64_t total = 1;
  for (const int64_t size : sizes) total *= size;
  for (int64_t item = 0; item < total; ++item) {
    bool kept = true;
    int64_t rest = item;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const std::size_t dimension = order == array_order::c ? sizes.size() - 1 - i : i;
      kept = kept && chosen(dimension, rest % sizes[dimension]);
      rest /= sizes[dimension];
    }
    if (kept) place(into, old, 1, item * old.extent());
  }
  into.lower_markers = {0};
  into.upper_markers = {total * old.extent()};
}

}  // namespace

int64_t modelled_type::lower_bound() const {
  if (!lower_markers.empty()) return std::ranges::min(lower_markers);
  return entries.empty() ? 0 : std::ranges::min(entries, {}, &map_entry::displacement).displacement;
}

int64_t modelled_type::extent() const {
  if (!upper_markers.empty()) return std::ranges::max(upper_markers) - lower_bound();
  const int64_t lower = lower_bound();
  int64_t reach = 0;
  int64_t alignment = 1;
  for (const auto& entry : entries) {
    reach = std::max(reach, entry.displacement + state_of(entry.basic).size - lower);
    alignment = std::max(alignment, state_of(entry.basic).alignment);
  }
  return (reach + alignment - 1) / alignment * alignment;
}

numbers modelled_type::byte_offsets(int64_t count) const {
  modelled_type all;
  place(all, *this, count, 0);
  numbers offsets;
  for (const auto& entry : all.entries) {
    for (int64_t i = 0; i < state_of(entry.basic).size; ++i) {
      offsets.push_back(entry.displacement + i);
    }
  }
  return offsets;
}

bool modelled_type::overlaps(int64_t count) const {
  numbers offsets = byte_offsets(count);
  std::ranges::sort(offsets);
  return std::ranges::adjacent_find(offsets) != offsets.end();
}

type_generator::type_generator(std::uint32_t seed, std::vector<predefined> leaves)
    : random_{seed}, leaves_{std::move(leaves)} {
  using enum predefined;
  if (leaves_.empty()) {
    leaves_ = {char_, short_, int_, double_, c_double_complex, short_int, double_int};
  }
}

int64_t type_generator::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
}

bytes type_generator::random_bytes(std::size_t size) {
  bytes result(size);
  std::minstd_rand quick{random_()};
  for (std::byte& value : result) value = static_cast<std::byte>(quick() >> 8);
  return result;
}

modelled_type type_generator::next() {
  modelled_type made = between(0, 7) == 0 ? chain() : tree(static_cast<int>(between(1, 4)));
  made.type.commit();
  return made;
}

/// A deep type. Each level adds a block before or after the type so far, and a few use that twice.
/// Some levels are committed, and so are some types that are made from a level and then dropped.
modelled_type type_generator::chain() {
  const int64_t levels = between(30, 150);
  const int64_t commits = between(0, 3);
  modelled_type made = tree(0);
  for (int64_t level = 0; level < levels; ++level) {
    const modelled_type old = std::exchange(made, {{}, text("a chain of {} levels", levels)});
    const modelled_type added = tree(0);
    numbers lengths;
    numbers starts;
    std::vector<datatype> types;
    int64_t at = between(-9, 9);
    const auto add = [&](const modelled_type& member, int64_t length) {
      lengths.push_back(length);
      starts.push_back(at - member.type.true_lower_bound());
      types.push_back(member.type);
      place(made, member, length, starts.back());
      at += length * member.extent() + between(0, 1) * between(0, 3);
    };
    const bool may_double = old.entries.size() < 100;
    if (between(0, 3) == 0) add(added, between(0, 2));
    add(old, may_double && between(0, 29) == 0 ? 2 : 1);
    if (between(0, 3) != 0) add(added, between(0, 2));
    if (between(0, 19) == 0) add(old, may_double ? between(0, 1) : 0);
    made.type = datatype::structure(lengths, starts, types);
    if (between(0, 2) < commits) made.type.commit();
    if (between(0, 19) == 0) made.type = made.type.duplicate();
    if (between(0, 19) == 0) datatype::vector(2, 1, 3, made.type).commit();
  }
  return made;
}

modelled_type type_generator::tree(int depth) {
  if (depth == 0) return leaf(leaves_[between(0, std::ssize(leaves_) - 1)]);
  const modelled_type old = tree(depth - 1);
  const int64_t kind = between(0, 9);
  modelled_type made = kind < 3    ? strided(old)
                       : kind < 5  ? indexed(old)
                       : kind < 7  ? structure(depth)
                       : kind == 7 ? resized(old)
                       : kind == 8 ? subarray(old)
                                   : darray(old);
  if (between(0, 9) == 0) made.type = made.type.commit().duplicate();
  const bool fits = made.entries.size() + made.lower_markers.size() <= most_entries &&
                    std::abs(made.type.extent()) + made.type.true_extent() <= most_reach;
  return fits ? made : old;
}

modelled_type type_generator::strided(const modelled_type& old) {
  const int64_t count = between(0, 12);
  const int64_t length =
      old.entries.size() == 1 && between(0, 1) == 0 ? between(0, 80) : between(1, 3);
  const int64_t stride = (length + between(0, 3)) * (between(0, 3) == 0 ? -1 : 1);
  const int64_t kind = between(0, 3);
  const int64_t step = stride * old.extent() + (kind == 1 ? between(0, 9) : 0);
  modelled_type made{{},
                     text("strided{}({}, {}, {}, {})", kind, count, length, step, old.description)};
  if (kind == 0) {
    made.type = datatype::contiguous(count, old.type);
    place(made, old, count, 0);
    return made;
  }
  made.type = kind == 1 ? datatype::hvector(count, length, step, old.type)
                        : datatype::vector(count, length, stride, old.type);
  for (int64_t i = 0; i < count; ++i) place(made, old, length, i * step);
  return made;
}

modelled_type type_generator::indexed(const modelled_type& old) {
  const bool in_bytes = between(0, 1) == 0;
  const bool one_length = between(0, 1) == 0;
  const int64_t irregularity = between(0, 4);
  const int64_t unit = in_bytes ? old.extent() : 1;
  int64_t length = between(1, 3);
  int64_t gap = between(0, 2);
  int64_t at = between(-9, 9);
  numbers lengths;
  numbers starts;
  for (int64_t left = between(0, old.entries.size() < 16 ? 90 : 8); left > 0; --left) {
    if (between(1, 6) <= irregularity) gap = between(0, 3);
    if (between(1, 6) <= irregularity && !one_length) length = between(0, 3);
    lengths.push_back(length);
    starts.push_back(at);
    at += (length + gap) * unit;
  }
  if (!starts.empty() && between(0, 2) == 0) {
    const int64_t other = between(0, std::ssize(starts) - 1);
    std::swap(starts[0], starts[other]);
    std::swap(lengths[0], lengths[other]);
  }
  modelled_type made{{}, text("indexed({} blocks, {})", starts.size(), old.description)};
  if (one_length) {
    made.type = in_bytes ? datatype::hindexed_block(length, starts, old.type)
                         : datatype::indexed_block(length, starts, old.type);
  } else {
    made.type = in_bytes ? datatype::hindexed(lengths, starts, old.type)
                         : datatype::indexed(lengths, starts, old.type);
  }
  for (std::size_t i = 0; i < starts.size(); ++i) {
    place(made, old, lengths[i], starts[i] * (in_bytes ? 1 : old.extent()));
  }
  return made;
}

modelled_type type_generator::structure(int depth) {
  modelled_type made{{}, "struct("};
  numbers lengths;
  numbers starts;
  std::vector<datatype> types;
  int64_t at = between(-20, 20);
  // A long struct draws its members from a few types, as those of programs do.
  std::vector<modelled_type> choices;
  if (between(0, 3) == 0) {
    for (int64_t left = between(1, 3); left > 0; --left) choices.push_back(tree(depth > 2 ? 1 : 0));
  }
  for (int64_t left = choices.empty() ? between(1, 5) : between(20, 50); left > 0; --left) {
    const modelled_type member = choices.empty() ? tree(static_cast<int>(between(0, depth - 1)))
                                                 : choices[between(0, std::ssize(choices) - 1)];
    lengths.push_back(between(0, 3));
    starts.push_back(at - member.type.true_lower_bound());
    types.push_back(member.type);
    place(made, member, lengths.back(), starts.back());
    made.description += text("{} x {} at {}; ", lengths.back(), member.description, starts.back());
    at += lengths.back() * std::abs(member.extent()) + between(0, 1) * between(0, 9);
  }
  made.type = datatype::structure(lengths, starts, types);
  made.description += ")";
  return made;
}

modelled_type type_generator::resized(const modelled_type& old) {
  const int64_t lower = between(-9, 9);
  const int64_t reach = old.type.true_extent() + between(-1, 9);
  const int64_t extent = between(0, 4) == 0 ? -reach : reach;
  return {datatype::resized(old.type, lower, extent),
          text("resized({}, {}, {})", old.description, lower, extent),
          old.entries,
          {lower},
          {lower + extent}};
}

modelled_type type_generator::subarray(const modelled_type& old) {
  numbers sizes;
  numbers subsizes;
  numbers starts;
  for (int64_t left = between(1, 3); left > 0; --left) {
    sizes.push_back(between(1, 6));
    subsizes.push_back(between(1, sizes.back()));
    starts.push_back(between(0, sizes.back() - subsizes.back()));
  }
  const auto order = between(0, 1) == 0 ? array_order::c : array_order::fortran;
  modelled_type made{datatype::subarray(sizes, subsizes, starts, order, old.type),
                     text("subarray({})", old.description)};
  place_array(made, old, sizes, order, [&](std::size_t dimension, int64_t index) {
    return index >= starts[dimension] && index < starts[dimension] + subsizes[dimension];
  });
  return made;
}

modelled_type type_generator::darray(const modelled_type& old) {
  numbers sizes;
  numbers blocks;
  numbers coordinates;
  std::vector<distribution> kinds;
  std::vector<int> arguments;
  std::vector<int> grid;
  int processes = 1;
  int rank = 0;
  for (int64_t left = between(1, 2); left > 0; --left) {
    const int64_t size = sizes.emplace_back(between(1, 14));
    const auto kind = kinds.emplace_back(static_cast<distribution>(between(16, 18)));
    const int parts = grid.emplace_back(kind == distribution::none ? 1 : between(1, 3));
    const int64_t usual = kind == distribution::cyclic ? 1 : (size + parts - 1) / parts;
    blocks.push_back(usual + between(0, 2));
    arguments.push_back(blocks.back() == usual ? default_distribution : blocks.back());
    coordinates.push_back(between(0, parts - 1));
    rank = rank * parts + static_cast<int>(coordinates.back());
    processes *= parts;
  }
  const auto order = between(0, 1) == 0 ? array_order::c : array_order::fortran;
  modelled_type made{
      datatype::darray(processes, rank, sizes, kinds, arguments, grid, order, old.type),
      text("darray({})", old.description)};
  place_array(made, old, sizes, order, [&](std::size_t dimension, int64_t index) {
    return index / blocks[dimension] % grid[dimension] == coordinates[dimension];
  });
  return made;
}

modelled_buffer::modelled_buffer(const modelled_type& model, int64_t elements,
                                 type_generator& random)
    : type{model.type}, count{elements}, offsets{model.byte_offsets(elements)} {
  constexpr int64_t margin = 64;
  const auto [lowest, highest] = std::ranges::minmax(offsets.empty() ? numbers{0} : offsets);
  origin = margin + random.between(0, 7) - lowest;
  memory = random.random_bytes(origin + highest + margin);
}

bytes modelled_buffer::stream() const {
  bytes result;
  result.reserve(offsets.size());
  for (const int64_t offset : offsets) result.push_back(memory[origin + offset]);
  return result;
}

bytes modelled_buffer::memory_after(const bytes& stream) const {
  bytes result = memory;
  for (std::size_t i = 0; i < stream.size(); ++i) result[origin + offsets[i]] = stream[i];
  return result;
}

}  // namespace mpixx::test
