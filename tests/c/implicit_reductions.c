// flags: -acc
// expect: pass
// An update becomes a reduction only if that gives the sequential result, with its conversions, signs and NaNs.
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) if (!(condition)) printf("line %d\n", __LINE__), failure_count++
static int failure_count;

enum { COUNT = 3000 };

#define COMPARE(type, initial, update)                       \
  do {                                                       \
    type m = initial;                                        \
    int k = 0;                                               \
    for (int i = 0; i < COUNT; i++) { update; }              \
    type expected = m;                                       \
    int expected_k = k;                                      \
    m = initial, k = 0;                                      \
    _Pragma("acc kernels")                                   \
    for (int i = 0; i < COUNT; i++) { update; }              \
    CHECK(!memcmp(&m, &expected, sizeof m) && k == expected_k); \
  } while (0)

static unsigned naturals[COUNT];
static int integers[COUNT];
static long longs[COUNT];
static signed char bytes[COUNT];
static double reals[COUNT];

int main(void) {
  for (int i = 0; i < COUNT; i++) {
    naturals[i] = i == 1500 ? 4000000000u : i;
    integers[i] = i * 7919 % 4001 - 2000;
    longs[i] = integers[i] * 3000017L;
    bytes[i] = integers[i];
    reals[i] = i == 2900 ? NAN : integers[i] + 0.1;
  }
  COMPARE(int, 0, if (naturals[i] > m) m = naturals[i]);
  COMPARE(unsigned, 5, if (integers[i] > m) m = integers[i]);
  COMPARE(unsigned, 5, if (integers[i] < (int)m) m = integers[i]);
  COMPARE(int, 0, if (longs[i] > m) m = longs[i]);
  COMPARE(short, 0, m = longs[i] < m ? longs[i] : m);
  COMPARE(long, 0, if (integers[i] > m) m = (unsigned)integers[i] + 0);
  COMPARE(long, 0, if ((unsigned)integers[i] > m) m = integers[i]);
  COMPARE(unsigned char, 9, if (bytes[i] < m) m = bytes[i]);
  COMPARE(int, 0, if ((char)integers[i] > m) m = integers[i]);
  COMPARE(int, 0, if (integers[i] > m) m = integers[i]; if (naturals[i] > m) m = naturals[i]);
  COMPARE(int, 0, m = integers[i] > m ? (k++, integers[i]) : m);
  COMPARE(int, 0, m = (unsigned char)(m + integers[i]));
  COMPARE(int, 0, m = (signed char)m + integers[i]);
  COMPARE(float, 0, if (reals[i] > m) m = reals[i]);
  COMPARE(double, 0, if ((float)reals[i] > m) m = reals[i]);
  COMPARE(double, NAN, if (reals[i] > m) m = reals[i]);
  COMPARE(double, 0, m = m > reals[i] ? m : reals[i]);
  COMPARE(double complex, 1 + 2 * I, __imag__ m = i);
  COMPARE(double complex, 1 + 2 * I, __real__ m *= i == 7 ? 2 : 1);
  COMPARE(int, 0x01020304, ((char *)&m)[1] = i);
  if (failure_count == 0) puts("PASS");
}
