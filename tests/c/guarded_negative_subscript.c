// flags: -acc
// expect: pass
// An inferred mapping holds an element before the pointer that is read under a condition.
#include <stdio.h>
int main(void) {
  int storage[102], out[100], *u = storage + 1;
  for (int i = 0; i < 102; i++) storage[i] = 7;
#pragma acc parallel loop
  for (int i = 0; i < 100; i++) {
    if (i % 2 == 0) out[i] = u[i - 1];
    else out[i] = u[i];
  }
  printf("%d\n", out[0]);
  if (out[0] == 7) puts("PASS");
}
