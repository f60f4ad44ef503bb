// Programs that spawn and connect: `scenes NAME [ARGUMENT...]`. A check that fails aborts the job.
#include <mpi.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>
#include <source_location>
#include <string>
#include <thread>
#include <vector>

namespace {

using port_name = std::array<char, MPI_MAX_PORT_NAME>;

std::string self;
std::vector<std::string> words;
int rank = 0;
int size = 0;
MPI_Comm parent = MPI_COMM_NULL;

void check(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "the check in line %u failed\n", where.line());
  MPI_Abort(MPI_COMM_WORLD, 99);
}

template <class Function, class... Inputs>
int ask(Function function, Inputs... inputs) {
  int answer = -1;
  function(inputs..., &answer);
  return answer;
}

bool fails(int code, int error_class, const char* text) {
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  ask(MPI_Error_string, code, message.data());
  if (ask(MPI_Error_class, code) == error_class &&
      std::string{message.data()}.find(text) != std::string::npos) {
    return true;
  }
  std::fprintf(stderr, "unexpected: %s\n", message.data());
  return false;
}

void return_errors() {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

int attribute(int key) {
  int* value = nullptr;
  check(ask(MPI_Comm_get_attr, MPI_COMM_WORLD, key, &value) == 1);
  return *value;
}

MPI_Comm spawn(MPI_Comm over, int ranks, const char* scene, const char* argument = nullptr) {
  std::array arguments{const_cast<char*>(scene), const_cast<char*>(argument), (char*)nullptr};
  std::vector<int> codes(ranks, -1);
  MPI_Comm children;
  MPI_Comm_spawn(self.c_str(), arguments.data(), ranks, MPI_INFO_NULL, ask(MPI_Comm_size, over) - 1,
                 over, &children, codes.data());
  check(codes == std::vector<int>(ranks, MPI_SUCCESS));
  check(ask(MPI_Comm_remote_size, children) == ranks);
  return children;
}

/// Exchanges messages of every protocol, more of them than there is credit for, and uses a window.
void exercise(MPI_Comm inter, bool high) {
  MPI_Comm all;
  MPI_Intercomm_merge(inter, high ? 1 : 0, &all);
  const int me = ask(MPI_Comm_rank, all);
  const int count = ask(MPI_Comm_size, all);
  check(count == ask(MPI_Comm_size, inter) + ask(MPI_Comm_remote_size, inter));
  const int previous = (me + count - 1) % count;
  for (const int length : {0, 1, 5000, 5000, 400'000}) {
    for (int round = 0; round < (length == 5000 ? 20 : 1); ++round) {
      std::vector<int> values(length);
      std::iota(values.begin(), values.end(), me);
      MPI_Sendrecv_replace(values.data(), length, MPI_INT, (me + 1) % count, 0, previous, 0, all,
                           MPI_STATUS_IGNORE);
      check(length == 0 || (values.front() == previous && values.back() == previous + length - 1));
    }
  }
  int* total = nullptr;
  MPI_Win window;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, all, &total, &window);
  *total = 0;
  MPI_Win_fence(0, window);
  for (int to = 0; to < count; ++to)
    MPI_Accumulate(&me, 1, MPI_INT, to, 0, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_fence(0, window);
  check(*total == count * (count - 1) / 2);
  MPI_Win_free(&window);
  MPI_Comm_free(&all);
}

void family() {
  MPI_Comm other = parent != MPI_COMM_NULL ? parent : spawn(MPI_COMM_WORLD, 3, "family");
  const bool is_child = parent != MPI_COMM_NULL;
  exercise(other, is_child);
  if (is_child) {
    std::array<char, MPI_MAX_OBJECT_NAME> name{};
    ask(MPI_Comm_get_name, parent, name.data());
    check(std::string{name.data()} == "MPI_COMM_PARENT");
    MPI_Comm_get_parent(&parent);
    check(parent == other);
    std::printf("child %d of %d\n", rank, size);
  }
  MPI_Comm_disconnect(&other);
  MPI_Comm_get_parent(&parent);
  check(other == MPI_COMM_NULL && parent == MPI_COMM_NULL);
}

void show() {
  std::string line = std::to_string(rank) + " app " + std::to_string(attribute(MPI_APPNUM));
  for (const std::string& word : words) line += " <" + word + ">";
  const char* colour = std::getenv("COLOUR");
  std::printf("%s %s %s\n", line.c_str(), colour != nullptr ? colour : "-",
              std::filesystem::current_path() == "/" ? "root" : "here");
}

void several_programs() {
  const std::filesystem::path file = self;
  const std::string bare = file.filename();
  std::array<MPI_Info, 2> hints{MPI_INFO_NULL};
  MPI_Info_create(&hints[1]);
  MPI_Info_set(hints[1], "path", ("/nowhere:" + file.parent_path().string()).c_str());
  MPI_Info_set(hints[1], "wdir", "/");
  MPI_Info_set(hints[1], "env", "A=1\nCOLOUR=red");
  std::array<const char*, 6> first{"show", ":", "", "-n", "a $b", nullptr};
  std::array<const char*, 2> second{"show", nullptr};
  std::array commands{self.c_str(), bare.c_str()};
  std::array arguments{first.data(), second.data()};
  std::array ranks{1, 2};
  MPI_Comm children;
  const bool root = rank == 0;
  MPI_Comm_spawn_multiple(root ? 2 : -1, root ? (char**)commands.data() : nullptr,
                          root ? (char***)arguments.data() : nullptr, root ? ranks.data() : nullptr,
                          root ? hints.data() : nullptr, 0, MPI_COMM_WORLD, &children,
                          MPI_ERRCODES_IGNORE);
  check(ask(MPI_Comm_remote_size, children) == 3);
  MPI_Info_free(&hints[1]);
}

void spawn_failures() {
  return_errors();
  const auto attempt = [](const char* command, int ranks, int* codes) {
    MPI_Comm children = MPI_COMM_WORLD;
    const int code = MPI_Comm_spawn(command, MPI_ARGV_NULL, ranks, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                                    &children, codes);
    check(children == MPI_COMM_NULL);
    return code;
  };
  std::array codes{0, 0};
  check(fails(attempt("./no such program", 2, codes.data()), MPI_ERR_SPAWN, "no such program"));
  check(rank != 0 || codes == std::array<int, 2>{MPI_ERR_SPAWN, MPI_ERR_SPAWN});
  check(fails(attempt("true", 2, MPI_ERRCODES_IGNORE), MPI_ERR_SPAWN, "without calling MPI_Init"));
  check(fails(attempt("true", 0, MPI_ERRCODES_IGNORE), MPI_ERR_ARG, "maxprocs is 0"));
  MPI_Comm world = MPI_COMM_WORLD;
  check(fails(MPI_Comm_disconnect(&world), MPI_ERR_COMM, "MPI_COMM_WORLD"));
}

/// Two jobs that have met only their parent are brought together through it.
void cousins() {
  MPI_Comm made;
  MPI_Comm both;
  if (parent == MPI_COMM_NULL) {
    MPI_Comm first = spawn(MPI_COMM_WORLD, 2, "cousins", "first");
    MPI_Comm second = spawn(MPI_COMM_WORLD, 2, "cousins", "second");
    MPI_Intercomm_merge(first, 0, &both);
    MPI_Intercomm_create(both, 0, second, 0, 7, &made);
  } else if (words[0] == "first") {
    MPI_Intercomm_merge(parent, 1, &both);
    MPI_Intercomm_create(both, 0, MPI_COMM_NULL, 0, 7, &made);
  } else {
    MPI_Intercomm_create(MPI_COMM_WORLD, 0, parent, 0, 7, &made);
  }
  exercise(made, false);
}

/// Neither side disconnects or waits for its send, and the child finalizes long before the receive.
void abandoned_send() {
  static std::vector<int> values(500'000, 7);
  if (parent != MPI_COMM_NULL) {
    MPI_Request request;
    MPI_Isend(values.data(), 500'000, MPI_INT, 0, 0, parent, &request);
    MPI_Request_free(&request);
    MPI_Send(values.data(), 1, MPI_INT, 0, 1, parent);
    return;
  }
  MPI_Comm child = spawn(MPI_COMM_SELF, 1, "abandoned_send");
  values.assign(values.size(), 0);
  ::usleep(300'000);
  MPI_Recv(values.data(), 500'000, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
  check(values.back() == 7);
  ::usleep(300'000);
  values[0] = 0;
  MPI_Recv(values.data(), 1, MPI_INT, 0, 1, child, MPI_STATUS_IGNORE);
  check(values[0] == 7);
}

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
}

std::ptrdiff_t mappings() {
  std::ifstream list{"/proc/self/maps"};
  return std::count(std::istreambuf_iterator{list}, {}, '\n');
}

/// The first children warm up the allocator and the stacks of threads.
void many_children() {
  int value = 0;
  if (parent != MPI_COMM_NULL) {
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, parent, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&parent);
    return;
  }
  const std::ptrdiff_t before = open_descriptors();
  const auto raise_children = [&](int count) {
    for (int each = 0; each < count; ++each) {
      MPI_Comm child = spawn(MPI_COMM_SELF, 1, "many_children");
      MPI_Sendrecv_replace(&value, 1, MPI_INT, 0, 0, 0, 0, child, MPI_STATUS_IGNORE);
      MPI_Comm_disconnect(&child);
    }
  };
  const auto progress = [] {
    ask([](int* flag) { MPI_Iprobe(0, 0, MPI_COMM_SELF, flag, MPI_STATUS_IGNORE); });
  };
  raise_children(20);
  while (open_descriptors() > before + 10) progress();
  const std::ptrdiff_t warm = mappings();
  raise_children(150);
  while (open_descriptors() > before + 10 || mappings() > warm + 30) progress();
}

/// Each parent and each child first speak to each other at the same moment.
void generations() {
  constexpr int children = 3;
  const auto greet_all = [](MPI_Comm others) {
    const int count = ask(MPI_Comm_remote_size, others);
    std::vector<int> heard(count, -1);
    std::vector<MPI_Request> requests;
    MPI_Barrier(others);
    for (int each = 0; each < count; ++each) {
      MPI_Irecv(&heard[each], 1, MPI_INT, each, 0, others, &requests.emplace_back());
      MPI_Isend(&rank, 1, MPI_INT, each, 0, others, &requests.emplace_back());
    }
    MPI_Waitall(2 * count, requests.data(), MPI_STATUSES_IGNORE);
    for (int each = 0; each < count; ++each) check(heard[each] == each);
    MPI_Comm_disconnect(&others);
  };
  if (parent != MPI_COMM_NULL) return greet_all(parent);
  for (int each = 0; each < 30; ++each) greet_all(spawn(MPI_COMM_WORLD, children, "generations"));
}

void keep_only_a_duplicate(MPI_Comm& comm) {
  MPI_Comm original = comm;
  MPI_Comm_dup(original, &comm);
  MPI_Comm_disconnect(&original);
}

void child_fails() {
  const std::string& how = words[0];
  if (parent == MPI_COMM_NULL) {
    MPI_Comm child = spawn(MPI_COMM_WORLD, 2, "child_fails", how.c_str());
    if (how == "abort") keep_only_a_duplicate(child);
    if (how != "late") MPI_Barrier(child);
    if (how != "late") MPI_Recv(nullptr, 0, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
    return;
  }
  if (how == "late") {
    MPI_Finalize();
    ::usleep(200'000);
    std::puts("the child outlives its parent's MPI_Finalize");
    std::exit(5);
  }
  if (how == "abort") keep_only_a_duplicate(parent);
  MPI_Barrier(parent);
  if (how == "abort" && rank == 1) MPI_Abort(MPI_COMM_WORLD, 7);
  if (how == "kill" && rank == 1) std::raise(SIGKILL);
  if (how == "wait" && rank == 1) std::printf("%d\n", ::getpid());
  MPI_Recv(nullptr, 0, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE);
}

void server() {
  port_name port{};
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port.data());
    if (!words.empty()) MPI_Publish_name(words[0].c_str(), MPI_INFO_NULL, port.data());
    std::printf("%s\n", port.data());
    std::fflush(stdout);
  }
  MPI_Comm clients;
  MPI_Comm_accept(rank == 0 ? port.data() : nullptr, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &clients);
  if (rank == 0 && !words.empty()) MPI_Unpublish_name(words[0].c_str(), MPI_INFO_NULL, port.data());
  if (rank == 0) MPI_Close_port(port.data());
  exercise(clients, false);
  MPI_Comm_disconnect(&clients);
}

/// The client's argument is a port or a service. With a second argument it dies once it is
/// connected.
void client() {
  port_name port{};
  words[0].copy(port.data(), port.size());
  if (!words[0].starts_with("mpixx:"))
    MPI_Lookup_name(words[0].c_str(), MPI_INFO_NULL, port.data());
  MPI_Comm servers;
  MPI_Comm_connect(port.data(), MPI_INFO_NULL, size - 1, MPI_COMM_WORLD, &servers);
  if (words.size() > 1) std::raise(SIGKILL);
  exercise(servers, true);
  MPI_Comm_disconnect(&servers);
}

void port_failures() {
  return_errors();
  port_name port{};
  if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port.data());
  MPI_Bcast(port.data(), port.size(), MPI_CHAR, 0, MPI_COMM_WORLD);
  MPI_Info hints;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "timeout", "0");
  MPI_Comm made;
  const auto connect = [&](const char* name) {
    return MPI_Comm_connect(name, hints, 1, MPI_COMM_WORLD, &made);
  };
  check(fails(connect("myhost:27"), MPI_ERR_PORT, "no name that MPI_Open_port"));
  check(fails(connect(port.data()), MPI_ERR_PORT, "not accepted within 0 s"));
  // The client that gave up is still in the port's backlog.
  (rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port.data(), MPI_INFO_NULL, 0, MPI_COMM_SELF,
                                                   &made);
  exercise(made, rank == 0);
  check(fails(MPI_Comm_accept(port.data(), hints, 1, MPI_COMM_WORLD, &made), MPI_ERR_PORT,
              "no open port"));
  if (rank == 0) check(MPI_Close_port(port.data()) == MPI_SUCCESS);
  check(fails(MPI_Close_port(port.data()), MPI_ERR_PORT, "no open port"));
  check(fails(connect(port.data()), MPI_ERR_PORT, "closed"));
  check(fails(MPI_Comm_join(-1, &made), MPI_ERR_ARG, "no stream socket"));
  MPI_Info_free(&hints);
}

void names() {
  return_errors();
  const char* const service = "an ocean=model\n";
  port_name port{};
  if (parent != MPI_COMM_NULL) {
    check(MPI_Lookup_name(service, MPI_INFO_NULL, port.data()) == MPI_SUCCESS);
    check(MPI_Publish_name("", MPI_INFO_NULL, port.data()) == MPI_SUCCESS);
    MPI_Comm_disconnect(&parent);
    return;
  }
  if (rank == 0) check(MPI_Publish_name(service, MPI_INFO_NULL, "a port") == MPI_SUCCESS);
  MPI_Comm child = spawn(MPI_COMM_WORLD, 1, "names");
  MPI_Comm_disconnect(&child);
  check(MPI_Lookup_name("", MPI_INFO_NULL, port.data()) == MPI_SUCCESS);
  check(std::string{port.data()} == "a port");
  check(fails(MPI_Publish_name(service, MPI_INFO_NULL, "other"), MPI_ERR_SERVICE, "already"));
  check(
      fails(MPI_Unpublish_name(service, MPI_INFO_NULL, "other"), MPI_ERR_SERVICE, "not published"));
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) check(MPI_Unpublish_name(service, MPI_INFO_NULL, "a port") == MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
  check(fails(MPI_Lookup_name(service, MPI_INFO_NULL, port.data()), MPI_ERR_NAME, "ocean"));
}

/// The socket is the program's again afterwards.
void join() {
  const int socket = std::stoi(words[0]);
  MPI_Comm other;
  MPI_Comm_join(socket, &other);
  char letter = 'x';
  check(::send(socket, &letter, 1, 0) == 1 && ::recv(socket, &letter, 1, 0) == 1 && letter == 'x');
  exercise(other, false);
  MPI_Comm_disconnect(&other);
}

void threads() {
  if (parent != MPI_COMM_NULL) return family();
  std::vector<std::jthread> spawners;
  for (int each = 0; each < 3; ++each) {
    MPI_Comm own;
    MPI_Comm_dup(MPI_COMM_SELF, &own);
    spawners.emplace_back([own] {
      MPI_Comm child = spawn(own, 1, "threads");
      exercise(child, false);
      MPI_Comm_disconnect(&child);
    });
  }
}

void universe() { std::printf("%d\n", attribute(MPI_UNIVERSE_SIZE)); }

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> scenes{{"family", family},
                                                 {"show", show},
                                                 {"several_programs", several_programs},
                                                 {"spawn_failures", spawn_failures},
                                                 {"cousins", cousins},
                                                 {"abandoned_send", abandoned_send},
                                                 {"many_children", many_children},
                                                 {"generations", generations},
                                                 {"child_fails", child_fails},
                                                 {"server", server},
                                                 {"client", client},
                                                 {"port_failures", port_failures},
                                                 {"names", names},
                                                 {"join", join},
                                                 {"threads", threads},
                                                 {"universe", universe}};
  const std::string scene = arguments[1];
  self = arguments[0];
  words.assign(arguments + 2, arguments + count);
  ask(MPI_Init_thread, nullptr, nullptr,
      scene == "threads" ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
  rank = ask(MPI_Comm_rank, MPI_COMM_WORLD);
  size = ask(MPI_Comm_size, MPI_COMM_WORLD);
  MPI_Comm_get_parent(&parent);
  scenes.at(scene)();
  MPI_Finalize();
}
