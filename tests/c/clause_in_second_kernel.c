// flags: -acc
// expect: pass
// The clauses of a loop apply in its own kernel, after an earlier kernel of the region has been made.
#include <stdio.h>
#include <stdlib.h>

#define COUNT_ODD(name, T)                                     \
  static int name(int n) {                                     \
    T total = 0, *mask = malloc(n * sizeof *mask);             \
    _Pragma("acc kernels create(mask[0:n])") {                 \
      for (int i = 0; i < n; i++) mask[i] = i % 2;             \
      _Pragma("acc loop reduction(+ : total)")                 \
      for (int i = 0; i < n; i++) total += mask[i];            \
    }                                                          \
    free(mask);                                                \
    return total == n / 2;                                     \
  }
COUNT_ODD(with_int, int)
COUNT_ODD(with_long, long)
COUNT_ODD(with_float, float)
COUNT_ODD(with_double, double)

int main(void) {
  puts(with_int(100) && with_long(100) && with_float(100) && with_double(100) ? "PASS" : "FAIL");
}
