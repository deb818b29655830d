// flags: -acc
// expect: pass
// Each gang has one iteration of two `gang(static:1)` loops, and keeps a private scalar from the first to the second.
#include <stdio.h>

int main(void) {
  int own, results[16] = {0}, error_count = 0;
#pragma acc parallel num_gangs(16) private(own) copy(results)
  {
#pragma acc loop gang(static : 1)
    for (int i = 0; i < 16; i++) own = 3 * i;
#pragma acc loop gang(static : 1)
    for (int i = 0; i < 16; i++) results[i] = own;
  }
  for (int i = 0; i < 16; i++) error_count += results[i] != 3 * i;
#pragma acc parallel num_gangs(16) copy(results)
  {
    int local;
#pragma acc loop gang(static : 1)
    for (int i = 0; i < 16; i++) local = -i;
#pragma acc loop gang(static : 1)
    for (int i = 0; i < 16; i++) results[i] = local;
  }
  for (int i = 0; i < 16; i++) error_count += results[i] != -i;
  if (error_count == 0) puts("PASS");
}
