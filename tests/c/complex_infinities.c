// flags: -acc
// expect: pass
// Products and quotients of complex infinities are as in C's Annex G.
#include <complex.h>
#include <math.h>
#include <stdio.h>

int main(void) {
  double complex infinite = __builtin_complex((double)INFINITY, (double)INFINITY), finite = 1, results[3];
#pragma acc serial
  {
    results[0] = infinite * finite;
    results[1] = infinite / finite;
    results[2] = finite / infinite;
  }
  if (isinf(creal(results[0])) && isinf(creal(results[1])) && results[2] == 0) puts("PASS");
}
