// Datatype constructors, queries and packing.
#include <array>
#include <numeric>
#include <utility>

#include "test/capi/support.hpp"

namespace {

using counts = std::vector<MPI_Count>;

void ignore_error(MPI_Comm* /*comm*/, int* /*code*/, ...) {}

/// Which elements of an array of ints the new type picks, in order.
template <class Constructor, class... Inputs>
ints picked_by(Constructor constructor, Inputs... inputs) {
  MPI_Datatype type;
  constructor(inputs..., &type);
  MPI_Type_commit(&type);
  ints source(32);
  std::iota(source.begin(), source.end(), 0);
  ints picked(ask(MPI_Type_size, type) / sizeof(int));
  MPI_Sendrecv(source.data(), 1, type, 0, 0, picked.data(), picked.size(), MPI_INT, 0, 0,
               MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Type_free(&type);
  return picked;
}

template <class Number>
const Number* two(Number first, Number second, std::array<Number, 2>&& storage = {}) {
  storage = {first, second};
  return storage.data();
}

}  // namespace

TEST_CASE("each constructor picks the elements that it describes") {
  const ints spaced{0, 1, 3, 4};
  CHECK(picked_by(MPI_Type_dup, MPI_2INT) == ints{0, 1});
  CHECK(picked_by(MPI_Type_contiguous, 2, MPI_INT) == ints{0, 1});
  CHECK(picked_by(MPI_Type_contiguous_c, 2, MPI_INT) == ints{0, 1});
  CHECK(picked_by(MPI_Type_vector, 2, 2, 3, MPI_INT) == spaced);
  CHECK(picked_by(MPI_Type_vector_c, 2, 2, 3, MPI_INT) == spaced);
  CHECK(picked_by(MPI_Type_create_hvector, 2, 2, 12, MPI_INT) == spaced);
  CHECK(picked_by(MPI_Type_create_hvector_c, 2, 2, 12, MPI_INT) == spaced);
  CHECK(picked_by(MPI_Type_create_indexed_block, 2, 2, two(0, 3), MPI_INT) == spaced);
  CHECK(picked_by(MPI_Type_create_indexed_block_c, 2, 2, two(0L, 3L), MPI_INT) == spaced);
  CHECK(picked_by(MPI_Type_create_hindexed_block, 2, 2, two(0L, 12L), MPI_INT) == spaced);
  CHECK(picked_by(MPI_Type_create_hindexed_block_c, 2, 2, two(0L, 12L), MPI_INT) == spaced);

  const ints uneven{5, 0, 1};
  CHECK(picked_by(MPI_Type_indexed, 2, two(1, 2), two(5, 0), MPI_INT) == uneven);
  CHECK(picked_by(MPI_Type_indexed_c, 2, two(1L, 2L), two(5L, 0L), MPI_INT) == uneven);
  CHECK(picked_by(MPI_Type_create_hindexed, 2, two(1, 2), two(20L, 0L), MPI_INT) == uneven);
  CHECK(picked_by(MPI_Type_create_hindexed_c, 2, two(1L, 2L), two(20L, 0L), MPI_INT) == uneven);
  const std::array types{MPI_INT, MPI_2INT};
  CHECK(picked_by(MPI_Type_create_struct, 2, two(1, 1), two(20L, 0L), types.data()) == uneven);
  CHECK(picked_by(MPI_Type_create_struct_c, 2, two(1L, 1L), two(20L, 0L), types.data()) == uneven);

  CHECK(picked_by(MPI_Type_create_subarray, 2, two(3, 4), two(2, 1), two(1, 2), MPI_ORDER_C,
                  MPI_INT) == ints{6, 10});
  CHECK(picked_by(MPI_Type_create_subarray_c, 2, two(3L, 4L), two(2L, 1L), two(1L, 2L),
                  MPI_ORDER_FORTRAN, MPI_INT) == ints{7, 8});
  const ints distributions{MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
  const ints defaults(2, MPI_DISTRIBUTE_DFLT_DARG);
  CHECK(picked_by(MPI_Type_create_darray, 4, 3, 2, two(2, 4), distributions.data(), defaults.data(),
                  two(2, 2), MPI_ORDER_C, MPI_INT) == ints{5, 7});
  CHECK(picked_by(MPI_Type_create_darray_c, 4, 0, 2, two(2L, 4L), distributions.data(),
                  defaults.data(), two(2, 2), MPI_ORDER_C, MPI_INT) == ints{0, 2});
}

TEST_CASE("resizing moves the extent and not the true extent") {
  for (auto* resize : {MPI_Type_create_resized, MPI_Type_create_resized_c}) {
    MPI_Datatype type;
    resize(MPI_INT, -4, 20, &type);
    counts bounds(2);
    for (auto* get : {MPI_Type_get_extent, MPI_Type_get_extent_c, MPI_Type_get_extent_x}) {
      get(type, bounds.data(), &bounds[1]);
      CHECK(std::exchange(bounds, {1, 1}) == counts{-4, 20});
    }
    for (auto* get :
         {MPI_Type_get_true_extent, MPI_Type_get_true_extent_c, MPI_Type_get_true_extent_x}) {
      get(type, bounds.data(), &bounds[1]);
      CHECK(std::exchange(bounds, {1, 1}) == counts{0, 4});
    }
    MPI_Type_free(&type);
  }
}

TEST_CASE_METHOD(returning_errors, "a size beyond an int needs the large form") {
  constexpr MPI_Count many = MPI_Count{1} << 33;
  MPI_Datatype type;
  MPI_Type_contiguous_c(many, MPI_SHORT, &type);
  CHECK(ask(MPI_Type_size, type) == MPI_UNDEFINED);
  for (auto* get : {MPI_Type_size_c, MPI_Type_size_x}) {
    MPI_Count bytes = 0;
    get(type, &bytes);
    CHECK(bytes == 2 * many);
  }
  counts lengths(4);
  CHECK(ask(MPI_Type_get_envelope_c, type, lengths.data(), &lengths[1], &lengths[2], &lengths[3]) ==
        MPI_COMBINER_CONTIGUOUS);
  CHECK(lengths == counts{0, 0, 1, 1});
  MPI_Datatype old;
  MPI_Type_get_contents_c(type, 0, 0, 1, 1, nullptr, nullptr, lengths.data(), &old);
  CHECK((lengths[0] == many && old == MPI_SHORT));
  int unused = 0;
  CHECK(MPI_Type_get_envelope(type, &unused, &unused, &unused, &unused) != MPI_SUCCESS);
  MPI_Type_free(&type);
}

TEST_CASE("a type's contents give back the handle that made it, or a new one once that is freed") {
  MPI_Datatype inner;
  MPI_Datatype outer;
  MPI_Datatype given;
  MPI_Type_contiguous(3, MPI_INT, &inner);
  MPI_Type_set_name(inner, "triple");
  MPI_Type_create_darray(1, 0, 1, ints{8}.data(), ints{MPI_DISTRIBUTE_BLOCK}.data(),
                         ints{MPI_DISTRIBUTE_DFLT_DARG}.data(), ints{1}.data(), MPI_ORDER_C, inner,
                         &outer);
  ints lengths(3);
  CHECK(ask(MPI_Type_get_envelope, outer, lengths.data(), &lengths[1], &lengths[2]) ==
        MPI_COMBINER_DARRAY);
  ints arguments(lengths[0]);
  MPI_Type_get_contents(outer, lengths[0], 0, 1, arguments.data(), nullptr, &given);
  CHECK(arguments ==
        ints{1, 0, 1, 8, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_DFLT_DARG, 1, MPI_ORDER_C});
  CHECK(MPI_Type_fromint(MPI_Type_toint(given)) == MPI_Type_f2c(MPI_Type_c2f(inner)));
  MPI_Type_free(&given);
  CHECK(ask(MPI_Type_size, inner) == 12);
  MPI_Type_free(&inner);

  MPI_Type_get_contents(outer, lengths[0], 0, 1, arguments.data(), nullptr, &given);
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  ask(MPI_Type_get_name, given, name.data());
  CHECK(std::string{name.data()} == "triple");
  MPI_Type_free(&given);
  MPI_Type_free(&outer);
}

TEST_CASE("null handles have their own names, and a synonym has its original's") {
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  ask(MPI_Type_get_name, MPI_C_FLOAT_COMPLEX, name.data());
  CHECK(std::string{name.data()} == "MPI_C_COMPLEX");
  ask(MPI_Type_get_name, MPI_DATATYPE_NULL, name.data());
  CHECK(std::string{name.data()} == "MPI_DATATYPE_NULL");
  ask(MPI_Comm_get_name, MPI_COMM_NULL, name.data());
  CHECK(std::string{name.data()} == "MPI_COMM_NULL");
}

TEST_CASE("the calls that MPI-3 removed do what their successors do") {
  const std::array<int, 2> lengths{1, 2};
  const std::array<MPI_Aint, 2> offsets{4, 12};
  const std::array<MPI_Datatype, 2> ints{MPI_INT, MPI_INT};
  std::array<MPI_Datatype, 3> types{};
  MPI_Type_hvector(2, 1, 12, MPI_INT, types.data());
  MPI_Type_hindexed(2, lengths.data(), offsets.data(), MPI_INT, &types[1]);
  MPI_Type_struct(2, lengths.data(), offsets.data(), ints.data(), &types[2]);
  for (MPI_Datatype& type : types) {
    std::array<MPI_Aint, 3> bounds{};
    MPI_Type_lb(type, bounds.data());
    MPI_Type_ub(type, &bounds[1]);
    MPI_Type_extent(type, &bounds[2]);
    const MPI_Aint lower = &type == types.data() ? 0 : 4;
    CHECK(bounds == std::array<MPI_Aint, 3>{lower, lower + 16, 16});
    MPI_Type_free(&type);
  }
  MPI_Aint address = 0;
  MPI_Address(types.data(), &address);
  CHECK(address == reinterpret_cast<MPI_Aint>(types.data()));

  MPI_Errhandler made = MPI_ERRHANDLER_NULL;
  MPI_Errhandler seen = MPI_ERRHANDLER_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  MPI_Errhandler_create(ignore_error, &made);
  MPI_Errhandler_set(comm, made);
  MPI_Errhandler_get(comm, &seen);
  CHECK(seen == made);
  MPI_Errhandler_free(&made);
  MPI_Errhandler_free(&seen);
  MPI_Comm_free(&comm);
}

TEST_CASE("predefined types are found by their properties") {
  MPI_Datatype type;
  MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
  CHECK(type == MPI_REAL8);
  MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
  CHECK(type == MPI_DOUBLE_INT);
  MPI_Type_get_value_index(MPI_BYTE, MPI_FLOAT, &type);
  CHECK(type == MPI_DATATYPE_NULL);
  MPI_Type_create_f90_integer(4, &type);
  CHECK(ask(MPI_Type_size, type) == 2);
  MPI_Type_create_f90_complex(10, MPI_UNDEFINED, &type);
  CHECK(ask(MPI_Type_size, type) == 16);
  MPI_Datatype again;
  MPI_Type_create_f90_real(6, 30, &type);
  MPI_Type_create_f90_real(6, 30, &again);
  CHECK((type == again && ask(MPI_Type_size, type) == 4));
}

TEST_CASE("address arithmetic agrees with pointers") {
  std::array<double, 3> values{};
  MPI_Aint first = 0;
  MPI_Aint last = 0;
  MPI_Get_address(values.data(), &first);
  MPI_Get_address(&values[2], &last);
  CHECK(MPI_Aint_diff(last, first) == 16);
  CHECK(MPI_Aint_add(last, -16) == first);
}

TEST_CASE("what one form packs, the other unpacks") {
  const ints data{1, 2};
  ints back(2);
  std::array<char, 8> bytes{};
  MPI_Comm comm = MPI_COMM_SELF;
  int position = 0;
  MPI_Count large = 0;
  MPI_Pack(data.data(), 1, MPI_INT, bytes.data(), 8, &position, comm);
  MPI_Pack_c(&data[1], 1, MPI_INT, bytes.data(), 8, &(large = position), comm);
  MPI_Unpack_c(bytes.data(), 8, &(large = 0), back.data(), 1, MPI_INT, comm);
  MPI_Unpack(bytes.data(), 8, &position, &back[1], 1, MPI_INT, comm);
  CHECK(std::exchange(back, {0, 0}) == data);
  MPI_Pack_size_c(2, MPI_INT, comm, &large);
  CHECK((large == position && ask(MPI_Pack_size, 2, MPI_INT, comm) == position));

  const char* external = "external32";
  MPI_Pack_external(external, data.data(), 1, MPI_INT, bytes.data(), 8, &(large = 0));
  MPI_Pack_external_c(external, &data[1], 1, MPI_INT, bytes.data(), 8, &large);
  CHECK(bytes == std::array<char, 8>{0, 0, 0, 1, 0, 0, 0, 2});
  MPI_Unpack_external_c(external, bytes.data(), 8, &(large = 0), back.data(), 1, MPI_INT);
  MPI_Unpack_external(external, bytes.data(), 8, &large, &back[1], 1, MPI_INT);
  CHECK(back == data);
  counts sizes(2);
  MPI_Pack_external_size(external, 3, MPI_LONG, sizes.data());
  MPI_Pack_external_size_c(external, 3, MPI_SHORT, &sizes[1]);
  CHECK(sizes == counts{12, 6});
}
