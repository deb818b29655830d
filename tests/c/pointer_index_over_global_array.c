// flags: -acc
// expect: pass
// The limit of a pointer index is a device address, even if it is a constant on the host.
#include <stdio.h>
static double level[1000];
int main(void) {
#pragma acc parallel loop copy(level)
  for (double *p = level; p < level + 20; p++) *p = 1;
  double sum = 0;
  for (int i = 0; i < 1000; i++) sum += level[i];
  puts(sum == 20 ? "PASS" : "FAIL");
}
