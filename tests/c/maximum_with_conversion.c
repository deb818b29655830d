// flags: -acc
// expect: pass
// An implicit maximum orders its values as its comparison does, whatever the type of its variable.
#include <stdio.h>
int main(void) {
  unsigned a[3000];
  int m = 0;
  for (int i = 0; i < 3000; i++) a[i] = i == 1500 ? 4000000000u : i;
#pragma acc kernels
  for (int i = 0; i < 3000; i++)
    if (a[i] > m) m = a[i];
  printf("%u\n", m);
  if (m == (int)4000000000u) puts("PASS");
}
