/* ranks: 1 */
/* Valid: a program has 600,000 attributes on one communicator, and 200,000 keys in one info object
   and as many error classes. Work that grew with their square would not end within the time limit.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

enum { ATTRIBUTES = 600000, KEYS = 200000 };
static int numbers[ATTRIBUTES], deleted;
static int* last_deleted;

static int note_deletion(MPI_Comm comm, int keyval, void* value, void* state) {
  (void)comm, (void)state;
  CHECK(*(int*)value == keyval && (last_deleted == NULL || (int*)value < last_deleted));
  last_deleted = value, deleted++;
  return MPI_SUCCESS;
}

static void check_attributes(void) {
  MPI_Comm comm, copy;
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  for (int i = 0; i < ATTRIBUTES; i++) {
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, &numbers[i], NULL);
    MPI_Comm_set_attr(comm, numbers[i], &numbers[i]);
  }
  MPI_Comm_dup(comm, &copy);
  MPI_Comm_free(&comm);
  CHECK(deleted == ATTRIBUTES);
  for (int i = 0, found, *value; i < ATTRIBUTES; i++) {
    MPI_Comm_get_attr(copy, numbers[i], &value, &found);
    CHECK(found && value == &numbers[i]);
    last_deleted = NULL;
    MPI_Comm_delete_attr(copy, numbers[i]);
    MPI_Comm_free_keyval(&numbers[i]);
  }
  MPI_Comm_free(&copy);
  CHECK(deleted == 2 * ATTRIBUTES);
}

static void check_info(void) {
  char key[MPI_MAX_INFO_KEY], value[16];
  MPI_Info info, copy;
  MPI_Info_create(&info);
  for (int i = 0; i < KEYS; i++) sprintf(key, "%d", i), MPI_Info_set(info, key, "old");
  for (int i = KEYS - 1; i >= 0; i--) sprintf(key, "%d", i), MPI_Info_set(info, key, key);
  for (int i = 0; i < KEYS / 2; i++) MPI_Info_get_nthkey(info, i, key), MPI_Info_delete(info, key);
  MPI_Info_dup(info, &copy);
  MPI_Info_free(&info);
  int left;
  MPI_Info_get_nkeys(copy, &left);
  CHECK(left == KEYS / 2);
  for (int i = 0; i < left; i++) {
    int room = sizeof value, found;
    MPI_Info_get_nthkey(copy, i, key);
    MPI_Info_get_string(copy, key, &room, value, &found);
    CHECK(found && atoi(key) == 2 * i + 1 && atoi(value) == 2 * i + 1);
  }
  MPI_Info_free(&copy);
}

static void check_error_classes(void) {
  for (int i = 0; i < KEYS; i++) MPI_Add_error_class(&numbers[i]);
  for (int i = 0, found, *last_used; i < KEYS; i++) {
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last_used, &found);
    CHECK(found && *last_used == numbers[KEYS - 1 - i]);
    MPI_Remove_error_class(*last_used);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  check_attributes();
  check_info();
  check_error_classes();
  return MPI_Finalize();
}
