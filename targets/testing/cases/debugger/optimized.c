struct pair { int low; long long high; };
volatile long long sink, source = 7;
__attribute__((noinline)) void stop(void) { sink = 0; }

static inline __attribute__((always_inline)) long long inner(long long factor) {
    const int fixed = 42;
    long long salvaged = factor + 1;
    stop();
    return factor * fixed;
}

// Its parameter is dead at the stop, but the caller still has it.
__attribute__((noinline)) void forgets(long lost) { sink = lost; stop(); sink = 1; }

// The optimizer computes only three bits of `narrowed`, and leaves its record as it was.
__attribute__((noinline)) long long narrows(long long a, long long b) {
    signed char narrowed = a * 89 + b;
    stop();
    return ((narrowed + source) & 7) + a;
}

// What the caller passed is not what the second call of `recurs` got.
void again(long count);
__attribute__((noinline)) void recurs(long count) { sink = count; stop(); again(sink); }
__attribute__((noinline)) void again(long count) { if (count < 100) recurs(count + 100); }

int main(void) {
    struct pair pair = {*(volatile int[]){7}, source * 1000000000000};
    double half = source / 2.0;
    float quarter = source / 4.0f;
    long kept = source * 3;
    // The optimizer keeps only its extension to 64 bits.
    unsigned widened = source & 1 ? (unsigned)source : 5;
    sink = inner(pair.high);
    forgets(kept);
    sink = narrows(source, source);
    recurs(1);
    sink = pair.low + pair.high + kept + (long long)(half * quarter) + source * widened;
}

// (gdb) break stop
// (gdb) continue
// (gdb) backtrace
// inner (factor=7000000000000)
// optimized.c:8
// main ()
// optimized.c:34
// (gdb) up
// (gdb) print fixed
// = 42
// (gdb) python print(gdb.lookup_type("long").sizeof == 4 or gdb.parse_and_eval("salvaged") == 7000000000001)
// True
// (gdb) up
// (gdb) info locals
// pair = {low = 7, high = 7000000000000}
// half = 3.5
// quarter = 1.75
// kept = 21
// widened = 7
// (gdb) continue
// (gdb) up
// forgets (lost=
// (gdb) python has_descriptors = ".opd" in gdb.execute("info files", to_string=True)
// (gdb) python value = gdb.parse_and_eval("lost"); print(has_descriptors if value.is_optimized_out else value == 21)
// True
// (gdb) continue
// (gdb) up
// (gdb) python value = gdb.parse_and_eval("narrowed"); print(value.is_optimized_out or value == 118)
// True
// (gdb) continue 2
// (gdb) up
// (gdb) python value = gdb.parse_and_eval("count"); print(value.is_optimized_out or value == 101)
// True
