/* The C side of algorithms.cpp. */
#include "algorithms_in_c.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int size_of(MPI_Comm comm) {
  int size;
  MPI_Comm_size(comm, &size);
  return size;
}

double c_sparse_exchange(MPI_Comm comm, int tag, const int* destinations, int messages,
                         const double* data, int count) {
  MPI_Request sends[messages + 1], barrier = MPI_REQUEST_NULL;
  for (int each = 0; each < messages; ++each) {
    MPI_Issend(data, count, MPI_DOUBLE, destinations[each], tag, comm, &sends[each]);
  }
  double sum = 0;
  for (int done = 0; !done;) {
    int found, length, sent;
    MPI_Message message;
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, tag, comm, &found, &message, &status);
    if (found) {
      MPI_Get_count(&status, MPI_DOUBLE, &length);
      double* arrived = malloc(length * sizeof *arrived);
      MPI_Mrecv(arrived, length, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
      sum += arrived[0];
      free(arrived);
    }
    if (barrier != MPI_REQUEST_NULL) {
      MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
    } else {
      MPI_Testall(messages, sends, &sent, MPI_STATUSES_IGNORE);
      if (sent) MPI_Ibarrier(comm, &barrier);
    }
  }
  return sum;
}

void c_plan_halos(MPI_Comm grid, double* cells, int side, MPI_Request* requests) {
  int rank, here[3];
  MPI_Comm_rank(grid, &rank);
  MPI_Cart_coords(grid, rank, 3, here);
  for (int sending = 0; sending < 2; ++sending) {
    for (int direction = 0; direction < 27; ++direction) {
      if (direction == 13) continue;
      int sizes[3] = {side, side, side}, extents[3], starts[3], there[3];
      for (int each = 0, rest = direction; each < 3; ++each, rest /= 3) {
        const int step = sending ? rest % 3 - 1 : 1 - rest % 3;
        there[each] = here[each] + step;
        extents[each] = step == 0 ? side - 2 : 1;
        starts[each] = (step > 0 ? side - 2 : 1) + (sending ? 0 : step);
      }
      MPI_Datatype region;
      MPI_Type_create_subarray(3, sizes, extents, starts, MPI_ORDER_C, MPI_DOUBLE, &region);
      MPI_Type_commit(&region);
      MPI_Cart_rank(grid, there, &rank);
      if (sending) {
        MPI_Send_init(cells, 1, region, rank, direction, grid, requests++);
      } else {
        MPI_Recv_init(cells, 1, region, rank, direction, grid, requests++);
      }
      MPI_Type_free(&region);
    }
  }
}

/* A quicksort with its comparison inline, which is twice as fast as qsort. */
static void sort_keys(uint64_t* keys, long count) {
  while (count > 16) {
    const uint64_t a = keys[0], b = keys[count / 2], c = keys[count - 1];
    const uint64_t pivot = a < b ? (b < c ? b : a < c ? c : a) : (a < c ? a : b < c ? c : b);
    long low = -1, high = count;
    for (;;) {
      while (keys[++low] < pivot) {
      }
      while (keys[--high] > pivot) {
      }
      if (low >= high) break;
      const uint64_t swapped = keys[low];
      keys[low] = keys[high];
      keys[high] = swapped;
    }
    sort_keys(keys + high + 1, count - high - 1);
    count = high + 1;
  }
  for (long each = 1, at; each < count; ++each) {
    const uint64_t key = keys[each];
    for (at = each; at > 0 && keys[at - 1] > key; --at) keys[at] = keys[at - 1];
    keys[at] = key;
  }
}

/* Sends consecutive parts, frees them, and gives what arrived. `bounds` has one more than ranks. */
static uint64_t* exchange(MPI_Comm comm, uint64_t* keys, const int* sent, int* bounds) {
  const int ranks = size_of(comm);
  int starts[ranks + 1], received[ranks];
  MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, comm);
  starts[0] = bounds[0] = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    starts[rank + 1] = starts[rank] + sent[rank];
    bounds[rank + 1] = bounds[rank] + received[rank];
  }
  uint64_t* arrived = malloc(bounds[ranks] * sizeof *arrived);
  MPI_Alltoallv(keys, sent, starts, MPI_UINT64_T, arrived, received, bounds, MPI_UINT64_T, comm);
  free(keys);
  return arrived;
}

