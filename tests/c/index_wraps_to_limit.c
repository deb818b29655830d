// flags: -acc
// expect: pass
// A loop with a `!=` limit runs until its unsigned index wraps around to that limit.
#include <stdio.h>
int main(void) {
  int ring[256] = {0}, count = 0;
  unsigned char head = 200, tail = 100;
#pragma acc kernels
  for (unsigned char i = head; i != tail; i++) ring[i] = 1;
  for (int i = 0; i < 256; i++) count += ring[i];
  printf("%d\n", count);
  if (count == 156) puts("PASS");
}
