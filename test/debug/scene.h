/* A test program is a table of scenes, and plays the one that its first argument names. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), exit(77)))

static int rank, size;
static const char* wanted_scene;
static int scene_found;

/* Runs the block behind it if it is the wanted scene. */
#define SCENE(name) if (strcmp(wanted_scene, #name) == 0 && (scene_found = 1))

static void play(void);

/* Scenes whose names begin with "threads" get MPI_THREAD_MULTIPLE. */
static inline int run_scene(int argc, char** argv) {
  int provided;
  REQUIRE(argc > 1);
  wanted_scene = argv[1];
  const int threads = strncmp(wanted_scene, "threads", 7) == 0;
  MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  play();
  REQUIRE(scene_found);
  return MPI_Finalize();
}