void c_sort(MPI_Comm comm, uint64_t** keys, int* count) {
  enum { each_rank = 128 };
  const int ranks = size_of(comm);
  uint64_t mine[each_rank], samples[each_rank * ranks];
  sort_keys(*keys, *count);
  for (long each = 0; each < each_rank; ++each) mine[each] = (*keys)[each * *count / each_rank];
  MPI_Allgather(mine, each_rank, MPI_UINT64_T, samples, each_rank, MPI_UINT64_T, comm);
  sort_keys(samples, each_rank * ranks);
  int sent[ranks], bounds[ranks + 1];
  for (int rank = 0, cut = 0; rank < ranks; cut += sent[rank++]) {
    int low = rank + 1 < ranks ? cut : *count;
    for (int high = *count; low < high;) {
      const int middle = (low + high) / 2;
      if ((*keys)[middle] < samples[each_rank * (rank + 1)]) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    sent[rank] = low - cut;
  }
  uint64_t* runs = exchange(comm, *keys, sent, bounds);
  uint64_t* merged = malloc((*count = bounds[ranks]) * sizeof *merged);
  for (int width = 1; width < ranks; width *= 2) {
    for (int run = 0; run < ranks; run += 2 * width) {
      const int middle = bounds[run + width < ranks ? run + width : ranks];
      const int end = bounds[run + 2 * width < ranks ? run + 2 * width : ranks];
      int left = bounds[run], right = middle, out = left;
      while (left < middle && right < end) {
        const int from_right = runs[right] < runs[left];
        merged[out++] = from_right ? runs[right] : runs[left];
        right += from_right;
        left += !from_right;
      }
      memcpy(merged + out, runs + left, (middle - left) * sizeof *runs);
      memcpy(merged + out + middle - left, runs + right, (end - right) * sizeof *runs);
    }
    uint64_t* const swapped = runs;
    runs = merged;
    merged = swapped;
  }
  free(merged);
  *keys = runs;
}

void c_redistribute(MPI_Comm comm, uint64_t** keys, int* count) {
  const int ranks = size_of(comm), size = *count;
  const uint64_t* const given = *keys;
  int sent[ranks], next[ranks], bounds[ranks + 1];
  int* owners = malloc(size * sizeof *owners);
  uint64_t* by_owner = malloc(size * sizeof *by_owner);
  memset(sent, 0, sizeof sent);
  for (int each = 0; each < size; ++each) ++sent[owners[each] = (given[each] >> 32) * ranks >> 32];
  for (int rank = 0, start = 0; rank < ranks; start += sent[rank++]) next[rank] = start;
  for (int each = 0; each < size; ++each) by_owner[next[owners[each]]++] = given[each];
  free(owners);
  free(*keys);
  *keys = exchange(comm, by_owner, sent, bounds);
  *count = bounds[ranks];
}

void c_redistribute_evenly(MPI_Comm comm, uint64_t** keys, int* count) {
  const int ranks = size_of(comm);
  int me, sizes[ranks], sent[ranks], bounds[ranks + 1];
  long first = 0, total = 0, start = 0;
  MPI_Comm_rank(comm, &me);
  MPI_Allgather(count, 1, MPI_INT, sizes, 1, MPI_INT, comm);
  for (int rank = 0; rank < ranks; total += sizes[rank++]) first += rank < me ? sizes[rank] : 0;
  for (int rank = 0; rank < ranks; ++rank) {
    const long end = start + total / ranks + (rank < total % ranks);
    const long low = start > first ? start : first;
    const long high = end < first + *count ? end : first + *count;
    sent[rank] = high > low ? high - low : 0;
    start = end;
  }
  *keys = exchange(comm, *keys, sent, bounds);
  *count = bounds[ranks];
}

double c_sum(MPI_Comm comm, const double* terms, int count) {
  double sum = 0, total;
  for (int each = 0; each < count; ++each) sum += terms[each];
  MPI_Allreduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, comm);
  return total;
}

double c_unrolled_sum(MPI_Comm comm, const double* terms, int count) {
  double sums[8] = {0};
  int each = 0;
  for (; each + 8 <= count; each += 8) {
#pragma GCC unroll 8
    for (int lane = 0; lane < 8; ++lane) sums[lane] += terms[each + lane];
  }
  while (each < count) sums[0] += terms[each++];
  return c_sum(comm, sums, 8);
}

int c_timer_table(MPI_Comm comm, const double* seconds, const long* calls, int timers, char* text) {
  struct {
    double seconds;
    int rank;
  } most[64];
  double least[64], total[64];
  long all_calls[64];
  int me, length = 0;
  const int ranks = size_of(comm);
  MPI_Comm_rank(comm, &me);
  for (int each = 0; each < timers; ++each)
    most[each].seconds = seconds[each], most[each].rank = me;
  MPI_Allreduce(MPI_IN_PLACE, most, timers, MPI_DOUBLE_INT, MPI_MAXLOC, comm);
  MPI_Allreduce(seconds, least, timers, MPI_DOUBLE, MPI_MIN, comm);
  MPI_Allreduce(seconds, total, timers, MPI_DOUBLE, MPI_SUM, comm);
  MPI_Allreduce(calls, all_calls, timers, MPI_LONG, MPI_SUM, comm);
  for (int each = 0; each < timers; ++each) {
    length += sprintf(text + length, "phase %-2d %6d %14.6f %14.6f %14.6f %7d %14ld\n", each, ranks,
                      least[each], total[each] / ranks, most[each].seconds, most[each].rank,
                      all_calls[each]);
  }
  return length;
}
