// MPI_T: what variables and events say of the calls that a test makes.
#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "test/capi/support.hpp"

namespace {

using number = unsigned long long;

struct tool : world {
  tool() {
    REQUIRE(ask(MPI_T_init_thread, MPI_THREAD_MULTIPLE) == MPI_THREAD_MULTIPLE);
    REQUIRE(MPI_T_pvar_session_create(&session) == MPI_SUCCESS);
    MPI_Comm_dup(MPI_COMM_SELF, &alone);
  }
  tool(const tool&) = delete;
  tool& operator=(const tool&) = delete;
  ~tool() {
    MPI_Comm_free(&alone);
    MPI_T_finalize();
  }

  [[nodiscard]] MPI_T_pvar_handle open(const char* name, int kind) const {
    MPI_T_pvar_handle made = MPI_T_PVAR_HANDLE_NULL;
    const int index = ask(MPI_T_pvar_get_index, name, kind);
    REQUIRE(ask(MPI_T_pvar_handle_alloc, session, index, nullptr, &made) == 1);
    return made;
  }
  template <class T = number>
  [[nodiscard]] T read(MPI_T_pvar_handle variable) const {
    T value = 12345;
    CHECK(MPI_T_pvar_read(session, variable, &value) == MPI_SUCCESS);
    return value;
  }

  /// Messages to oneself, which all arrive before they are received.
  void send_early(int messages, int bytes) const {
    std::vector<char> data(bytes);
    std::vector<MPI_Request> sends(messages);
    for (int tag = 0; tag < messages; ++tag) {
      MPI_Isend(data.data(), bytes, MPI_CHAR, 0, tag, alone, &sends[tag]);
    }
    MPI_Probe(0, messages - 1, alone, MPI_STATUS_IGNORE);
    std::vector<char> received(bytes);
    for (int tag = 0; tag < messages; ++tag) {
      MPI_Recv(received.data(), bytes, MPI_CHAR, 0, tag, alone, MPI_STATUS_IGNORE);
    }
    MPI_Waitall(messages, sends.data(), MPI_STATUSES_IGNORE);
  }

  MPI_T_pvar_session session = MPI_T_PVAR_SESSION_NULL;
  MPI_Comm alone = MPI_COMM_NULL;
};

struct text {
  [[nodiscard]] std::string value() const { return room.data(); }

  std::array<char, 128> room{};
  int length = room.size();
};

MPI_T_cvar_handle open_control(const char* name, int length = 1) {
  MPI_T_cvar_handle made = MPI_T_CVAR_HANDLE_NULL;
  CHECK(ask(MPI_T_cvar_handle_alloc, ask(MPI_T_cvar_get_index, name), nullptr, &made) == length);
  return made;
}

struct listener {
  static void hear(MPI_T_event_instance event, MPI_T_event_registration /*registration*/,
                   MPI_T_cb_safety /*required*/, void* self) {
    auto& log = *static_cast<listener*>(self);
    std::array<MPI_Count, 3> values{};
    MPI_Count first = -1;
    MPI_T_event_copy(event, values.data());
    MPI_T_event_read(event, 0, &first);
    MPI_T_event_get_timestamp(event, &log.times.emplace_back());
    log.consistent &= first == values[0] && ask(MPI_T_event_get_source, event) == 0 &&
                      MPI_T_event_read(event, 3, &first) == MPI_T_ERR_INVALID_INDEX;
    log.events.push_back(values);
    log.newest = event;
  }

  listener(const char* type, MPI_Comm* comm) {
    MPI_T_event_handle_alloc(ask(MPI_T_event_get_index, type), comm, MPI_INFO_NULL, &handle);
    MPI_T_event_register_callback(handle, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, this, hear);
    MPI_T_event_set_dropped_handler(handle, [](MPI_Count count, auto, int, auto, void* self) {
      static_cast<listener*>(self)->dropped += count;
    });
  }

