// Groups, communicators and their attributes.
#include <array>
#include <numeric>

#include "test/capi/support.hpp"

namespace {

struct groups : world {
  groups() { MPI_Comm_group(comm, &all); }
  groups(const groups&) = delete;
  groups& operator=(const groups&) = delete;
  ~groups() {
    MPI_Group_free(&all);
    for (MPI_Group& each : made) MPI_Group_free(&each);
  }

  template <class Constructor, class... Inputs>
  MPI_Group make(Constructor constructor, Inputs... inputs) {
    constructor(inputs..., &made.emplace_back());
    return made.back();
  }

  /// As ranks in MPI_COMM_WORLD.
  [[nodiscard]] ints members(MPI_Group group) const {
    ints own(ask(MPI_Group_size, group));
    std::iota(own.begin(), own.end(), 0);
    ints translated(own.size());
    MPI_Group_translate_ranks(group, own.size(), own.data(), all, translated.data());
    return translated;
  }

  MPI_Group all{};
  std::vector<MPI_Group> made;
};

/// Counts the ranks that a collective on `comm` reaches, and frees it.
int count_and_free(MPI_Comm comm) {
  const int one = 1;
  int count = 0;
  MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, comm);
  MPI_Comm_free(&comm);
  CHECK(comm == MPI_COMM_NULL);
  return count;
}

template <class Handle>
int copy_next(Handle /*old*/, int /*keyval*/, void* /*extra*/, void* in, void* out, int* flag) {
  *static_cast<void**>(out) = static_cast<int*>(in) + 1;
  *flag = 1;
  return MPI_SUCCESS;
}

template <class Handle>
int note_deleted(Handle /*owner*/, int /*keyval*/, void* value, void* log) {
  static_cast<ints*>(log)->push_back(*static_cast<int*>(value));
  return MPI_SUCCESS;
}

template <class Handle>
void check_attributes(Handle owner, auto create_key, auto free_key, auto set, auto get, auto erase,
                      auto duplicate, auto free) {
  ints values{0, 1, 2};
  ints deleted;
  int key = MPI_KEYVAL_INVALID;
  int* value = nullptr;
  create_key(copy_next<Handle>, note_deleted<Handle>, &key, &deleted);
  set(owner, key, values.data());
  set(owner, key, &values[1]);
  Handle copy;
  duplicate(owner, &copy);
  CHECK(ask(get, copy, key, &value) == 1);
  CHECK(value == &values[2]);
  erase(owner, key);
  CHECK(ask(get, owner, key, &value) == 0);
  free_key(&key);
  free(&copy);
  CHECK(key == MPI_KEYVAL_INVALID);
  CHECK(deleted == values);
}

}  // namespace

TEST_CASE_METHOD(groups, "group constructors order their members as the standard says") {
  const int last = size - 1;
  MPI_Group ends = make(MPI_Group_incl, all, 2, ints{last, 0}.data());
  MPI_Group rest = make(MPI_Group_excl, all, 1, ints{0}.data());
  int backwards[][3] = {{last, 0, -1}};
  MPI_Group reversed = make(MPI_Group_range_incl, all, 1, backwards);
  CHECK(members(ends) == ints{last, 0});
  CHECK(members(make(MPI_Group_intersection, ends, rest)) == ints{last});
  CHECK(members(make(MPI_Group_difference, ends, rest)) == ints{0});
  CHECK(members(make(MPI_Group_union, rest, ends)).back() == 0);
  CHECK(make(MPI_Group_range_excl, all, 1, backwards) == MPI_GROUP_EMPTY);
  CHECK(ask(MPI_Group_compare, all, reversed) == MPI_SIMILAR);
  CHECK(ask(MPI_Group_rank, rest) == (rank == 0 ? MPI_UNDEFINED : rank - 1));
  CHECK(MPI_Group_fromint(MPI_Group_toint(ends)) == MPI_Group_f2c(MPI_Group_c2f(ends)));
}

TEST_CASE_METHOD(world, "a resource that holds every rank does not divide them") {
  MPI_Info resources;
  MPI_Get_hw_resource_info(&resources);
  CHECK(value_of(resources, "hwloc://Machine") == "true");
  MPI_Info_set(resources, "mpi_hw_resource_type", "hwloc://Machine");
  MPI_Comm made;
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, resources, &made);
  CHECK(ask(MPI_Comm_size, made) == size);
  MPI_Comm_free(&made);
  MPI_Info_free(&resources);
}

