// flags: -acc
// expect: pass
// In `kernels`, a subscripted pointer may point to a scalar that the region updates, if the scalar's address escapes.
#include <stdio.h>

static int count;

static int read_global(int *counters, int n) {
  int seen[4];
#pragma acc kernels
  for (int k = 0; k < 4; k++) {
    count += 1;
    for (int i = 0; i < n; i++) seen[k] = counters[i];
  }
  return seen[0] == 1 && seen[3] == 4 && count == 4;
}

static int write_local(int n) {
  int total = 0, *totals = &total;
#pragma acc kernels
  for (int k = 0; k < 3; k++) {
    total += 1;
    for (int i = 0; i < n; i++) totals[i] *= 2;
  }
  return total == 14;
}

int main(void) {
  if (!read_global(&count, 1)) return 1;
  if (!write_local(1)) return 2;
  puts("PASS");
}
