// flags: -acc
// expect: fault a[0:50] partly
// A region that is certain to access an element outside the present part of an array stops the program.
int main(void) {
  int a[100] = {0};
#pragma acc data copy(a[0:50])  // <-- here
#pragma acc parallel loop  // <-- here
  for (int i = 0; i < 100; i++) a[i] = i;
}
