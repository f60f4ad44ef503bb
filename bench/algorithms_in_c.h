/* The algorithms of mpixx/algorithms, as a careful programmer would write them in C. */
#pragma once

#include <mpi.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Sends `count` numbers to each destination, and gives the sum of the first ones that arrived. */
double c_sparse_exchange(MPI_Comm comm, int tag, const int* destinations, int messages,
                         const double* data, int count);

/* Plans the 52 persistent requests for a cube of `side` cells, halo included, on a 3D torus. */
void c_plan_halos(MPI_Comm grid, double* cells, int side, MPI_Request* requests);

/* These three replace an array from malloc, and its count. */
void c_sort(MPI_Comm comm, uint64_t** keys, int* count);
void c_redistribute(MPI_Comm comm, uint64_t** keys, int* count);
void c_redistribute_evenly(MPI_Comm comm, uint64_t** keys, int* count);

/* Both are plain sums. The second has eight partial sums, which the compiler vectorises. */
double c_sum(MPI_Comm comm, const double* terms, int count);
double c_unrolled_sum(MPI_Comm comm, const double* terms, int count);

/* Writes a table of up to 64 timers, which every rank has, and gives its length. */
int c_timer_table(MPI_Comm comm, const double* seconds, const long* calls, int timers, char* text);

#ifdef __cplusplus
}
#endif
