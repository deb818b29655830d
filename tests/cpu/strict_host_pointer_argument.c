// flags: -acc -O2 -gpu=nocheck
// device: cpu
// expect: fault F0975 host
// In strict mode, a kernel may hold and compare a host address, but not dereference it.
int main(int argc, char **argv) {
  int values[100] = {0}, *pointer = values, count = 0, limit = 99 + argc;
#pragma acc parallel loop deviceptr(pointer) reduction(+ : count)
  for (int i = 0; i < 100; i++) count += i > limit ? pointer[i] : pointer != 0;
  if (count != 100) return 0;
#pragma acc parallel loop deviceptr(pointer)  // <-- here
  for (int i = 0; i < 100; i++) pointer[i] = i;
}
