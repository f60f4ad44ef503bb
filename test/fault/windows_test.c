/* Survivors of a death or a revocation in any epoch get errors or right data, and free the window.
 */
#define _GNU_SOURCE
#include "test/fault/rounds.h"

#include <dirent.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>

enum flavor { allocated, shared, created, dynamic, flavors };
enum { untouched = -7 };

/* A part has a block of `length` words for each rank, and one more that is common. */
static MPI_Win win;
static enum flavor flavor;
static int length;
static long *part, *outgoing, *incoming;
static MPI_Aint bases[most_ranks];

static void fill(long* words, int count, long value) {
  for (int i = 0; i < count; ++i) words[i] = value;
}

static int all_are(const long* words, int count, long value) {
  for (int i = 0; i < count; ++i) {
    if (words[i] != value) return 0;
  }
  return 1;
}

static long* block(int number) { return part + (ptrdiff_t)number * length; }

static MPI_Aint place(int target, int number) {
  return bases[target] + (MPI_Aint)sizeof(long) * number * length;
}

static int put(int target, int number) {
  return MPI_Put(outgoing, length, MPI_LONG, target, place(target, number), length, MPI_LONG, win);
}

static int get(int target, int number) {
  return MPI_Get(incoming, length, MPI_LONG, target, place(target, number), length, MPI_LONG, win);
}

static void choose_window(void) {
  /* These travel as one packet or as atomics, in pieces, and by rendezvous. */
  static const int lengths[] = {1, 6, 700, 5000, 70000};
  flavor = (enum flavor)draw(flavors);
  length = lengths[draw(COUNT(lengths))];
}

static int try_to_make(void) {
  const MPI_Aint bytes = (MPI_Aint)sizeof(long) * (size + 1) * length;
  if (flavor >= created) part = malloc(bytes);
  const int code =
      flavor == allocated ? MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, comm, &part, &win)
      : flavor == shared  ? MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, comm, &part, &win)
      : flavor == created ? MPI_Win_create(part, bytes, 1, MPI_INFO_NULL, comm, &win)
                          : MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
  if (!WORKS(code)) {
    if (flavor >= created) free(part);
    return 0;
  }
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  if (flavor == dynamic) MPI_Win_attach(win, part, bytes);
  fill(part, (size + 1) * length, 0);
  outgoing = calloc(length, sizeof(long));
  incoming = calloc(length, sizeof(long));
  return 1;
}

static void make_window(void) {
  EXPECT(try_to_make());
  MPI_Aint base = 0;
  if (flavor == dynamic) MPI_Get_address(part, &base);
  EXPECT(MPI_Allgather(&base, 1, MPI_AINT, bases, 1, MPI_AINT, comm) == MPI_SUCCESS);
  EXPECT(all_survivors(1));
}

static void begin(void) {
  choose_window();
  make_window();
  start_clock();
}

static void free_window(void) {
  fill(incoming, length, untouched);
  EXPECT(MPI_Win_free(&win) == MPI_SUCCESS && win == MPI_WIN_NULL);
  if (flavor >= created) fill(part, (size + 1) * length, untouched);
  all_survivors(1);
  EXPECT(all_are(incoming, length, untouched));
  if (flavor >= created) {
    EXPECT(all_are(part, (size + 1) * length, untouched));
    free(part);
  }
  free(outgoing);
  free(incoming);
}

static void revoke_if_due(void) {
  if (is_time_to_revoke()) MPIX_Win_revoke(win);
}

static int next_alive(int from) {
  const int next = (from + 1) % size;
  return is_alive(next) ? next : (next + 1) % size;
}

