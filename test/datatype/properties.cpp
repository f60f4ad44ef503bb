#include "test/datatype/properties.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/copy/packing.hpp"
#include "mpixx/core/datatype/copy/unaligned.hpp"
#include "mpixx/core/datatype/predefined_facts.hpp"
#include "mpixx/core/datatype/wire.hpp"
#include "mpixx/core/reduce/reduction.hpp"
#include "mpixx/type/detail/copy.hpp"
#include "mpixx/type/reduction.hpp"
#include "test/datatype/model.hpp"

namespace mpixx::test {
namespace {

using namespace detail;
using std::int64_t;

/// A random type and a buffer of it, sometimes larger than every internal piece.
struct sample {
  explicit sample(std::uint32_t seed, std::vector<predefined> leaves = {})
      : random{seed, std::move(leaves)}, model{random.next()}, data{model, pick_count(), random} {}

  int64_t pick_count() {
    const int64_t each = std::max<int64_t>(
        {1, model.type.size(), std::abs(model.type.extent()) / 8, std::ssize(model.lower_markers)});
    return random.between(0, 1) == 0 ? random.between(0, 3) : random.between(1, 1 + 24000 / each);
  }

  void expect(bool holds, const char* what) const {
    if (!holds) throw std::runtime_error{text("{}: {} x {}", what, data.count, model.description)};
  }

  /// Calls `step(offset, length)` for random pieces of the stream, in multiples of `unit`.
  template <class Step>
  void in_pieces(int64_t unit, Step step) {
    const int64_t size = std::ssize(data.offsets);
    for (int64_t done = 0; done < size;) {
      const int64_t longest = int64_t{1} << random.between(0, 15);
      const int64_t length = std::min(size - done, unit * random.between(1, longest));
      step(done, length);
      done += length;
    }
  }

