// flags: -acc
// expect: pass
// env: FORTLIFT_CHECK_IGNORE=F0977
// Overlapping and interleaved subarrays share one device copy, and a member is attached when its parent is mapped later.
#include <stdio.h>
#include <stdlib.h>

struct series {
  int *values;
};

#pragma acc routine seq
static int read_first(const struct series *s) { return s->values[0]; }

int main(void) {
  int x[100], grid[20][4], *left = x, *right = x + 40, first = 0;
  for (int i = 0; i < 100; i++) x[i] = 1;
#pragma acc serial copyin(left[0:60]) copy(right[0:60])
  for (int i = 0; i < 60; i++) right[i] += left[i];
  if (x[39] != 1 || x[40] != 2 || x[80] != 3) return 1;

  for (int i = 0; i < 80; i++) grid[i / 4][i % 4] = i % 4;
#pragma acc parallel loop copyin(grid[0:20][2:2]) copyout(grid[0:20][0:1])
  for (int i = 0; i < 20; i++) grid[i][0] = grid[i][2] + grid[i][3];
  if (grid[19][0] != 5 || grid[18][1] != 1) return 2;

  struct series s = {calloc(10, sizeof(int))};
  s.values[0] = 7;
#pragma acc enter data copyin(s.values[0:10])
  s.values[0] = 0;
#pragma acc enter data copyin(s)
#pragma acc serial present(s) copyout(first)
  first = read_first(&s);
#pragma acc exit data copyout(s)
#pragma acc exit data copyout(s.values[0:10])
  if (first == 7 && s.values[0] == 7) puts("PASS");
}