/* Follows a failed call that has closed its epoch. */
static void check_window_after_fault(void) {
  if (revokes) {
    EXPECT(!WORKS(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win)));
    EXPECT(!WORKS(MPI_Win_fence(0, win)));
    return;
  }
  all_survivors(1);
  EXPECT(!WORKS(MPI_Win_lock(MPI_LOCK_SHARED, victim, 0, win)));
  EXPECT(!WORKS(MPI_Win_lock_all(0, win)));
  fill(outgoing, length, 1000 + rank);
  EXPECT(WORKS(MPI_Win_lock(MPI_LOCK_SHARED, next_alive(rank), 0, win)));
  EXPECT(WORKS(put(next_alive(rank), rank)) && WORKS(MPI_Win_flush(next_alive(rank), win)));
  EXPECT(WORKS(get(next_alive(rank), rank)) && WORKS(MPI_Win_unlock(next_alive(rank), win)));
  EXPECT(all_are(incoming, length, 1000 + rank));
}

static void fences_succeed_only_with_all_data(void) {
  begin();
  for (long step = 1; WORKS(MPI_Win_fence(0, win)); ++step) {
    EXPECT(all_are(incoming, length, step - 1));
    fill(outgoing, length, step);
    for (int target = 0; target < size; ++target) WORKS(put(target, rank));
    revoke_if_due();
    if (!WORKS(MPI_Win_fence(0, win))) break;
    EXPECT(all_are(part, size * length, step));
    WORKS(get((rank + 1) % size, rank));
  }
  fill(incoming, length, untouched);
  all_survivors(1);
  EXPECT(all_are(incoming, length, untouched));
  check_window_after_fault();
  free_window();
}

static void living_partners_get_their_data(void) {
  begin();
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Win_get_group(win, &all);
  long step = 0;
  int is_whole = 1;
  do {
    for (int repeat = 0; repeat < 8; ++repeat) {
      fill(outgoing, length, ++step);
      const int posted = WORKS(MPI_Win_post(all, 0, win));
      const int started = WORKS(MPI_Win_start(all, 0, win));
      EXPECT(revokes || (posted && started));
      for (int target = 0; target < size; ++target) WORKS(put(target, rank));
      revoke_if_due();
      WORKS(MPI_Win_complete(win));
      int has_ended = repeat % 2;
      is_whole = has_ended ? WORKS(MPI_Win_wait(win)) : 1;
      while (is_whole && !has_ended) is_whole = WORKS(MPI_Win_test(win, &has_ended));
      for (int origin = 0; origin < size; ++origin) {
        if (is_whole || (!revokes && origin != victim))
          EXPECT(all_are(block(origin), length, step));
      }
    }
  } while (all_survivors(is_whole));
  MPI_Group_free(&all);
  check_window_after_fault();
  free_window();
}

/* A block that a dead holder has left half written is never seen, as its lock stays taken. The
 * victim leaves one target alone, whose lock must go on working. */
static void locks_exclude_or_fail(void) {
  begin();
  const int spared = (victim + 1) % size;
  long added = 0;
  int has_failed = 0;
  for (int step = rank, left = 4 * size; left != 0; ++step) {
    const int target = step % size;
    const int writes = step / size % 3 != 0;
    if (revokes ? has_failed : victim_has_died()) --left;
    revoke_if_due();
    if (rank == victim && target == spared) continue;
    int is_good =
        WORKS(MPI_Win_lock(writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, 0, win));
    if (is_good) {
      if (WORKS(get(target, size)) && WORKS(MPI_Win_flush(target, win))) {
        EXPECT(all_are(incoming, length, incoming[0]));
        fill(outgoing, length, incoming[0] + 1);
        if (writes) WORKS(put(target, size));
      }
      is_good = WORKS(MPI_Win_unlock(target, win));
    }
    EXPECT(is_good || revokes || target != spared);
    has_failed |= !is_good;
    added += writes && target == spared;
  }
  if (!revokes) {
    /* Each survivor takes its count off again. */
    EXPECT(WORKS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, spared, 0, win)));
    fill(outgoing, length, -added);
    MPI_Accumulate(outgoing, length, MPI_LONG, spared, place(spared, size), length, MPI_LONG,
                   MPI_SUM, win);
    EXPECT(WORKS(MPI_Win_unlock(spared, win)));
    all_survivors(1);
    if (rank == spared) EXPECT(all_are(block(size), length, 0));
  }
  free_window();
}