  type_generator random;
  modelled_type model;
  modelled_buffer data;
};

void bounds_match(std::uint32_t seed) {
  const sample s{seed};
  const datatype& type = s.model.type;
  const auto offsets = s.model.byte_offsets(1);
  s.expect(type.size() == std::ssize(offsets), "size");
  s.expect(type.lower_bound() == s.model.lower_bound(), "lower bound");
  s.expect(type.extent() == s.model.extent(), "extent");
  if (s.data.offsets.empty()) return;
  s.expect(type.true_lower_bound() == std::ranges::min(offsets), "true lower bound");
  const auto [lower, upper] = footprint_of(s.data.count, type.state());
  const auto [lowest, highest] = std::ranges::minmax(s.data.offsets);
  s.expect(lower == lowest && upper == highest + 1, "footprint");
}

void pieces_match(std::uint32_t seed) {
  sample s{seed};
  bytes packed(s.data.offsets.size());
  std::vector<int64_t> visited;
  s.in_pieces(1, [&](int64_t offset, int64_t length) {
    pack(s.data.view(), offset, std::span{packed}.subspan(offset, length));
    visit_runs(s.model.type.state(), offset, length, [&](int64_t at, std::size_t run) {
      for (; run != 0; --run) visited.push_back(at++);
    });
  });
  s.expect(packed == s.data.stream(), "pack");
  s.expect(visited == s.data.offsets, "runs");
  if (s.model.overlaps(s.data.count)) return;

  const bytes arriving = s.random.random_bytes(packed.size());
  const bytes wanted = s.data.memory_after(arriving);
  s.in_pieces(1, [&](int64_t offset, int64_t length) {
    unpack(std::span{arriving}.subspan(offset, length), s.data.view(), offset);
  });
  s.expect(s.data.memory == wanted, "unpack");
}

void copies_match(std::uint32_t seed) {
  sample to{seed};
  if (to.model.overlaps(to.data.count)) return;
  modelled_type wider = to.model;
  wider.lower_markers = {0};
  wider.upper_markers = {to.model.extent() + 8};
  wider.type = datatype::resized(to.model.type, 0, wider.extent()).commit();
  for (modelled_buffer from :
       {sample{seed + 1}.data, modelled_buffer{wider, to.data.count, to.random},
        modelled_buffer{to.model, to.data.count, to.random}}) {
    bytes stream = from.stream();
    stream.resize(std::min(stream.size(), to.data.offsets.size()));
    if (seed % 3 == 0) stream.resize(to.random.between(0, std::ssize(stream)));
    const bytes wanted = to.data.memory_after(stream);
    copy(from.view(), to.data.view(), stream.size());
    to.expect(to.data.memory == wanted, "copy");
  }
}

void reductions_match(std::uint32_t seed) {
  const bool pairs = seed % 2 == 0;
  sample s{seed, {pairs ? predefined::short_int : predefined::unsigned_}};
  if (s.model.overlaps(s.data.count)) return;
  modelled_buffer in{s.model, s.data.count, s.random};
  const bytes left = in.stream();
  bytes result = s.data.stream();
  const int64_t size = pairs ? 6 : 4;
  for (int64_t at = 0; at < std::ssize(left); at += size) {
    const auto rank = [&](const bytes& of) {
      return std::pair{load<short>(&of[at]), load<int>(&of[at + 2])};
    };
    if (!pairs) store(&result[at], load<unsigned>(&left[at]) + load<unsigned>(&result[at]));
    if (pairs && rank(left) < rank(result)) std::copy_n(&left[at], size, &result[at]);
  }
  const bytes wanted = s.data.memory_after(result);
  const reduction operation = pairs ? predefined_reduction::minloc : predefined_reduction::sum;
  check(operation, s.model.type.state());

  modelled_buffer local = s.data;
  reduce(operation, in.view(), local.view());
  s.expect(local.memory == wanted, "reduce");
  s.in_pieces(size, [&](int64_t offset, int64_t length) {
    accumulate(operation, std::span{left}.subspan(offset, length), s.data.view(), offset);
  });
  s.expect(s.data.memory == wanted, "accumulate");
}

void element_counts_match(std::uint32_t seed) {
  const sample s{seed};
  const auto& entries = s.model.entries;
  int64_t end = 0;
  for (int64_t count = 0; count < 2 * std::ssize(entries); ++count) {
    const int64_t size = state_of(entries[count % entries.size()].basic).size;
    s.expect(s.model.type.elements_in(end) == count, "elements in bytes");
    s.expect(s.model.type.bytes_of_elements(count) == end, "bytes of elements");
    s.expect(size == 1 || !s.model.type.elements_in(end + size - 1), "part of an element");
    end += size;
  }
}

void external32_matches(std::uint32_t seed) {
  sample s{seed};
  const bytes native = s.data.stream();
  bytes wanted = native;
  auto number = wanted.begin();
  for (std::size_t i = 0; number != wanted.end(); ++i) {
    const auto& facts = facts_of(s.model.entries[i % s.model.entries.size()].basic);
    for (int part = 0; part < facts.parts(); ++part, number += facts.width) {
      if (std::endian::native == std::endian::little) std::reverse(number, number + facts.width);
    }
  }
  bytes external(external32_size(s.data.count, s.model.type.state()));
  s.expect(pack_external32(s.data.view(), external, 0) == std::ssize(wanted), "position");
  s.expect(external == wanted, "external bytes");
  if (s.model.overlaps(s.data.count)) return;

  modelled_buffer back{s.model, s.data.count, s.random};
  const bytes restored = back.memory_after(native);
  unpack_external32(external, 0, back.view());
  s.expect(back.memory == restored, "restored values");
}

void wire_round_trip(std::uint32_t seed) {
  sample s{seed};
  const type_state& sent = s.model.type.state();
  const encoded_type wire = encode(sent);
  s.expect(encode(sent).id == wire.id && encode(s.model.type.duplicate().state()).id != wire.id,
           "id");
  bytes moved(seed % 8);
  moved.insert(moved.end(), wire.bytes.begin(), wire.bytes.end());
  const auto got = decode(std::span{moved}.subspan(seed % 8));
  const auto facts = [](const type_state& type) {
    return std::tie(type.size, type.lower_bound, type.extent, type.true_lower_bound,
                    type.true_extent, type.element, type.element_size, type.dense);
  };
  s.expect(facts(*got) == facts(sent), "decoded facts");
  bytes packed(s.data.offsets.size());
  pack({s.data.base(), s.data.count, *got}, 0, packed);
  s.expect(packed == s.data.stream(), "decoded layout");
}

void mutate(bytes& wire, type_generator& random) {
  constexpr std::array<int64_t, 6> edges{0, 1, -1, INT64_MAX, INT64_MIN, int64_t{1} << 32};
  std::byte* const word = &wire[8 * random.between(0, std::ssize(wire) / 8 - 1)];
  const int64_t kind = random.between(0, 9);
  if (kind < 3) {
    store(word, edges[random.between(0, 5)]);
  } else if (kind < 6) {
    store<std::uint64_t>(word, load<std::uint64_t>(word) + random.between(-4, 4));
  } else if (kind < 9) {
    word[random.between(0, 7)] ^= std::byte{1} << random.between(0, 7);
  } else {
    wire.resize(random.between(8, std::ssize(wire)));
  }
}

void mutants_stay_in_bounds(std::uint32_t seed) {
  sample s{seed};
  const auto original = encode(s.model.type.state()).bytes;
  for (int round = 0; round < 40; ++round) {
    bytes wire{original.begin(), original.end()};
    for (int64_t left = s.random.between(1, 3); left > 0; --left) mutate(wire, s.random);
    std::shared_ptr<const type_state> got;
    try {
      got = decode(wire);
    } catch (const error& refusal) {
      s.expect(refusal.error_class() == errc::type, "error class");
      continue;
    }
    const int64_t wanted = std::min<int64_t>(got->size, 20000);
    int64_t seen = 0;
    visit_runs(*got, seed % 2 == 0 ? 0 : got->size - wanted, wanted, [&](int64_t at, int64_t run) {
      s.expect(at >= got->true_lower_bound && at - got->true_lower_bound <= got->true_extent - run,
               "a run outside the true bounds");
      seen += run;
    });
    s.expect(seen == wanted, "the runs' total");
  }
}

constexpr std::array all{
    property{"size and bounds are those of the type map", bounds_match},
    property{"pack, unpack and runs may be split at any byte", pieces_match},
    property{"a copy between layouts moves the stream and spares the gaps", copies_match},
    property{"reduce and accumulate combine each element", reductions_match},
    property{"element counts follow the signature", element_counts_match},
    property{"external32 is the signature in big-endian", external32_matches},
    property{"a type survives the wire at any alignment", wire_round_trip},
    property{"a mutated wire form is refused or stays within its bounds", mutants_stay_in_bounds},
};

}  // namespace

std::span<const property> type_properties() { return all; }

}  // namespace mpixx::test
