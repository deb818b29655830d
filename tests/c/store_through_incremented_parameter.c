// flags: -acc
// expect: pass
// An array is copied back if a callee stores in it through a parameter that it increments.
#include <stdio.h>
static void fill(int *p, int n, int value) {
  while (n--) *p++ = value;
}
int main(void) {
  int a[100][8] = {0};
#pragma acc parallel loop
  for (int i = 0; i < 100; i++) fill(a[i], 8, i);
  printf("%d\n", a[99][7]);
  if (a[99][7] == 99) puts("PASS");
}