/* Each rank adds to its own field of the common words, so a lost update shows. */
static void accumulates_outlive_their_holder(void) {
  enum { bits = 12, field = (1 << bits) - 1 };
  begin();
  const int shift = bits * (rank % 5);
  const int target = (victim + 1) % size;
  const int counts = rank < 5;
  fill(outgoing, length, counts ? 1L << shift : 0);
  long sum = 0;
  int is_good = WORKS(MPI_Win_lock_all(0, win));
  const int is_open = is_good;
  for (int step = 0, left = 6; is_good && left != 0; ++step) {
    const MPI_Aint common = place(target, size);
    if (sum == 2000 || sum == 0)
      fill(outgoing, length, !counts ? 0 : (sum == 0 ? 1L : -1L) * (1L << shift));
    const long before = sum;
    sum += outgoing[0] / (1L << shift);
    if (step % 3 != 0) {
      WORKS(MPI_Accumulate(outgoing, length, MPI_LONG, target, common, length, MPI_LONG, MPI_SUM,
                           win));
    } else {
      MPI_Request request = MPI_REQUEST_NULL;
      EXPECT(WORKS(MPI_Rget_accumulate(outgoing, length, MPI_LONG, incoming, length, MPI_LONG,
                                       target, common, length, MPI_LONG, MPI_SUM, win, &request)));
      is_good = WORKS(MPI_Wait(&request, MPI_STATUS_IGNORE));
      for (int i = 0; is_good && counts && i < length; ++i)
        EXPECT((incoming[i] >> shift & field) == before);
    }
    revoke_if_due();
    is_good &= WORKS(MPI_Win_flush(target, win));
    EXPECT(is_good || revokes);
    if (!revokes && victim_has_died()) --left;
  }
  if (is_open) EXPECT(!WORKS(MPI_Win_flush_all(win)) && !WORKS(MPI_Win_unlock_all(win)));
  check_window_after_fault();
  free_window();
}

/* The victim is the target. Its window is freed with the epoch still open. */
static void requests_succeed_only_with_their_data(void) {
  begin();
  int is_good = WORKS(MPI_Win_lock(MPI_LOCK_SHARED, victim, 0, win));
  for (long step = 1; is_good; ++step) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    const MPI_Aint own = place(victim, rank);
    long count = -1;
    fill(outgoing, length, step);
    EXPECT(
        WORKS(MPI_Rput(outgoing, length, MPI_LONG, victim, own, length, MPI_LONG, win, requests)));
    WORKS(MPI_Wait(requests, MPI_STATUS_IGNORE));
    revoke_if_due();
    is_good = WORKS(MPI_Win_flush(victim, win));
    const long one = rank == (victim + 1) % size;
    fill(incoming, length, untouched);
    EXPECT(
        WORKS(MPI_Rget(incoming, length, MPI_LONG, victim, own, length, MPI_LONG, win, requests)));
    EXPECT(
        WORKS(MPI_Rget_accumulate(&one, 1, MPI_LONG, &count, 1, MPI_LONG, victim,
                                  place(victim, size), 1, MPI_LONG, MPI_SUM, win, requests + 1)));
    if (MPI_Waitall(2, requests, statuses) == MPI_SUCCESS) {
      EXPECT(!is_good || (all_are(incoming, length, step) && (!one || count == step - 1)));
      continue;
    }
    is_good = 0;
    for (int each = 0; each < 2; ++each) {
      const int code = statuses[each].MPI_ERROR;
      WORKS(code == MPI_ERR_PENDING ? MPI_Wait(requests + each, MPI_STATUS_IGNORE) : code);
    }
    EXPECT(!WORKS(MPI_Win_flush_local(victim, win)));
  }
  free_window();
}

