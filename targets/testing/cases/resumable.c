// A decoder that returns when its input runs out and later goes on where it was. That makes cycles with several
// entries, through which more values pass than there are registers.
#include <stdio.h>

#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15) \
  f(16) f(17) f(18) f(19) f(20) f(21) f(22) f(23) f(24) f(25) f(26) f(27) f(28) f(29) f(30) f(31)

struct decoder {
  int place;
  unsigned saved[32];
};

#define LOAD(n) unsigned v##n = decoder->saved[n];
#define SAVE(n) decoder->saved[n] = v##n;
#define TAKE(n, byte) \
  case n: \
    if (next == end) { \
      decoder->place = n; \
      goto pause; \
    } \
    byte = *next++;

__attribute__((noinline)) void decode(struct decoder *decoder, const unsigned char *next, const unsigned char *end) {
  EACH(LOAD)
  switch (decoder->place) {
    TAKE(0, v0)
    v1 += v0, v2 ^= v1, v3 += v2, v4 ^= v3, v5 += v4, v6 ^= v5, v7 += v6, v8 ^= v7, v9 += v8, v10 ^= v9, v11 += v10;
    v12 ^= v11, v13 += v12, v14 ^= v13, v15 += v14, v16 ^= v15, v17 += v16, v18 ^= v17, v19 += v18, v20 ^= v19;
    v21 += v20, v22 ^= v21, v23 += v22;
    for (;;) {
      TAKE(1, v24)
      for (v25 = v24 & 7; v25; v25--) {
        TAKE(2, v26)
        v27 = v27 * 33 + v26;
        while (v27 & 3) {
          TAKE(3, v28)
          v27 += v28, v29 ^= v27;
        }
      }
      TAKE(4, v30)
      v31 += v29 * v30;
    }
  }
pause:
  EACH(SAVE)
}

int main(void) {
  static unsigned char input[5000];
  unsigned state = 1;
  for (int i = 0; i < 5000; i++) input[i] = (state = state * 1664525 + 1013904223) >> 24;
  for (volatile int piece = 1; piece <= 1000; piece *= 10) {
    struct decoder decoder = {0};
    for (int at = 0; at < 5000; at += piece) decode(&decoder, input + at, input + at + piece);
    for (int i = 0; i < 32; i++) printf("%x%c", decoder.saved[i], i == 31 ? '\n' : ' ');
  }
}
