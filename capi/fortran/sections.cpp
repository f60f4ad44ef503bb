// Makes the datatypes of array sections, and stages those that have none.
#include "capi/fortran/sections.hpp"

#include <algorithm>
#include <list>
#include <ranges>
#include <vector>

#include "mpixx/base/fail.hpp"
#include "mpixx/engine/holding_operation.hpp"
#include "mpixx/handle/tables.hpp"
#include "mpixx/type/copy.hpp"

namespace mpixx::capi::fortran {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace)

/// A section as loops around a run of bytes. A position is an offset into its contiguous image.
class shape {
 public:
  explicit shape(const descriptor& array) : run_{array.element_size}, size_{run_} {
    for (int i = 0; i < array.rank; ++i) {
      const std::int64_t extent = array.dimensions[i].extent();
      if (extent == 1) continue;
      if (loops_.empty() && array.step(i) == run_) {
        run_ *= extent;
      } else if (loops_.empty() || array.step(i) != loops_.back().step * (size_ / slab())) {
        loops_.push_back({.bytes = size_, .step = array.step(i)});
      }
      size_ *= extent;
    }
  }

  [[nodiscard]] std::int64_t size() const noexcept { return size_; }
  /// The bytes in one turn of the outermost loop.
  [[nodiscard]] std::int64_t slab() const noexcept { return loops_.back().bytes; }

  /// Past the section's end, the outermost loop goes on.
  [[nodiscard]] std::int64_t offset_of(std::int64_t position) const noexcept {
    std::int64_t offset = 0;
    for (const loop& each : std::views::reverse(loops_)) {
      offset += position / each.bytes * each.step;
      position %= each.bytes;
    }
    return offset + position;
  }

  /// Finds in the section what `count` elements of `type` find in its image.
  [[nodiscard]] datatype locate(std::int64_t count, const datatype& type) const {
    const type_state& state = type.state();
    const bool within_extent = state.extent > 0 && state.true_lower_bound >= 0 &&
                               state.true_lower_bound + state.true_extent <= state.extent;
    if (within_extent && run_ % state.extent == 0) return first(count, type);
    const datatype unit = unit_of(state);
    if (state.dense && state.true_lower_bound == 0) {
      return first(count * state.size / unit.size(), unit);
    }
    return listed(count, state, unit);
  }

 private:
  struct loop {
    std::int64_t bytes;
    std::int64_t step;
  };

  /// The type's own element if no gap cuts one, since accumulates and files need to know it.
  [[nodiscard]] datatype unit_of(const type_state& type) const {
    const bool uncut =
        type.element && state_of(*type.element).dense && run_ % type.element_size == 0;
    return uncut ? *type.element : predefined::byte;
  }

  /// The first `count` items, of which a run holds a whole number.
  [[nodiscard]] datatype first(std::int64_t count, const datatype& item) const {
    std::vector<std::int64_t> offsets;
    std::vector<datatype> pieces;
    datatype turn = datatype::contiguous(run_ / item.extent(), item, count_form::large);
    const std::int64_t bytes = count * item.extent();
    const auto add = [&](std::int64_t position, const datatype& piece) {
      offsets.insert(offsets.begin(), offset_of(position));
      pieces.insert(pieces.begin(), piece);
    };
    add(bytes - bytes % run_, datatype::contiguous(bytes % run_ / item.extent(), item));
    for (auto each = loops_.begin(); each != loops_.end(); ++each) {
      const bool outermost = each + 1 == loops_.end();
      const std::int64_t left = outermost ? bytes : bytes % each[1].bytes;
      add(bytes - left, datatype::hvector(left / each->bytes, 1, each->step, turn));
      if (!outermost) turn = datatype::hvector(each[1].bytes / each->bytes, 1, each->step, turn);
    }
    return datatype::structure(std::vector<std::int64_t>(pieces.size(), 1), offsets, pieces);
  }

  /// For a type with gaps of its own: each of its runs, cut at the section's.
  [[nodiscard]] datatype listed(std::int64_t count, const type_state& type, datatype unit) const {
    std::vector<std::int64_t> lengths;
    std::vector<std::int64_t> offsets;
    visit_runs(type, 0, count * type.size, [&](std::int64_t position, std::size_t length) {
      for (const std::int64_t end = position + length; position < end; position += lengths.back()) {
        offsets.push_back(offset_of(position));
        lengths.push_back(std::min(end - position, run_ - position % run_));
        if (lengths.back() % unit.size() != 0) unit = predefined::byte;
      }
    });
    for (std::int64_t& length : lengths) length /= unit.size();
    return datatype::hindexed(lengths, offsets, unit);
  }

  std::int64_t run_;
  std::int64_t size_;
  std::vector<loop> loops_;  ///< Innermost first. A section with gaps has at least one.
};

/// Null unless the pair describes some data.
const datatype* usable(std::int64_t count, int type) noexcept {
  const datatype* const found = handles.datatypes.find(static_cast<std::uint32_t>(type));
  return count > 0 && found != nullptr && found->committed() && found->size() > 0 ? found : nullptr;
}

