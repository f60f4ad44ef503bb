/* ranks: 1 */
/* Packing to external32 gives big-endian values of the sizes the standard
 * fixes (four bytes for a long), and unpacking restores the originals. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define CHECK(ok) \
  ((ok) ? 0 : (printf("line %d: %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

static void both_ways(const void* pair, size_t bytes, MPI_Datatype type, const char* image,
                      MPI_Aint length) {
  unsigned char packed[64] = {0};
  long long back[2] = {0};
  MPI_Aint needed, end = 0, at = 0;
  MPI_Pack_external_size("external32", 2, type, &needed);
  CHECK(needed >= length);
  MPI_Pack_external("external32", pair, 2, type, packed, sizeof packed, &end);
  CHECK(end == length && !memcmp(packed, image, length));
  MPI_Unpack_external("external32", packed, end, &at, back, 2, type);
  CHECK(at == length && !memcmp(back, pair, bytes));
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  short shorts[2] = {0x0102, -2};
  int ints[2] = {0x01020304, -2};
  long longs[2] = {0x01020304, -2};
  unsigned long naturals[2] = {0x01020304, 0xfffffffe};
  long long wide[2] = {0x0102030405060708, -2};
  float floats[2] = {1.5f, -2};
  double doubles[2] = {1.5, -2};
  both_ways(shorts, sizeof shorts, MPI_SHORT, "\1\2\xff\xfe", 4);
  both_ways(ints, sizeof ints, MPI_INT, "\1\2\3\4\xff\xff\xff\xfe", 8);
  both_ways(wide, sizeof wide, MPI_LONG_LONG, "\1\2\3\4\5\6\7\10\xff\xff\xff\xff\xff\xff\xff\xfe",
            16);
  both_ways(floats, sizeof floats, MPI_FLOAT, "\x3f\xc0\0\0\xc0\0\0\0", 8);
  both_ways(doubles, sizeof doubles, MPI_DOUBLE, "\x3f\xf8\0\0\0\0\0\0\xc0\0\0\0\0\0\0\0", 16);
  both_ways(longs, sizeof longs, MPI_LONG, "\1\2\3\4\xff\xff\xff\xfe", 8);
  both_ways(naturals, sizeof naturals, MPI_UNSIGNED_LONG, "\1\2\3\4\xff\xff\xff\xfe", 8);
  return MPI_Finalize();
}
