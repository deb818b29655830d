#include <stdio.h>

int call_count;

int square(int x) { return x * x; }

// These two stay host functions.
void count_call(void) {
  call_count++;
  fflush(stdout);
}

void count_two_calls(void) {
  count_call();
  count_call();
}