void check_fit(section given, std::int64_t count, const datatype& type) {
  const auto [lower, upper] = footprint_of(count, type.state());
  if (const std::int64_t size = shape{given.array}.size(); lower < 0 || upper > size) {
    fail(errc::count,
         "{} is an array section of {} bytes, but its count and datatype describe bytes {} to {}",
         given.name, size, lower, upper);
  }
}

/// A section and its contiguous image.
class staging {
 public:
  staging(const descriptor& array, bool written) : written_{written} {
    const shape layout{array};
    type_ = layout.locate(layout.size(), predefined::byte).commit();
    original_ = {array.address, 1, type_.state()};
    image_.resize(layout.size());
    load();
  }

  void* address() noexcept { return image_.data(); }

  void load() {
    pack(original_, 0, image_);
    if (!before_.empty()) before_ = image_;
  }

  /// While an operation is pending, the program may change elements that it does not write.
  void remember() {
    if (!written_) return;
    before_.resize(image_.size());
    pack(original_, 0, before_);
  }

  void store() {
    if (!written_) return;
    if (!before_.empty()) {
      std::vector<std::byte> now(image_.size());
      pack(original_, 0, now);
      for (std::size_t i = 0; i < now.size(); ++i) {
        image_[i] = image_[i] == before_[i] ? now[i] : image_[i];
      }
    }
    unpack(image_, original_, 0);
  }

 private:
  bool written_;
  datatype type_;
  buffer original_;
  std::vector<std::byte> image_;
  std::vector<std::byte> before_;
};

class staged_operation final : public holding_operation {
 public:
  explicit staged_operation(std::vector<staging> all) : all_{std::move(all)} {
    std::ranges::for_each(all_, &staging::remember);
  }

 private:
  void reload() override { std::ranges::for_each(all_, &staging::load); }
  void finish() override { std::ranges::for_each(all_, &staging::store); }

  std::vector<staging> all_;
};

}  // namespace

struct sections::state {
  /// The operation keeps a type alive after its handle has gone.
  int* handle_for(const datatype& type) {
    types.push_back(type.commit());
    return &numbers.emplace_back(static_cast<int>(handles.datatypes.acquire(type.state(), type)));
  }

  std::vector<datatype> types;
  std::list<int> numbers;
  std::vector<staging> stagings;
};

sections::sections() : state_{std::make_unique<state>()} {}

sections::~sections() {
  for (const datatype& type : state_->types) handles.datatypes.release(type.state());
}

void* whole(section given) {
  if (given.array.contiguous()) return given.array.address;
  fail(errc::buffer, "{} is an array section with gaps, but this call needs contiguous memory",
       given.name);
}

bool sections::retype(section given, std::int64_t count, int*& type) {
  const datatype* const old = usable(count, *type);
  if (old == nullptr || given.array.contiguous()) return false;
  check_fit(given, count, *old);
  type = state_->handle_for(shape{given.array}.locate(count, *old));
  return true;
}

bool sections::retype_blocks(section given, std::int64_t count, int*& type) {
  const datatype* const old = usable(count, *type);
  if (old == nullptr || given.array.contiguous()) return false;
  const shape layout{given.array};
  const auto [lower, upper] = footprint_of(count, old->state());
  const std::int64_t block = count * old->extent();
  if (lower < 0 || upper > layout.size() || block <= 0 || block % layout.slab() != 0) return false;
  type =
      state_->handle_for(datatype::resized(layout.locate(count, *old), 0, layout.offset_of(block)));
  return true;
}

void* sections::partitions(section given, std::int64_t*& count, int*& type) {
  if (retype_blocks(given, *count, type)) {
    count = one<std::int64_t>();
  } else if (usable(*count, *type) != nullptr) {
    fail(errc::buffer,
         "{} is an array section whose partitions are not all laid out alike\n"
         "  let each partition be a whole number of steps in its last dimension",
         given.name);
  }
  return given.array.address;
}

void* sections::staged(section given, bool written) {
  if (given.array.contiguous()) return given.array.address;
  return state_->stagings.emplace_back(given.array, written).address();
}

void* sections::staged(section given, bool written, std::int64_t count, int type) {
  const datatype* const old = usable(count, type);
  if (old != nullptr && !given.array.contiguous()) check_fit(given, count, *old);
  return staged(given, written);
}

void sections::finish(const int* request) {
  std::vector<staging>& all = state_->stagings;
  if (all.empty()) return;
  auto* const pending =
      request != nullptr ? handles.requests.find(static_cast<std::uint32_t>(*request)) : nullptr;
  if (pending == nullptr || pending->state() == &finished_send) {
    std::ranges::for_each(all, &staging::store);
  } else {
    auto holder = std::make_unique<staged_operation>(std::move(all));
    *pending = holding_operation::hold(std::move(holder), std::move(*pending));
  }
}

}  // namespace mpixx::capi::fortran
