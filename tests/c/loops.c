// flags: -acc
// levels: -O0 -O3 -gpu=cputhreads
// expect: pass
// Loops of every countable form, at every level, give what they give on the host.
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) if (!(condition)) return printf("line %d\n", __LINE__), 1
#define LANES 64
#define PRAGMA(text) _Pragma(#text)
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))

static int global_index;

static int forms(int n, int step) {
  int hits[200] = {0}, wanted[200] = {0};
#define BOTH(header, at)                                         \
  for header wanted[at] += 1;                                    \
  PRAGMA(acc parallel loop vector_length(LANES) copy(hits))      \
  for header hits[at] += 1;
  BOTH((int i = 0; i < n; i++), i)
  BOTH((long i = n; i >= 3; i -= 7), i)
  BOTH((unsigned i = 1; n > i; i = i + step), i)
  BOTH((size_t i = n; i != 0; --i), i)
  BOTH((short i = 5; i <= SMALLER(n, 150); i += 4), i)
  BOTH((int i = SMALLER(n, 9); i < n / 2.5; ++i), i)
  BOTH((global_index = n; global_index > 0; global_index += -step), global_index)
  BOTH((int i = n; i < n; ++i), i)
  int from = 190;
  for (int i = from; i < 200; i++) wanted[i] += 1;
#pragma acc parallel loop copy(hits)
  for (; from < 200; from++) hits[from] += 1;
  for (int i = 0; i < n; i += 2) wanted[i] += 1;
#pragma acc parallel loop copy(hits)
  for (int *p = hits; p < hits + n; p += 2) *p += 1;
  for (int i = 0; i < 200; ++i) CHECK(hits[i] == wanted[i]);
  return 0;
}

static int nests(int rows, int columns) {
  double a[rows][columns], b[rows][columns], sums[rows];
  register int i, j;
#pragma acc parallel loop collapse(2)
  for (i = 0; i < rows; i++)
    for (j = columns - 1; j >= 0; j--) {
      if (j == 3) {
        a[i][j] = -1;
        continue;
      }
      a[i][j] = i * 100 + j;
    }
#pragma acc parallel loop gang
  for (i = 0; i < rows; i++) {
    double row[columns], total = 0;
    int found = -1;
    sums[i] = 0.5;
#pragma acc loop vector
    for (j = 0; j < columns; j++) row[j] = a[i][j];
#pragma acc loop vector reduction(+:total)
    for (j = 0; j < columns; j++) total += row[columns - 1 - j];
    for (j = 0; j < columns; j++)
      if (row[j] < 0) {
        found = j;
        break;
      }
    switch (found) {
    case 3: sums[i] += total; break;
    default: sums[i] = 0;
    }
#pragma acc loop worker
    for (int part = 0; part < 4; part++) {
      double most = -2;
#pragma acc loop vector reduction(max:most)
      for (j = part; j < columns; j += 4) most = row[j] > most ? row[j] : most;
#pragma acc loop vector
      for (j = part; j < columns; j += 4) b[i][j] = most;
    }
  }
  for (i = 0; i < rows; i++) {
    CHECK(sums[i] == 0.5 + (columns - 1) * i * 100 + columns * (columns - 1) / 2 - 4);
    for (j = 0; j < columns; j++) CHECK(b[i][j] == i * 100 + j + (columns - 1 - j) / 4 * 4);
  }
  return 0;
}

static int privates(int n) {
  int scratch[4], seed = 7, last = -1, *table = malloc(n * sizeof *table), *work = NULL, out[50], big[300];
  for (int i = 0; i < n; i++) table[i] = i;
  for (int i = 0; i < 300; i++) big[i] = 2 * i;
#pragma acc parallel loop gang private(scratch, work[2:n]) firstprivate(table[0:n], big)
  for (int i = 0; i < 50; i++) {
    for (int k = 0; k < 4; k++) scratch[k] = i + k;
#pragma acc loop vector
    for (int k = 2; k < n + 2; k++) work[k] = table[k - 2] + seed;
    out[i] = scratch[3] + work[n + 1] + big[299];
  }
  for (int i = 0; i < 50; i++) CHECK(out[i] == i + 3 + n - 1 + 7 + 598);
  for (int on_device = 0; on_device < 2; on_device++) {
#pragma acc serial if(on_device) firstprivate(seed)
    {
      seed += 1;
      out[0] = seed;
    }
    CHECK(seed == 7 && out[0] == 8);
  }
#pragma acc kernels loop independent
  for (int i = 0; i < 50; i++) last = out[i] = 3 * i;
  CHECK(last == 147);
  return 0;
}

int main(void) {
  if (forms(173, 3) || nests(7, 45) || privates(90)) return 1;
  puts("PASS");
}
