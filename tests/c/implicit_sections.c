// flags: -acc -gpu=implicitsections
// expect: pass
// With -gpu=implicitsections, the element a[n] in a data clause means the subarray a[0:n].
#include <openacc.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  int sizes[2] = {8, 3}, n = 8, grid[4][3] = {{0}};
  int *a = calloc(n, sizeof(int));
#pragma acc data create(a[sizes[0]]) copyin(grid[2][3])
  {
#pragma acc parallel loop
    for (int i = 0; i < n; i++) a[i] = i + 1;
#pragma acc update self(a[n - 1])
    if (!acc_is_present(grid, sizeof grid[0] * 2) || acc_is_present(grid[2], 1)) return 1;
  }
  if (a[0] == 1 && a[6] == 7 && a[7] == 0) puts("PASS");
}