  void end() {
    MPI_T_event_handle_free(
        handle, this, [](auto, auto, void* self) { static_cast<listener*>(self)->ended = true; });
    CHECK(ended);
    CHECK(consistent);
  }

  MPI_T_event_registration handle{};
  std::vector<std::array<MPI_Count, 3>> events;
  std::vector<MPI_Count> times;
  MPI_T_event_instance newest{};
  MPI_Count dropped = 0;
  bool consistent = true;
  bool ended = false;
};

}  // namespace

TEST_CASE("the tool interface nests, and its last finalize frees the handles") {
  int count = 0;
  CHECK(MPI_T_cvar_get_num(&count) == MPI_T_ERR_NOT_INITIALIZED);
  CHECK(MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
  CHECK(MPI_T_init_thread(-7, &count) == MPI_T_ERR_INVALID);
  CHECK(ask(MPI_T_init_thread, MPI_THREAD_SINGLE) == MPI_THREAD_SINGLE);
  MPI_T_cvar_handle limit = open_control("MPIXX_EAGER_LIMIT");
  MPI_T_init_thread(MPI_THREAD_SINGLE, &count);
  MPI_T_finalize();
  number value = 0;
  CHECK(MPI_T_cvar_read(limit, &value) == MPI_SUCCESS);
  CHECK(MPI_T_cvar_get_num(nullptr) == MPI_T_ERR_INVALID);
  MPI_T_finalize();
  MPI_T_init_thread(MPI_THREAD_SINGLE, &count);
  check_error(MPI_T_cvar_read(limit, &value), MPI_T_ERR_INVALID_HANDLE, "handle");
  MPI_T_finalize();
}

TEST_CASE_METHOD(tool, "control variables describe the settings") {
  const int index = ask(MPI_T_cvar_get_index, "MPIXX_SINGLE_COPY");
  text name;
  text meaning{.length = 8};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  const auto describe = [&](int which) {
    return ask(MPI_T_cvar_get_info, which, name.room.data(), &name.length, nullptr, &type, nullptr,
               meaning.room.data(), &meaning.length, nullptr);
  };
  CHECK(describe(index) == MPI_T_SCOPE_READONLY);
  CHECK(name.value() == "MPIXX_SINGLE_COPY");
  CHECK(name.length == 18);
  CHECK(meaning.value() == "whether");
  CHECK(type == MPI_CHAR);
  name.length = 0;
  CHECK(describe(ask(MPI_T_cvar_get_index, "MPIXX_SPIN_MICROSECONDS")) == MPI_T_SCOPE_LOCAL);
  CHECK(name.length == 24);
  CHECK(type == MPI_UNSIGNED_LONG_LONG);

  MPI_T_cvar_handle choice = open_control("MPIXX_SINGLE_COPY", 5);
  MPI_T_cvar_read(choice, name.room.data());
  CHECK(name.value() == "auto");
  CHECK(MPI_T_cvar_write(choice, "never") == MPI_T_ERR_CVAR_SET_NEVER);
  MPI_T_cvar_handle_free(&choice);
  CHECK(choice == MPI_T_CVAR_HANDLE_NULL);
  CHECK(MPI_T_cvar_get_index("MPIXX_NOTHING", &name.length) == MPI_T_ERR_INVALID_NAME);
  CHECK(MPI_T_cvar_handle_alloc(ask(MPI_T_cvar_get_num), nullptr, &choice, &name.length) ==
        MPI_T_ERR_INVALID_INDEX);
}

TEST_CASE_METHOD(tool, "a written eager limit takes effect at once") {
  MPI_T_cvar_handle limit = open_control("MPIXX_EAGER_LIMIT");
  MPI_T_pvar_handle offers = open("rendezvous_sends", MPI_T_PVAR_CLASS_COUNTER);
  MPI_T_pvar_start(session, offers);
  send_early(3, 100);
  CHECK(read(offers) == 0);
  number old = 0;
  number value = 99;
  MPI_T_cvar_read(limit, &old);
  CHECK(old == 65536);
  MPI_T_cvar_write(limit, &value);
  send_early(3, 100);
  CHECK(read(offers) == 3);
  value = ~number{0};
  CHECK(MPI_T_cvar_write(limit, &value) == MPI_T_ERR_INVALID);
  MPI_T_cvar_read(limit, &value);
  CHECK(value == 99);
  MPI_T_cvar_write(limit, &old);
}

TEST_CASE_METHOD(tool, "a counter counts while it is started, for each handle on its own") {
  MPI_T_pvar_handle sent = open("messages_sent", MPI_T_PVAR_CLASS_COUNTER);
  MPI_T_pvar_handle twin = open("messages_sent", MPI_T_PVAR_CLASS_COUNTER);
  MPI_T_pvar_handle bytes = open("bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
  MPI_T_pvar_handle calls = open("collective_calls", MPI_T_PVAR_CLASS_COUNTER);
  send_early(1, 10);
  MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
  send_early(2, 10);
  MPI_T_pvar_stop(session, twin);
  send_early(3, 100'000);
  CHECK(read(sent) == 5);
  CHECK(read(twin) == 2);
  CHECK(read(bytes) == 300'020);
  number value = 0;
  MPI_T_pvar_readreset(session, sent, &value);
  CHECK(value == 5);
  MPI_T_pvar_write(session, bytes, &value);
  send_early(1, 10);
  CHECK(read(sent) == 1);
  CHECK(read(bytes) == 15);
  MPI_Barrier(comm);
  CHECK(read(calls) == 1);
  MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES);
  CHECK(read(twin) == 0);

  CHECK(MPI_T_pvar_read(session, MPI_T_PVAR_ALL_HANDLES, &value) == MPI_T_ERR_INVALID_HANDLE);
  MPI_T_pvar_handle_free(session, &twin);
  CHECK(twin == MPI_T_PVAR_HANDLE_NULL);
  MPI_T_pvar_session other{};
  MPI_T_pvar_session_create(&other);
  CHECK(MPI_T_pvar_start(other, sent) == MPI_T_ERR_INVALID_HANDLE);
  MPI_T_pvar_session_free(&other);
  CHECK(MPI_T_pvar_start(other, sent) == MPI_T_ERR_INVALID_SESSION);
}

TEST_CASE_METHOD(tool, "levels and watermarks follow the queues") {
  MPI_T_pvar_handle posted = open("posted_receives", MPI_T_PVAR_CLASS_LEVEL);
  MPI_T_pvar_handle most = open("most_unexpected_bytes", MPI_T_PVAR_CLASS_HIGHWATERMARK);
  MPI_T_pvar_handle twin = open("most_unexpected_bytes", MPI_T_PVAR_CLASS_HIGHWATERMARK);
  CHECK(MPI_T_pvar_stop(session, posted) == MPI_T_ERR_PVAR_NO_STARTSTOP);
  CHECK(MPI_T_pvar_reset(session, posted) == MPI_T_ERR_PVAR_NO_WRITE);
  MPI_Request receive = MPI_REQUEST_NULL;
  MPI_Irecv(nullptr, 0, MPI_INT, 0, 0, alone, &receive);
  CHECK(read(posted) == 1);
  MPI_Cancel(&receive);
  MPI_Wait(&receive, MPI_STATUS_IGNORE);
  CHECK(read(posted) == 0);

  // Other ranks may have reached the next test's barrier, whose messages are empty.
  MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
  send_early(4, 100);
  CHECK(read(most) == 400);
  MPI_T_pvar_reset(session, most);
  send_early(2, 100);
  CHECK(read(most) == 200);
  CHECK(read(twin) == 400);
  CHECK(read(open("unexpected_bytes", MPI_T_PVAR_CLASS_LEVEL)) == 0);

  const int index = ask(MPI_T_pvar_get_index, "posted_receives", MPI_T_PVAR_CLASS_LEVEL);
  int kind = 0;
  int continuous = 0;
  CHECK(ask(MPI_T_pvar_get_info, index, nullptr, nullptr, nullptr, &kind, nullptr, nullptr, nullptr,
            nullptr, nullptr, nullptr, &continuous) == 0);
  CHECK(ints{kind, continuous} == ints{MPI_T_PVAR_CLASS_LEVEL, 1});
  CHECK(MPI_T_pvar_get_index("posted_receives", MPI_T_PVAR_CLASS_TIMER, &kind) ==
        MPI_T_ERR_INVALID_NAME);
}

TEST_CASE_METHOD(tool, "a sleep is timed and announced") {
  MPI_T_pvar_handle asleep = open("time_asleep", MPI_T_PVAR_CLASS_TIMER);
  MPI_T_pvar_start(session, asleep);
  listener log{"slept", nullptr};
  // Rank 0 keeps the others waiting until each of them has slept.
  for (int slept = 0; slept == 0;) {
    if (rank == 0) std::this_thread::sleep_for(std::chrono::milliseconds{20});
    MPI_Barrier(comm);
    slept = static_cast<int>(rank == 0 || !log.events.empty());
    MPI_Allreduce(MPI_IN_PLACE, &slept, 1, MPI_INT, MPI_MIN, comm);
  }
  log.end();
  MPI_Count nanoseconds = 0;
  for (const auto& each : log.events) nanoseconds += each[0];
  CHECK(read<double>(asleep) == static_cast<double>(nanoseconds) / 1e9);
}

TEST_CASE_METHOD(tool, "events of a communicator arrive in order, with their values and times") {
  MPI_Count before = 0;
  MPI_T_source_get_timestamp(0, &before);
  listener early{"unexpected_message", &alone};
  listener large{"rendezvous_matched", &alone};
  MPI_Comm self = MPI_COMM_SELF;
  listener elsewhere{"unexpected_message", &self};
  send_early(2, 8);
  send_early(1, 100'000);
  MPI_T_event_register_callback(early.handle, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, nullptr,
                                nullptr);
  send_early(1, 9);
  for (listener* each : {&early, &large, &elsewhere}) each->end();
  CHECK(early.events == decltype(early.events){{0, 0, 8}, {0, 1, 8}, {0, 0, 100'000}});
  CHECK(large.events == decltype(early.events){{0, 0, 100'000}});
  CHECK(elsewhere.events.empty());
  CHECK(before <= early.times.front());
  CHECK(early.times.back() <= large.times.front());
  CHECK(static_cast<double>(large.times.front()) / 1e9 <= MPI_Wtime());
  CHECK(MPI_T_event_get_timestamp(early.newest, &before) == MPI_T_ERR_INVALID_HANDLE);
  CHECK(MPI_T_event_handle_free(early.handle, nullptr, nullptr) == MPI_T_ERR_INVALID_HANDLE);
}

TEST_CASE_METHOD(tool, "events that pile up behind a callback are counted as dropped") {
  listener log{"unexpected_message", &alone};
  listener busy{"rendezvous_matched", &alone};
  MPI_T_event_register_callback(busy.handle, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL,
                                static_cast<tool*>(this), [](auto, auto, auto, void* self) {
                                  for (int round = 0; round < 700; ++round) {
                                    static_cast<tool*>(self)->send_early(100, 0);
                                  }
                                });
  send_early(1, 100'000);
  busy.end();
  log.end();
  CHECK(log.dropped > 0);
  CHECK(std::ssize(log.events) + log.dropped == 70'001);
}

TEST_CASE_METHOD(tool, "types of event, their elements and their source are described") {
  std::array<MPI_Datatype, 3> types{};
  std::array<MPI_Aint, 3> places{};
  int elements = 2;
  MPI_T_enum names = MPI_T_ENUM_NULL;
  MPI_Info hints = MPI_INFO_NULL;
  CHECK(ask(MPI_T_event_get_info, ask(MPI_T_event_get_index, "unexpected_message"), nullptr,
            nullptr, nullptr, types.data(), places.data(), &elements, &names, &hints, nullptr,
            nullptr) == MPI_T_BIND_MPI_COMM);
  MPI_Info_free(&hints);
  CHECK(elements == 3);
  CHECK(types[1] == MPI_COUNT);
  CHECK(places == std::array<MPI_Aint, 3>{0, 8, 0});
  text name;
  MPI_T_enum_get_item(names, 1, &elements, name.room.data(), &name.length);
  CHECK(name.value() == "tag");
  CHECK(elements == 1);
  MPI_T_enum_get_info(names, &elements, nullptr, nullptr);
  CHECK(elements == 3);
  CHECK(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &elements, nullptr, nullptr) ==
        MPI_T_ERR_INVALID_HANDLE);

  MPI_T_source_order order{};
  MPI_Count rate = 0;
  MPI_T_source_get_info(ask(MPI_T_source_get_num) - 1, nullptr, nullptr, nullptr, nullptr, &order,
                        &rate, nullptr, nullptr);
  CHECK(order == MPI_T_SOURCE_ORDERED);
  CHECK(rate == 1'000'000'000);

  listener log{"slept", nullptr};
  const auto level = MPI_T_CB_REQUIRE_THREAD_SAFE;
  CHECK(MPI_T_event_handle_set_info(log.handle, MPI_INFO_ENV) == MPI_SUCCESS);
  CHECK(MPI_T_event_callback_set_info(log.handle, level, MPI_INFO_ENV) == MPI_SUCCESS);
  MPI_T_event_handle_get_info(log.handle, &hints);
  CHECK(ask(MPI_Info_get_nkeys, hints) == 0);
  MPI_Info_free(&hints);
  MPI_T_event_callback_get_info(log.handle, level, &hints);
  CHECK(ask(MPI_Info_get_nkeys, hints) == 0);
  MPI_Info_free(&hints);
  log.end();
  CHECK(MPI_T_event_handle_alloc(0, nullptr, MPI_INFO_NULL, &log.handle) == MPI_T_ERR_INVALID);
}

TEST_CASE_METHOD(tool, "everything is in exactly one category") {
  std::array<ints, 4> found;
  const std::array list{MPI_T_category_get_cvars, MPI_T_category_get_pvars,
                        MPI_T_category_get_events, MPI_T_category_get_categories};
  const int stamp = ask(MPI_T_category_changed);
  for (int category = 0; category < ask(MPI_T_category_get_num); ++category) {
    text name;
    std::array<int, 4> counts{0, 0, ask(MPI_T_category_get_num_events, category), 0};
    MPI_T_category_get_info(category, name.room.data(), &name.length, nullptr, nullptr,
                            counts.data(), &counts[1], &counts[3]);
    CHECK(ask(MPI_T_category_get_index, name.room.data()) == category);
    for (std::size_t kind = 0; kind < list.size(); ++kind) {
      ints indices(counts[kind]);
      list[kind](category, counts[kind], indices.data());
      found[kind].insert(found[kind].end(), indices.begin(), indices.end());
    }
  }
  found[3].push_back(ask(MPI_T_category_get_index, "mpixx"));
  const std::array totals{ask(MPI_T_cvar_get_num), ask(MPI_T_pvar_get_num),
                          ask(MPI_T_event_get_num), ask(MPI_T_category_get_num)};
  for (std::size_t kind = 0; kind < list.size(); ++kind) {
    CHECK(std::ssize(found[kind]) == totals[kind]);
    for (int each = 0; each < totals[kind]; ++each)
      CHECK(std::ranges::count(found[kind], each) == 1);
  }
  CHECK(ask(MPI_T_category_changed) == stamp);
}
