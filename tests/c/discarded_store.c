// flags: -acc
// expect: warning found last firstprivate
// A store to an implicitly firstprivate scalar that the host then reads gets a warning. A temporary gets none.
#include <stdio.h>

int main(void) {
  int a[1000] = {[500] = 1}, found = 0, last = 0, temporary, i;
#pragma acc parallel loop
  for (i = 0; i < 1000; i++)
    if (a[i] > 0) found = 1;  // <-- here
#pragma acc serial
  {
    last = a[500];  // <-- here
    a[0] = last;
  }
#pragma acc parallel loop
  for (i = 0; i < 1000; i++) temporary = a[i], a[i] = temporary + 1;
#pragma acc kernels
  temporary = a[0];
  if (found == 0 && last == 0 && temporary == 2) puts("PASS");
}
