// flags: -acc=routineseq
// with: parts/unmarked_functions.c
// expect: pass
// Under -acc=routineseq a region calls a function of another file that has no routine directive.
#include <stdio.h>

extern int call_count;
int square(int x);
void count_two_calls(void);

int main(void) {
  int values[4];
#pragma acc parallel loop copyout(values)
  for (int i = 0; i < 4; i++) values[i] = square(i);
  count_two_calls();
  if (values[3] == 9 && call_count == 2) puts("PASS");
}