static void windows_exist_at_all_survivors_or_none(void) {
  choose_window();
  start_clock();
  MPI_Comm whole = comm;
  MPI_Comm parent = MPI_COMM_NULL;
  if (revokes) MPI_Comm_dup(comm, &parent);
  if (revokes) all_survivors(1);
  for (int is_made = 1; is_made;) {
    if (revokes) comm = parent;
    is_made = try_to_make();
    if (is_time_to_revoke()) MPIX_Comm_revoke(parent);
    comm = whole;
    if (!is_made) break;
    EXPECT(MPI_Win_free(&win) == MPI_SUCCESS);
    if (flavor >= created) free(part);
    free(outgoing);
    free(incoming);
  }
  if (revokes) MPI_Comm_free(&parent);
}

static void die_or_revoke_soon(void) {
  if (!revokes) return die_in(1 + 1000 * (seed % 4));
  usleep(1000 * (seed % 4));
  MPIX_Win_revoke(win);
}

static void lock_of_dead_holder_is_refused(void) {
  choose_window();
  const int type = draw(2) ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED;
  const int target = (victim + 1) % size;
  make_window();
  if (rank == victim) EXPECT(WORKS(MPI_Win_lock(type, target, 0, win)));
  all_survivors(1);
  if (rank == victim) die_or_revoke_soon();
  while (rank == victim && !revokes) pause();
  EXPECT(!WORKS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win)));
  const int shares = WORKS(MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win));
  EXPECT(shares == (type == MPI_LOCK_SHARED && !revokes));
  EXPECT(WORKS(put(target, rank)) == shares || rank == victim);
  EXPECT(WORKS(MPI_Win_unlock(target, win)) == shares);
  free_window();
}

static void dead_waiter_leaves_the_queue(void) {
  choose_window();
  const int target = (victim + 1) % size;
  make_window();
  if (rank == target) EXPECT(WORKS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win)));
  all_survivors(1);
  if (rank == victim && revokes) die_or_revoke_soon();
  /* A rank that dies in the midst of trying a lock counts as its holder, so this one gets time. */
  if (rank == victim && !revokes) die_in(300000);
  if (rank == target) {
    if (!revokes) await_death();
    while (revokes && WORKS(MPI_Win_flush(target, win))) usleep(200);
    EXPECT(WORKS(MPI_Win_unlock(target, win)) == !revokes);
  } else {
    EXPECT(WORKS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win)) == !revokes);
    EXPECT(WORKS(MPI_Win_unlock(target, win)) == !revokes);
  }
  free_window();
}

static long long shared_bytes(void) {
  long long bytes = 0;
  DIR* const folder = opendir("/proc/self/fd");
  for (const struct dirent* each = readdir(folder); each != NULL; each = readdir(folder)) {
    char name[256] = "";
    struct stat facts;
    if (readlinkat(dirfd(folder), each->d_name, name, sizeof name - 1) > 0 &&
        strstr(name, "memfd:") != NULL && fstatat(dirfd(folder), each->d_name, &facts, 0) == 0) {
      bytes += 512LL * facts.st_blocks;
    }
  }
  closedir(folder);
  return bytes;
}

static void shared_memory_is_given_back(void) {
  flavor = shared;
  length = 200000;
  make_window();
  const long long with_window = shared_bytes();
  all_survivors(1);
  start_clock();
  free_window();
  EXPECT(revokes || with_window - shared_bytes() > 6LL * size * (size + 1) * length);
}

int main(int argc, char** argv) {
  static const struct scenario scenarios[] = {
      {"fence", fences_succeed_only_with_all_data},
      {"post and start", living_partners_get_their_data},
      {"lock", locks_exclude_or_fail},
      {"accumulate", accumulates_outlive_their_holder},
      {"request", requests_succeed_only_with_their_data},
      {"make and free", windows_exist_at_all_survivors_or_none},
      {"dead holder", lock_of_dead_holder_is_refused},
      {"dead waiter", dead_waiter_leaves_the_queue},
      {"memory", shared_memory_is_given_back},
  };
  return run_rounds(argc, argv, scenarios, COUNT(scenarios));
}