TEST_CASE_METHOD(groups, "each constructor makes a communicator of the right ranks") {
  MPI_Group rest = make(MPI_Group_excl, all, 1, ints{0}.data());
  MPI_Comm made;
  MPI_Comm_split(comm, rank % 2, -rank, &made);
  CHECK(ask(MPI_Comm_rank, made) == (size - 1 - rank) / 2);
  CHECK(count_and_free(made) == (size + 1 - rank % 2) / 2);
  MPI_Comm_split(comm, MPI_UNDEFINED, 0, &made);
  CHECK(made == MPI_COMM_NULL);
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
  const int neighbours = ask(MPI_Comm_size, made);
  CHECK(count_and_free(made) == neighbours);
  MPI_Comm_create(comm, rest, &made);
  CHECK((rank == 0 ? made == MPI_COMM_NULL : count_and_free(made) == size - 1));
  if (rank != 0) {
    MPI_Comm_create_group(comm, rest, 3, &made);
    CHECK(count_and_free(made) == size - 1);
    MPI_Comm_create_from_group(rest, "rest", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
    CHECK(count_and_free(made) == size - 1);
  }
  MPI_Comm_get_parent(&made);
  CHECK(made == MPI_COMM_NULL);
}

TEST_CASE_METHOD(world, "a duplicate is congruent, and has only the name and hints it is given") {
  MPI_Info hints;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "mpi_assert_no_any_tag", "true");
  std::array<MPI_Comm, 3> copies{};
  std::array<MPI_Request, 2> requests{};
  MPI_Comm_dup_with_info(comm, hints, copies.data());
  MPI_Comm_idup_with_info(comm, hints, &copies[1], requests.data());
  MPI_Comm_idup(comm, &copies[2], &requests[1]);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  MPI_Comm_set_info(copies[2], hints);
  MPI_Info_free(&hints);
  for (MPI_Comm copy : copies) {
    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    CHECK(ask(MPI_Comm_get_name, copy, name.data()) == 0);
    MPI_Comm_set_name(copy, std::string(500, 'x').c_str());
    CHECK(ask(MPI_Comm_get_name, copy, name.data()) == MPI_MAX_OBJECT_NAME - 1);
    MPI_Comm_get_info(copy, &hints);
    CHECK(value_of(hints, "mpi_assert_no_any_tag") == "true");
    MPI_Info_free(&hints);
    CHECK(ask(MPI_Comm_compare, comm, MPI_Comm_fromint(MPI_Comm_toint(copy))) == MPI_CONGRUENT);
    CHECK(count_and_free(MPI_Comm_f2c(MPI_Comm_c2f(copy))) == size);
  }
}

TEST_CASE_METHOD(groups, "an intercommunicator joins rank 0 and the rest") {
  MPI_Group first = make(MPI_Group_incl, all, 1, ints{0}.data());
  MPI_Group rest = make(MPI_Group_difference, all, first);
  MPI_Group own = rank == 0 ? first : rest;
  MPI_Group other = rank == 0 ? rest : first;
  MPI_Comm half;
  std::array<MPI_Comm, 2> inters{};
  MPI_Comm_create(comm, own, &half);
  MPI_Intercomm_create(half, 0, rank < 2 ? comm : MPI_COMM_NULL, rank == 0 ? 1 : 0, 9,
                       inters.data());
  MPI_Intercomm_create_from_groups(own, 0, other, 0, "halves", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                                   &inters[1]);
  MPI_Comm_free(&half);
  for (MPI_Comm inter : inters) {
    CHECK(ask(MPI_Comm_test_inter, inter) == 1);
    CHECK(members(make(MPI_Comm_remote_group, inter)) == members(other));
    int value = rank;
    const int root = rank == 0 ? 0 : (rank == 1 ? MPI_ROOT : MPI_PROC_NULL);
    MPI_Bcast(rank < 2 ? &value : nullptr, 1, MPI_INT, root, inter);
    CHECK(value == (rank == 0 ? 1 : rank));
    MPI_Comm merged;
    MPI_Intercomm_merge(inter, rank == 0 ? 1 : 0, &merged);
    CHECK(ask(MPI_Comm_rank, merged) == previous);
    CHECK(count_and_free(merged) == size);
    const int remote_size = ask(MPI_Comm_remote_size, inter);
    CHECK(count_and_free(inter) == remote_size);
  }
}

TEST_CASE_METHOD(world, "attributes are copied and deleted by their key's callbacks") {
  check_attributes(comm, MPI_Comm_create_keyval, MPI_Comm_free_keyval, MPI_Comm_set_attr,
                   MPI_Comm_get_attr, MPI_Comm_delete_attr, MPI_Comm_dup, MPI_Comm_free);
  check_attributes(comm, MPI_Keyval_create, MPI_Keyval_free, MPI_Attr_put, MPI_Attr_get,
                   MPI_Attr_delete, MPI_Comm_dup, MPI_Comm_free);
  check_attributes(MPI_INT, MPI_Type_create_keyval, MPI_Type_free_keyval, MPI_Type_set_attr,
                   MPI_Type_get_attr, MPI_Type_delete_attr, MPI_Type_dup, MPI_Type_free);
}

TEST_CASE_METHOD(world, "the predefined callbacks copy a value or drop it") {
  for (auto* on_copy : {MPI_COMM_NULL_COPY_FN, MPI_COMM_DUP_FN}) {
    int key = 0;
    int* value = nullptr;
    MPI_Comm copy;
    MPI_Comm_create_keyval(on_copy, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
    MPI_Comm_set_attr(comm, key, &key);
    MPI_Comm_dup(comm, &copy);
    ask(MPI_Comm_get_attr, copy, key, &value);
    CHECK(value == (on_copy == MPI_COMM_DUP_FN ? &key : nullptr));
    MPI_Comm_free(&copy);
    MPI_Comm_delete_attr(comm, key);
    MPI_Comm_free_keyval(&key);
  }
}

TEST_CASE_METHOD(world, "the predefined attributes describe the job") {
  const auto attribute = [&](int key) {
    int* value = nullptr;
    REQUIRE(ask(MPI_Comm_get_attr, comm, key, &value) == 1);
    return *value;
  };
  CHECK(attribute(MPI_TAG_UB) >= 32767);
  CHECK(attribute(MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);
  CHECK(ints{attribute(MPI_IO), attribute(MPI_HOST), attribute(MPI_APPNUM),
             attribute(MPI_WTIME_IS_GLOBAL)} == ints{MPI_ANY_SOURCE, MPI_PROC_NULL, 0, 1});
}
